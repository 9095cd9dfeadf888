"""Average precision without its small-sample bias, and each row's influence on it.

The usual estimator counts each case in its own precision, which inflates it when cases are few.
Here a case's precision is that of the other rows with at least its risk.

In a case-control sample one non-case may outweigh all the cases, and the cases ranked above every
non-case would have a precision of 1. The outcomes are then replaced by the fitted probabilities of
a logistic spline, which extrapolates the non-cases' upper tail (Qin and Zhang 2003).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from diabetes.inference.cells import Array
from diabetes.stats.logistic import (
    LogisticSolution,
    build_spline_basis,
    compute_log_odds,
    fit_logistic,
)

# Outcomes are smoothed if a non-case weighs more than MAX_NON_CASE_WEIGHT cases, and a cohort with
# the sample's number of non-cases would have fewer than MIN_COHORT_CASES cases.
MAX_NON_CASE_WEIGHT = 2.0
MIN_COHORT_CASES = 100
KNOT_QUANTILES = (0.1, 0.5, 0.9)


@dataclass(frozen=True)
class AveragePrecision:
    """The estimator for boolean outcomes `y` and their `risk`, under any row weights.

    `non_case_weight` is the sampling design's weight of a non-case, relative to that of a case.
    The `weights` that the methods take include it.
    """

    y: Array
    risk: Array
    non_case_weight: float = 1.0

    def compute(self, weights: Array) -> float:
        """Return the average precision, or NaN if no case has a positive weight."""
        if not weights @ self.y:
            return np.nan
        return self._build_curve(weights, self._fit_spline(weights)).area

    def compute_influence(self, weights: Array) -> Array:
        """Return the derivative of `compute` by the log of each row's weight."""
        spline = self._fit_spline(weights)
        by_case_weight, by_non_case_weight = self._build_curve(weights, spline).differentiate()
        influence = by_case_weight + by_non_case_weight
        if spline is None:
            return np.asarray(influence)
        by_log_odds = by_case_weight * (1 - spline.fitted) - by_non_case_weight * spline.fitted
        direction = self._basis @ (spline.inverse_information @ (by_log_odds @ self._basis))
        residuals = self._count_rows(weights) * (self.y - spline.fitted)
        return np.asarray(influence + direction * residuals)

    @cached_property
    def _ranks(self) -> Array:
        return np.asarray(np.unique(self.risk, return_inverse=True)[1])

    @cached_property
    def _basis(self) -> Array:
        log_odds = compute_log_odds(self.risk)
        standardized = (log_odds - log_odds.mean()) / log_odds.std()
        return build_spline_basis(
            standardized, np.unique(np.quantile(standardized, KNOT_QUANTILES))
        )

    def _count_rows(self, weights: Array) -> Array:
        """Return `weights` divided by the sampling design's weights."""
        return np.asarray(weights / np.where(self.y, 1, self.non_case_weight))

    def _fit_spline(self, weights: Array) -> LogisticSolution | None:
        """Return None if the outcomes need no smoothing, or the risks separate the classes."""
        if self.non_case_weight <= MAX_NON_CASE_WEIGHT:
            return None
        if self.y.sum() / self.non_case_weight >= MIN_COHORT_CASES:
            return None
        if np.ptp(compute_log_odds(self.risk)) == 0:
            return None
        return fit_logistic(self.y, self._basis, weights=self._count_rows(weights))

    def _build_curve(self, weights: Array, spline: LogisticSolution | None) -> _PrecisionCurve:
        if spline is None:
            return _PrecisionCurve(self._ranks, weights * self.y, weights * ~self.y, True)
        counts = self._count_rows(weights)
        non_case_weights = counts * (1 - spline.fitted) * self.non_case_weight
        return _PrecisionCurve(self._ranks, counts * spline.fitted, non_case_weights, False)


class _PrecisionCurve:
    """The precision at each row's risk, from the weight that it has as a case and as a non-case."""

    def __init__(
        self, ranks: Array, case_weights: Array, non_case_weights: Array, leave_one_out: bool
    ):
        self.ranks = ranks
        self.case_weights = case_weights
        self.non_case_weights = non_case_weights
        self.leave_one_out = leave_one_out
        true_positives = self._sum_above(case_weights)
        if leave_one_out:
            true_positives = true_positives - case_weights
        flagged = true_positives + self._sum_above(non_case_weights)
        # A case that is alone at the top has no other row to take a precision from, and gets 1.
        self.inverse_flagged = np.divide(1, flagged, out=np.zeros(len(ranks)), where=flagged > 0)
        self.precision = np.where(flagged > 0, true_positives * self.inverse_flagged, 1)
        self.area = float(case_weights @ self.precision / case_weights.sum())

    def differentiate(self) -> tuple[Array, Array]:
        """Return the area's derivatives by the logs of the case and of the non-case weights."""
        leverage = self.case_weights * self.inverse_flagged
        gain = leverage * (1 - self.precision)
        total_gain = self._sum_below(gain)
        if self.leave_one_out:
            total_gain = total_gain - gain
        case_derivatives = total_gain + self.precision - self.area
        non_case_derivatives = -self._sum_below(leverage * self.precision)
        total = self.case_weights.sum()
        return (
            case_derivatives * self.case_weights / total,
            non_case_derivatives * self.non_case_weights / total,
        )

    def _sum_above(self, values: Array) -> Array:
        """For each row, sum `values` over the rows with at least its risk."""
        return np.asarray(np.bincount(self.ranks, values)[::-1].cumsum()[::-1][self.ranks])

    def _sum_below(self, values: Array) -> Array:
        """For each row, sum `values` over the rows with at most its risk."""
        return np.asarray(np.bincount(self.ranks, values).cumsum()[self.ranks])
