"""Held-out predictions: the common base class, and the binary type."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from diabetes.inference.cells import Array
from diabetes.inference.decision import get_default_threshold
from diabetes.stats.metrics import METRICS, BaseMetricInputs, Metric, MetricInputs
from diabetes.stats.sampling import SIMPLE_SAMPLING, SamplingDesign, infer_sampling_design

COLUMNS = {  # each field's header in predictions.csv
    "row": "row",
    "patient": "group",
    "repeat": "repeat",
    "fold": "fold",
    "outcome": "y_true",
    "raw_score": "raw_score",
    "risk": "risk",
    "decision": "y_pred",
    "weight": "weight",
}


@dataclass(frozen=True)
class BasePredictions(ABC):
    """Predictions for any number of classes, with one entry for each time a row was held out."""

    # Whether a decision is a threshold on one risk, and so lies on that risk's ROC curve.
    decides_by_threshold: ClassVar[bool]

    row: Array  # the row's index in the user's table
    patient: Array  # entries with equal values count as one patient in an interval
    repeat: Array
    fold: Array
    outcome: Array
    raw_score: Array
    risk: Array
    decision: Array
    weight: Array | None = None  # the stored column, if `sampling` has one; read it as `weights`
    sampling: SamplingDesign = field(default=SIMPLE_SAMPLING, kw_only=True)

    def __post_init__(self) -> None:
        if self.sampling.is_weighted == (self.weight is None):
            requirement = "requires" if self.sampling.is_weighted else "does not accept"
            raise ValueError(f"sampling={self.sampling} {requirement} the argument weight.")

    def __len__(self) -> int:
        return len(self.row)

    @classmethod
    @abstractmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Read the predictions from `frame`, which has the columns of predictions.csv."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return the table that is stored as predictions.csv."""

    @property
    @abstractmethod
    def metrics(self) -> Mapping[str, Metric]:
        """The metrics of this outcome type, by name."""

    @property
    @abstractmethod
    def one_vs_rest(self) -> list[Predictions]:
        """The binary predictions: these for two classes, or else each class against the rest."""

    @abstractmethod
    def to_metric_inputs(self, resample_weights: Array | None = None) -> BaseMetricInputs:
        """Return the weighted entries, with a resample for each column of `resample_weights`."""

    @abstractmethod
    def apply_default_threshold(self, margin: bool) -> Self:
        """Return a copy with the classifier's default decisions.

        `margin` is true if the raw scores are margins, not probabilities.
        """

    @abstractmethod
    def shift_decisions(self, index: int, shifts: Array) -> BaseMetricInputs:
        """Return a confusion matrix for each of `shifts`, which are in probit units.

        A positive shift decides more often for the cases of `one_vs_rest[index]`.
        """

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        """Join `batches`, which share their sampling design, in order."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(batch, name) for batch in batches])
            for name in batches[0]._columns
        }
        return replace(batches[0], **columns)

    @property
    def _columns(self) -> dict[str, Any]:
        return {name: values for name in COLUMNS if (values := getattr(self, name)) is not None}

    @property
    def weights(self) -> Array:
        """Each entry's weight in the population."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def repeats(self) -> int:
        """The number of repeats."""
        return len(np.unique(self.repeat))

    def take(self, index: Array) -> Self:
        """Return the entries that `index`, a mask or an array of indices, selects."""
        return replace(self, **{name: values[index] for name, values in self._columns.items()})

    def as_one_fold(self) -> Self:
        """Return a copy in which every entry has repeat 0 and fold 0."""
        return replace(self, repeat=np.zeros_like(self.repeat), fold=np.zeros_like(self.fold))

    def get_fold_indices(self) -> list[Array]:
        """Return the indices of each fold's entries, in order of repeat and fold."""
        key = self.repeat * (self.fold.max() + 1) + self.fold
        order = np.argsort(key, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(key[order])) + 1)

    def split_by_fold(self) -> list[Self]:
        """Return each fold's predictions, in order of repeat and fold."""
        return [self.take(indices) for indices in self.get_fold_indices()]

    def score_folds(self, names: Iterable[str] = ()) -> pd.DataFrame:
        """Return a row for each fold, and a column for each metric in `names`, or for all."""
        return pd.DataFrame(
            [fold.to_metric_inputs().compute_metrics(names) for fold in self.split_by_fold()]
        )

    def compute_confusion_matrix(self) -> Array:
        """Return the counts of observed (rows) by predicted class, averaged over the repeats."""
        inputs = self.to_metric_inputs()
        matrix = inputs.cells.reshape(inputs.class_count, -1)
        return np.asarray(matrix / self.repeats / self.weights.mean())

    def _combine_weights(self, resample_weights: Array | None) -> Array:
        weights = self.weights[:, None]
        return weights if resample_weights is None else np.asarray(weights * resample_weights)


@dataclass(frozen=True)
class Predictions(BasePredictions):
    """Binary predictions: `outcome` and `decision` are 0 or 1, and `risk` is that of class 1."""

    decides_by_threshold: ClassVar[bool] = True

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        columns: dict[str, Any] = {
            name: frame[header].to_numpy() for name, header in COLUMNS.items() if header in frame
        }
        sampling = infer_sampling_design(columns["outcome"], columns.get("weight"))
        return cls(**columns, sampling=sampling)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({COLUMNS[name]: values for name, values in self._columns.items()})

    @property
    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    @property
    def one_vs_rest(self) -> list[Predictions]:
        return [self]

    @property
    def prevalence(self) -> float:
        """The weighted proportion of cases."""
        return float(np.average(self.outcome, weights=self.weights))

    @property
    def non_case_weight(self) -> float:
        """The factor by which sampling on the outcome raised the non-cases' weights."""
        return self.sampling.get_non_case_weight(self)

    def to_metric_inputs(self, resample_weights: Array | None = None) -> MetricInputs:
        weights = self._combine_weights(resample_weights)
        return MetricInputs(self.outcome, self.risk, self.decision, weights, self.non_case_weight)

    def apply_default_threshold(self, margin: bool) -> Self:
        return replace(self, decision=get_default_threshold(margin)(self.raw_score, self.risk))

    def shift_decisions(self, index: int, shifts: Array) -> MetricInputs:
        cells = self.to_metric_inputs().cells.reshape(2, 2)
        totals = cells.sum(axis=1, keepdims=True)
        row_counts = np.bincount(self.outcome, minlength=2)[:, None] / self.repeats
        # Smoothing keeps the probits finite.
        positive_rates = (cells[:, 1:] / totals * row_counts + 0.5) / (row_counts + 1)
        positives = totals * ndtr(ndtri(positive_rates) + shifts)
        shifted = np.stack([totals - positives, positives], axis=1)
        return MetricInputs.from_cells(shifted.reshape(4, -1))

    def remove_calibration(self) -> Self:
        """Return a copy whose risks are the classifier's uncalibrated probabilities."""
        return replace(self, risk=self.raw_score)
