"""The closed test of Vergouwe et al. (2017), which selects how far to recalibrate a model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, expit

from diabetes.inference.cells import Array
from diabetes.stats.calibration import CalibrationFit, fit_calibration_model
from diabetes.stats.sampling import compute_cluster_covariance

ALPHA = 0.05
MIN_SLOPE = 0.01  # an update never reverses the ranking

Change = Literal["none", "intercept", "slope"]


@dataclass(frozen=True)
class RecalibrationCandidate:
    """The update to `intercept + slope * log_odds`, and its test against the most flexible one."""

    change: Change
    intercept: float
    slope: float
    statistic: float = np.nan
    degrees_of_freedom: int = 0

    @property
    def p(self) -> float:
        """The p-value of the likelihood ratio test; NaN for the most flexible candidate."""
        if not self.degrees_of_freedom:
            return np.nan
        return float(chdtrc(self.degrees_of_freedom, self.statistic))


@dataclass(frozen=True)
class ClosedTest:
    """The tested updates, from the simplest to the most flexible."""

    candidates: tuple[RecalibrationCandidate, ...]

    @property
    def chosen(self) -> RecalibrationCandidate:
        """The simplest candidate that is not rejected."""
        return next(candidate for candidate in self.candidates if not candidate.p < ALPHA)


def run_closed_test(y: Array, log_odds: Array, patients: Array, shift: float = 0.0) -> ClosedTest:
    """Test no change, and then a new intercept, against a new intercept and slope.

    If the slope is not identified, as when all risks are equal or the classes do not overlap, the
    new intercept is the most flexible update.

    Args:
        y: The binary outcomes.
        log_odds: The model's log-odds for the population.
        patients: Each row's patient. Repeated rows do not add evidence.
        shift: The population's log-odds of the outcome minus the sample's.
    """
    sample_log_odds = log_odds - shift
    design = np.column_stack([np.ones(len(y)), sample_log_odds])
    updates: dict[Change, tuple[float, float]] = {
        "none": (0, 1),
        "intercept": (_solve_intercept(y, sample_log_odds), 1),
    }
    if fit := fit_calibration_model(y, design):
        intercept, slope = fit.coefficients
        if slope <= MIN_SLOPE:
            slope = MIN_SLOPE
            intercept = _solve_intercept(y, slope * sample_log_odds)
        updates["slope"] = (intercept, slope)
    deviances = [
        2 * np.logaddexp(0, (1 - 2 * y) * (design @ coefficients)).sum()
        for coefficients in updates.values()
    ]
    candidates = []
    for index, (change, (intercept, slope)) in enumerate(updates.items()):
        degrees_of_freedom = len(updates) - 1 - index
        statistic = np.nan
        if degrees_of_freedom:
            excess_deviance = max(deviances[index] - deviances[-1], 0)
            design_effect = _estimate_design_effect(fit, patients, degrees_of_freedom)
            statistic = float(excess_deviance / design_effect)
        population_intercept = float(intercept + shift * (1 - slope))
        candidates.append(
            RecalibrationCandidate(
                change, population_intercept, float(slope), statistic, degrees_of_freedom
            )
        )
    return ClosedTest(tuple(candidates))


def _solve_intercept(y: Array, offset: Array) -> float:
    """Return the intercept with which the log-odds `offset` predict as many cases as `y` has."""
    bound = np.abs(offset).max() + 30
    return float(brentq(lambda intercept: np.sum(expit(intercept + offset) - y), -bound, bound))


def _estimate_design_effect(
    fit: CalibrationFit | None, patients: Array, coefficient_count: int
) -> float:
    """Return the factor by which repeated rows inflate a test of the last coefficients of `fit`.

    It is the mean ratio of their variance by patient to their variance by row (Rao and Scott).
    Without a fit, it is the number of rows per patient.
    """
    rows_per_patient = len(patients) / len(np.unique(patients))
    if fit is None or rows_per_patient == 1:
        return rows_per_patient
    influences = fit.influences[-coefficient_count:]
    row_covariance = influences @ influences.T
    patient_covariance = compute_cluster_covariance(patients, influences)
    ratios = np.linalg.solve(row_covariance, patient_covariance)
    return max(float(np.trace(ratios)) / coefficient_count, 1.0)
