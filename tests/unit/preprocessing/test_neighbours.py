"""Approximate nearest-neighbour search."""

import numpy as np
import pytest
from imblearn.combine import SMOTEENN
from sklearn.neighbors import NearestNeighbors

from diabetes.preprocessing import neighbours
from diabetes.preprocessing.resampling import make_smote_enn
from tests.support.helpers import make_numeric_patients


@pytest.mark.slow
def test_approximate_search_has_a_recall_above_98_percent():
    X = np.random.default_rng(0).normal(size=(25_000, 7))
    result = neighbours.CellNeighbours(6).fit(X).kneighbors(X[:2000])
    exact = NearestNeighbors(n_neighbors=6).fit(X).kneighbors(X[:2000], return_distance=False)
    assert (result[:, 0] == np.arange(2000)).all()
    assert np.mean([np.isin(a, b).mean() for a, b in zip(result, exact, strict=True)]) > 0.98


def test_approximate_search_is_exact_on_a_small_table():
    frame = make_numeric_patients()
    X = frame.drop(columns="outcome").to_numpy()
    y = frame["outcome"].to_numpy()
    actual = make_smote_enn().set_params(smote__random_state=0)
    neighbours.enable_approximate_search(actual)
    assert isinstance(actual.enn.n_neighbors, neighbours.CellNeighbours)
    expected = SMOTEENN(random_state=0)
    np.testing.assert_array_equal(actual.fit_resample(X, y)[0], expected.fit_resample(X, y)[0])
