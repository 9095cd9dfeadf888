"""The uncertainty that arises because the final model is not one of the fits that were scored.

Its threshold may lie at another point of the ROC curve, which is assumed to be binormal. A shift
along that curve is in probit units: it is added to the normal deviates of both the sensitivity and
the false positive rate.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from diabetes.inference.cells import Array
from diabetes.stats.estimate import Z, get_t_quantile
from diabetes.stats.influence import compute_refit_covariance
from diabetes.stats.metrics import Metric
from diabetes.stats.predictions import BasePredictions, Predictions

SHIFT_GRID = np.linspace(-6, 6, 241)
SHIFT_COUNT = 9  # the shifts between a class's bounds at which a metric is evaluated
# These three were chosen by simulation, on other seeds than those of benchmarks/coverage.py.
OVERLAP_INFLATION = 0.25  # each patient also trains the other folds' models
SHIFT_FACTOR = 1.5  # the inner fits show only a fraction of the final model's shift
SPREAD_FACTOR = 0.75  # the final model has all patients, so it varies less than the folds' models


@dataclass(frozen=True)
class RefitUncertainty:
    """What refitting adds to the intervals of a cross-validation or holdout."""

    error_inflation: float  # the relative increase in a standard error
    shifts: Array  # for each one-vs-rest curve: 0, then the final model's plausible shifts

    @classmethod
    def from_predictions(cls, held_out: BasePredictions, final_inner: BasePredictions) -> Self:
        """Estimate it from `held_out` and `final_inner`, the final model's inner predictions."""
        bounds = map(
            _estimate_shift_bounds, held_out.one_vs_rest, final_inner.one_vs_rest, strict=True
        )
        shifts = np.array([np.r_[0, np.linspace(low, high, SHIFT_COUNT)] for low, high in bounds])
        has_several_folds = len(held_out.get_fold_indices()) > 1
        return cls(OVERLAP_INFLATION if has_several_folds else 0.0, shifts)

    def compute_metric_shifts(self, predictions: BasePredictions, metric: Metric) -> Array:
        """Return the change that each of `shifts` causes in `metric`, which is at the threshold."""
        values = np.array(
            [
                metric.compute(predictions.shift_decisions(class_index, shifts))
                for class_index, shifts in enumerate(self.shifts)
            ]
        )
        return np.asarray(values - values[:, :1])


def _estimate_shift_bounds(held_out: Predictions, final_inner: Predictions) -> Array:
    """Return 95% bounds on the final model's threshold shift, along the ROC curve of `held_out`.

    `final_inner` shows the direction of the shift. Its scores may be optimistic, so only its
    positive rate is used. For a holdout, it also gives the variation between refits.
    """
    curve = held_out.shift_decisions(0, SHIFT_GRID)
    positive_rates = curve.mean(curve.decision)
    slope = np.gradient(positive_rates, SHIFT_GRID)[len(SHIFT_GRID) // 2]
    fold_count = len(held_out.get_fold_indices())
    refits = final_inner if fold_count == 1 and len(final_inner) else held_out
    influence = refits.to_metric_inputs().compute_mean_influence(refits.decision)
    deviation = np.sqrt(max(compute_refit_covariance(refits, influence).item(), 0)) / slope
    if not len(final_inner):  # a prediction interval for one more refit
        half_width = get_t_quantile(fold_count - 1) * deviation * np.sqrt(1 + 1 / fold_count)
        return np.array([-half_width, half_width])
    if fold_count > 1:
        deviation *= SPREAD_FACTOR
    rates = [_compute_positive_rate(held_out), _compute_positive_rate(final_inner)]
    shift = SHIFT_FACTOR * np.diff(np.interp(rates, positive_rates, SHIFT_GRID))[0]
    return np.asarray(np.hypot(Z * deviation, [min(shift, 0), max(shift, 0)]) * [-1, 1])


def _compute_positive_rate(predictions: Predictions) -> float:
    """Return the proportion of positive decisions, smoothed so that its probit is finite."""
    row_count = len(predictions) / predictions.repeats
    rate = predictions.to_metric_inputs().mean(predictions.decision)[0]
    return float((rate * row_count + 1) / (row_count + 2))
