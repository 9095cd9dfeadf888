"""`compare`: which runs it selects, and the files that it writes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from tests.support.helpers import FAST_TRAIN_ARGS, get_artifact_path, list_runs


def compute_fold_roc_aucs(run):
    predictions = pd.read_csv(get_artifact_path(run, "predictions.csv"))
    return [roc_auc_score(fold.y_true, fold.risk) for _, fold in predictions.groupby("fold")]


def compute_net_benefit(predictions, threshold):
    flagged_outcomes = predictions[predictions.risk >= threshold].y_true
    true_positives = flagged_outcomes.sum()
    false_positives = (1 - flagged_outcomes).sum()
    return (true_positives - false_positives * threshold / (1 - threshold)) / len(predictions)


@pytest.mark.slow
def test_compare_ranks_paired_runs_and_excludes_the_others(run_command):
    run_command("train", "-m", "sampler=none,smote", *FAST_TRAIN_ARGS, "model=logreg,dummy")
    run_command("train", *FAST_TRAIN_ARGS, "model=nb", "seed=1")
    run_command("train", "-m", *FAST_TRAIN_ARGS, "model=logreg", "resume=false")
    runs = {run.info.run_id: run for run in list_runs()}
    names = [run.info.run_name for run in runs.values()]
    assert names[:4] == ["none-logreg", "none-dummy", "smote-logreg", "smote-dummy"]
    first_id, *other_sweep_ids, unpaired_id, repeat_id = runs

    output = run_command("compare").out
    assert f"none-nb ({unpaired_id[:8]}): it has other folds (seed=1)." in output
    assert f"({first_id[:8]}): run {repeat_id[:8]} repeats it." in output
    leaderboard = pd.read_csv("results/compare/leaderboard.csv")
    assert leaderboard.model.tolist() == ["logreg", "logreg", "dummy", "dummy"]
    assert set(leaderboard.run_id) == {*other_sweep_ids, repeat_id}
    roc_aucs = np.array([compute_fold_roc_aucs(runs[run_id]) for run_id in leaderboard.run_id])
    assert leaderboard.score.tolist() == pytest.approx(roc_aucs.mean(axis=1))
    assert leaderboard.difference[2] == pytest.approx((roc_aucs[2] - roc_aucs[0]).mean())
    is_within_margin = roc_aucs[0].mean() - roc_aucs.mean(axis=1) <= 0.01
    assert leaderboard.tied_with_best.tolist() == is_within_margin.tolist()
    assert "Did resampling help?" in Path("results/compare/comparison.html").read_text()
    assert list_runs()[-1].data.params["winner.run"] == leaderboard.run_id[0]

    run_command("compare", "metric=brier", "filter=params.sampler = 'smote'", "output=brier")
    leaderboard = pd.read_csv("brier/leaderboard.csv")
    assert leaderboard.name.tolist() == ["smote-logreg", "smote-dummy"]
    assert leaderboard.score.is_monotonic_increasing
    unpaired_runs = f"runs=[{first_id},{unpaired_id}]"
    assert "cannot be paired" in run_command("compare", unpaired_runs, expected_status=1).err
    assert "filter=" in run_command("compare", "filter=nonsense", expected_status=1).err


@pytest.mark.slow
def test_existing_score_is_compared_with_a_model(run_command):
    run_command("train", *FAST_TRAIN_ARGS, "model=score", "model.params.column=age")
    run_command("train", *FAST_TRAIN_ARGS, "model=logreg")
    score_run, model_run = list_runs()
    assert score_run.data.tags["diabetes.data"] != model_run.data.tags["diabetes.data"]

    assert "Use none-logreg" in run_command("compare").out
    assert pd.read_csv("results/compare/leaderboard.csv").model.tolist() == ["logreg", "score"]
    differences = pd.read_csv("results/compare/differences.csv").set_index("measure").difference
    score = pd.read_csv(get_artifact_path(score_run, "predictions.csv"))
    model = pd.read_csv(get_artifact_path(model_run, "predictions.csv"))
    threshold = model_run.data.metrics["threshold/risk"]
    assert differences["net_benefit"] == pytest.approx(
        compute_net_benefit(score, threshold) - compute_net_benefit(model, threshold)
    )
    assert differences["brier"] == pytest.approx(
        brier_score_loss(score.y_true, score.risk) - brier_score_loss(model.y_true, model.risk)
    )


def test_missing_experiment_or_store_is_an_error(run_command):
    assert "no experiment 'diabetes'" in run_command("compare", expected_status=1).err
    error = run_command("compare", "tracking.uri=sqlite:///absent/mlflow.db", expected_status=1).err
    assert "There are no runs" in error
    assert not Path("absent").exists()
