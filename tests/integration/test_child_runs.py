"""Trials logged as child runs."""

import pandas as pd
import pytest

from tests.support.helpers import FAST_TRAIN_ARGS, get_artifact_path, list_runs


@pytest.mark.slow
def test_trials_become_child_runs_that_compare_and_predict_ignore(run_command):
    run_command("train", *FAST_TRAIN_ARGS, "model=logreg", "tuning.trials=4", "child_runs=true")
    parent, *children = list_runs()
    trials = (
        pd.read_csv(get_artifact_path(parent, "trials.csv"))
        .query("fold == 'final'")
        .to_dict("list")
    )
    assert {child.data.tags["mlflow.parentRunId"] for child in children} == {parent.info.run_id}
    assert [float(child.data.params["C"]) for child in children] == pytest.approx(trials["model.C"])
    assert [child.data.metrics["inner/roc_auc"] for child in children] == pytest.approx(
        trials["score"]
    )
    best_children = [
        child for child in children if child.data.params["C"] == parent.data.params["best.C"]
    ]
    assert best_children[0].data.metrics["inner/lead"] == pytest.approx(0)
    assert "Comparing 1 run(s)" in run_command("compare").out
    assert parent.info.run_id in run_command("predict", "data.path=patients.csv").out
    output = run_command(
        "predict", f"run={children[0].info.run_id}", "data.path=patients.csv", expected_status=1
    )
    assert "no model" in output.err
