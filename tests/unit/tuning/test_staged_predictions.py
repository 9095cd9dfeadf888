"""Each reuse of a fit across trials, against separate fits."""

import numpy as np
import pytest

from diabetes.designs.base import make_design
from diabetes.execution.workers import Workers, run_sync
from diabetes.inference.estimators import compute_raw_score
from diabetes.preprocessing import pipeline
from diabetes.tuning import staged_predictions
from diabetes.tuning.inner_folds import InnerFolds
from diabetes.tuning.search import EstimatorSearch
from tests.support.helpers import (
    compose_settings,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
)

EXACT_SEARCH = "model.search_rate=null"


def make_inner_folds(frame, method):
    cohort = load_test_dataset(frame).cohort
    return InnerFolds(cohort, make_design(method.cv, 0).inner_splits(cohort), method, Workers())


def score_candidates(inner, fold, candidates):
    return np.array([raw for _, raw in run_sync(inner.score_candidates(fold, candidates))])


def score_with_and_without_reuse(frame, method, candidates):
    inner = make_inner_folds(frame, method)
    cohort = inner.train
    split = inner.splits[1]
    separate = [
        compute_raw_score(
            pipeline.fit_pipeline(cohort.take(split.train), method, params), cohort.X[split.test]
        )
        for params in candidates
    ]
    return score_candidates(inner, 1, candidates), np.array(separate)


def make_forest_candidates(*pairs):
    return [
        {staged_predictions.MAX_DEPTH_KEY: depth, staged_predictions.MIN_SPLIT_KEY: rows}
        for depth, rows in pairs
    ]


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("model", ["gb", "gb_classic", "lightgbm"])
def test_staged_scores_equal_separate_fits(model):
    method = compose_settings(f"model={model}", "sampler=smote", "features=pca", EXACT_SEARCH)
    reuse = staged_predictions.choose_reuse(method)
    candidates = reuse.list_candidates({reuse.key: 40, "model.max_depth": 2})
    assert [candidates[end][reuse.key] for end in (0, -1)] == [20, 40]
    np.testing.assert_allclose(
        *score_with_and_without_reuse(make_patients(), method, candidates), rtol=1e-9
    )


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gb", "gb_classic", "lightgbm"])
def test_raised_learning_rate_approximates_the_full_model(model):
    method = compose_settings(f"model={model}")
    reuse = staged_predictions.choose_reuse(method)
    full = {reuse.key: 120, "model.max_depth": 2, "model.learning_rate": 0.02}
    assert reuse.get_fit_params(full) == full | {reuse.key: 30, "model.learning_rate": 0.08}
    approximate, separate = score_with_and_without_reuse(
        make_numeric_patients(1500), method, [full | {reuse.key: 24}, full]
    )
    assert (
        0
        < np.abs(approximate - separate).mean(axis=1).max()
        < np.abs(separate[0] - separate[1]).mean() / 5
    )


def test_best_trials_scores_come_from_its_exact_parameters():
    method = compose_settings("model=gb", "sampler=smote", "tuning.trials=2", "cv.inner_folds=2")
    cohort = load_test_dataset(make_patients()).cohort
    design = make_design(method.cv, 0)
    result = run_sync(EstimatorSearch(method).run(cohort, design, 0, Workers()))
    separate = [
        compute_raw_score(
            pipeline.fit_pipeline(cohort.take(split.train), method, result.best),
            cohort.X[split.test],
        )
        for split in design.inner_splits(cohort)
    ]
    np.testing.assert_allclose(result.inner.raw, np.concatenate(separate), rtol=1e-9)


@pytest.mark.slow
def test_binning_weighted_rows_once_changes_no_score():
    method = compose_settings("model=gb", "sampler=class_weight", "preprocess=none", EXACT_SEARCH)
    np.testing.assert_allclose(
        *score_with_and_without_reuse(make_patients(1500), method, [{"model.max_iter": 20}]),
        rtol=1e-9,
    )


def test_truncated_forest_equals_a_shallower_forest():
    # With one feature a forest has no random choice but its bootstrap, so the match is exact.
    method = compose_settings("model=rf", "model.params.n_estimators=10", "sampler=class_weight")
    frame = make_numeric_patients(500)[["a", "outcome"]]
    reused, separate = score_with_and_without_reuse(
        frame, method, make_forest_candidates((2, 2), (16, 2), (5, 30), (16, 64), (9, 5))
    )
    np.testing.assert_allclose(reused, separate, rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["rf", "et"])
def test_truncated_forest_differs_from_a_shallower_one_only_by_noise(model):
    candidates = make_forest_candidates((3, 2), (16, 40))
    reused, separate = score_with_and_without_reuse(
        make_numeric_patients(), compose_settings(f"model={model}"), candidates
    )
    assert np.abs(reused - separate).mean(axis=1).max() < 0.015
    assert np.abs(reused[0] - separate[1]).mean() > 0.015


@pytest.mark.slow_after(3)
@pytest.mark.parametrize(
    "overrides",
    [
        ("model=gb", "model.params.early_stopping=true"),
        ("model=gb", "model.params.max_iter=50"),
        ("model=lightgbm", "+model.params.boosting_type=dart"),
        ("model=lightgbm", "+model.params.boost=dart"),
        ("model=lightgbm", "+model.params.num_boost_round=7"),
        ("model=lightgbm", "+model.params.sigmoid=2"),
        ("model=lightgbm", "+model.space.sigmoid={low:0.5,high:2.0}"),
        ("model=rf", "+model.params.max_leaf_nodes=8"),
        ("model=logreg",),
    ],
)
def test_fits_are_not_reused_where_that_would_be_inexact(overrides):
    assert (
        type(staged_predictions.choose_reuse(compose_settings(*overrides)))
        is staged_predictions.FitEachTrial
    )
