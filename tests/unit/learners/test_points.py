"""The points score, and its stored card."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from diabetes.errors import ConfigError
from diabetes.evaluation.fold_training import OuterFoldJob
from diabetes.evaluation.plan import make_plan
from diabetes.inference.estimators import compute_raw_score
from diabetes.inference.model import RiskModel
from diabetes.learners.points import PointsScore
from diabetes.preprocessing.pipeline import fit_pipeline
from tests.support.helpers import (
    SMALL_BUDGET,
    compose_settings,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
    run_evaluation,
)
from tests.support.models import fit_final_model, make_patients_with_missing

POINTS_OVERRIDES = (*SMALL_BUDGET, "model=points")


def test_true_score_is_recovered_and_only_its_columns_are_required():
    rng = np.random.default_rng(0)
    row_count = 8000
    frame = pd.DataFrame(
        {
            "visits": rng.choice(4, row_count),
            "smoker": rng.choice(["no", "yes"], row_count),
            "noise": rng.normal(size=row_count),
            "ward": rng.choice(list("abc"), row_count),
        }
    )
    total = 1 * (frame.visits >= 2) + 2 * (frame.smoker == "yes") + 3 * (frame.ward == "b")
    frame["outcome"] = 1 * (rng.random(row_count) < expit(0.7 * total - 3))
    model = fit_final_model(frame, *POINTS_OVERRIDES).model
    assert [column.name for column in model.schema.columns] == ["visits", "smoker", "ward"]
    scored = model.assess(frame)
    card = model.predictor
    assert (card.compute_contributions(scored.inputs.X).sum(axis=1) == total * card.per_point).all()
    np.testing.assert_allclose(scored.risk, expit(0.7 * total - 3), atol=0.03)


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    "option", ["sampler=smote", "sampler=class_weight", "features=kbest", "+model.flag_gaps=true"]
)
def test_stored_card_respects_its_limits_and_equals_the_fitted_pipeline(option, working_directory):
    limits = (f"model.params.max_{limit}" for limit in ("items=2", "bands=3", "points=5"))
    options = (*POINTS_OVERRIDES, *limits, option)
    cohort = load_test_dataset(make_patients_with_missing()).cohort
    final = fit_final_model(make_patients_with_missing(), *options)
    final.model.save(working_directory / "model")
    card = RiskModel.load(working_directory / "model").predictor
    assert 1 <= len(card.terms) <= 2
    for term in card.terms:
        assert set(np.divide(term.values, card.per_point)) <= set(range(6))
        assert len(term.values) <= 3
        assert all(cut_point == round(cut_point) for cut_point in getattr(term, "knots", [])[1:])
    X = cohort.X.copy()
    X[:200, 0] = np.arange(200)
    X[200:205, 0] = np.nan
    X[205:210, 4] = -1  # includes every cut point
    fitted = compute_raw_score(
        fit_pipeline(cohort, compose_settings(*options), final.training.best), X
    )
    assert (card.predict_raw(X[:, final.training.selected_columns]) == fitted).all()


def test_card_is_fitted_on_exactly_a_training_fold_at_both_levels(monkeypatch):
    fitted_rows = set()
    fit = PointsScore.fit

    def record_and_fit(self, X, y, sample_weight=None, earlier_steps=None):
        fitted_rows.add(frozenset(X[:, 0].tolist()))
        return fit(self, X, y, sample_weight, earlier_steps)

    monkeypatch.setattr(PointsScore, "fit", record_and_fit)
    cohort = load_test_dataset(
        make_numeric_patients().assign(a=np.arange(300.0)), keep=["a"]
    ).cohort
    plan = make_plan(cohort, compose_settings(*POINTS_OVERRIDES, "preprocess=none"))
    for job in plan.fold_jobs:
        fitted_rows.clear()
        job.run_in_process()
        train = job.split.train
        inner = plan.design.inner_splits(job.train)
        expected = [train, *(train[split.train] for split in inner)]
        # The four most extreme patients at each end are clipped to the fifth.
        assert fitted_rows == {frozenset(np.sort(rows)[4:-4]) for rows in expected}


def test_held_out_rows_do_not_affect_the_card():
    plan = make_plan(load_test_dataset(make_patients()).cohort, compose_settings(*POINTS_OVERRIDES))
    split = plan.splits[0]
    X = plan.cohort.X.copy()
    y = plan.cohort.y.copy()
    X[split.test[1::2], :3] *= 1.7
    y[split.test] = 1 - y[split.test]
    original, modified = (
        OuterFoldJob(cohort, plan.method, split).run_in_process().predictions.risk[::2]
        for cohort in (plan.cohort, replace(plan.cohort, X=X, y=y))
    )
    assert len(set(original)) > 3
    assert original.tolist() == modified.tolist()


@pytest.mark.slow
def test_permuted_outcomes_give_a_roc_auc_of_one_half_despite_selection():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(500, 20)))
    shuffled = [frame.assign(outcome=rng.permutation(500) % 2) for _ in range(4)]
    runs = [
        run_evaluation(table, *POINTS_OVERRIDES, "calibration=none").metrics.loc["roc_auc"]
        for table in shuffled
    ]
    scores = pd.DataFrame(runs).mean()
    assert scores["test"] == pytest.approx(0.5, abs=0.05)  # about three standard errors
    assert scores["train"] > 0.6


@pytest.mark.parametrize(
    ("option", "remedy"),
    [
        ("preprocess=knn_quantile", "Use preprocess=standard"),
        ("features=pca", "Use features=all"),
        ("model.params.max_bands=1", "whole number from 2"),
    ],
)
def test_incompatible_settings_are_rejected_before_fitting(option, remedy):
    with pytest.raises(ConfigError, match=remedy):
        make_plan(
            load_test_dataset(make_patients()).cohort, compose_settings(*POINTS_OVERRIDES, option)
        )


def test_preprocessor_that_adds_columns_is_rejected():
    with pytest.raises(ConfigError, match="each column by itself"):
        run_evaluation(
            make_patients(), "model=points", "+preprocess.params.simpleimputer__add_indicator=true"
        )
