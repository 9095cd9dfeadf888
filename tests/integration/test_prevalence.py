"""With `data.prevalence`, a case-control sample must describe its source population."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, brier_score_loss, precision_score

from diabetes.errors import ConfigError
from diabetes.stats import curves
from diabetes.stats.calibration import estimate_calibration
from diabetes.stats.intervals import estimate_metrics
from diabetes.stats.predictions import Predictions
from diabetes.stats.sampling import infer_sampling_design
from tests.support.helpers import (
    DATA_OVERRIDES,
    FAST_LOGREG,
    compose_settings,
    get_artifact_path,
    get_caution_codes,
    get_logged_caution_codes,
    list_runs,
    load_test_dataset,
    make_patients,
    run_evaluation,
)


def make_population():
    """Return 100,000 patients and their true risks."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100_000, 2)), columns=["a", "b"])
    risk = expit(1.2 * frame.a - 0.6 * frame.b - 3.7)
    return frame.assign(outcome=(rng.random(len(frame)) < risk).astype(int)), risk.to_numpy()


POPULATION, TRUE_RISKS = make_population()
PREVALENCE = round(float(POPULATION.outcome.mean()), 4)
PREVALENCE_OVERRIDE = f"data.prevalence={PREVALENCE}"
TRAIN_ARGS = (*DATA_OVERRIDES, *FAST_LOGREG, "compute.n_jobs=1")


def sample_cases_and_controls(rows_per_class, seed=0):
    return POPULATION.groupby("outcome").sample(rows_per_class, random_state=seed)


def make_predictions(rows, is_weighted):
    """Return the true risks of `rows` as the predictions of one fold."""
    y = rows.outcome.to_numpy()
    risk = TRUE_RISKS[rows.index]
    weight = 2 * np.where(y, PREVALENCE, 1 - PREVALENCE) if is_weighted else None
    indices = np.arange(len(y))
    zeros = np.zeros_like(y)
    decision = (risk > 0.05).astype(int)
    columns = (indices, indices, zeros, zeros, y, risk, risk, decision, weight)
    return Predictions(*columns, sampling=infer_sampling_design(y, weight))


@pytest.mark.parametrize(
    "overrides", [(), ("threshold=f1",), ("calibration=isotonic",), ("calibration=none",)]
)
@pytest.mark.slow_after(2)
def test_risks_and_metrics_match_the_population(overrides):
    sample = sample_cases_and_controls(1500)
    result = run_evaluation(sample, *FAST_LOGREG, PREVALENCE_OVERRIDE, *overrides)
    scored = result.model.assess(POPULATION, "none")
    estimates = result.performance.estimates
    assert scored.risk.mean() == pytest.approx(PREVALENCE, rel=0.08)
    assert estimates["observed_expected"].value == pytest.approx(1, abs=0.05)
    precision = precision_score(POPULATION.outcome, scored.decision)
    assert estimates["precision"].low < precision < estimates["precision"].high < 0.4
    brier = brier_score_loss(POPULATION.outcome, scored.risk)
    assert estimates["brier"].low < brier < estimates["brier"].high
    assert "balanced_sample" not in get_caution_codes(result)
    if not overrides:
        assert result.model.threshold_risk == PREVALENCE
    if "threshold=f1" in overrides:  # Unweighted, this threshold would flag about 40%.
        assert scored.decision.mean() < 0.15


def test_curves_match_the_population():
    population = make_predictions(POPULATION, is_weighted=False)
    sample = make_predictions(sample_cases_and_controls(4000), is_weighted=True)
    thresholds = np.array([0.02, 0.05, 0.1, 0.2])
    net_benefits = [
        curves.compute_net_benefit(rows.outcome, rows.risk, thresholds, rows.weight)
        for rows in (population, sample)
    ]
    np.testing.assert_allclose(*net_benefits, atol=0.001)
    area = average_precision_score(population.outcome, population.risk)
    assert curves.compute_precision_recall_curves(sample).mean() == pytest.approx(area, abs=0.03)
    bins = curves.compute_reliability_table(sample)
    np.testing.assert_allclose(bins.observed, bins.predicted, rtol=0.2)


@pytest.mark.slow
def test_interval_widths_match_the_variation_between_case_control_samples():
    studies = []
    for seed in range(60):
        predictions = make_predictions(sample_cases_and_controls(300, seed), is_weighted=True)
        metrics = estimate_metrics(predictions, names=["precision", "npv", "brier"])
        studies.append({**metrics, **estimate_calibration(predictions)})
    for name in studies[0]:
        value, low, high = np.transpose([estimates[name] for estimates in studies])
        assert np.mean(high - low) / 3.92 == pytest.approx(value.std(), rel=0.3), name


def test_exactly_balanced_sample_gets_a_caution():
    sample = sample_cases_and_controls(150)
    assert "balanced_sample" in get_caution_codes(load_test_dataset(sample))
    assert "balanced_sample" not in get_caution_codes(load_test_dataset(sample[5:]))


def test_predictions_have_weights_only_with_a_prevalence():
    sample = sample_cases_and_controls(60)
    assert "weight" in run_evaluation(sample, *FAST_LOGREG, PREVALENCE_OVERRIDE).predictions
    assert "weight" not in run_evaluation(sample, *FAST_LOGREG).predictions


def test_prevalence_in_percent_is_rejected():
    with pytest.raises(ConfigError, match=r"0\.05 for 5%"):
        compose_settings("data.prevalence=5")


@pytest.mark.slow
def test_train_compare_and_update_apply_the_prevalence(run_command):
    sample_cases_and_controls(400).to_csv("patients.csv", index=False)
    sample_cases_and_controls(400, seed=1).to_csv("other.csv", index=False)
    run_command("train", *TRAIN_ARGS, PREVALENCE_OVERRIDE)
    run_command("train", *TRAIN_ARGS)
    assert "another data.prevalence" in run_command("compare").out
    run_command("update", "data.path=other.csv", PREVALENCE_OVERRIDE)
    weighted_run, _, _, update = list_runs()
    metrics = update.data.metrics
    assert metrics["before/observed_expected"] < 0.2
    assert metrics["after/observed_expected"] == pytest.approx(1, abs=0.1)
    assert metrics["threshold/risk"] == PREVALENCE
    rows = pd.read_csv(get_artifact_path(weighted_run, "predictions.csv"))
    assert np.average(rows.y_true, weights=rows.weight) == pytest.approx(PREVALENCE, rel=1e-3)


@pytest.mark.slow
def test_weighted_model_needs_prevalence_or_representative_for_a_new_table(run_command):
    run_command("train", *TRAIN_ARGS, "data.prevalence=0.02")
    make_patients(seed=1).to_csv("new.csv", index=False)
    run_command("predict", "data.path=new.csv")
    assert "prevalence_not_set" in get_logged_caution_codes(list_runs()[-1])
    update = ("update", "data.path=new.csv")
    assert "data.prevalence=0.02" in run_command(*update, expected_status=2).err
    run_command(*update, "data.prevalence=0.02", "data.representative=true", expected_status=2)
    assert len(list_runs()) == 2
    run_command(*update, "data.representative=true")
    assert list_runs()[-1].data.metrics["update/intercept"] > 1
