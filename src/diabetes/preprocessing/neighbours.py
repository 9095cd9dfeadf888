"""Approximate nearest-neighbour search, for near-linear SMOTE and ENN time on large tables."""

from typing import Any, Self

import numpy as np
from imblearn.base import BaseSampler
from imblearn.over_sampling import ADASYN, SMOTE, SVMSMOTE, BorderlineSMOTE
from imblearn.under_sampling import EditedNearestNeighbours
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from diabetes.inference.cells import Array

MAX_EXACT_SEARCH_ROWS = 20_000
ROWS_PER_CELL = 500
PROBE_COUNT = 8


class CellNeighbours(BaseEstimator):  # type: ignore[misc]
    """An inverted-file index that searches the `PROBE_COUNT` nearest k-means cells.

    The search is exact for up to `MAX_EXACT_SEARCH_ROWS` rows.
    """

    def __init__(self, n_neighbors: int = 5, n_jobs: int | None = None) -> None:
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs  # imbalanced-learn sets it

    def fit(self, X: Array, y: None = None) -> Self:
        """Index the rows of `X`. `y` is ignored."""
        self.X_ = X
        if len(X) > MAX_EXACT_SEARCH_ROWS:
            cell_count = len(X) // ROWS_PER_CELL
            kmeans = KMeans(cell_count, init="random", n_init=1, max_iter=10, random_state=0)
            kmeans.fit(X[np.random.default_rng(0).choice(len(X), 40 * cell_count, replace=False)])
            self.centres_ = kmeans.cluster_centers_
            self.cell_labels_ = kmeans.predict(X)
        return self

    def kneighbors(self, X: Array, return_distance: bool = False) -> Array:
        """Return the indices of the `n_neighbors` nearest indexed rows, for each row of `X`.

        `return_distance` is ignored: the samplers request indices only.
        """
        k = self.n_neighbors
        if len(self.X_) <= MAX_EXACT_SEARCH_ROWS:
            return _find_nearest_neighbours(self.X_, X, k)[1]
        probed_cells = _find_nearest_neighbours(self.centres_, X, PROBE_COUNT)[1]
        distances = np.full((len(X), PROBE_COUNT, k), np.inf)
        indices = np.zeros((len(X), PROBE_COUNT, k), dtype=int)
        for cell in np.unique(self.cell_labels_):
            member_indices = np.flatnonzero(self.cell_labels_ == cell)
            query_indices, probe_indices = np.nonzero(probed_cells == cell)
            if len(query_indices):
                neighbour_count = min(k, len(member_indices))
                cell_distances, cell_indices = _find_nearest_neighbours(
                    self.X_[member_indices], X[query_indices], neighbour_count
                )
                distances[query_indices, probe_indices, :neighbour_count] = cell_distances
                indices[query_indices, probe_indices, :neighbour_count] = member_indices[
                    cell_indices
                ]
        nearest = np.argsort(distances.reshape(len(X), -1), axis=1, kind="stable")[:, :k]
        return np.take_along_axis(indices.reshape(len(X), -1), nearest, axis=1)

    def kneighbors_graph(self, X: Array) -> None:
        """Unused. imbalanced-learn requires this attribute of a nearest-neighbour estimator."""
        raise NotImplementedError


def _find_nearest_neighbours(
    reference_rows: Array, query_rows: Array, k: int
) -> tuple[Array, Array]:
    search = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(reference_rows)
    distances, indices = search.kneighbors(query_rows)
    return distances, indices


def get_neighbour_counts(sampler: Any) -> dict[str, int]:
    """Return the neighbour counts of a SMOTE or ENN family `sampler`, by parameter name."""
    supported_types = {SMOTE, BorderlineSMOTE, SVMSMOTE, ADASYN, EditedNearestNeighbours}
    params = sampler.get_params() if isinstance(sampler, BaseSampler) else {}
    return {
        key: value
        for key, value in params.items()
        if key.endswith("_neighbors")
        and isinstance(value, int)
        and type(params.get(key.rpartition("__")[0], sampler)) in supported_types
    }


def needs_approximate_search(sampler: Any, y: Array) -> bool:
    """Return whether `sampler` may exceed `MAX_EXACT_SEARCH_ROWS` once `y` is balanced."""
    return bool(get_neighbour_counts(sampler) and 2 * np.bincount(y).max() > MAX_EXACT_SEARCH_ROWS)


def enable_approximate_search(sampler: Any) -> None:
    """Replace each neighbour count of `sampler` with a `CellNeighbours` index, in place."""
    for key, count in get_neighbour_counts(sampler).items():
        sampler.set_params(**{key: CellNeighbours(count + 1)})  # the first neighbour is the query
