"""Held-out predictions of three or more classes, with a raw score and a risk for each class."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import pandas as pd
from scipy.special import ndtr, ndtri

from diabetes.inference.cells import Array
from diabetes.stats.metrics import Metric
from diabetes.stats.multiclass_metrics import MULTICLASS_METRICS, MulticlassMetricInputs
from diabetes.stats.predictions import COLUMNS, BasePredictions, Predictions

PER_CLASS_FIELDS = ("raw_score", "risk")
MAX_CLASS_KEY_LENGTH = 50


@dataclass(frozen=True)
class MulticlassPredictions(BasePredictions):
    """Predictions whose `outcome` and `decision` are indices into `labels`.

    Inner predictions have a column of `fold` for each class, whose models are tuned separately.
    """

    decides_by_threshold: ClassVar[bool] = False

    labels: tuple[str, ...] = field(kw_only=True)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        labels = tuple(name.removeprefix("risk_") for name in frame if name.startswith("risk_"))
        columns: dict[str, Any] = {}
        for name, header in COLUMNS.items():
            if name in PER_CLASS_FIELDS:
                columns[name] = frame[[f"{header}_{label}" for label in labels]].to_numpy()
            elif header in frame:
                columns[name] = frame[header].to_numpy()
        return cls(**columns, labels=labels)

    def to_frame(self) -> pd.DataFrame:
        columns: dict[str, Array] = {}
        for name, values in self._columns.items():
            if name in PER_CLASS_FIELDS:
                for index, label in enumerate(self.labels):
                    columns[f"{COLUMNS[name]}_{label}"] = values[:, index]
            else:
                columns[COLUMNS[name]] = values
        return pd.DataFrame(columns)

    @property
    def metrics(self) -> Mapping[str, Metric]:
        return MULTICLASS_METRICS

    @property
    def one_vs_rest(self) -> list[Predictions]:
        return [
            Predictions(
                row=self.row,
                patient=self.patient,
                repeat=self.repeat,
                fold=self.fold if self.fold.ndim == 1 else self.fold[:, index],
                outcome=(self.outcome == index).astype(int),
                raw_score=self.raw_score[:, index],
                risk=self.risk[:, index],
                decision=(self.decision == index).astype(int),
                weight=self.weight,
                sampling=self.sampling,
            )
            for index in range(len(self.labels))
        ]

    def to_metric_inputs(self, resample_weights: Array | None = None) -> MulticlassMetricInputs:
        weights = self._combine_weights(resample_weights)
        return MulticlassMetricInputs(self.outcome, self.risk, self.decision, weights)

    def apply_default_threshold(self, margin: bool) -> Self:
        return replace(self, decision=self.raw_score.argmax(axis=1))

    def shift_decisions(self, index: int, shifts: Array) -> MulticlassMetricInputs:
        counts = self.compute_confusion_matrix()
        totals = counts.sum(axis=1, keepdims=True)
        rates = (counts + 0.5 / len(counts)) / (totals + 0.5)  # smoothed, for finite probits
        class_rates = ndtr(ndtri(rates[:, [index]]) + shifts)
        # The other classes' rates keep their ratios.
        shifted = rates[..., None] * ((1 - class_rates) / (1 - rates[:, [index]]))[:, None]
        shifted[:, index] = class_rates
        cells = (shifted * totals[..., None]).reshape(-1, len(shifts))
        return self.to_metric_inputs().replace_cells(cells)


def make_class_keys(labels: Sequence[str]) -> list[str]:
    """Return each class's prefix in metric keys: its sanitized label, or its index on a clash."""
    sanitized = [re.sub(r"[^\w-]", "_", label)[:MAX_CLASS_KEY_LENGTH] for label in labels]
    are_distinct = len({label.lower() for label in sanitized}) == len(sanitized)
    return [f"class_{label if are_distinct else index}" for index, label in enumerate(sanitized)]
