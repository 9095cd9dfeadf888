"""The bundled NHANES extract, and the results of the default settings on it."""

import pandas as pd
import pytest

import diabetes
from diabetes.cohort.bundled import NHANES
from tests.support.helpers import list_options


def evaluate_nhanes(**options):
    return diabetes.evaluate(pd.read_csv(NHANES), "diabetes", track=False, **options)


def test_extract_has_the_documented_rows_and_cases():
    table = pd.read_csv(NHANES)
    assert (len(table), table.diabetes.sum(), table.age.min()) == (5014, 994, 20)
    assert table.diastolic.min() > 1


@pytest.mark.slow
def test_sensitivity_threshold_holds_on_held_out_rows():
    overrides = {"threshold": "sensitivity", "threshold.target": 0.9, "compute.n_jobs": 1}
    assert (
        0.87 <= evaluate_nhanes(model="logreg", overrides=overrides).metrics.test["recall"] <= 0.93
    )


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gb", "logreg"])
@pytest.mark.parametrize("sampler", list_options("sampler"))
def test_risks_are_calibrated_after_every_sampler(sampler, model):
    overrides = {"tuning.trials": 3, "compute.n_jobs": 1}
    measures = evaluate_nhanes(sampler=sampler, model=model, overrides=overrides).calibration.test
    assert 0.95 <= measures["observed_expected"] <= 1.05
    assert 0.85 <= measures["calibration_slope"] <= 1.15


@pytest.mark.slow
@pytest.mark.parametrize(("sampler", "min_roc_auc"), [("none", 0.815), ("smote_enn", 0.8)])
def test_default_model_is_accurate_and_calibrated(sampler, min_roc_auc):
    result = evaluate_nhanes(sampler=sampler)
    assert result.metrics.test["roc_auc"] >= min_roc_auc
    assert 0.95 <= result.calibration.test["observed_expected"] <= 1.05
    assert 0.85 <= result.calibration.test["calibration_slope"] <= 1.15
