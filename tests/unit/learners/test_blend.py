"""The default model: a weighted blend of four members."""

import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import diabetes
from diabetes.errors import ConfigError
from diabetes.evaluation.fold_training import OuterFoldJob
from diabetes.evaluation.plan import make_plan
from diabetes.learners.blend import fit_weights
from diabetes.learners.splines import SplineLogistic
from diabetes.preprocessing import pipeline
from diabetes.reporting.sections.interpretation import describe_additive_alternative
from diabetes.reporting.training_report import render_report_files
from tests.support.helpers import (
    ROOT,
    SMALL_BUDGET,
    compose_settings,
    load_test_dataset,
    make_patients,
    run_evaluation,
)
from tests.support.models import SMALL_ENSEMBLES

MEMBERS = ["gam", "interactions", "boosting", "forest"]
FEW_TREES = SMALL_ENSEMBLES["auto"]
BLEND_OVERRIDES = (*SMALL_BUDGET, "model=auto", *FEW_TREES)


@cache
def evaluate_default_model():
    budget = {"cv.outer_folds": 3, "cv.inner_folds": 2, "compute.n_jobs": 1}
    pairs = (override.split("=") for override in FEW_TREES)
    overrides = budget | {key: int(value) for key, value in pairs}
    return diabetes.evaluate(make_patients(400), "outcome", overrides=overrides, track=False)


def test_default_budget_tries_every_starting_point_in_every_fold():
    result = evaluate_default_model()
    counts = result.trials.groupby(["fold", "search"], sort=False).size().unstack()[MEMBERS]
    assert counts.to_numpy().tolist() == [[4, 3, 2, 1]] * 4
    assert result.trials["model.penalty"].head(4).tolist() == [2.5, 8, 0.5, 30]
    weights = result.folds[[f"model.{name}.weight" for name in MEMBERS]]
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert weights.min(axis=None) >= 0
    assert weights.iloc[:, 0].nunique() == 3


def test_trials_are_divided_among_the_members():
    plan = make_plan(
        load_test_dataset(make_patients()).cohort,
        compose_settings("model=auto", "tuning.trials=40"),
    )
    assert [member.method.tuning.trials for member in plan.learner.members] == [16, 12, 8, 4]


@pytest.mark.slow
def test_additive_members_score_equals_that_of_a_separate_run():
    result = evaluate_default_model()
    separate_run = run_evaluation(
        make_patients(400), "model=gam", "cv.outer_folds=3", "cv.inner_folds=2"
    )
    gam = result.members.loc["gam"]
    roc_auc = separate_run.metrics.test["roc_auc"]
    assert gam["roc_auc"] == pytest.approx(roc_auc)
    assert gam["lead"] == pytest.approx(result.metrics.test["roc_auc"] - roc_auc)
    page = render_report_files("auto", result)["report.html"].decode()
    assert f"model=gam has a ROC AUC of {roc_auc:.3f}" in page
    assert "Members of the blend" in page


@pytest.mark.slow
def test_interaction_shifts_weight_away_from_the_additive_member():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 3)), columns=list("abc"))
    frame["outcome"] = (rng.random(900) < expit(2.5 * frame.a * frame.b + frame.c - 1)) * 1
    result = run_evaluation(frame, *BLEND_OVERRIDES, "tuning.trials=10")
    members = result.members
    assert (
        result.metrics.test["roc_auc"] > 0.85 > 0.75 > members.roc_auc["gam"]
    )  # true ROC AUC: 0.89
    assert members.weight["gam"] < 0.1
    assert describe_additive_alternative(members)[0].startswith(
        "The readable model would lose something"
    )


def test_weights_recover_the_mixture_regardless_of_a_log_odds_offset():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=(3, 40_000))
    y = rng.random(40_000) < expit(1.5 * log_odds[0] + 0.5 * log_odds[1] - 3)
    unshifted, shifted = (
        fit_weights(y, expit(log_odds + offset), np.full(3, 1 / 3)) for offset in (0, 2)
    )
    np.testing.assert_allclose(unshifted, [0.75, 0.25, 0], atol=0.03)
    np.testing.assert_allclose(shifted, unshifted, atol=0.002)


def test_members_are_fitted_on_training_folds_and_weighted_on_real_rows(monkeypatch):
    fitted = []
    encoded = []
    weight_targets = []

    def patch_with_spy(owner, name, record):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: record(*a) or original(*a, **k))

    patch_with_spy(pipeline, "encode_rows", lambda train, *_: encoded.append(frozenset(train.rows)))
    for kind in (SplineLogistic, HistGradientBoostingClassifier, ExtraTreesClassifier):
        patch_with_spy(
            kind, "fit", lambda model, X, y, *_: fitted.append((type(model), int((y == 0).sum())))
        )
    patch_with_spy(diabetes.learners.blend, "fit_weights", lambda y, *_: weight_targets.append(y))
    plan = make_plan(
        load_test_dataset(make_patients()).cohort,
        compose_settings(*BLEND_OVERRIDES, "sampler=smote"),
    )
    job = plan.fold_jobs[0]
    job.run_in_process()
    training_folds = [
        job.train,
        *(job.train.take(s.train) for s in plan.design.inner_splits(job.train)),
    ]
    assert set(encoded) == {frozenset(fold.rows) for fold in training_folds}
    assert len({kind for kind, _ in fitted}) == 4
    assert {count for _, count in fitted} == {(fold.y == 0).sum() for fold in training_folds}
    assert [sorted(y) for y in weight_targets] == [sorted(job.train.y)]


@pytest.mark.slow
def test_held_out_rows_affect_neither_members_nor_weights():
    method = compose_settings(*BLEND_OVERRIDES, "sampler=smote_enn", "threshold=youden")
    plan = make_plan(load_test_dataset(make_patients()).cohort, method)
    split = plan.splits[0]
    X = plan.cohort.X.copy()
    y = plan.cohort.y.copy()
    y[split.test] = 1 - y[split.test]
    X[split.test[10:], :3] = [900, 900, np.nan]
    original, modified = (
        OuterFoldJob(cohort, method, split).run_in_process()
        for cohort in (plan.cohort, replace(plan.cohort, X=X, y=y))
    )
    assert original.training.best == modified.training.best
    np.testing.assert_allclose(
        original.predictions.risk[:10], modified.predictions.risk[:10], rtol=1e-12
    )


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["none", "random_over"])
def test_permuted_outcomes_give_a_roc_auc_of_one_half(sampler):
    frame = make_patients(1200)
    frame["outcome"] = np.random.default_rng(1).permutation(frame["outcome"])
    result = run_evaluation(frame, *BLEND_OVERRIDES, f"sampler={sampler}")
    assert result.metrics.test["roc_auc"] == pytest.approx(0.5, abs=0.055)  # three standard errors


@pytest.mark.slow
def test_stored_blend_contains_no_row_and_loads_without_the_package(working_directory):
    frame = make_patients(400)
    result = run_evaluation(frame, *BLEND_OVERRIDES, "sampler=class_weight", "tuning=none")
    result.model.save(working_directory / "model")
    stored = b"".join(path.read_bytes() for path in (working_directory / "model").rglob("*.*"))
    assert b"diabetes" not in stored
    assert b"lightgbm" not in stored
    shapes = []
    for path in (working_directory / "model").rglob("*.npz"):
        with np.load(path) as arrays:
            shapes += [array.shape for array in arrays.values()]
    assert shapes
    assert not [shape for shape in shapes if 400 in shape]
    shutil.copytree(ROOT / "src" / "diabetes" / "inference", working_directory / "standalone")
    frame.to_csv("rows.csv", index=False)
    program = (
        "import sys; sys.modules.update(diabetes=None, sklearn=None, cloudpickle=None);"
        "import pathlib, pandas, standalone;"
        "model = standalone.RiskModel.load(pathlib.Path('model'));"
        "rows = pandas.read_csv('rows.csv', keep_default_na=False);"
        "print(*model.predict_proba(rows)[:, 1])"
    )
    risks = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    np.testing.assert_allclose(np.array(risks, float), result.model.predict_proba(frame)[:, 1])
    members = result.model.predictor.members
    X = result.plan.cohort.X
    expected = expit(sum(m.weight * logit(m.predictor.predict_raw(X)) for m in members))
    np.testing.assert_allclose(result.model.score(X).raw, expected, atol=1e-3)
    assert roc_auc_score(result.plan.cohort.y, expected) > 0.75


def test_member_without_probabilities_is_rejected():
    added = "+model.members.svm._target_=sklearn.svm.LinearSVC"
    with pytest.raises(ConfigError, match=r"model\.members\.svm gives no probabilities"):
        run_evaluation(make_patients(), *BLEND_OVERRIDES, added)
