"""Calibrators and decision thresholds."""

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score

from diabetes.settings.method import Threshold
from diabetes.tuning import postprocessing
from tests.support.helpers import (
    SMALL_BUDGET,
    compose_settings,
    make_numeric_patients,
    run_evaluation,
)
from tests.support.predictions import make_prediction_table


def test_default_threshold_is_the_prevalence_of_each_training_fold():
    frame = make_numeric_patients(3000)
    frame = frame[(frame.outcome == 0) | (frame.index % 10 == 0)]
    result = run_evaluation(frame, *SMALL_BUDGET, "model=logreg")
    table = result.predictions
    for fold, fold_rows in table.groupby("fold"):
        prevalence = table.y_true[table.fold != fold].mean()
        assert (fold_rows.y_pred == (fold_rows.risk >= prevalence)).all()
    assert result.model.threshold_risk == frame.outcome.mean() < 0.06
    assert result.metrics.test["recall"] > 0.6
    at_default = result.performance.at_default_threshold
    assert recall_score(at_default.outcome, at_default.decision) == recall_score(
        table.y_true, table.raw_score > 0.5
    )


@pytest.mark.parametrize(
    ("overrides", "method"),
    [
        (["calibration=none"], "model"),
        (["calibration=none", "threshold=prevalence"], "prevalence"),
        (["+experiment=purta2025"], "model"),
        (["+experiment=toleva2025"], "model"),
    ],
)
def test_paper_and_uncalibrated_runs_default_to_the_models_threshold(overrides, method):
    assert compose_settings(*overrides).threshold.method == method


def test_sigmoid_calibrator_equals_logistic_regression_and_is_increasing():
    rng = np.random.default_rng(0)
    margin = rng.normal(size=20_000)
    y = (rng.random(20_000) < 1 / (1 + np.exp(1 - 0.5 * margin))).astype(int)
    actual = postprocessing.fit_calibrator("sigmoid", y, margin, margin=True)
    expected = LogisticRegression(C=1e9, tol=1e-9).fit(margin[:, None], y)
    assert actual.slope == pytest.approx(expected.coef_.item(), abs=1e-3)
    assert actual.intercept == pytest.approx(expected.intercept_.item(), abs=1e-3)
    assert postprocessing.fit_calibrator("sigmoid", y, -margin, margin=True).slope > 0


@pytest.mark.parametrize(
    ("method", "score"),
    [("youden", sk.balanced_accuracy_score), ("f1", sk.f1_score), ("mcc", sk.matthews_corrcoef)],
)
def test_optimal_threshold_equals_an_exhaustive_search(method, score):
    table = make_prediction_table(300).round({"risk": 2})
    y = table.y_true.to_numpy()
    raw = table.risk.to_numpy()
    threshold = postprocessing.choose_threshold(
        Threshold(name=method, method=method), y, raw, False, 0.3
    )
    assert score(y, threshold(raw, raw)) == pytest.approx(max(score(y, raw >= t) for t in set(raw)))


def test_sensitivity_and_risk_thresholds_flag_the_expected_rows():
    y = np.array([1] * 10 + [0] * 10)
    raw = np.r_[np.arange(1, 11), np.arange(10) - 0.5] / 20
    screening = postprocessing.choose_threshold(
        Threshold(name="", method="sensitivity"), y, raw, False, 0.5
    )
    assert screening(raw, raw)[:10].tolist() == [0] + [1] * 9
    assert screening(raw, raw)[10:].sum() == 7
    by_risk = postprocessing.choose_threshold(
        Threshold(name="", method="risk", value=0.2), y, raw, False, 0.5
    )
    assert by_risk(np.array([0.9, 0.0]), np.array([0.19, 0.2])).tolist() == [0, 1]
