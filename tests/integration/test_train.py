"""What `train` prints and logs for one run, on a real store."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import diabetes
from diabetes.stats.metrics import METRICS
from tests.support.helpers import FAST_TRAIN_ARGS, get_artifact_path, list_runs, make_patients
from tests.support.predictions import compute_sklearn_scores

FIGURES = ["confusion_matrix.png", "roc_curve.png", "pr_curve.png", "gap.png", "tuning.png"]


def score_rows(rows):
    return compute_sklearn_scores(
        rows.y_true.to_numpy(), rows.risk.to_numpy(), rows.y_pred.to_numpy()
    )


def assert_metrics_match_predictions(store, run):
    """Recompute the logged metrics with scikit-learn, from `predictions.csv`."""
    metrics = run.data.metrics
    predictions = pd.read_csv(get_artifact_path(run, "predictions.csv"))
    pooled = score_rows(predictions)
    per_fold = pd.DataFrame(score_rows(fold) for _, fold in predictions.groupby("fold"))
    for name in METRICS:
        score = metrics[f"test/{name}"]
        if name == "average_precision":
            assert score == pytest.approx(pooled[name], abs=0.04)
        else:
            expected = pooled[name] if METRICS[name].at_threshold else per_fold[name].mean()
            assert score == pytest.approx(expected)
        assert metrics[f"test/{name}_ci_low"] <= score <= metrics[f"test/{name}_ci_high"]
        assert metrics[f"gap/{name}"] == pytest.approx(metrics[f"train/{name}"] - score)
        history = store.get_metric_history(run.info.run_id, f"fold/{name}")
        logged = {metric.step: metric.value for metric in history}
        assert logged == pytest.approx(per_fold[name].to_dict())


def test_run_logs_params_tags_metrics_and_artifacts(run_command, store, working_directory):
    overrides = ("sampler=smote_enn", "model=gb", "data.subgroups=[site,age]")
    output = run_command("train", *FAST_TRAIN_ARGS, *overrides).out
    (run,) = list_runs()
    assert (run.info.run_name, run.info.status) == ("smote_enn-gb", "FINISHED")

    params = run.data.params
    assert [params[key] for key in ("sampler", "cv", "tuning.trials")] == [
        "smote_enn",
        "nested",
        "2",
    ]
    assert 1 <= int(params["best.max_depth"]) <= 5

    tags = run.data.tags
    assert tags["diabetes.format"] == "3"
    assert all(len(tags[f"diabetes.{name}"]) == 16 for name in ("data", "folds", "config"))
    assert "rarer class" in tags["diabetes.caution.few_events"]

    predictions = pd.read_csv(get_artifact_path(run, "predictions.csv"))
    assert " ".join(predictions) == "row group repeat fold y_true raw_score risk y_pred"
    is_case = make_patients().outcome == "Yes"
    assert (predictions.sort_values("row").y_true.to_numpy() == is_case).all()

    metrics = run.data.metrics
    assert_metrics_match_predictions(store, run)
    assert metrics["uncalibrated/observed_expected"] < 0.8 < metrics["test/observed_expected"]

    counts = pd.read_csv(get_artifact_path(run, "folds.csv"))
    assert (counts.negative_before + counts.positive_before == 160).all()
    assert (counts.negative_removed > 0).all()
    assert (counts.negative_added == 0).all()
    assert len(pd.read_csv(get_artifact_path(run, "trials.csv"))) == 4 * 2
    for name in FIGURES:
        with Image.open(get_artifact_path(run, name)) as image:
            assert np.asarray(image).std() > 5
    report = get_artifact_path(run, "report.html").read_text()
    assert f"ROC AUC {metrics['test/roc_auc']:.3f}" in report
    assert "site: Süd" in report
    assert "After preprocessing" in get_artifact_path(run, "profile.html").read_text()

    assert f"{metrics['test/roc_auc']:.3f} (" in output
    assert "python -m diabetes.ui" in output
    file_names = {path.name for path in working_directory.iterdir()}
    assert file_names == {"patients.csv", "mlflow.db", "mlruns"}


@pytest.mark.slow
def test_logged_config_and_evaluate_reproduce_the_run(run_command):
    arguments = ("sampler=smote", "model=tree", "seed=5", "threshold=f1", "data.drop=[age]")
    run_command("train", *FAST_TRAIN_ARGS, *arguments)
    shutil.copy(get_artifact_path(list_runs()[0], "config.yaml"), "repeat.yaml")
    run_command("train", "--config-dir=.", "--config-name=repeat", "compute.n_jobs=1")
    overrides = {"seed": 5, "threshold": "f1", "data.drop": ["age"], "tuning.trials": 2}
    overrides |= {"cv.outer_folds": 3, "cv.inner_folds": 2, "compute.n_jobs": 1}
    result = diabetes.evaluate(
        make_patients(), "outcome", sampler="smote", model="tree", overrides=overrides
    )
    original, from_config, from_api = list_runs()
    assert from_config.data.params == original.data.params
    assert from_api.info.run_id == result.run_id
    expected = get_artifact_path(original, "predictions.csv").read_text()
    for run in (from_config, from_api):
        assert run.data.tags["diabetes.config"] == original.data.tags["diabetes.config"]
        assert get_artifact_path(run, "predictions.csv").read_text() == expected


def test_failed_run_is_tagged_with_its_error(run_command):
    invalid_param = "model.params.l2_regularization=-1"
    error = run_command("train", *FAST_TRAIN_ARGS, invalid_param, expected_status=1).err
    (run,) = list_runs()
    assert run.info.status == "FAILED"
    assert run.data.tags["diabetes.reason"] in error
    assert not run.data.metrics


def test_column_names_and_labels_are_escaped_in_terminal_html_and_csv(run_command):
    names = {"glucose": "<script>alert(1)</script>", "bmi": "=cmd() $x^$ [bold]", "age": "年齢"}
    labels = {"No": "<b>$\\bad{$", "Yes": "[/red]\x1b[2J"}
    make_patients().rename(columns=names).replace(labels).to_csv("patients.csv", index=False)
    positive = f"data.positive='{labels['Yes']}'"
    output = run_command("train", *FAST_TRAIN_ARGS, "model=logreg", positive).out
    assert "[/red]" in output
    assert "\x1b" not in output
    (run,) = list_runs()
    for name in ("report.html", "profile.html"):
        html = get_artifact_path(run, name).read_text()
        assert "&lt;script&gt;" in html
        assert "<script" not in html
    assert "\n'=cmd()" in get_artifact_path(run, "importance.csv").read_text()


def test_deleted_experiment_is_an_error_that_names_it(run_command, store):
    store.delete_experiment(store.create_experiment("diabetes"))
    assert "'diabetes' was deleted" in run_command("train", *FAST_TRAIN_ARGS, expected_status=1).err
