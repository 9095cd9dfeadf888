"""Unpenalized odds ratios and their intervals."""

import numpy as np

from diabetes.evaluation.odds_ratios import estimate_odds_ratios


def test_two_by_two_intervals_are_woolfs_and_ignore_duplicates():
    x, y = np.repeat([[1.0, 1], [1, 0], [0, 1], [0, 0]], [30, 20, 15, 45], axis=0).T
    woolf = 4.5 * np.exp(
        np.array([0, -1, 1]) * 1.959964 * np.sqrt(1 / 30 + 1 / 20 + 1 / 15 + 1 / 45)
    )
    (original,) = estimate_odds_ratios(x[:, None], y, np.arange(110))
    (duplicated,) = estimate_odds_ratios(x.repeat(4)[:, None], y.repeat(4), np.arange(440) // 4)
    np.testing.assert_allclose(original, woolf, rtol=1e-5)
    np.testing.assert_allclose(duplicated, woolf, rtol=0.005)


def test_collinear_or_separating_column_has_no_interval():
    rng = np.random.default_rng(0)
    (a, b) = rng.normal(size=(2, 300))
    y = np.arange(300) % 2
    X = np.column_stack([a, 2 * a, b, y * (np.arange(300) < 20), np.ones(300)])
    result = estimate_odds_ratios(X, y, np.arange(300))
    assert np.isfinite(result).all(axis=1).tolist() == [False, False, True, False, False]
