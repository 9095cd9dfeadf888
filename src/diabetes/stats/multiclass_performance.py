"""The performance of a model of three or more classes: overall, and for each class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from diabetes.inference.cells import Array
from diabetes.inference.decision import RiskCalibrator
from diabetes.stats.estimate import Estimates
from diabetes.stats.multiclass_predictions import MulticlassPredictions, make_class_keys
from diabetes.stats.performance import (
    BasePerformance,
    BreakdownFunction,
    EstimateFunction,
    Performance,
    estimate_scores,
)

PER_CLASS_METRICS = (
    "roc_auc",
    "average_precision",
    "recall",
    "specificity",
    "precision",
    "npv",
    "f1",
)


@dataclass(frozen=True)
class MulticlassPerformance(BasePerformance[MulticlassPredictions]):
    """A performance whose `calibration` has keys such as `class_LABEL/calibration_slope`."""

    by_class: Mapping[str, Performance]  # each label against the rest, with its subgroups

    @classmethod
    def measure(
        cls,
        predictions: MulticlassPredictions,
        estimate: EstimateFunction,
        calibrator: RiskCalibrator,
        subgroup_labels: pd.DataFrame,
        final_inner: MulticlassPredictions | None = None,
        in_mean: Array | None = None,
        break_down: BreakdownFunction = lambda _: None,
    ) -> Self:
        labels = predictions.labels
        inners = [None] * len(labels) if final_inner is None else final_inner.one_vs_rest
        by_class = {
            label: Performance.measure(
                binary, estimate, calibrator, subgroup_labels, inner, in_mean, break_down
            )
            for label, binary, inner in zip(labels, predictions.one_vs_rest, inners, strict=True)
        }
        calibrations = {label: binary.calibration for label, binary in by_class.items()}
        return cls(
            predictions=predictions,
            scores=estimate_scores(predictions, estimate, final_inner, in_mean),
            calibration=_prefix_class_keys(calibrations),
            uncalibrated={},
            at_default_threshold=predictions.apply_default_threshold(calibrator.margin),
            in_mean=np.ones(len(predictions), dtype=bool) if in_mean is None else in_mean,
            by_class=by_class,
        )

    @property
    def one_vs_rest(self) -> list[Performance]:
        return list(self.by_class.values())

    @property
    def estimates(self) -> Estimates:
        class_scores = {
            label: {name: binary.scores[name] for name in PER_CLASS_METRICS}
            for label, binary in self.by_class.items()
        }
        return {**self.scores, **_prefix_class_keys(class_scores), **self.calibration}


def _prefix_class_keys(by_class: Mapping[str, Estimates]) -> Estimates:
    """Flatten `by_class` to keys of the form `class_LABEL/NAME`."""
    return {
        f"{key}/{name}": estimate
        for key, estimates in zip(make_class_keys(list(by_class)), by_class.values(), strict=True)
        for name, estimate in estimates.items()
    }
