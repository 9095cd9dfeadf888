"""Data checks that run on a cohort before any model is fitted."""

from collections.abc import Collection, Iterator

import numpy as np

from diabetes.caution import Caution
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.leakage.target_leakage import detect_target_leakage
from diabetes.cohort.target import merge_class_cautions
from diabetes.errors import format_list
from diabetes.inference.cells import Array
from diabetes.outcomes.base import Feature, OutcomeType

MIN_EVENT_COUNT = 100


def check_cohort(cohort: Cohort, allowed_proxies: Collection[str] = ()) -> Iterator[Caution]:
    """Yield the cautions for target leakage, isolated zeros, few events and a balanced sample.

    `allowed_proxies` has the column names of `data.allow_proxies`.
    """
    leakage = (
        detect_target_leakage(binary_cohort, allowed_proxies)
        for binary_cohort in cohort.one_vs_rest
    )
    yield from merge_class_cautions(cohort, leakage)
    yield from check_zero_values(cohort)
    yield from check_event_count(cohort.y)
    yield from check_balanced_sample(cohort.outcome_type, cohort.y, cohort.sampling.prevalence)


def check_balanced_sample(
    outcome_type: OutcomeType, y: Array, prevalence: float | None
) -> Iterator[Caution]:
    """Yield `balanced_sample` if exactly half of binary `y` is 1 and `prevalence` is not set."""
    if prevalence is None and outcome_type.supports(Feature.PREVALENCE) and 2 * y.sum() == len(y):
        yield Caution(
            "balanced_sample",
            "Exactly half the rows are cases, as in a case-control or balanced sample. The risks, "
            "PPV, NPV and net benefit then hold only where half the people are cases. Give the "
            "population's prevalence, as in data.prevalence=0.05.",
        )


def check_event_count(y: Array) -> Iterator[Caution]:
    """Yield `few_events` if the smallest class of `y` has fewer than `MIN_EVENT_COUNT` rows.

    This is the sample size for validation. The sample size for development is assessed after the
    run.
    """
    if (event_count := np.bincount(y).min()) < MIN_EVENT_COUNT:
        yield Caution(
            "few_events",
            f"The rarer class has {event_count} rows, where about {MIN_EVENT_COUNT} is a usual "
            "minimum for measuring performance. Expect wide intervals.",
        )


def check_zero_values(cohort: Cohort) -> Iterator[Caution]:
    """Yield `zeros_look_missing` for the numeric columns whose zeros may encode missing values."""
    column_names = [
        cohort.schema.columns[index].name
        for index in cohort.schema.get_indices("number")
        if _has_isolated_zeros(cohort.X[:, index])
    ]
    if column_names:
        yield Caution(
            "zeros_look_missing",
            f"Zeros stand apart from the other values of {format_list(column_names)}. If they mean "
            "'not measured', name those columns in data.zero_is_missing.",
        )


def _has_isolated_zeros(values: Array) -> bool:
    """Return whether 0 repeats and lies over 5 median spacings below all other `values`."""
    if np.sum(values == 0) < 2:
        return False
    nonzero_values = np.unique(values[(values != 0) & ~np.isnan(values)])
    if len(nonzero_values) < 10 or nonzero_values[0] < 0:
        return False
    return bool(
        nonzero_values[0] > 5 * np.median(np.diff(nonzero_values)) and nonzero_values[0] > 1
    )
