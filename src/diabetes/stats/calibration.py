"""Calibration: observed/expected, the intercept and slope, and a smooth calibration curve."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, exprel

from diabetes.inference.cells import Array
from diabetes.stats.estimate import UNDEFINED, Estimate, Estimates, Z
from diabetes.stats.influence import compute_variance
from diabetes.stats.logistic import build_spline_basis, compute_log_odds, fit_logistic
from diabetes.stats.predictions import Predictions
from diabetes.stats.refit_uncertainty import OVERLAP_INFLATION

# For at least 100 rows of the minority class, for at least 30, and for fewer (a straight line).
KNOT_QUANTILES = ((0.05, 0.35, 0.65, 0.95), (0.1, 0.5, 0.9), (0.5,))
MAX_LOG_HALF_WIDTH = 1.5  # keeps the upper limit finite for a slope near 0


def estimate_calibration(predictions: Predictions) -> Estimates:
    """Return observed/expected, the intercept and the slope (Van Calster et al. 2019).

    The intervals use sandwich variances by patient, so repeats and duplicates do not narrow them.
    """
    log_odds = compute_log_odds(predictions.risk)
    ones = np.ones((len(predictions), 1))
    return {
        "observed_expected": estimate_observed_expected(predictions),
        "calibration_intercept": _estimate_last_coefficient(predictions, ones, offset=log_odds),
        "calibration_slope": _estimate_last_coefficient(predictions, np.c_[ones, log_odds]),
    }


def allow_for_refitting(estimates: Estimates, final_inner: Predictions) -> Estimates:
    """Widen the calibration `estimates` of shuffled folds, so that they cover the final model."""
    ratio, low, high = estimates["observed_expected"]
    intercept = np.array(estimates["calibration_intercept"])
    return {
        "observed_expected": Estimate(
            ratio,
            low * (low / ratio) ** OVERLAP_INFLATION,
            high * (high / ratio) ** OVERLAP_INFLATION,
        ),
        "calibration_intercept": Estimate(
            *(intercept + OVERLAP_INFLATION * (intercept - intercept[0])).tolist()
        ),
        "calibration_slope": _widen_slope_interval(estimates["calibration_slope"], final_inner),
    }


def _widen_slope_interval(slope: Estimate, final_inner: Predictions) -> Estimate:
    """Return the cross-validated `slope`, with an interval for the final model's slope.

    A sample that overstates the effects raises the folds' slope and lowers the final model's, and
    the final model has a separate calibrator and penalty. The interval therefore also spans
    that of the slope in `final_inner`, the final model's inner held-out predictions.
    """
    if np.isnan(slope.value):
        return slope
    inner = estimate_calibration(final_inner)["calibration_slope"] if len(final_inner) else slope
    if not inner.high > inner.low:
        inner = slope
    half_width = (1 + OVERLAP_INFLATION) * (slope.high - slope.value)
    inner_half_width = (1 + OVERLAP_INFLATION) * (inner.high - inner.value)
    # The true slope is a ratio to a fitted coefficient, so its upper limit is on the log scale.
    log_half_width = MAX_LOG_HALF_WIDTH
    if inner.value > 0:
        log_half_width = min(inner_half_width / inner.value, MAX_LOG_HALF_WIDTH)
    inner_high = inner.value + inner_half_width * exprel(log_half_width)
    return Estimate(
        slope.value,
        min(slope.value - half_width, inner.value - inner_half_width),
        max(slope.value + half_width, float(inner_high)),
    )


def estimate_observed_expected(predictions: Predictions, is_subset: bool = False) -> Estimate:
    """Return the ratio of observed to expected cases, with an interval on the log scale.

    `is_subset` is true for a subgroup or a site, whose prevalence no sampling design fixes.
    """
    observed = predictions.outcome * predictions.weights
    expected = predictions.risk * predictions.weights
    if not (observed.any() and expected.any()):
        return UNDEFINED
    ratio = float(observed.sum() / expected.sum())
    influence = observed / observed.sum() - expected / expected.sum()
    if not is_subset:
        influence = predictions.sampling.condition_influences(predictions, influence)
    error_factor = float(np.exp(Z * np.sqrt(compute_variance(predictions, influence))))
    return Estimate(ratio, ratio / error_factor, ratio * error_factor)


def estimate_calibration_curve(predictions: Predictions, risks: Array) -> Array:
    """Return three rows: the observed risk at each of `risks`, and its lower and upper 95% limits.

    The curve is a logistic regression on a restricted cubic spline of the log-odds (Harrell 2015).
    It has fewer knots if the cases are few or the risks take few values, and is NaN if not even a
    line is identified.
    """
    y = predictions.outcome
    log_odds = compute_log_odds(predictions.risk)
    minority_count = np.bincount(y, minlength=2).min() / predictions.repeats
    start = int(minority_count < 100) + int(minority_count < 30)
    for quantiles in KNOT_QUANTILES[start:]:
        knots = np.unique(np.quantile(log_odds, quantiles))
        basis = build_spline_basis(log_odds, knots)
        if fit := fit_calibration_model(y, basis, weights=predictions.weights):
            design = build_spline_basis(compute_log_odds(risks), knots)
            error = np.sqrt(np.sum(design @ fit.compute_covariance(predictions) * design, axis=1))
            return np.asarray(expit(design @ fit.coefficients + Z * np.outer([0, -1, 1], error)))
    return np.full((3, len(risks)), np.nan)


def _estimate_last_coefficient(
    predictions: Predictions, design: Array, offset: Array | float = 0.0
) -> Estimate:
    fit = fit_calibration_model(predictions.outcome, design, offset, predictions.weights)
    if fit is None:
        return UNDEFINED
    value = float(fit.coefficients[-1])
    half_width = Z * float(np.sqrt(fit.compute_covariance(predictions)[-1, -1]))
    return Estimate(value, value - half_width, value + half_width)


class CalibrationFit(NamedTuple):
    """The coefficients of a logistic regression, with the rows' influence on each."""

    coefficients: Array
    influences: Array  # coefficients by rows

    def compute_covariance(self, predictions: Predictions) -> Array:
        """Return the sandwich covariance under the sampling design of the fitted `predictions`."""
        sampling = predictions.sampling
        influences = sampling.condition_influences(predictions, self.influences)
        return sampling.compute_covariance(predictions, influences)


def fit_calibration_model(
    y: Array, design: Array, offset: Array | float = 0.0, weights: Array | float = 1.0
) -> CalibrationFit | None:
    """Return the logistic regression of `y` on `design`, or None if it is not identified."""
    solution = fit_logistic(y, design, offset, weights)
    if solution is None:
        return None
    influences = (design @ solution.inverse_information).T * weights * (y - solution.fitted)
    return CalibrationFit(solution.coefficients, influences)
