"""Temporal validation, which trains on earlier periods."""

import numpy as np
import pytest

from diabetes.errors import ConfigError, FitError
from diabetes.reporting.sections.methods import build_methods_section
from tests.support.cohorts import TEMPORAL_OVERRIDES, make_dated_visits
from tests.support.helpers import run_evaluation
from tests.support.models import UNTUNED_LOGREG, plan_evaluation
from tests.support.spies import record_fitted_rows


def test_no_step_is_fitted_on_later_rows_or_held_out_patients():
    frame = make_dated_visits().assign(a=np.arange(900.0), patient=np.r_[0:780, 0:120])
    plan, fits = record_fitted_rows(frame, "cv=temporal", "data.date=seen", "data.group=patient")
    assert len(plan.splits) == 5
    for year, split, row_sets in zip(range(2016, 2021), plan.splits, fits, strict=True):
        past, current = (
            frame[mask] for mask in (frame.seen.dt.year < year, frame.seen.dt.year == year)
        )
        assert row_sets[0] == past.index.tolist()
        assert split.test.tolist() == current.index[~current.patient.isin(past.patient)].tolist()
        inner = plan.design.inner_splits(plan.cohort.take(split.train))
        assert sorted(row_sets[1:], key=len) == [
            past.index[inner_split.train].tolist() for inner_split in inner
        ]
        for inner_split in inner:
            earlier = past.iloc[inner_split.train]
            later = past.iloc[inner_split.test]
            assert earlier.seen.max() < later.seen.min()
            assert not later.patient.isin(earlier.patient).any()


def test_two_years_give_one_period_with_shuffled_inner_folds():
    frame = make_dated_visits(500)
    result = run_evaluation(
        frame.assign(seen=np.where(frame.seen.dt.year < 2018, 2010, 2012)), *TEMPORAL_OVERRIDES
    )
    assert [column.name for column in result.model.schema.columns] == list("bcd")
    assert [period.name for period in result.breakdown.strata] == ["2012"]
    assert "in 1 of the 2 fits they were stratified" in build_methods_section(result).blocks[0]


def test_period_without_cases_does_not_fail_the_run():
    frame = make_dated_visits()
    frame.loc[frame.seen.dt.year == 2018, "outcome"] = 0
    result = run_evaluation(frame, *TEMPORAL_OVERRIDES)
    assert [period.remark for period in result.breakdown.strata] == ["", "", "no cases", "", ""]
    assert result.metrics.notna().all(axis=None)


def test_dates_without_a_test_period_are_rejected():
    frame = make_dated_visits(400)
    with pytest.raises(FitError, match=r"\(2020\) leave no such period"):
        plan_evaluation(frame.assign(seen=2020), *TEMPORAL_OVERRIDES)
    panel = frame.assign(seen=np.repeat([2019, 2020], 200), patient=np.tile(np.arange(200), 2))
    with pytest.raises(FitError, match="not seen before"):
        plan_evaluation(panel, *TEMPORAL_OVERRIDES, "data.group=patient")
    with pytest.raises(ConfigError, match="Use cv=temporal"):
        plan_evaluation(frame, "data.date=seen", *UNTUNED_LOGREG)


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("class_count", [2, 3])
def test_gap_days_separates_training_rows_from_each_test_period(class_count):
    frame = make_dated_visits(1500)
    overrides = [*TEMPORAL_OVERRIDES, "cv.gap_days=180"]
    if class_count == 3:
        frame["outcome"] += frame.outcome * (frame.index % 2)
        overrides.append("data.classes=[0,1,2]")
    with_gap = plan_evaluation(frame, *overrides)
    days = with_gap.cohort.dates
    for split in with_gap.splits:
        assert 180 < (days[split.test].min() - days[split.train].max()).astype(int) < 200
    inner_splits = with_gap.design.make_structured_inner_splits(with_gap.cohort)
    assert inner_splits
    for split in inner_splits:
        assert (days[split.test].min() - days[split.train].max()).astype(int) > 180


def test_gap_days_counts_from_the_end_of_a_year_and_changes_the_fingerprint():
    frame = make_dated_visits().assign(seen=lambda table: table.seen.dt.year)
    with_gap = plan_evaluation(frame, *TEMPORAL_OVERRIDES, "cv.gap_days=30")
    for split in with_gap.splits:
        assert frame.seen[split.test].min() - frame.seen[split.train].max() == 2
    assert (
        plan_evaluation(make_dated_visits(), *TEMPORAL_OVERRIDES, "cv.gap_days=1").fingerprint
        != plan_evaluation(make_dated_visits(), *TEMPORAL_OVERRIDES).fingerprint
    )


def test_inapplicable_gap_days_is_rejected():
    with pytest.raises(FitError, match=r"cv\.gap_days=4000"):
        plan_evaluation(make_dated_visits(), *TEMPORAL_OVERRIDES, "cv.gap_days=4000")
    with pytest.raises(ConfigError, match=r"cv\.gap_days=30"):
        plan_evaluation(
            make_dated_visits().drop(columns="seen"), *UNTUNED_LOGREG, "+cv.gap_days=30"
        )
