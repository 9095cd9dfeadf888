"""Shuffled folds: repeats, seeds and stratification."""

import numpy as np
import pytest

from diabetes.errors import FitError
from diabetes.evaluation.plan import make_plan
from tests.support.helpers import (
    compose_settings,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
)


def list_test_folds(cohort, *overrides):
    splits = make_plan(
        cohort, compose_settings("model=logreg", "cv.inner_folds=2", *overrides)
    ).splits
    return [tuple(split.test) for split in splits]


def make_ward_cohort(ward_count):
    """Return a cohort whose groups all differ in size, so that sorting them has no random ties."""
    ward = np.repeat(np.arange(ward_count), 20 + 7 * np.arange(ward_count))
    return load_test_dataset(
        make_numeric_patients(len(ward)).assign(ward=ward), group="ward"
    ).cohort


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("design", [("cv=repeated",), ("cv=holdout", "cv.repeats=5")])
@pytest.mark.parametrize(
    "make_cohort", [lambda: make_ward_cohort(10), lambda: load_test_dataset(make_patients()).cohort]
)
def test_repeats_have_distinct_splits(make_cohort, design):
    splits = list_test_folds(make_cohort(), *design)
    assert len(set(splits)) == len(splits) >= 5


def test_adjacent_seeds_share_no_split():
    cohort = load_test_dataset(make_patients()).cohort
    first, second = (
        set(list_test_folds(cohort, "cv=repeated", f"seed={seed}")) for seed in (42, 43)
    )
    assert not first & second
    assert set(list_test_folds(cohort, "seed=42")) < first


def test_repeats_without_distinct_splits_are_rejected():
    with pytest.raises(FitError, match=r"5 patients or sets .* gave only 1. Use cv.repeats=1"):
        list_test_folds(make_ward_cohort(5), "cv=repeated")


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("design", ["holdout", "nested"])
def test_stratification_can_be_disabled(design):
    cohort = load_test_dataset(make_patients(1000)).cohort

    def get_case_count_range(stratified):
        splits = list_test_folds(
            cohort, f"cv={design}", "cv.repeats=8", f"cv.stratified={stratified}"
        )
        assert {len(test) for test in splits} == {200}
        return np.ptp([cohort.y[list(test)].sum() for test in splits])

    assert get_case_count_range("true") <= 1 < 5 < get_case_count_range("false")


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("cv", ["nested", "kfold", "repeated", "holdout"])
def test_patient_stays_in_one_fold_at_both_levels(cv):
    frame = make_patients(400).assign(patient=np.random.default_rng(0).integers(0, 120, 400))
    plan = make_plan(load_test_dataset(frame, group="patient").cohort, compose_settings(f"cv={cv}"))
    for split in plan.splits:
        ids = frame["patient"].to_numpy()
        assert not set(ids[split.train]) & set(ids[split.test])
        for inner in plan.design.inner_splits(plan.cohort.take(split.train)):
            assert not set(ids[split.train][inner.train]) & set(ids[split.train][inner.test])
        if cv != "kfold":
            assert plan.cohort.y[split.test].sum() == pytest.approx(plan.cohort.y.sum() / 5, abs=2)
