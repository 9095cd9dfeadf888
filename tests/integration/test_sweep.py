"""`train -m`: resuming, failing jobs, registering the winner, and the sweep's view in MLflow."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from tests.support.helpers import (
    DATA_OVERRIDES,
    FAST_TRAIN_ARGS,
    compose_settings,
    list_runs,
    make_patients,
    normalize_whitespace,
)


def test_sweep_logs_searchable_models_and_skips_finished_jobs(run_command, store):
    sweep = ("-m", *FAST_TRAIN_ARGS, "model=logreg,dummy", "register=screen")
    assert "Leaderboard" in run_command("train", *sweep).out
    runs = list_runs()
    assert [run.info.run_name for run in runs] == ["none-logreg", "none-dummy"]
    assert len({run.data.tags["diabetes.sweep"] for run in runs}) == 1
    assert len({run.data.tags["mlflow.runColor"] for run in runs}) == 2
    assert store.get_model_version("screen", "1").run_id == runs[0].info.run_id

    experiment_ids = [runs[0].info.experiment_id]
    assert len(store.search_logged_models(experiment_ids)) == 2
    for query in ("metrics.`test/roc_auc` > 0.6", "params.model = 'logreg'"):
        (match,) = store.search_logged_models(experiment_ids, query)
        assert (match.name, match.tags["diabetes.run_name"]) == ("model", "none-logreg")

    assert run_command("train", *sweep).out.count("skipped") == 2
    assert len(list_runs()) == 2


@pytest.mark.slow
def test_failed_job_does_not_stop_the_sweep_and_run_names_are_unique(run_command):
    launcher = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    grid = ("model=tree", "model.params.max_depth=2,-1,4", "cv=holdout", "tuning=none")
    captured = run_command("train", "-m", *DATA_OVERRIDES, *launcher, *grid, expected_status=1)
    assert {run.info.run_name: run.info.status for run in list_runs()} == {
        "none-tree max_depth=2": "FINISHED",
        "none-tree max_depth=-1": "FAILED",
        "none-tree max_depth=4": "FINISHED",
    }
    assert "'max_depth' parameter" in captured.out
    assert "1 of 3 jobs failed" in captured.err
    assert "it failed." in run_command("compare").out


@pytest.mark.slow
def test_run_with_target_leakage_is_never_registered_or_recommended(run_command, store):
    frame = make_patients()
    frame.assign(insulin=(frame.outcome == "Yes").astype(int)).to_csv("patients.csv", index=False)
    predictors = "data.predictors=[glucose,bmi],[glucose,insulin],[age]"
    sweep = ("-m", *FAST_TRAIN_ARGS, "model=logreg", predictors, "register=screen")
    for _ in range(2):  # The second sweep skips every job, and adds no version.
        assert "is models:/screen/1." in run_command("train", *sweep).out
    best_id, leaky_id, weak_id = (run.info.run_id for run in list_runs())
    assert [version.run_id for version in store.search_model_versions()] == [best_id]
    assert "Use none-logreg predictors=[glucose,bmi]: " in run_command("compare").out
    leaderboard = pd.read_csv("results/compare/leaderboard.csv")
    assert leaderboard.run_id.tolist() == [best_id, weak_id, leaky_id]
    assert leaderboard.giveaway.tolist() == [False, False, True]
    assert leaderboard.score.idxmax() == 2
    assert not Path("results/compare/resampling.csv").exists()
    frame.drop(columns="outcome").to_csv("new.csv", index=False)
    assert best_id in run_command("predict", "run=best", "data.path=new.csv").out


@pytest.mark.slow
def test_sweep_reports_when_registered_and_recommended_runs_differ(run_command):
    predictors = "data.predictors=[glucose,bmi],[age]"
    overrides = ("model=logreg", "tuning=none", predictors, "register=screen", "margin=1")
    output = normalize_whitespace(run_command("train", "-m", *FAST_TRAIN_ARGS, *overrides).out)
    best_id, simplest_id = (run.info.run_id for run in list_runs())
    assert "Use none-logreg predictors=[age]: " in output
    assert f"(run {best_id}), the winner by ROC AUC. It is models:/screen/1." in output
    assert f"run={simplest_id}" in output
    run_command("compare", "margin=1")
    assert list_runs()[-1].data.params["recommended.run"] == simplest_id


@pytest.mark.slow
def test_sweep_view_includes_skipped_jobs_and_no_other_run(run_command, store):
    search_filters = {}
    for models in ("dummy,nb", "logreg,nb"):
        sweep = ("-m", *FAST_TRAIN_ARGS, "tuning.trials=1", f"model={models}")
        key = re.search(r"viewStateShareKey=(\S+)", run_command("train", *sweep).out)[1]
        view = json.loads(store.get_experiment("1").tags[f"mlflow.sharedViewState.{key}"])
        search_filters[models] = json.loads(view["state"])["searchFilter"]

    for models, search_filter in search_filters.items():
        runs = store.search_runs(["1"], search_filter)
        assert ",".join(sorted(run.data.params["model"] for run in runs)) == models
    assert len(list_runs()) == 3
    assert "sweep=1e5 is not in" in run_command("ui", "sweep=1e5", expected_status=1).err


def test_ranking_metric_ignores_a_models_default_tuning_metric():
    assert compose_settings("model=auto").tuning.metric == "log_loss"
    assert compose_settings("model=auto").ranking_metric == "roc_auc"
    assert compose_settings("model=auto", "tuning.metric=mcc").ranking_metric == "mcc"
