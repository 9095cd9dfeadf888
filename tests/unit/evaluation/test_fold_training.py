"""Nothing is fitted on held-out rows, as recorded by spies and by results on noise."""

import tracemalloc
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from diabetes.cohort.dataset import load_dataset
from diabetes.evaluation import model_fitting
from diabetes.evaluation.fold_training import FinalModelJob, OuterFoldJob
from diabetes.evaluation.plan import make_plan
from diabetes.evaluation.results import evaluate_in_process
from diabetes.inference.estimators import compute_raw_score
from diabetes.preprocessing import pipeline
from tests.support import spies
from tests.support.helpers import (
    SMALL_BUDGET,
    compose_settings,
    list_options,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
    run_evaluation,
)
from tests.support.spies import EVENTS, SpyModel, select_real_rows


def run_plan(plan):
    return evaluate_in_process(load_test_dataset(make_numeric_patients(400)), plan)


def make_spied_plan(*overrides):
    frame = make_numeric_patients(400).assign(a=np.arange(400.0))
    settings = compose_settings(
        *SMALL_BUDGET,
        "data.keep=[a]",
        *(f"{step}._target_={spies.__name__}.SpyStep" for step in ("preprocess", "features")),
        "preprocess=none",
        *(f"+{step}.params.kw_args.step={step}" for step in ("preprocess", "features")),
        *("sampler=smote", f"sampler._target_={spies.__name__}.SpySampler"),
        *("model=logreg", f"model._target_={spies.__name__}.SpyModel"),
        *overrides,
    )
    EVENTS.clear()
    return make_plan(load_dataset(settings.data, frame).cohort, settings)


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("cv", ["nested", "kfold"])
def test_each_step_is_fitted_on_exactly_a_training_fold_at_both_levels(cv):
    plan = make_spied_plan(f"cv={cv}")
    run_plan(plan)
    training_folds = set()
    for train in (np.arange(400), *(split.train for split in plan.splits)):
        inner = plan.design.inner_splits(plan.cohort.take(train))
        training_folds |= {frozenset(train), *(frozenset(train[split.train]) for split in inner)}
    fitted = defaultdict(set)
    for kind, step, rows, *_ in EVENTS:
        if kind == "fit":
            fitted[step].add(frozenset(select_real_rows(rows)))
    assert len(training_folds) == 4 * 3
    assert fitted == dict.fromkeys(("preprocess", "sampler", "features", "model"), training_folds)


def test_no_step_is_fitted_on_held_out_rows(monkeypatch):
    monkeypatch.setattr("diabetes.tuning.search.MIN_EVENTS", 10)
    for extra in ((), ("tuning.max_rows=120",)):
        plan = make_spied_plan(*extra)
        for split in plan.splits:
            EVENTS.clear()
            OuterFoldJob(plan.cohort, plan.method, split).run_in_process()
            fitted_rows = set().union(
                *(select_real_rows(rows) for kind, _, rows, *_ in EVENTS if kind == "fit")
            )
            assert fitted_rows == set(split.train)
            # Transformed rows either equal the fitted rows or are disjoint from them.
            applied = [event[2:] for event in EVENTS if event[:2] == ("apply", "preprocess")]
            assert all(rows == fitted or not rows & fitted for rows, fitted in applied)


def test_synthetic_rows_are_fitted_but_never_scored():
    run_plan(make_spied_plan())
    model_events = [(kind, rows) for kind, step, rows, *_ in EVENTS if step == "model"]
    assert {
        len(select_real_rows(rows)) == len(rows) for kind, rows in model_events if kind == "fit"
    } == {False}
    assert {
        len(select_real_rows(rows)) == len(rows) for kind, rows in model_events if kind == "score"
    } == {True}


def test_held_out_outcomes_do_not_affect_their_predictions():
    """Covers the search, the calibrator and the threshold."""
    method = compose_settings(
        *SMALL_BUDGET, "sampler=smote_enn", "features=kbest", "threshold=youden"
    )
    plan = make_plan(load_test_dataset(make_patients()).cohort, method)
    split = plan.splits[0]
    flipped = plan.cohort.y.copy()
    flipped[split.test] = 1 - flipped[split.test]
    original, modified = (
        OuterFoldJob(replace(plan.cohort, y=y), method, split)
        .run_in_process()
        .predictions.to_frame()
        .drop(columns="y_true")
        for y in (plan.cohort.y, flipped)
    )
    pd.testing.assert_frame_equal(original, modified)


def test_calibrator_and_threshold_receive_each_real_training_row_once(monkeypatch):
    received = []

    def record_call(original, method, y, raw, *rest):
        received.append(sorted(zip(np.rint(raw * 400), y, strict=True)))
        return original(method, y, raw, *rest)

    for name in ("fit_calibrator", "choose_threshold"):
        monkeypatch.setattr(model_fitting, name, partial(record_call, getattr(model_fitting, name)))
    # Each row's score encodes its index.
    monkeypatch.setattr(SpyModel, "predict_proba", lambda _, X: X[:, [0, 0]] / 400)
    plan = make_spied_plan("threshold=youden")
    run_plan(plan)
    training_folds = [np.arange(400), *(split.train for split in plan.splits)]
    expected = [list(zip(rows, plan.cohort.y[rows], strict=True)) for rows in training_folds]
    assert received == [fold_rows for fold_rows in expected for _ in range(2)]


@pytest.mark.slow
@pytest.mark.parametrize("sampler", list_options("sampler"))
def test_permuted_outcomes_give_a_roc_auc_of_one_half(sampler):
    frame = make_patients(1200)
    frame["outcome"] = np.random.default_rng(1).permutation(frame["outcome"])
    forest = ("model=et", "model.params.n_estimators=15", "tuning=none", "calibration=none")
    roc_auc = run_evaluation(frame, f"sampler={sampler}", *forest).metrics.test["roc_auc"]
    assert roc_auc == pytest.approx(0.5, abs=0.055)  # three standard errors


@pytest.mark.slow
def test_duplicates_with_random_outcomes_give_a_roc_auc_of_one_half():
    frame = make_patients(500)
    frame["outcome"] = np.random.default_rng(2).permutation(frame["outcome"])
    tripled = pd.concat([frame] * 3).sample(frac=1, random_state=0)
    forest = ("model=rf", "model.params.n_estimators=15", "tuning=none", "calibration=none")
    assert run_evaluation(tripled, *forest).metrics.test["roc_auc"] == pytest.approx(0.5, abs=0.08)
    assert run_evaluation(tripled, *forest, "data.copies=false").metrics.test["roc_auc"] > 0.9


def test_row_number_of_a_sorted_file_does_not_leak_the_outcome():
    frame = make_patients(600)
    frame["outcome"] = np.sort(frame["outcome"])
    frame.insert(0, "x", np.arange(600) * 3 + 17)
    result = run_evaluation(frame, "model=tree", "tuning=none")
    assert result.metrics.test["roc_auc"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.slow
def test_knn_imputation_in_chunks_is_exact_and_bounds_memory():
    frame = make_numeric_patients(6000).assign(a=lambda f: f.a.mask(f.index % 2 == 0))
    method = compose_settings(
        "model=nb", "preprocess=knn_quantile", "tuning=none", "calibration=none"
    )
    cohort = load_test_dataset(frame).cohort
    tracemalloc.start()
    raw_scores = FinalModelJob(cohort, method).run_in_process().model.score(cohort.X)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 6000 * 8  # one matrix of all the distances
    np.testing.assert_allclose(
        raw_scores, compute_raw_score(pipeline.fit_pipeline(cohort, method, {}), cohort.X)
    )
