"""ROC, precision-recall, calibration and decision curves, and operating points.

Each is computed on a fixed grid, so its size does not depend on the number of rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from diabetes.inference.cells import Array
from diabetes.stats.influence import compute_variance
from diabetes.stats.predictions import Predictions

GRID = np.linspace(0, 1, 201)
ROUND_RISKS = np.array([0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 40, 50, 60, 70, 80, 90]) / 100
MAX_OPERATING_POINTS = 8
MIN_ROWS_PER_BIN = 40


def interpolate_sensitivity(fold: Predictions, false_positive_rate: Array | float) -> Array:
    """Return the height of the ROC curve of `fold` at each `false_positive_rate`."""
    weights = _rescale_within_classes(fold)
    fpr, tpr, _ = roc_curve(fold.outcome, fold.risk, sample_weight=weights)
    return np.asarray(np.interp(false_positive_rate, fpr, tpr))


def compute_roc_curves(predictions: Predictions) -> Array:
    """Return, for each fold, the sensitivity at each false positive rate in `GRID`."""
    return np.array([interpolate_sensitivity(fold, GRID) for fold in predictions.split_by_fold()])


def compute_precision_recall_curves(predictions: Predictions) -> Array:
    """Return, for each fold, the precision where the recall first reaches each value in `GRID`."""
    curves = []
    for fold in predictions.split_by_fold():
        cases = np.flatnonzero(fold.outcome == 1)
        cases = cases[np.argsort(-fold.risk[cases])]
        cumulative_weights = _rescale_within_classes(fold)[cases].cumsum()
        last_cases = cases[cumulative_weights.searchsorted(GRID * cumulative_weights[-1])]
        fp, tp = _sum_flagged_weights(fold.outcome, fold.risk, fold.risk[last_cases], fold.weights)
        curves.append(tp / (tp + fp))
    return np.array(curves)


def _rescale_within_classes(fold: Predictions) -> Array:
    """Divide the weights by each class's maximum, so that equal weights add without rounding."""
    weights = fold.weights
    maxima = np.array([weights[fold.outcome == label].max(initial=0) for label in (0, 1)])
    return np.asarray(weights / np.where(fold.outcome, maxima[1], maxima[0]))


def _sum_flagged_weights(
    y: Array, risk: Array, thresholds: Array, weights: Array
) -> Iterator[Array]:
    """Yield the weight of the non-cases, then of the cases, at or above each of `thresholds`."""
    for rows in (np.flatnonzero(y == 0), np.flatnonzero(y == 1)):
        order = rows[np.argsort(risk[rows])]
        tail_weights = np.r_[weights[order][::-1].cumsum()[::-1], 0]
        yield tail_weights[risk[order].searchsorted(thresholds)]


def compute_reliability_table(predictions: Predictions) -> pd.DataFrame:
    """Return the predicted and observed risk in 3 to 10 quantile bins of the risks.

    The columns are `predicted`, the patient count `n`, `observed`, and its limits `low` and `high`.
    """
    risk = predictions.risk
    bin_count = int(np.clip(len(np.unique(predictions.row)) // MIN_ROWS_PER_BIN, 3, 10))
    bins = np.digitize(risk, np.quantile(risk, np.arange(1, bin_count) / bin_count))
    rows = []
    for bin_index in np.unique(bins):
        mask = bins == bin_index
        predicted = np.average(risk[mask], weights=predictions.weights[mask])
        observed = predictions.sampling.estimate_subset_prevalence(predictions, mask)
        rows.append((predicted, len(np.unique(predictions.patient[mask])), *observed))
    return pd.DataFrame(rows, columns=["predicted", "n", "observed", "low", "high"])


def compute_net_benefit(
    y: Array, risk: Array, thresholds: Array, weights: Array | None = None
) -> Array:
    """Return the net benefit of treating at or above each of `thresholds`.

    `weights` are the rows' weights, by default equal. See Vickers and Elkin (2006).
    """
    weights = np.ones(len(y)) if weights is None else weights
    fp, tp = _sum_flagged_weights(y, risk, thresholds, weights)
    return np.asarray((tp - fp * thresholds / (1 - thresholds)) / weights.sum())


def compute_row_benefits(predictions: Predictions, threshold: float) -> Array:
    """Return the rows' contributions at `threshold`, whose weighted mean is the net benefit."""
    treatment_benefit = np.where(predictions.outcome, 1, -threshold / (1 - threshold))
    return np.asarray(treatment_benefit * (predictions.risk >= threshold))


def estimate_net_benefit_errors(predictions: Predictions, thresholds: Array) -> Array:
    """Return the standard error of the net benefit at each of `thresholds`."""
    inputs = predictions.to_metric_inputs()
    variances = []
    for threshold in thresholds:
        influence = inputs.compute_mean_influence(compute_row_benefits(predictions, threshold))
        influence = predictions.sampling.condition_influences(predictions, influence)
        variances.append(compute_variance(predictions, influence))
    return np.asarray(np.sqrt(variances))


@dataclass(frozen=True)
class OperatingPoint:
    """The result of flagging the patients whose risk is at least `risk`."""

    risk: float
    flagged: float  # the proportion of all rows
    sensitivity: float
    specificity: float
    ppv: float


def compute_operating_points(
    predictions: Predictions, threshold_risk: float
) -> list[OperatingPoint]:
    """Apply `threshold_risk`, and the nearest `ROUND_RISKS` that flag some rows but not all."""
    low, high = np.quantile(predictions.risk, [0.02, 0.995])
    candidates = [
        risk
        for risk in ROUND_RISKS.tolist()
        if low < risk < high and round(risk - threshold_risk, 3) != 0
    ]
    candidates.sort(key=lambda risk: abs(np.log(risk / max(threshold_risk, 1e-6))))
    points = []
    for risk in sorted([threshold_risk, *candidates[: MAX_OPERATING_POINTS - 1]]):
        inputs = replace(predictions, decision=predictions.risk >= risk).to_metric_inputs()
        scores = inputs.compute_metrics(["recall", "specificity", "precision"])
        points.append(
            OperatingPoint(risk, float(inputs.mean(inputs.decision)[0]), *scores.values())
        )
    return points
