"""Penalized logistic regression by Newton's method."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from diabetes.stats.logistic import LogisticLikelihood


def test_newtons_method_equals_scikit_learns_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    weights = rng.uniform(0.2, 3, 5000)
    y = rng.random(5000) < expit(X @ [2, -1, 0, 0.5] - 2)
    likelihood = LogisticLikelihood(np.column_stack([np.ones(5000), X]), y, weights)
    actual = likelihood.maximize_posterior(
        np.array([1e12, *[0.01] * 4]), np.zeros(5), tolerance=1e-9
    )
    expected = LogisticRegression(C=0.01, solver="newton-cholesky", tol=1e-10).fit(X, y, weights)
    np.testing.assert_allclose(
        actual.coefficients, [*expected.intercept_, *expected.coef_[0]], atol=1e-6
    )
