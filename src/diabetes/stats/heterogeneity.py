"""ROC AUC, observed/expected and slope in each site or period, and pooled over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from diabetes.inference.cells import Array
from diabetes.stats.calibration import estimate_calibration, estimate_observed_expected
from diabetes.stats.estimate import UNDEFINED, Estimate, Estimates, Z
from diabetes.stats.influence import compute_influence, compute_variance
from diabetes.stats.meta_analysis import (
    MIN_POOLED_STRATA,
    PooledEstimate,
    average_estimates,
    pool_effects,
)
from diabetes.stats.predictions import Predictions

MIN_CASES = 5  # of each class, for a ROC AUC or a slope to count in a mean
Effect = tuple[float, float]  # a value on the pooling scale, and its variance
INVERSE_TRANSFORMS: dict[str, Callable[[Array], Array]] = {  # from each measure's pooling scale
    "roc_auc": expit,
    "observed_expected": np.exp,
    "calibration_intercept": np.asarray,
    "calibration_slope": np.asarray,
}
CALIBRATION_MEASURES = ("observed_expected", "calibration_intercept", "calibration_slope")


class StratumRemark(StrEnum):
    """Why a stratum's ROC AUC is undefined or not pooled. Runs store these values."""

    NONE = ""
    NO_CASES = "no cases"
    ONLY_CASES = "only cases"
    FEW_CASES = "few cases"
    FEW_NON_CASES = "few non-cases"


@dataclass(frozen=True)
class Stratum:
    """One held-out site or period."""

    name: str
    fold: int
    rows: int
    events: int
    expected: float  # the sum of its risks
    scores: Estimates
    effects: Mapping[str, Effect]  # of the measures for which it is large enough to be pooled

    @property
    def remark(self) -> StratumRemark:
        if not self.events:
            return StratumRemark.NO_CASES
        if self.events == self.rows:
            return StratumRemark.ONLY_CASES
        if "roc_auc" in self.effects:
            return StratumRemark.NONE
        if 2 * self.events <= self.rows:
            return StratumRemark.FEW_CASES
        return StratumRemark.FEW_NON_CASES


@dataclass(frozen=True)
class Breakdown:
    """The results of each held-out site or period, and their meta-analysis."""

    unit: Literal["site", "period"]
    strata: Sequence[Stratum]
    pooled: Mapping[str, PooledEstimate]  # of the measures that enough strata have
    in_time_order: (
        bool  # if so, the next stratum is not exchangeable and has no prediction interval
    )

    @classmethod
    def from_predictions(
        cls,
        unit: Literal["site", "period"],
        by_name: Mapping[str, Predictions],
        in_time_order: bool = False,
    ) -> Self:
        """Measure and pool `by_name`, which has the predictions of each site or period."""
        prevalence = float(np.concatenate([subset.outcome for subset in by_name.values()]).mean())
        strata = [_measure_stratum(name, subset, prevalence) for name, subset in by_name.items()]
        pooled = {}
        for measure, inverse_transform in INVERSE_TRANSFORMS.items():
            effects = [stratum.effects[measure] for stratum in strata if measure in stratum.effects]
            if len(effects) >= MIN_POOLED_STRATA:
                values, variances = np.transpose(effects)
                pooled[measure] = pool_effects(values, variances, inverse_transform)
        return cls(unit, strata, pooled, in_time_order)

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The 95% prediction interval of each pooled measure at a new site."""
        if self.in_time_order:
            return {}
        return {name: estimate.prediction_interval for name, estimate in self.pooled.items()}


def pool_calibration(breakdown: Breakdown) -> Estimates:
    """Return the calibration measures at the average site; none for periods.

    A measure that too few sites have for random effects is their unweighted mean, provided that
    those sites hold over half of the rows.
    """
    if breakdown.in_time_order:
        return {}
    row_count = sum(stratum.rows for stratum in breakdown.strata)
    estimates = {}
    for measure in CALIBRATION_MEASURES:
        strata = [stratum for stratum in breakdown.strata if measure in stratum.effects]
        if measure in breakdown.pooled:
            estimates[measure] = breakdown.pooled[measure].mean
        elif 2 * sum(stratum.rows for stratum in strata) > row_count:
            effects = [stratum.effects[measure] for stratum in strata]
            mean = average_estimates([_build_wald_estimate(*effect) for effect in effects])
            estimates[measure] = Estimate(*INVERSE_TRANSFORMS[measure](np.array(mean)).tolist())
    return estimates


def _build_wald_estimate(value: float, variance: float) -> Estimate:
    half_width = Z * float(np.sqrt(variance))
    return Estimate(value, value - half_width, value + half_width)


def count_patients_by_class(outcome: Array, patient: Array) -> tuple[int, int]:
    """Return the numbers of distinct patients among the non-cases and among the cases."""
    return len(np.unique(patient[outcome == 0])), len(np.unique(patient[outcome == 1]))


def estimate_auc_variance(auc: float, non_case_count: int, case_count: int) -> float:
    """Return Hanley and McNeil's variance of the ROC AUC `auc`, in the form of Newcombe (2006)."""
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    mean_count = (non_case_count + case_count) / 2
    return auc * (1 - auc) * (1 + (mean_count - 1) * shape) / (non_case_count * case_count)


def _measure_stratum(name: str, predictions: Predictions, prevalence: float) -> Stratum:
    """Measure one site or period. `prevalence` is the proportion of cases in all strata."""
    patient_counts = count_patients_by_class(predictions.outcome, predictions.patient)
    row_count = len(predictions)
    event_count = int(predictions.outcome.sum())
    expected = _count_expected_events(predictions)
    scores = dict.fromkeys(INVERSE_TRANSFORMS, UNDEFINED)
    effects = {}
    if expected > 0:
        log_ratio, variance = _estimate_log_ratio(predictions, expected, patient_counts[1])
        low, high = np.exp(log_ratio + Z * np.sqrt(variance) * np.array([-1, 1]))
        ratio = event_count / expected
        scores["observed_expected"] = Estimate(ratio, min(float(low), ratio), float(high))
        # Selecting by observed cases would favour the small sites that had many by chance.
        if max(expected, row_count * prevalence) >= MIN_CASES:
            effects["observed_expected"] = (log_ratio, variance)
    if min(patient_counts):
        auc = float(predictions.to_metric_inputs().roc_auc()[0])
        scores["roc_auc"] = _compute_auc_interval(auc, *patient_counts)
        calibration = estimate_calibration(predictions)
        scores["calibration_intercept"] = calibration["calibration_intercept"]
        if "observed_expected" in effects:
            effects |= _extract_effect(calibration, "calibration_intercept")
        if min(patient_counts) >= MIN_CASES:
            effects["roc_auc"] = _estimate_logit_auc(predictions, auc, patient_counts)
            scores["calibration_slope"] = calibration["calibration_slope"]
            effects |= _extract_effect(calibration, "calibration_slope")
    fold = int(predictions.fold[0])
    return Stratum(name, fold, row_count, event_count, expected, scores, effects)


def _extract_effect(estimates: Estimates, measure: str) -> dict[str, Effect]:
    """Return `measure` with the variance of its Wald interval, or nothing if it is undefined."""
    value, low, high = estimates[measure]
    return {measure: (value, ((high - low) / 2 / Z) ** 2)} if high > low else {}


def _count_expected_events(predictions: Predictions) -> float:
    """Return the weighted sum of the risks, in units of a case's mean weight."""
    is_case = predictions.outcome == 1
    case_weight = predictions.weights[is_case].mean() if is_case.any() else 1
    return float(predictions.weights @ predictions.risk / case_weight)


def _estimate_log_ratio(
    predictions: Predictions, expected: float, case_patient_count: int
) -> Effect:
    """Return the log of observed/`expected`, with a continuity correction for a single class."""
    row_count = len(predictions)
    observed = float(np.clip(predictions.outcome.sum(), 0.5, row_count - 0.5))
    variance = (1 - observed / row_count) / (case_patient_count or observed)
    if predictions.sampling.is_weighted and case_patient_count:
        # The binomial variance omits the variation that weights add to both sums.
        _, low, high = estimate_observed_expected(predictions, is_subset=True)
        variance = max(variance, (np.log(high / low) / 2 / Z) ** 2)
    return float(np.log(observed / expected)), variance


def _estimate_logit_auc(
    predictions: Predictions, auc: float, patient_counts: tuple[int, int]
) -> Effect:
    """Return the logit of the ROC AUC `auc`, with DeLong's variance over patients."""
    bessel_factors = np.sqrt(np.divide(patient_counts, np.subtract(patient_counts, 1)))
    influence = compute_influence(predictions.to_metric_inputs(), "roc_auc")
    variance = compute_variance(predictions, influence * bessel_factors[predictions.outcome])
    epsilon = 0.25 / min(patient_counts)
    # A perfect score has an infinite logit and a variance of 0.
    if not (epsilon < auc < 1 - epsilon and variance):
        auc = float(np.clip(auc, epsilon, 1 - epsilon))
        variance = estimate_auc_variance(auc, *patient_counts)
    return logit(auc), variance / (auc * (1 - auc)) ** 2


def _compute_auc_interval(auc: float, non_case_count: int, case_count: int) -> Estimate:
    """Return Newcombe's score interval, which is valid for very few cases and for `auc` = 1."""

    def compute_excess_distance(true_auc: float) -> float:
        error = np.sqrt(estimate_auc_variance(true_auc, non_case_count, case_count))
        return float(abs(auc - true_auc) - Z * error)

    def solve_limit(bound: int) -> float:
        if auc == bound:
            return auc
        return float(brentq(compute_excess_distance, np.clip(auc, 1e-9, 1 - 1e-9), bound))

    return Estimate(auc, solve_limit(0), solve_limit(1))
