"""A store that release 0.2.0 wrote from synthetic patients. Never rebuild the fixture."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import matthews_corrcoef

from diabetes.reporting.sections.table_one import CohortSummary
from diabetes.settings.commands import Tracking
from diabetes.tracking.lineage import Lineage
from diabetes.tracking.ranked_runs import EvaluatedRun
from diabetes.tracking.store import Store
from tests.support.helpers import (
    DATA_OVERRIDES,
    extract_fixture,
    get_artifact_path,
    list_runs,
    normalize_whitespace,
    open_client,
)


@pytest.fixture(autouse=True)
def format_2_project(build_once, monkeypatch):
    extracted = build_once("format2", lambda directory: extract_fixture("format2"))
    shutil.copytree(extracted / "study", "study")
    monkeypatch.chdir("study")


def get_run(name):
    (run,) = (run for run in list_runs() if run.info.run_name == name)
    return run


@pytest.mark.parametrize("name", ["blend", "curves", "stages", "updated"])
def test_each_model_type_reproduces_its_stored_risks(run_command, monkeypatch, name):
    expected = pd.read_csv(f"expected_{name}.csv")
    run_command("predict", f"run=models:/{name}/1", "data.path=new.csv")
    pd.testing.assert_frame_equal(pd.read_csv("risks.csv"), expected)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", open_client().tracking_uri)
    run_id = open_client().get_model_version(name, "1").run_id
    pyfunc_model = mlflow.pyfunc.load_model(f"runs:/{run_id}/model")
    scored = pyfunc_model.predict(pd.read_csv("new.csv", keep_default_na=False))
    np.testing.assert_allclose(scored.filter(like="risk"), expected.filter(like="risk"))


def test_compare_reproduces_the_stored_leaderboard(run_command):
    run_command("compare")
    pd.testing.assert_frame_equal(
        pd.read_csv("results/compare/leaderboard.csv"), pd.read_csv("expected_leaderboard.csv")
    )


@pytest.mark.slow
def test_export_writes_a_calculator_and_vector_figures(run_command):
    assert "calculator.html: the risk page" in run_command("export", "run=models:/curves/1").out
    assert list(Path("results/export/figures").glob("*roc_curve.svg"))


def test_repeated_run_keeps_every_stored_name_and_fingerprint(run_command):
    store = Store(Tracking())  # opening it updates the paths of the moved store
    old_run = get_run("none-gam")
    config_args = ("--config-dir", get_artifact_path(old_run, ""), "--config-name=config")
    run_command(
        "train", *config_args, "data.path=patients.csv", "register=null", "compute.n_jobs=1"
    )
    new_run = list_runs()[-1]
    assert new_run.data.metrics["test/roc_auc"] == pytest.approx(
        old_run.data.metrics["test/roc_auc"], abs=0.005
    )

    old_tags = store.get_run(old_run.info.run_id).tags
    new_tags = store.get_run(new_run.info.run_id).tags
    for fingerprint in ("table", "data", "folds", "config", "setup"):
        assert new_tags[fingerprint] == old_tags[fingerprint]
    assert old_run.data.params.keys() <= new_run.data.params.keys()
    assert old_run.data.metrics.keys() <= new_run.data.metrics.keys()
    assert old_tags.keys() <= new_tags.keys()
    old_files = [path for path in get_artifact_path(old_run, "").iterdir() if path.is_file()]
    assert [
        path.name for path in old_files if not get_artifact_path(new_run, path.name).exists()
    ] == []
    for path in get_artifact_path(old_run, "").glob("*.csv"):
        new_columns = set(pd.read_csv(get_artifact_path(new_run, path.name)))
        assert set(pd.read_csv(path)) <= new_columns, path.name
    assert len(list(Path("mlruns").rglob("MLmodel"))) == 4 * 2 + 1  # the new model has one copy


@pytest.mark.slow
def test_old_baseline_pairs_with_a_new_resampled_run(run_command, monkeypatch):
    monkeypatch.setattr("diabetes.tracking.record.__version__", "9.0.0")
    folds = ("cv.outer_folds=3", "cv.inner_folds=2")
    run_command("train", *DATA_OVERRIDES, *folds, "model=gam", "sampler=smote", "compute.n_jobs=1")
    output = normalize_whitespace(run_command("compare").out)
    assert pd.read_csv("results/compare/resampling.csv").name.tolist() == ["smote-gam"]
    assert "different releases (0.2.0, 9.0.0)" in output


@pytest.mark.parametrize(
    ("experiment", "design"), [("diabetes", "kfold"), ("diabetes", "site"), ("stages", "kfold")]
)
def test_threshold_metrics_are_recomputed_over_all_folds(experiment, design):
    store = Store(Tracking(experiment=experiment))
    run = store.list_runs()[0]
    run = replace(run, params=run.params | {"cv.design": design})
    scores = EvaluatedRun.from_store(store, run).to_ranked_run(run.name).run.scores
    rows = pd.read_csv(io.BytesIO(store.read_artifact(run.id, "predictions.csv")))
    expected = matthews_corrcoef(rows.y_true, rows.y_pred)
    assert run.metrics["test/mcc"] != pytest.approx(expected)
    assert scores["mcc"].value == pytest.approx(expected)
    assert scores["mcc"].low <= run.metrics["test/mcc_ci_low"] < expected
    assert scores["mcc"].high >= run.metrics["test/mcc_ci_high"] > expected
    assert scores["roc_auc"].value == run.metrics["test/roc_auc"]


def test_cohort_summary_is_read():
    store = Store(Tracking())
    run = store.get_run(get_run("none-gam").info.run_id)
    document = Lineage.from_run(store, run).load_cohort_documents()["Development"]
    cohort = CohortSummary.from_document(document)
    table = pd.read_csv("patients.csv")
    assert (cohort.rows, cohort.cases) == (len(table), (table.outcome == "Yes").sum())
    assert cohort.columns["bmi"].non_missing_count == table.bmi.count()
    assert cohort.columns["bmi"].mean == pytest.approx(table.bmi.mean())
    assert cohort.columns["smoker"].labels == table.smoker.value_counts().to_dict()
