"""The additive spline model."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from diabetes.inference.additive import AdditivePredictor
from diabetes.inference.estimators import compute_raw_score
from diabetes.inference.model import RiskModel
from diabetes.learners import splines
from diabetes.learners.splines import InteractingSplines, SplineLogistic
from diabetes.preprocessing.pipeline import fit_pipeline
from diabetes.reporting.training_report import render_report_files
from tests.support.helpers import (
    SMALL_BUDGET,
    compose_settings,
    load_test_dataset,
    make_patients,
    run_evaluation,
)
from tests.support.models import make_patients_with_missing


def test_terms_recover_a_curve_a_missingness_effect_and_a_null_effect():
    rng = np.random.default_rng(0)
    weight = rng.uniform(40, 120, 6000).round(1)
    noise = rng.normal(size=6000)
    untested = rng.random(6000) < 0.2
    y = rng.random(6000) < expit(((weight - 80) / 25) ** 2 + 1.5 * untested - 2)
    test = np.where(untested, np.nan, rng.normal(size=6000))
    frame = pd.DataFrame({"weight": weight, "test": test, "noise": noise, "outcome": y * 1})
    curve, missingness, null_term = run_evaluation(
        frame, *SMALL_BUDGET, "model=gam"
    ).model.predictor.terms
    weights = np.array([50.0, 65, 95, 110])
    np.testing.assert_allclose(
        curve(weights) - curve(weights * 0 + 80), ((weights - 80) / 25) ** 2, atol=0.25
    )
    assert set(curve.knots) <= set(weight)
    assert missingness.missing - missingness(np.zeros(1))[0] == pytest.approx(1.5, abs=0.25)
    assert null_term(noise).std() < 0.06


def test_stored_json_reproduces_every_risk(working_directory):
    frame = make_patients_with_missing()
    result = run_evaluation(frame, *SMALL_BUDGET, "model=gam", "sampler=smote")
    result.model.save(working_directory / "model")
    assert [path.name for path in (working_directory / "model").iterdir()] == ["model.json"]
    stored = json.loads((working_directory / "model" / "model.json").read_text())
    total = stored["predictor"]["intercept"]
    for term in stored["predictor"]["terms"]:
        cells = frame[term["column"]]
        if "labels" in term:
            known = cells.map(dict(zip(term["labels"], term["values"], strict=True)))
        else:
            known = np.interp(cells, term["knots"], term["values"])
        contribution = np.where(cells.isna(), term["missing"], known)
        assert contribution.mean() == pytest.approx(0, abs=1e-9)
        total = total + contribution
    expected = stored["calibrator"]["slope"] * total + stored["calibrator"]["intercept"]
    risks = RiskModel.load(working_directory / "model").assess(frame, checks="none").risk
    np.testing.assert_allclose(logit(risks), expected, atol=1e-7)
    assert render_report_files("gam", result)["effects.png"].startswith(b"\x89PNG")


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("option", "is_additive"),
    [
        ("sampler=class_weight", True),
        ("sampler=smote_enn", True),
        ("features=kbest", True),
        ("preprocess.params.strategy=mean", True),
        ("features=pca", False),
        ("preprocess=knn_quantile", False),
    ],
)
def test_stored_predictor_equals_the_fitted_pipeline(option, is_additive, working_directory):
    cohort = load_test_dataset(make_patients_with_missing()).cohort
    method = compose_settings(*SMALL_BUDGET, "model=gam", option)
    result = run_evaluation(make_patients_with_missing(), *SMALL_BUDGET, "model=gam", option)
    result.model.save(working_directory / "model")
    predictor = RiskModel.load(working_directory / "model").predictor
    assert isinstance(predictor, AdditivePredictor) == is_additive
    X = cohort.X.copy()
    X[:5, 0] = 1e4
    X[5:10, 0] = -1e4
    X[10:15, 2] = np.nan
    X[15:20, 4] = -1
    fitted = compute_raw_score(fit_pipeline(cohort, method, result.best), X)
    names = [column.name for column in cohort.schema.columns]
    X = X[
        :, [names.index(column.name) for column in result.model.schema.columns]
    ]  # selected columns
    np.testing.assert_allclose(predictor.predict_raw(X), fitted, atol=1e-3)  # knots are rounded


def test_missing_value_is_imputed_with_the_median_without_preprocessing():
    frame = make_patients().dropna()
    result = run_evaluation(frame, *SMALL_BUDGET, "model=gam", "preprocess=none", "features=kbest")
    glucose = result.model.predictor.terms[0]
    assert np.ptp(glucose.values) > 1
    assert glucose.missing == pytest.approx(glucose(np.array([frame.glucose.median()]))[0])


@pytest.mark.parametrize("estimator_class", [SplineLogistic, InteractingSplines])
def test_separable_constant_and_wide_tables_are_fitted(estimator_class, monkeypatch):
    monkeypatch.setattr(splines, "MAX_COLUMNS", 20)
    monkeypatch.setattr(splines, "MAX_NONLINEAR_COLUMNS", 3)
    X = np.random.default_rng(0).normal(size=(60, 100))
    X[:, 0] = 7
    y = X[:, 99] > 0.5
    model = estimator_class().fit(X, y)
    assert ((model.predict_proba(X)[:, 1] > 0.5) == y).mean() > 0.95
    assert sum(any(term.values) for term in model.splines_.curves.terms) == 20
    flat = estimator_class().fit(X[:, :1], y).predict_proba(X[:, :1])[:, 1]
    np.testing.assert_allclose(flat, y.mean(), atol=1e-4)
