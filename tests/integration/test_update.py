"""`update`: recalibrating a model on another table, and validating it there."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from diabetes.designs.shuffled import KFold
from diabetes.evaluation.recalibration import evaluate_update
from diabetes.inference.decision import Calibrator
from diabetes.settings.method import CV, Threshold
from diabetes.stats.closed_test import run_closed_test
from tests.support.helpers import (
    DATA_OVERRIDES,
    FAST_LOGREG,
    extract_fixture,
    get_artifact_path,
    list_runs,
    load_test_dataset,
    make_patients,
    run_evaluation,
)

LOG_ODDS = logit(np.repeat([0.1, 0.3, 0.6], 100))


def make_outcomes(*event_counts):
    """Return outcomes for consecutive groups of 100 patients, with these numbers of events."""
    return np.concatenate([np.arange(100) < count for count in event_counts]).astype(int)


def make_low_prevalence_patients(row_count=900, seed=5):
    """Return patients with half the prevalence of `make_patients`."""
    frame = make_patients(row_count, seed)
    is_relabelled = np.random.default_rng(seed).random(row_count) < 0.5
    return frame.assign(outcome=frame.outcome.mask(is_relabelled, "No"))


@pytest.mark.parametrize("rows_per_patient", [1, 4])
def test_closed_test_matches_reference_values_with_repeated_patients(rows_per_patient):
    patients = np.repeat(np.arange(300), rows_per_patient)
    y = make_outcomes(25, 40, 55)
    none, intercept, slope = run_closed_test(y[patients], LOG_ODDS[patients], patients).candidates
    assert (none.statistic, intercept.statistic) == pytest.approx((24.006, 16.756), abs=1e-3)
    assert intercept.intercept == pytest.approx(0.3592, abs=1e-4)
    assert (slope.intercept, slope.slope) == pytest.approx((0.0047, 0.4987), abs=1e-4)


@pytest.mark.parametrize(
    ("y", "log_odds", "expected_change"),
    [
        (make_outcomes(11, 29, 61), LOG_ODDS, "none"),
        (make_outcomes(23, 54, 80), LOG_ODDS, "intercept"),
        (make_outcomes(25, 40, 55), LOG_ODDS, "slope"),
        (make_outcomes(60, 30, 10), LOG_ODDS, "slope"),  # reversed ranking
        (make_outcomes(0, 100, 100), LOG_ODDS, "intercept"),  # complete separation
        (make_outcomes(50, 50, 50), np.full(300, -2.0), "intercept"),  # constant risk
    ],
)
def test_closed_test_selects_the_simplest_update_with_a_positive_slope(
    y, log_odds, expected_change
):
    update = run_closed_test(y, log_odds, np.arange(300)).chosen
    assert update.change == expected_change
    assert update.slope > 0
    risks = expit(update.intercept + update.slope * log_odds)
    assert risks.sum() == pytest.approx(y.sum(), abs=1.1)


@pytest.mark.parametrize(
    "calibrator",
    [
        Calibrator(epsilon=1e-12),
        Calibrator("sigmoid", False, 0.7, -1.0),
        Calibrator("sigmoid", True, 2.0, 0.3),
        Calibrator("isotonic", knots=(0.1, 0.4, 0.5, 0.9), risks=(0.05, 0.05, 0.6, 0.7)),
    ],
)
def test_updates_compose_exactly_with_any_calibrator(calibrator):
    raw = np.array([0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.9, 0.99])
    updated = calibrator.recalibrate(0.4, 0.8).recalibrate(-1.0, 1.5)
    expected = -1 + 1.5 * (0.4 + 0.8 * logit(calibrator(raw)))
    np.testing.assert_allclose(logit(updated(raw)), expected, rtol=0, atol=1e-8)


def test_update_is_not_fitted_on_its_held_out_patients():
    parent = run_evaluation(make_patients(), *FAST_LOGREG).model
    visits = make_low_prevalence_patients(400).assign(patient=np.arange(400) // 2)
    dataset = load_test_dataset(visits, group="patient")
    raw = parent.assess(visits, "none").raw
    design = KFold(CV(name="kfold"), 0)
    threshold = Threshold(name="youden", method="youden")
    original = evaluate_update(parent, dataset, raw, threshold, design)
    held_out = original.after.predictions
    assert (held_out.to_frame().groupby("group").fold.nunique() == 1).all()

    splits = design.outer_splits(dataset.cohort)
    fixed_design = SimpleNamespace(outer_splits=lambda cohort: splits)
    y = dataset.cohort.y
    cohort = replace(dataset.cohort, y=np.where(held_out.fold == 0, 1 - y, y))
    flipped = evaluate_update(parent, replace(dataset, cohort=cohort), raw, threshold, fixed_design)
    assert flipped.folds[0].model.calibrator == original.folds[0].model.calibrator
    assert flipped.folds[0].model.threshold == original.folds[0].model.threshold
    assert flipped.folds[1].model.calibrator != original.folds[1].model.calibrator


def test_update_changes_only_the_calibrator_and_threshold(run_command, trained_run, store):
    make_low_prevalence_patients().to_csv("clinic.csv", index=False)
    run_command("update", "data.path=clinic.csv", "register=local")
    runs = list_runs()
    update = runs[-1]
    assert update.data.tags["diabetes.parent_run"] == trained_run.info.run_id
    assert store.get_model_version("local", "1").run_id == update.info.run_id

    before, after = (
        json.loads(get_artifact_path(run, "model/data/model/model.json").read_text())
        for run in runs
    )
    assert {key for key in before if before[key] != after[key]} == {"calibrator", "threshold"}
    before, after = (pd.read_csv(get_artifact_path(run, "equation.csv")).log_odds for run in runs)
    expected = update.data.metrics["update/slope"] * before
    expected[0] += update.data.metrics["update/intercept"]
    np.testing.assert_allclose(after, expected, atol=1e-9)


def test_invalid_update_arguments_are_errors(run_command, trained_run):
    clinic = make_low_prevalence_patients()
    clinic.to_csv("clinic.csv", index=False)
    clinic.drop(columns="outcome").to_csv("unlabelled.csv", index=False)
    clinic.drop(columns="bmi").to_csv("short.csv", index=False)
    without_run = (
        f"run={get_artifact_path(trained_run, 'model')}",
        "tracking.uri=sqlite:///none.db",
    )
    for arguments, status, message in [
        ([], 2, "data.path=FILE"),
        (["data.path=unlabelled.csv"], 1, "data.target"),
        (["data.path=short.csv"], 1, "lacks: bmi"),
        (["data.path=clinic.csv", "data.subgroups=ward"], 1, "ward"),
        (["data.path=clinic.csv", *without_run], 2, "threshold=prevalence"),
    ]:
        assert message in run_command("update", *arguments, expected_status=status).err
    assert not Path("none.db").exists()


@pytest.mark.slow
def test_updated_model_is_validated_served_and_excluded_from_compare(
    run_command, store, monkeypatch
):
    options = ("threshold=sensitivity", "threshold.target=0.8", "data.subgroups=smoker")
    run_command("train", *DATA_OVERRIDES, *FAST_LOGREG, "compute.n_jobs=1", *options)
    clinic = make_low_prevalence_patients().replace("Süd", "North")
    clinic.loc[:2, "age"] = 400
    clinic.rename(columns={"bmi": "imc"}).replace("North", "N").to_csv("clinic.csv", index=False)
    data_args = ("data.path=clinic.csv", "data.rename={imc:bmi}", "data.recode={site:{N:North}}")
    run_command("predict", *data_args, "output=before.csv", "data.subgroups=[{imc:[30]}]")
    output = run_command("update", *data_args).out
    training, validation, update = list_runs()
    metrics = update.data.metrics

    assert "closed test gave none-logreg a new intercept" in output
    assert metrics["before/observed_expected"] < 0.7
    assert metrics["after/observed_expected"] == pytest.approx(1, abs=0.02)
    assert metrics["before/brier"] == validation.data.metrics["validation/brier"]
    for class_name, label in (("negative", "No"), ("positive", "Yes")):
        withheld_count = validation.data.metrics[f"validation/withheld_{class_name}"]
        assert withheld_count == (clinic.outcome[:3] == label).sum()
    assert set(pd.read_csv(get_artifact_path(validation, "subgroups.csv")).column) == {"bmi"}
    assert set(pd.read_csv(get_artifact_path(update, "subgroups.csv")).column) == {"smoker"}

    assert "897 of 897 rows equal" in run_command("predict", *data_args, "output=after.csv").out
    before = pd.read_csv("before.csv")[3:]
    after = pd.read_csv("after.csv")[3:]
    expected_log_odds = metrics["update/intercept"] + metrics["update/slope"] * logit(before.risk)
    np.testing.assert_allclose(logit(after.risk), expected_log_odds, atol=1e-9)
    sensitivity = (after.prediction[after.outcome == "Yes"] == "Yes").mean()
    assert 0.8 <= sensitivity < 0.81
    revalidation = list_runs()[-1]
    assert revalidation.data.metrics["cross_validated/brier"] == metrics["after/brier"]
    assert "Last update (n = 897)" in get_artifact_path(revalidation, "report.html").read_text()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri)
    pyfunc_model = mlflow.pyfunc.load_model(str(get_artifact_path(update, "model")))
    np.testing.assert_allclose(pyfunc_model.predict(clinic).risk[3:], after.risk)
    run_command("compare")
    assert pd.read_csv("results/compare/leaderboard.csv").run_id.tolist() == [training.info.run_id]

    training_ages = make_patients().age
    clinic_ages = clinic.age[3:]
    pooled_sd = np.sqrt((np.var(training_ages) + np.var(clinic_ages)) / 2)
    standardised_difference = (clinic_ages.mean() - training_ages.mean()) / pooled_sd
    report = get_artifact_path(validation, "report.html").read_text()
    cohort_table = report[report.index("Development (n = 240)") :]
    age_row = cohort_table[cohort_table.index(">age<") :].partition("</tr>")[0]
    assert f"{standardised_difference:+.2f}" in age_row


@pytest.mark.slow
def test_format_1_model_can_be_updated_twice(run_command, monkeypatch):
    extract_fixture("format1")
    monkeypatch.chdir("study")
    make_low_prevalence_patients().to_csv("clinic.csv", index=False)
    run_command("update", "run=models:/screening/1", "data.path=clinic.csv", "threshold=youden")
    assert "240 of 240 rows equal" in run_command("update", "data.path=patients.csv").out
    first, second = list_runs()[-2:]
    assert second.data.tags["diabetes.parent_run"] == first.info.run_id
    assert second.data.params["threshold.method"] == "youden"
    assert second.data.metrics["before/observed_expected"] > 1.4
    assert "logged only its numbers of rows" in get_artifact_path(second, "report.html").read_text()
