"""A store that release 0.1.0 wrote from synthetic patients. Never rebuild the fixture."""

import mlflow
import numpy as np
import pandas as pd
import pytest

from tests.support.helpers import extract_fixture, get_artifact_path, list_runs, open_client


@pytest.fixture(autouse=True)
def format_1_project(run_command, monkeypatch):
    extract_fixture("format1")
    monkeypatch.chdir("study")


def test_compare_reproduces_the_stored_leaderboard(run_command):
    run_command("compare")
    actual = pd.read_csv("results/compare/leaderboard.csv")
    expected = pd.read_csv("expected_leaderboard.csv")
    # The later columns come from the paired test, whose current version has narrower intervals.
    columns = list(expected.loc[:, :"difference"])
    pd.testing.assert_frame_equal(actual[columns], expected[columns])
    assert expected.difference_low[1] < actual.difference_low[1] < actual.difference[1]
    for run in list_runs()[:2]:
        assert len(open_client().list_artifacts(run.info.run_id)) == 15


def test_predict_and_pyfunc_reproduce_the_stored_risks(run_command, monkeypatch):
    expected = pd.read_csv("expected_risks.csv")
    for reference in ("latest", "models:/screening/1"):
        run_command("predict", f"run={reference}", "data.path=new.csv")
        pd.testing.assert_frame_equal(pd.read_csv("risks.csv").drop(columns="flags"), expected)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", open_client().tracking_uri)
    pyfunc_model = mlflow.pyfunc.load_model(f"runs:/{list_runs()[1].info.run_id}/model")
    rows = pd.read_csv("new.csv", keep_default_na=False)
    np.testing.assert_allclose(pyfunc_model.predict(rows).risk, expected.risk)


@pytest.mark.slow
def test_stored_row_digests_and_config_work_with_new_runs(run_command):
    assert "240 of 240 rows equal" in run_command("predict", "data.path=patients.csv").out

    old_run = list_runs()[0]
    config = ("--config-dir", get_artifact_path(old_run, ""), "--config-name=config")
    sampler = ("sampler.name=smote_enn", "sampler._target_=diabetes.core.resampling.smote_enn")
    run_command("train", *config, *sampler, "data.path=patients.csv", "compute.n_jobs=1")
    new_run = list_runs()[-1]
    assert new_run.data.params["preprocess._target_"] == "standard_preprocessor"
    expected = old_run.data.metrics["test/roc_auc"]
    assert new_run.data.metrics["test/roc_auc"] == pytest.approx(expected, abs=0.05)
    run_command("compare")
    assert len(pd.read_csv("results/compare/leaderboard.csv")) == 3
    assert pd.read_csv("results/compare/resampling.csv").name.tolist() == ["smote_enn-logreg"]
