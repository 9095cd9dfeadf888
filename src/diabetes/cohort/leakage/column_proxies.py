"""Univariate tests for outcome proxies: columns whose values or missingness leak the outcome."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln, ndtr

from diabetes.cohort.leakage.subset_search import (
    FOLD_COUNT,
    ScreeningSample,
)
from diabetes.inference.cells import Array, normalize_name
from diabetes.inference.schema import Column
from diabetes.stats.metrics import MetricInputs
from diabetes.stats.roc import compute_roc_auc

MIN_LEAKAGE_AUC = 0.9
FALSE_ALARM_RATE = 1e-4  # family-wise error rate of each test, over all columns
MIN_CLASS_RATIO = 30  # between the two classes' proportions of a class-specific condition
MIN_VALUE_PROPORTION = 0.1  # of a class, for a single value or for missingness
MIN_RANGE_PROPORTION = 0.6  # higher for a range, as valid predictors have class-specific tails too
MAX_FOLLOW_UP_AUC = 0.4  # a case's follow-up ends at the event, so it is the shorter
_UNIT = r"(?:time|days?|weeks?|months?|years?|yrs?)"
_FOLLOW_UP = r"(?:follow(?:ed)?up|fup?|surv(?:ival)?|os|[dpre]fs|censor(?:ing)?|event|death)"
# For a name without separators. `years` counts, but neither `year` nor `smokingyears`.
FOLLOW_UP_NAME = re.compile(
    rf"(?:[a-z]?time|days|weeks|months|years|followup|tte"
    rf"|(?:len(?:gth)?|duration|{_UNIT})(?:of)?{_FOLLOW_UP}"
    rf"|{_FOLLOW_UP}(?:{_UNIT}|duration|length)|{_UNIT}(?:to|until)[a-z]+)(?:in)?{_UNIT}?"
)


@dataclass(frozen=True)
class Proxy:
    """A column that leaks the outcome, with the code and text of its caution."""

    column_index: int
    code: str
    finding: str


@dataclass(frozen=True)
class _ValueCounts:
    """Patient counts (controls, cases) for each distinct value of a column, and for missing."""

    values: Array
    observed: Array
    missing: Array

    @classmethod
    def from_sample(cls, sample: ScreeningSample, index: int) -> Self:
        values, codes = np.unique(sample.X[:, index], return_inverse=True)
        counts = np.bincount(2 * codes + sample.y, sample.weights, 2 * len(values)).reshape(-1, 2)
        is_observed = ~np.isnan(values)
        return cls(values[is_observed], counts[is_observed], counts[~is_observed].sum(axis=0))

    @property
    def totals(self) -> Array:
        return np.asarray(self.observed.sum(axis=0) + self.missing)


def find_column_proxies(sample: ScreeningSample, labels: tuple[str, str]) -> Iterator[Proxy]:
    """Yield at most one `Proxy` for each column. `labels` describe the controls and the cases."""
    alpha = FALSE_ALARM_RATE / len(sample.columns)
    for index, column in enumerate(sample.columns):
        value_counts = _ValueCounts.from_sample(sample, index)
        if finding := (
            _check_discrimination(sample, index, value_counts, alpha)
            or _check_class_specific_values(sample, index, value_counts, labels, alpha)
            or _check_follow_up_time(column, value_counts)
        ):
            yield Proxy(index, "outcome_proxy", finding)
        elif finding := _check_missingness(sample, index, value_counts, labels, alpha):
            yield Proxy(index, "missingness_proxy", finding)


def _check_follow_up_time(column: Column, value_counts: _ValueCounts) -> str:
    """Describe a duration that is named like follow-up time and is clearly shorter in cases."""
    totals = value_counts.observed.sum(axis=0)
    is_named = FOLLOW_UP_NAME.fullmatch(re.sub(r"\W", "", normalize_name(column.name)))
    if not is_named or column.kind != "number" or totals.min() == 0 or value_counts.values[0] < 0:
        return ""
    roc_auc = _compute_auc_from_counts(value_counts.observed)
    if roc_auc > MAX_FOLLOW_UP_AUC or _compute_auc_p_value(roc_auc, totals) > FALSE_ALARM_RATE:
        return ""
    return (
        f"'{column.name}' is named like a follow-up time, which ends at the outcome, and is "
        f"shorter in cases (ROC AUC {1 - roc_auc:.2f})."
    )


def _check_missingness(
    sample: ScreeningSample,
    index: int,
    value_counts: _ValueCounts,
    labels: tuple[str, str],
    alpha: float,
) -> str:
    """Describe a column whose missingness predicts the outcome at level `alpha`, or return ""."""
    column = sample.columns[index]
    is_missing = np.isnan(sample.X[:, index])
    condition_counts = np.array([value_counts.observed.sum(axis=0), value_counts.missing])
    if (
        condition_index := _find_class_specific_condition(
            condition_counts, value_counts.totals, MIN_VALUE_PROPORTION, alpha
        )
    ) is not None:
        proportions = _format_proportions(is_missing == condition_index, sample.y, labels)
        return f"'{column.name}' is {('filled', 'empty')[condition_index]} in {proportions}."
    roc_auc = _compute_auc_from_counts(condition_counts)
    if (
        max(roc_auc, 1 - roc_auc) >= MIN_LEAKAGE_AUC
        and _compute_auc_p_value(roc_auc, value_counts.totals) < alpha
    ):
        return (
            f"Whether '{column.name}' is missing all but gives the outcome "
            f"(ROC AUC {max(roc_auc, 1 - roc_auc):.2f})."
        )
    return ""


def _check_discrimination(
    sample: ScreeningSample, index: int, value_counts: _ValueCounts, alpha: float
) -> str:
    """Describe a column whose univariate ROC AUC is at least `MIN_LEAKAGE_AUC`, or return ""."""
    column = sample.columns[index]
    totals = value_counts.observed.sum(axis=0)
    if totals.min() == 0:
        return ""
    if column.kind == "category":
        roc_auc = _compute_out_of_fold_auc(sample, index, value_counts)
    else:
        medians = value_counts.values[
            (value_counts.observed.cumsum(axis=0) >= totals / 2).argmax(axis=0)
        ]
        # Ordering by distance from a class's median detects U-shaped relations.
        distance_orders = [np.abs(value_counts.values - median).argsort() for median in medians]
        roc_aucs = (
            _compute_auc_from_counts(value_counts.observed[order])
            for order in (np.arange(len(value_counts.values)), *distance_orders)
        )
        roc_auc = max(0.5 + abs(value - 0.5) for value in roc_aucs)
    observed_proportion = totals.sum() / value_counts.totals.sum()
    if roc_auc < MIN_LEAKAGE_AUC or _compute_auc_p_value(roc_auc, totals) > alpha:
        return ""
    qualifier = ", where it is filled," if observed_proportion < 0.9 else ""
    return f"'{column.name}' alone{qualifier} all but gives the outcome (ROC AUC {roc_auc:.2f})."


def _check_class_specific_values(
    sample: ScreeningSample,
    index: int,
    value_counts: _ValueCounts,
    labels: tuple[str, str],
    alpha: float,
) -> str:
    """Describe a value, its complement or a range that occurs in one class only, or return ""."""
    column = sample.columns[index]
    values = sample.X[:, index]
    observed = value_counts.observed
    totals = value_counts.observed.sum(axis=0)
    if totals.min() == 0:
        return ""
    mode_index = observed.sum(axis=1).argmax()
    condition_counts = np.vstack([observed, totals - observed[mode_index]])
    if (
        condition_index := _find_class_specific_condition(
            condition_counts, totals, MIN_VALUE_PROPORTION, alpha
        )
    ) is not None:
        is_negated = condition_index == len(observed)
        value = value_counts.values[mode_index if is_negated else condition_index]
        row_mask = (values != value) & ~np.isnan(values) if is_negated else values == value
        condition = f"{'is not' if is_negated else 'is'} {_format_value(column, value)}"
    elif column.kind == "number":
        below = observed.cumsum(axis=0)
        condition_index = _find_class_specific_condition(
            np.vstack([below, totals - below]), totals, MIN_RANGE_PROPORTION, alpha
        )
        if condition_index is None:
            return ""
        is_above = condition_index >= len(observed)
        value = value_counts.values[condition_index % len(observed)]
        row_mask = values > value if is_above else values <= value
        condition = f"is {'above' if is_above else 'at most'} {value:g}"
    else:
        return ""
    return f"'{column.name}' {condition} in {_format_proportions(row_mask, sample.y, labels)}."


def _format_proportions(row_mask: Array, y: Array, labels: tuple[str, str]) -> str:
    """Give the proportion of each class's rows in `row_mask`, unweighted, the higher first."""
    proportions = np.bincount(y, row_mask) / np.bincount(y)
    rest = f"{proportions.min():.1%}" if proportions.min() else "none"
    return (
        f"{proportions.max():.0%} of rows with {labels[proportions.argmax()]}, "
        f"and in {rest} of the others"
    )


def _find_class_specific_condition(
    condition_counts: Array, totals: Array, min_proportion: float, alpha: float
) -> int | None:
    """Return the index of the condition that is most specific to one class, if significant.

    Args:
        condition_counts: The controls and cases that satisfy each condition, one row for each.
        totals: The total controls and cases.
        min_proportion: The proportion of one class that must satisfy the condition.
        alpha: The significance level.
    """
    proportions = condition_counts.clip(min=0) / totals
    max_proportions = proportions.max(axis=1)
    min_proportions = proportions.min(axis=1)
    candidates = np.flatnonzero(
        (max_proportions >= min_proportion) & (max_proportions >= MIN_CLASS_RATIO * min_proportions)
    )
    if not len(candidates):
        return None
    best = int(
        candidates[(max_proportions - MIN_CLASS_RATIO / 2 * min_proportions)[candidates].argmax()]
    )
    best_counts = condition_counts[best].clip(min=0)
    log_probability = _compute_log_binomial(totals, best_counts).sum() - _compute_log_binomial(
        totals.sum(), best_counts.sum()
    )
    if np.exp(log_probability) > alpha:  # the dominant term of Fisher's exact test
        return None
    return best


def _compute_log_binomial(count: Array, subset_size: Array) -> Array:
    return np.asarray(
        gammaln(count + 1) - gammaln(subset_size + 1) - gammaln(count - subset_size + 1)
    )


def _compute_auc_from_counts(counts: Array) -> float:
    """Return the ROC AUC from `counts` of controls and cases at each value, in ascending order."""
    return float(compute_roc_auc(*counts.T))


def _compute_auc_p_value(roc_auc: float, totals: Array) -> float:
    """Return the one-sided Mann-Whitney p-value of `roc_auc`, without a correction for ties."""
    return float(ndtr(-abs(roc_auc - 0.5) / np.sqrt((totals.sum() + 1) / (12 * totals.prod()))))


def _compute_out_of_fold_auc(
    sample: ScreeningSample, index: int, value_counts: _ValueCounts
) -> float:
    """Return a category's out-of-fold ROC AUC, which many small levels cannot inflate."""
    in_sample_rates = value_counts.observed[:, 1] / value_counts.observed.sum(axis=1)
    if (
        _compute_auc_from_counts(value_counts.observed[in_sample_rates.argsort()]) < MIN_LEAKAGE_AUC
    ):  # an upper bound
        return 0.5
    rates = np.zeros(len(sample.y))
    is_observed = ~np.isnan(sample.X[:, index])
    for held_out in (sample.folds == fold for fold in range(FOLD_COUNT)):
        rates[held_out] = sample.encode_column(index, ~held_out)[held_out]
    y = sample.y[is_observed]
    return float(
        MetricInputs(y, rates[is_observed], y, sample.weights[is_observed, None]).roc_auc()[0]
    )


def _format_value(column: Column, value: float) -> str:
    if column.kind == "number":
        return f"{value:g}"
    levels = list(column.levels.values())
    return f"'{levels[int(value)][:40]}'" if 0 <= value < len(levels) else "a rare label"
