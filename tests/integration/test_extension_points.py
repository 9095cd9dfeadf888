"""The extension points of docs/architecture.md, and errors raised by users' estimators."""

import re
from pathlib import Path

import pandas as pd
import pytest
from hydra.utils import instantiate
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from diabetes.errors import FitError
from diabetes.preprocessing import encoding, factory
from tests.support.helpers import (
    DATA_OVERRIDES,
    ROOT,
    SMALL_BUDGET,
    get_artifact_path,
    list_runs,
    make_numeric_patients,
    run_evaluation,
)


def test_documented_design_and_learner_examples_run(run_command, working_directory, monkeypatch):
    page = (ROOT / "docs/architecture.md").read_text()
    for block in re.findall(r"(?s)```(?:python|yaml)\n(.*?)```", page):
        path = Path(block.split()[1])  # Each block starts with a comment that names its file.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block)
    monkeypatch.syspath_prepend(working_directory)
    frame = make_numeric_patients()
    frame.to_csv("patients.csv", index=False)
    (arguments,) = re.findall(r"(?m)^python -m diabetes.train (.*)", page)
    run_command("train", *arguments.split(), *DATA_OVERRIDES, "compute.n_jobs=1")

    (run,) = list_runs()
    predictions = pd.read_csv(get_artifact_path(run, "predictions.csv"))
    assert predictions.row.tolist() == list(range(240, 300))
    X = frame.drop(columns="outcome")
    splits = [(range(240), range(240, 300))]
    (expected,) = cross_val_score(GaussianNB(), X, frame.outcome, cv=splits, scoring="roc_auc")
    assert roc_auc_score(predictions.y_true, predictions.risk) == pytest.approx(expected)
    report = get_artifact_path(run, "report.html").read_text()
    assert "the last fifth of the patients" in report
    assert "the higher inner ROC AUC" in report


def test_step_instantiation_matches_hydra():
    tree = {"_target_": "sklearn.tree.DecisionTreeClassifier", "class_weight": {"0": 1, "1": 3}}
    node = {"_target_": "sklearn.ensemble.VotingClassifier", "estimators": [["tree", tree]]}
    expected = instantiate(node, _convert_="all")
    assert repr(factory._instantiate_config(node, "model")) == repr(expected)


@pytest.mark.parametrize("tuning", ["tpe", "none"])
def test_estimator_errors_become_fit_errors_and_internal_errors_propagate(monkeypatch, tuning):
    overrides = (*SMALL_BUDGET, "model=nb", f"tuning={tuning}")
    with pytest.raises(FitError, match="'var_smoothing' parameter"):
        run_evaluation(make_numeric_patients(), *overrides, "model.params.var_smoothing=-1")
    monkeypatch.setattr(encoding, "get_discrete_slices", lambda _: (slice(0, 1), [7]))
    with pytest.raises((IndexError, ValueError)):
        run_evaluation(make_numeric_patients(), *overrides, "sampler=smote")
