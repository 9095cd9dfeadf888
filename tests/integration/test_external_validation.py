"""`predict` on a table with outcomes, which logs an external validation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from diabetes.cohort import external_data
from diabetes.inference.input_validation import validate_inputs
from diabetes.settings.data import NewTable
from tests.support.helpers import (
    FAST_TRAIN_ARGS,
    get_artifact_path,
    get_logged_caution_codes,
    list_runs,
    load_test_dataset,
    make_patients,
    normalize_whitespace,
)

TRAIN_ARGS = (*FAST_TRAIN_ARGS, "model=logreg", "tuning=none")


def test_validation_logs_metrics_subgroups_and_training_overlap(run_command, trained_run):
    rows = pd.concat([make_patients(300, seed=4), make_patients().head(7)], ignore_index=True)
    rows.loc[0, "outcome"] = "pending"
    rows.to_csv("other.csv", index=False)
    output = run_command("predict", "data.path=other.csv").out
    validation = list_runs()[-1]
    scored = pd.read_csv("risks.csv")[1:]
    metrics = validation.data.metrics
    roc_auc = roc_auc_score(scored.outcome == "Yes", scored.risk)
    assert metrics["validation/roc_auc"] == pytest.approx(roc_auc)
    assert metrics["cross_validated/roc_auc"] == trained_run.data.metrics["test/roc_auc"]
    assert metrics["validation/rows_in_training"] == 7
    assert "7 of 306 rows equal a training row" in output
    assert not any(key.startswith("test/") for key in metrics)
    assert "age: 50 and over" in get_artifact_path(validation, "report.html").read_text()

    # A validation has no model, so `latest` still refers to the training run.
    rows.drop(columns="outcome").to_csv("new.csv", index=False)
    assert trained_run.info.run_id in run_command("predict", "data.path=new.csv").out


@pytest.mark.slow
def test_repeat_visits_do_not_narrow_the_confidence_interval(run_command, trained_run):
    patients = make_patients(80, seed=5).assign(patient_id=np.arange(80) + 5000)
    visits = patients.loc[patients.index.repeat(6)].reset_index(drop=True)
    visits["glucose"] += np.random.default_rng(0).normal(0, 0.5, len(visits))

    def measure_interval_width(rows, *overrides):
        rows.to_csv("other.csv", index=False)
        run_command("predict", "data.path=other.csv", *overrides)
        metrics = list_runs()[-1].data.metrics
        return metrics["validation/roc_auc_ci_high"] - metrics["validation/roc_auc_ci_low"]

    expected_width = measure_interval_width(patients)
    assert measure_interval_width(visits) == pytest.approx(expected_width, rel=0.1)
    assert "repeating_id" in get_logged_caution_codes(list_runs()[-1])
    assert measure_interval_width(visits, "data.group=false") < 0.6 * expected_width


@pytest.mark.slow
def test_validation_reports_withheld_rows_by_outcome(run_command, trained_run):
    rows = make_patients(150, seed=4).sort_values("outcome", ignore_index=True)
    rows.loc[[0, 147, 148, 149], "age"] = 400
    rows.to_csv("other.csv", index=False)
    output = normalize_whitespace(run_command("predict", "data.path=other.csv").out)
    cases = (rows.outcome == "Yes").sum()
    assert f"3 of {cases} positive rows and 1 of {150 - cases} negative rows got no risk" in output
    scored = pd.read_csv("risks.csv")[1:147]
    roc_auc = roc_auc_score(scored.outcome == "Yes", scored.risk)
    assert list_runs()[-1].data.metrics["validation/roc_auc"] == pytest.approx(roc_auc)


@pytest.mark.parametrize(
    ("labels", "positive_labels"),
    [([0, 1], None), ([1, 2], ["2"]), (["no", "yes"], ["yes"]), ([0, 2, "pending"], ["2"])],
)
def test_label_that_was_negative_in_training_is_never_positive(labels, positive_labels):
    training_table = make_patients().assign(outcome=np.arange(240) % 3)
    schema = load_test_dataset(training_table, positive=2).cohort.schema
    rows = make_patients().assign(outcome=np.resize(labels, 240))
    result = external_data.build_validation_dataset(
        rows, validate_inputs(rows, schema), NewTable(), ()
    )
    if positive_labels is None:
        assert "In training, 2 was positive and 0 or 1 negative" in result.message
    else:
        expected = rows.outcome[result.cohort.rows].astype(str).isin(positive_labels)
        assert result.cohort.y.tolist() == expected.tolist()


@pytest.mark.slow
def test_training_rows_with_rare_labels_count_as_overlap(run_command):
    frame = make_patients()
    frame.loc[:5, "site"] = [f"village {index}" for index in range(6)]
    frame.to_csv("patients.csv", index=False)
    run_command("train", *TRAIN_ARGS)
    run_command("predict", "data.path=patients.csv")
    assert list_runs()[-1].data.metrics["validation/rows_in_training"] == 240


@pytest.mark.slow
@pytest.mark.parametrize("classes", ["[]", "[No,Maybe,Yes]"])
def test_training_table_is_recognised_under_another_row_key(
    run_command, monkeypatch, working_directory, classes
):
    frame = make_patients(400).assign(clinic=np.resize(["a", "b", "c"], 400))
    if classes != "[]":
        frame["outcome"] = frame.outcome.mask(frame.index % 4 == 0, "Maybe")
    frame.loc[:2, "outcome"] = None
    frame.loc[3:5, "clinic"] = None
    frame.loc[6, "site"] = "a rare label"
    frame.to_csv("patients.csv", index=False)
    run_command("train", *TRAIN_ARGS, "cv=site", "data.site=clinic", f"data.classes={classes}")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(working_directory / "other_user"))
    shuffled = pd.concat([frame[200:], frame[:200]]).iloc[:, ::-1].assign(comment="x")
    shuffled.to_csv("shuffled.csv", index=False)
    run_command("predict", "data.path=shuffled.csv")
    assert "rows_in_training" in get_logged_caution_codes(list_runs()[-1])
    frame.assign(glucose=frame.glucose + 1).to_csv("other.csv", index=False)
    run_command("predict", "data.path=other.csv")
    assert "rows_in_training" not in get_logged_caution_codes(list_runs()[-1])
