"""Logistic regression, stored as additive terms."""

import numpy as np
import pytest

from diabetes.inference.additive import AdditivePredictor
from diabetes.inference.estimators import compute_raw_score
from diabetes.preprocessing.pipeline import fit_pipeline
from tests.support.helpers import SMALL_BUDGET, compose_settings, load_test_dataset
from tests.support.models import fit_final_model, make_patients_with_missing


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("option", "is_additive"),
    [
        ("sampler=smote", True),
        ("features=kbest", True),
        ("+model.flag_gaps=true", True),
        ("features=pca", True),
        ("preprocess=knn_quantile", False),
    ],
)
def test_logistic_regression_is_stored_as_terms_where_exact(option, is_additive):
    options = (*SMALL_BUDGET, "model=logreg", option)
    cohort = load_test_dataset(make_patients_with_missing()).cohort
    final = fit_final_model(make_patients_with_missing(), *options)
    assert isinstance(final.model.predictor, AdditivePredictor) == is_additive
    X = cohort.X.copy()
    X[:5, 0] = 400
    X[5:10, 0] = -100
    X[10:15, 2] = np.nan
    X[15:20, 4] = -1
    expected = compute_raw_score(
        fit_pipeline(cohort, compose_settings(*options), final.training.best), X
    )
    is_selected = [column in final.model.schema.columns for column in cohort.schema.columns]
    np.testing.assert_allclose(
        final.model.predictor.predict_raw(X[:, is_selected]), expected, atol=1e-12
    )


def test_missing_value_is_imputed_with_the_median_without_preprocessing():
    frame = make_patients_with_missing().dropna()
    model = fit_final_model(frame, *SMALL_BUDGET, "model=logreg", "preprocess=none").model
    with_missing, with_median = (
        model.assess(frame[:3].assign(bmi=x)) for x in (np.nan, frame.bmi.median())
    )
    np.testing.assert_allclose(with_missing.risk, with_median.risk)
