"""Shapley values and each column's contribution to a risk."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from diabetes.inference import explain as explaining
from diabetes.inference.explain import compute_risk_log_odds, compute_shapley_values, explain_risks
from diabetes.inference.model import RiskModel
from diabetes.inference.schema import SchemaError
from tests.support.helpers import load_test_dataset
from tests.support.models import get_fitted_model, make_patients_with_missing


def test_shapley_values_match_a_worked_example():
    shapley_values = compute_shapley_values(
        lambda X: X[:, 0] * X[:, 1] + X[:, 2], np.array([[2.0, 3, 1]]), np.zeros(3)
    )
    np.testing.assert_allclose(shapley_values, [[3, 3, 1]])


def test_sampled_permutations_are_exact_for_pairs_and_close_for_triples(monkeypatch):
    monkeypatch.setattr(explaining, "BATCH_CELLS", 30_000)
    X = np.random.default_rng(0).uniform(1, 2, size=(9, 14))
    X[0] = 0
    X[1, 8:] = 0
    pair = X[:, :2].prod(axis=1)
    triple = X[:, 2:5].prod(axis=1)
    shapley_values = compute_shapley_values(
        lambda X: X[:, :2].prod(axis=1) + X[:, 2:5].prod(axis=1) + X[:, 13], X, np.zeros(14)
    )
    np.testing.assert_allclose(shapley_values[:, :2].T, [pair / 2] * 2)
    np.testing.assert_allclose(shapley_values[:, 2:5].T, [triple / 3] * 3, rtol=0.3)
    np.testing.assert_allclose(shapley_values[:, 5:], X[:, 5:] * np.eye(9)[8], atol=1e-12)
    np.testing.assert_allclose(shapley_values.sum(axis=1), pair + triple + X[:, 13])


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    "options", ["model=logreg", "model=gam calibration=isotonic", "model=svm_linear", "model=gb"]
)
def test_contributions_sum_to_the_log_odds_relative_to_the_typical_row(options, working_directory):
    get_fitted_model(*options.split()).save(working_directory / "model")
    model = RiskModel.load(working_directory / "model")
    scored = model.assess(make_patients_with_missing()[:40])
    explanation = explain_risks(model, scored.inputs.X)
    typical = model.schema.get_typical_row()
    assert explanation.reference_risk == pytest.approx(model.score(typical[None]).risk[0])
    total = explanation.reference + explanation.contributions.sum(axis=1)
    np.testing.assert_allclose(total, logit(scored.risk), atol=1e-7)
    assert np.corrcoef(scored.inputs.X[:, 0], explanation.contributions[:, 0])[0, 1] > 0.8
    single_row = explain_risks(model, scored.inputs.X[7:8])
    np.testing.assert_allclose(
        single_row.contributions[0], explanation.contributions[7], atol=1e-12
    )


def test_terms_of_an_additive_model_equal_its_shapley_values():
    model = get_fitted_model("model=logreg")
    X = load_test_dataset(make_patients_with_missing()).cohort.X[:40]
    expected = compute_shapley_values(
        lambda rows: compute_risk_log_odds(model, rows), X, model.schema.get_typical_row()
    )
    np.testing.assert_allclose(explain_risks(model, X).contributions, expected, atol=1e-7)


def test_model_without_a_typical_row_cannot_be_explained():
    model = get_fitted_model("model=logreg")
    columns = tuple(replace(column, typical=None) for column in model.schema.columns)
    with pytest.raises(SchemaError, match=r"no typical patient.*Train it again"):
        explain_risks(
            replace(model, schema=replace(model.schema, columns=columns)), np.zeros((1, 5))
        )
