"""Fitted imputers, scalers, encoders and selectors, stored as NumPy arrays.

Each applies the same floating-point operations, in the same order, as the estimator that it was
converted from: in a downstream tree, a rounding difference could select another leaf.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from scipy.special import ndtri

from .cells import Array
from .classifiers import iter_row_batches

WORKING_MEMORY_MB = 32  # for one batch of pairwise distances
QUANTILE_BOUND = 1e-7  # normal scores are clipped at this probability


class Transformer(Protocol):
    def transform(self, X: Array) -> Array:
        """Return the transformed rows, and leave `X` unchanged."""


@dataclass(frozen=True, eq=False)
class Chain:
    """Steps applied in order. The last may be a classifier; an empty chain is the identity."""

    steps: Sequence[Any]

    def transform(self, X: Array) -> Array:
        for step in self.steps:
            X = step.transform(X)
        return X

    def predict_raw(self, X: Array) -> Array:
        return np.asarray(self.steps[-1].predict_raw(Chain(self.steps[:-1]).transform(X)))


@dataclass(frozen=True, eq=False)
class Concatenation:
    """The outputs of several transformers of the same input, concatenated column-wise."""

    branches: Sequence[Transformer]

    def transform(self, X: Array) -> Array:
        return np.hstack([branch.transform(X) for branch in self.branches])


@dataclass(frozen=True, eq=False)
class ColumnSelector:
    column_indices: Array

    def transform(self, X: Array) -> Array:
        return np.asarray(X[:, self.column_indices])


@dataclass(frozen=True, eq=False)
class ConstantImputer:
    fill_values: Array

    def transform(self, X: Array) -> Array:
        return np.where(np.isnan(X), self.fill_values, X)


@dataclass(frozen=True, eq=False)
class MissingIndicator:
    def transform(self, X: Array) -> Array:
        return np.asarray(np.isnan(X), dtype=float)


@dataclass(frozen=True, eq=False)
class Standardizer:
    means: Array
    scales: Array

    def transform(self, X: Array) -> Array:
        return np.asarray((X - self.means) / self.scales)


@dataclass(frozen=True, eq=False)
class Projection:
    """Principal component scores."""

    components: Array  # components by inputs
    means: Array

    def transform(self, X: Array) -> Array:
        return np.asarray(X @ self.components.T - self.means[None] @ self.components.T)


@dataclass(frozen=True, eq=False)
class CategoryEncoder:
    """Replaces each column's label code by a row of that column's table."""

    categories: Sequence[Array]  # per column: ascending codes; NaN, if present, is last
    tables: Sequence[Array]  # per column: a row for each category, then one for any other code

    def transform(self, X: Array) -> Array:
        blocks = []
        for codes, categories, table in zip(X.T, self.categories, self.tables, strict=True):
            indices = categories.searchsorted(codes)
            nearest = categories.take(indices, mode="clip")
            is_known = (nearest == codes) | (np.isnan(nearest) & np.isnan(codes))
            blocks.append(table.take(np.where(is_known, indices, len(categories)), axis=0))
        return np.hstack(blocks)


@dataclass(frozen=True, eq=False)
class QuantileScaler:
    """Maps each column through its empirical distribution function. NaN stays NaN."""

    quantiles: Array  # probabilities by columns
    probabilities: Array
    distribution: Literal["uniform", "normal"]

    def transform(self, X: Array) -> Array:
        scaled = np.empty(X.shape, order="F")
        for index, quantiles in enumerate(self.quantiles.T):
            scaled[:, index] = self._scale_column(np.ascontiguousarray(X[:, index]), quantiles)
        return scaled

    def _scale_column(self, values: Array, quantiles: Array) -> Array:
        # Interpolating from both ends gives tied quantiles the middle of their probabilities.
        from_below = np.interp(values, quantiles, self.probabilities)
        from_above = -np.interp(-values, -quantiles[::-1], -self.probabilities[::-1])
        ranks = np.where(np.isnan(values), np.nan, 0.5 * (from_below + from_above))
        if self.distribution == "uniform":
            ranks[values == quantiles[-1]] = 1
            ranks[values == quantiles[0]] = 0
            return ranks
        ranks[values + QUANTILE_BOUND > quantiles[-1]] = 1
        ranks[values - QUANTILE_BOUND < quantiles[0]] = 0
        tail = QUANTILE_BOUND - np.spacing(1)
        return np.asarray(ndtri(ranks).clip(ndtri(tail), ndtri(1 - tail)))


@dataclass(frozen=True, eq=False)
class NeighborImputer:
    """Fills a missing value with the mean of the nearest training rows that have the value.

    A row with no column in common with any donor gets the column's mean, and a column that was
    empty in training becomes 0.
    """

    training_rows: Array
    neighbor_count: int

    def transform(self, X: Array) -> Array:
        is_observed = ~np.isnan(self.training_rows)
        has_donors = is_observed.any(axis=0)
        is_missing = np.isnan(X) & has_donors
        filled = np.where(has_donors, X, 0.0)
        batch_rows = WORKING_MEMORY_MB * 2**20 // (8 * len(self.training_rows))
        for rows in iter_row_batches(np.flatnonzero(is_missing.any(axis=1)), batch_rows):
            distances = self._compute_distances(X[rows])
            for column in np.flatnonzero(is_missing[rows].any(axis=0)):
                receivers = is_missing[rows, column]
                donors = np.flatnonzero(is_observed[:, column])
                filled[rows[receivers], column] = self._average_nearest(
                    distances[receivers].take(donors, axis=1), self.training_rows[donors, column]
                )
        return filled

    def _compute_distances(self, X: Array) -> Array:
        """Euclidean distances over the columns that both rows have, scaled up to all columns."""
        left = np.nan_to_num(X)
        right = np.nan_to_num(self.training_rows)
        left_missing = np.isnan(X)
        right_missing = np.isnan(self.training_rows)
        squares = -2 * (left @ right.T)
        squares += np.einsum("ij,ij->i", left, left)[:, None]
        squares += np.einsum("ij,ij->i", right, right)
        np.maximum(squares, 0, out=squares)
        squares -= np.dot(left * left, right_missing.T)
        squares -= np.dot(left_missing, (right * right).T)
        np.maximum(squares, 0, out=squares)
        shared_counts = (1.0 - left_missing) @ (1.0 - right_missing).T
        shared_counts[shared_counts == 0] = np.nan
        squares /= shared_counts
        squares *= X.shape[1]
        return np.asarray(np.sqrt(squares, out=squares))

    def _average_nearest(self, distances: Array, donor_values: Array) -> Array:
        count = min(self.neighbor_count, len(donor_values))
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        is_comparable = ~np.isnan(np.take_along_axis(distances, nearest, axis=1))
        totals = (donor_values[nearest] * is_comparable).sum(axis=1)
        counts = is_comparable.sum(axis=1)
        means = totals / np.maximum(counts, 1)
        return np.asarray(np.where(counts > 0, means, donor_values.mean()))
