"""Internal-external validation, which holds out whole sites."""

import numpy as np
import pytest
from scipy.special import expit, logit

from diabetes.errors import ConfigError, DataError, FitError
from diabetes.reporting.sections.heterogeneity import describe_generalizability
from diabetes.reporting.sections.methods import build_methods_section
from diabetes.stats.paired_comparison import PairedComparison
from diabetes.stats.predictions import Predictions
from tests.support.cohorts import SITE_OVERRIDES, make_hospitals
from tests.support.helpers import load_test_dataset, run_evaluation
from tests.support.models import UNTUNED_LOGREG, plan_evaluation
from tests.support.spies import record_fitted_rows


def test_no_step_is_fitted_on_a_held_out_site_or_its_patients():
    frame = make_hospitals().assign(a=np.arange(480.0), patient=np.r_[0:440, 0:40])
    assert frame.groupby("patient")["hospital"].nunique().gt(1).sum() > 20
    plan, fits = record_fitted_rows(frame, "cv=site", "data.site=hospital", "data.group=patient")
    for split, row_sets in zip(plan.splits, fits, strict=True):
        held_out = frame.iloc[split.test]
        (site,) = set(held_out["hospital"])
        assert len(held_out) == 120
        assert len(row_sets) == 1 + 3
        outer_train, *inner = (frame.iloc[rows] for rows in row_sets)
        assert set(outer_train.index) == set(
            frame.index[~frame["patient"].isin(held_out["patient"])]
        )
        for inner_train in inner:
            (validation_site,) = set(frame["hospital"]) - {site, *inner_train["hospital"]}
            assert set(inner_train.index) < set(outer_train.index)
            assert (
                not inner_train["patient"]
                .isin(outer_train["patient"][outer_train["hospital"] == validation_site])
                .any()
            )


def test_different_baseline_risks_do_not_attenuate_the_final_model():
    frame = make_hospitals(3, 1000, shift=1.5)
    final = plan_evaluation(frame, *SITE_OVERRIDES).final_job.run_in_process()
    X = frame[list("bcd")].to_numpy()
    slopes = np.linalg.lstsq(np.c_[X, np.ones(3000)], logit(final.model.score(X).risk))[0]
    assert slopes[:2] == pytest.approx([1.2, -0.6], abs=0.12)
    assert final.inner.risk.mean() == pytest.approx(frame["outcome"].mean(), abs=0.005)


@pytest.mark.slow
def test_type_1_error_is_controlled_at_sites_of_unequal_size():
    rng = np.random.default_rng(0)
    fold = np.repeat(range(4), [60, 60, 200, 1000])
    rows = np.arange(len(fold))
    p_values = []
    for _ in range(100):
        x = rng.normal(size=len(fold))
        y = (rng.random(len(fold)) < expit(1.3 * x - 1)).astype(int)
        risks = expit(x + rng.normal(0, 0.6, (2, len(fold))))
        runs = [Predictions(rows, rows, 0 * y, fold, y, r, r, (r > 0.5) * 1) for r in risks]
        p_values.append(
            PairedComparison.from_predictions(runs, "roc_auc").compute_differences(
                np.array([0]), np.array([1])
            )["p"][0]
        )
    assert np.mean(np.array(p_values) < 0.05) <= 0.08 < np.mean(np.array(p_values) < 0.3)


def test_two_sites_give_a_confidence_interval_but_no_prediction_interval():
    result = run_evaluation(make_hospitals(2, 200), *SITE_OVERRIDES)
    assert [column.name for column in result.model.schema.columns] == list("bcd")
    value, low, high = result.performance.scores["roc_auc"]
    assert all(low < site.scores["roc_auc"].value < high for site in result.breakdown.strata)
    assert 0.65 < low < value < high < 0.92
    assert not result.breakdown.pooled
    assert "cannot be said without three sites" in describe_generalizability(result)[0]
    assert "inner folds were stratified and shuffled" in build_methods_section(result).blocks[0]


def test_hundred_numbered_sites_are_assigned_whole_to_folds():
    frame = make_hospitals(100, 12)
    frame["site_id"] = frame.pop("hospital").str[1:].astype(int)
    plan = plan_evaluation(frame, "cv=site", "data.site=site_id", *UNTUNED_LOGREG)
    held_out = [set(frame["site_id"][split.test]) for split in plan.splits]
    assert len(held_out) == 20
    assert sum(map(len, held_out)) == 100
    assert not plan.cohort.is_grouped


@pytest.mark.slow_after(3)
@pytest.mark.parametrize(
    ("overrides", "error", "message"),
    [
        (["cv=site"], ConfigError, "data.site=COLUMN"),
        (["cv=temporal"], ConfigError, "data.date=COLUMN"),
        (["data.site=hospital"], ConfigError, "cv=nested would ignore data.site. Use cv=site"),
        ([*SITE_OVERRIDES, "+cv.repeats=3"], ConfigError, "cv.repeats does nothing"),
        ([*SITE_OVERRIDES, "data.group=hospital"], ConfigError, "take it out of data.group"),
        ([*SITE_OVERRIDES, "data.predictors=[b,hospital]"], ConfigError, "out of data.predictors"),
        (["cv=site", "data.site=b"], DataError, "480 value"),
        ([*SITE_OVERRIDES, "data.group=number"], FitError, "each site numbers its own patients"),
    ],
)
def test_incompatible_settings_are_rejected(overrides, error, message):
    frame = make_hospitals()
    frame["number"] = frame.groupby("hospital").cumcount()
    with pytest.raises(error, match=message):
        plan_evaluation(frame, *overrides)


def test_few_large_groups_suggest_site_validation():
    (caution,) = (c for c in load_test_dataset(make_hospitals(), group="hospital").cautions)
    assert "cv=site data.site=hospital" in caution.message
    with pytest.raises(FitError, match="If these are sites, use cv=site"):
        plan_evaluation(make_hospitals(), "data.group=hospital", *UNTUNED_LOGREG)
    assert not load_test_dataset(make_hospitals(48, 10), group="hospital").cautions
