"""Baselines with fewer predictors: an existing score, and feature selection."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from diabetes.errors import ConfigError
from diabetes.inference.model import RiskModel
from tests.support.helpers import SMALL_BUDGET, make_patients, run_evaluation

SCORE_COLUMNS = {
    "points": lambda frame: (frame.glucose // 20).mask(frame.index % 30 == 0),
    "large": lambda frame: frame.glucose * 1000,
    "probability": lambda frame: expit((frame.glucose - 140) / 20),
    "binary": lambda frame: np.where(frame.glucose > 125, "yes", "no"),
}


@pytest.mark.parametrize("kind", SCORE_COLUMNS)
def test_existing_score_keeps_its_ranking_and_is_calibrated(kind):
    frame = make_patients(900).assign(old=SCORE_COLUMNS[kind])
    result = run_evaluation(frame, "model=score", "model.params.column=old")
    scores = (frame.old == "yes") if kind == "binary" else frame.old.fillna(frame.old.median())
    predictions = result.predictions
    roc_aucs = [
        roc_auc_score(fold.y_true, scores[fold.row]) for _, fold in predictions.groupby("fold")
    ]
    assert result.metrics.test["roc_auc"] == pytest.approx(np.mean(roc_aucs))
    assert result.calibration.test["observed_expected"] == pytest.approx(1, abs=0.02)
    assert [column.name for column in result.model.schema.columns] == ["old"]
    if kind == "probability":
        np.testing.assert_allclose(predictions.raw_score, scores[predictions.row], rtol=0.01)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.params.column=site", "holds labels"),
        ("sampler=smote", "no sampler"),
        ("calibration=none", "not a probability"),
    ],
)
def test_existing_score_rejects_unsupported_settings(override, message):
    with pytest.raises(ConfigError, match=message):
        run_evaluation(make_patients(), "model=score", "model.params.column=age", override)


@pytest.mark.parametrize(
    ("overrides", "expected_columns"),
    [
        (("model=nb",), ["glucose", "bmi"]),
        (("model=gam",), ["glucose", "bmi"]),
        pytest.param(("model=auto",), ["glucose", "bmi"], marks=pytest.mark.slow),
        (("model=nb", "preprocess=knn_quantile"), ["glucose", "bmi", "age"]),
    ],
)
def test_model_requires_only_the_selected_columns(working_directory, overrides, expected_columns):
    frame = make_patients(900)[["site", "glucose", "bmi", "age", "outcome"]]
    selection = ("features=kbest", "features.params.k=2")
    result = run_evaluation(frame, *SMALL_BUDGET, *selection, *overrides)
    assert [column.name for column in result.model.schema.columns] == expected_columns
    result.model.save(working_directory / "model")
    risks = RiskModel.load(working_directory / "model").predict_proba(frame[expected_columns])[:, 1]
    # The training score was computed from all columns, before the unselected ones were dropped.
    brier = np.mean((risks - (frame.outcome == "Yes")) ** 2)
    assert brier == pytest.approx(result.final.training.train_scores["brier"], rel=1e-4)
