"""Calibration and threshold selection on the out-of-fold scores of a training fold's real rows."""

from typing import cast

import numpy as np
from scipy.special import logit
from sklearn.isotonic import IsotonicRegression

from diabetes.inference.cells import Array
from diabetes.inference.decision import (
    LOGIT_EPSILON,
    Calibrator,
    DecisionThreshold,
    get_default_threshold,
    to_log_odds,
)
from diabetes.settings.method import Threshold
from diabetes.stats import metrics
from diabetes.stats.logistic import LogisticLikelihood

MIN_SLOPE = 0.01  # on noise, a free slope reverses the ranking half the time
PLATT_PRIOR_VARIANCE = 1e12  # negligible, except that constant scores get a slope of 1

THRESHOLD_CRITERIA = {"youden": metrics.balanced_accuracy, "f1": metrics.f1, "mcc": metrics.mcc}


def fit_calibrator(
    method: str,
    y: Array,
    raw: Array,
    margin: bool,
    epsilon: float = LOGIT_EPSILON,
    strata: Array | None = None,
) -> Calibrator:
    """Fit a mapping from raw scores to risks.

    Args:
        method: "none", "sigmoid" or "isotonic".
        y: The binary outcomes.
        raw: The out-of-fold raw scores.
        margin: Whether `raw` holds margins rather than probabilities.
        epsilon: How far probabilities are kept from 0 and 1 before the logit.
        strata: Each row's fold, if folds are different sites or periods. The sigmoid's slope is
            then fitted within folds: a high-prevalence site is scored by a model of sites with
            lower prevalence, which would bias a pooled slope towards 0.
    """
    if method == "none":
        return Calibrator(epsilon=epsilon)
    if method == "isotonic":
        min_risk = 1 / (len(y) + 2)  # no finite sample shows a risk of exactly 0 or 1
        curve = IsotonicRegression(y_min=min_risk, y_max=1 - min_risk).fit(raw, y)
        knots = curve.X_thresholds_.tolist()
        risks = curve.y_thresholds_.tolist()
        return Calibrator(method, margin, knots=tuple(knots), risks=tuple(risks))
    scores = raw if margin else to_log_odds(raw, epsilon)
    slope, intercept = _fit_platt_sigmoid(y, scores, strata)
    return Calibrator(method, margin, slope, intercept, epsilon=epsilon)


def _fit_platt_sigmoid(y: Array, scores: Array, strata: Array | None) -> tuple[float, float]:
    """Return the slope, at least `MIN_SLOPE`, and the intercept of Platt's (1999) sigmoid.

    The slope is fitted within `strata`, if any. Platt's smoothed targets keep it finite on
    separable `scores`.
    """
    non_case_count, case_count = np.bincount(y)
    targets = np.where(y, (case_count + 1) / (case_count + 2), 1 / (non_case_count + 2))
    centered = scores - scores.mean()
    ones = np.ones((len(y), 1))
    initial_intercept = logit(y.mean())

    def fit_coefficients(design: Array, offset: Array, start: list[float]) -> Array:
        likelihood = LogisticLikelihood(design, targets, ones[:, 0], offset)
        variances = np.full(len(start), PLATT_PRIOR_VARIANCE)
        return likelihood.maximize_posterior(variances, np.array(start), 100, 1e-10).coefficients

    indicators = ones if strata is None else strata[:, None] == np.unique(strata)
    # With `centered` as the offset, the first coefficient is the slope minus 1.
    start = [-1.0, *[initial_intercept] * indicators.shape[1]]
    coefficients = fit_coefficients(np.column_stack([centered, indicators]), centered, start)
    slope = max(1 + coefficients[0], MIN_SLOPE)
    intercept = coefficients[1]
    if strata is not None or slope == MIN_SLOPE:
        intercept = fit_coefficients(ones, slope * centered, [initial_intercept])[0]
    return float(slope), float(intercept - slope * scores.mean())


def choose_threshold(
    threshold: Threshold, y: Array, raw: Array, margin: bool, prevalence: float, shift: float = 0.0
) -> DecisionThreshold:
    """Choose the decision threshold by the rule in `threshold`.

    Args:
        threshold: The threshold settings.
        y: The binary outcomes.
        raw: The out-of-fold raw scores.
        margin: Whether `raw` holds margins rather than probabilities.
        prevalence: The prevalence in the target population.
        shift: The target population's log-odds minus those of the training rows.
    """
    if threshold.method == "prevalence":
        return DecisionThreshold(prevalence, on_risk=True)
    if threshold.method == "model":
        return get_default_threshold(margin)
    if threshold.method == "risk":
        return DecisionThreshold(cast(float, threshold.value), on_risk=True)
    candidates = np.unique(raw)
    tn, fn = (np.sort(raw[y == label]).searchsorted(candidates).astype(float) for label in (0, 1))
    fp = np.sum(y == 0) - tn
    tp = np.sum(y == 1) - fn
    if threshold.method == "sensitivity":
        best_index = np.flatnonzero(tp / (tp + fn) >= threshold.target)[-1]
    else:
        best_index = THRESHOLD_CRITERIA[threshold.method](
            tn, fp, fn * np.exp(shift), tp * np.exp(shift)
        ).argmax()
    # The midpoint to the next lower score tolerates small score changes after the refit.
    return DecisionThreshold(
        float(candidates[best_index] + candidates[max(int(best_index) - 1, 0)]) / 2
    )
