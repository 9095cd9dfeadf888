"""Record-linkage similarity between rows, and an approximate nearest-neighbour search.

The search takes about linear time: the rows are sorted by several locality-sensitive hashes, and
each row is compared only with those in a window around it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from diabetes.inference.cells import Array

ORDERING_COUNT = 24
WINDOW_RADIUS = 8  # rows on each side of a row, in each ordering
ROW_INDEX_BITS = 23  # enough for the largest accepted table
CHUNK_CELLS = 200_000  # cells compared at once, so that they stay in the processor's cache
WEIGHT_SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class SimilarityWeights:
    """Each column's contribution to the similarity of two rows."""

    proximity: Array | float = 1.0  # multiplies the match weight
    mismatch: Array | None = None  # is subtracted where the values differ


UNIFORM_WEIGHTS = SimilarityWeights()


@dataclass(frozen=True)
class RankTransformedTable:
    """Each cell as the quantile interval, from `low` to `high`, that its value occupies.

    A missing cell spans 0 to 1, so it is evidence neither for nor against a match.
    """

    low: Array
    high: Array
    is_category: Array  # for each column

    @classmethod
    def from_columns(cls, columns: Sequence[Array], is_category: Sequence[bool]) -> Self:
        shape = (len(columns), len(columns[0]))
        low = np.zeros(shape, np.float32)
        high = np.ones(shape, np.float32)
        for column_index, values in enumerate(columns):
            is_filled = ~np.isnan(values)
            _, codes, counts = np.unique(values[is_filled], return_inverse=True, return_counts=True)
            edges = np.append(0, counts.cumsum()) / max(is_filled.sum(), 1)
            low[column_index, is_filled] = edges[codes]
            high[column_index, is_filled] = edges[codes + 1]
        return cls(low.T.copy(), high.T.copy(), np.array(is_category))

    @cached_property
    def is_filled(self) -> Array:
        return np.asarray(self.high - self.low < 1)

    @property
    def midranks(self) -> Array:
        return np.asarray((self.low + self.high) / 2)

    def __len__(self) -> int:
        return len(self.low)

    def take(self, rows: Array) -> Self:
        return replace(self, low=self.low[rows], high=self.high[rows])

    def compute_distances(self, left: Array, right: Array) -> np.ma.MaskedArray:
        """Return each pair's rank distance in each column, masked where a cell is missing."""
        distances = np.abs(self.midranks[left] - self.midranks[right])
        distances = np.where(self.is_category, distances > 0, distances)
        return np.ma.masked_array(distances, ~(self.is_filled[left] & self.is_filled[right]))

    def compute_similarity(
        self, rows: Array, candidates: Array, weights: SimilarityWeights = UNIFORM_WEIGHTS
    ) -> Array:
        """Return the similarity of `rows[i]` to each of `candidates[i]`."""
        proximity = np.broadcast_to(weights.proximity, self.is_category.shape).astype(np.float32)
        similarity = np.empty(candidates.shape, np.float32)
        for chunk in self._iter_chunks(candidates):
            left = rows[chunk, None]
            right = candidates[chunk]
            similarity[chunk] = self._compute_match_weights(left, right) @ proximity
            if weights.mismatch is not None:
                differs = self.low.take(right, axis=0) != self.low[left]
                differs &= self.is_filled.take(right, axis=0) & self.is_filled[left]
                similarity[chunk] -= differs.astype(np.float32) @ weights.mismatch
        return similarity

    def find_neighbours(
        self, rows: Array, count: int, groups: Array, weights: SimilarityWeights
    ) -> tuple[Array, Array]:
        """Return each row's `count` nearest rows outside its group, and their similarities.

        The nearest is first. Where fewer are found, the similarity is minus infinity.
        """
        neighbours = []
        similarities = []
        for batch in np.array_split(rows, len(rows) // 2000 + 1):
            candidates = self._get_candidates(batch)
            similarity = self.compute_similarity(batch, candidates, weights)
            similarity[groups[candidates] == groups[batch, None]] = -np.inf
            similarity[:, 1:][candidates[:, 1:] == candidates[:, :-1]] = -np.inf
            best = _select_largest(similarity, count)
            neighbours.append(np.take_along_axis(candidates, best, axis=1))
            similarities.append(np.take_along_axis(similarity, best, axis=1))
        return np.concatenate(neighbours), np.concatenate(similarities)

    def fit_proximity_weights(self, groups: Array) -> SimilarityWeights:
        """Weight each column by its agreement between rows that are nearest in the other columns.

        A visit number, or a measurement that changes daily, then gets a low weight.
        """
        if len(self.is_category) > min(len(self) / 5, 200):
            return UNIFORM_WEIGHTS  # so many weights would overfit chance pairs
        rows = self._sample_indices
        weights = np.ones(len(self.is_category), np.float32)
        candidates = self._get_candidates(rows)
        random_rows = np.random.default_rng(0).integers(len(self), size=(len(rows), 8))
        baseline = self._compute_match_weights(rows[:, None], random_rows).mean(axis=(0, 1))
        for _ in range(2):
            agreement = np.zeros_like(weights)
            for chunk in self._iter_chunks(candidates):
                by_column = self._compute_match_weights(rows[chunk, None], candidates[chunk])
                total = by_column @ weights
                total[groups[candidates[chunk]] == groups[rows[chunk], None]] = -np.inf
                best = np.argmax(total[:, :, None] - by_column * weights, axis=1)
                agreement += np.take_along_axis(by_column, best[:, None], axis=1).sum(axis=(0, 1))
            weights = (1 - (baseline + 0.01) / (agreement / len(rows) + 0.01)).clip(0.02)
            weights = weights / weights.max()
        return SimilarityWeights(weights)

    def fit_mismatch_weights(self, groups: Array, weights: SimilarityWeights) -> SimilarityWeights:
        """Add a mismatch penalty to the columns, such as age, in which nearest rows are equal."""
        rows = self._sample_indices
        for _ in range(3):
            nearest = self.find_neighbours(rows, 1, groups, weights)[0][:, 0]
            is_filled = self.is_filled[rows] & self.is_filled[nearest]
            observed = np.sum(is_filled & (self.low[rows] != self.low[nearest]), axis=0)
            expected = np.sum(is_filled * (1 - self.high[rows] + self.low[rows]), axis=0)
            mismatch = np.log((expected + 2) / (observed + 2)).clip(0).astype(np.float32)
            weights = replace(weights, mismatch=mismatch)
        return weights

    @cached_property
    def _sample_indices(self) -> Array:
        return np.random.default_rng(0).permutation(len(self))[:WEIGHT_SAMPLE_SIZE]

    def _compute_match_weights(self, left: Array, right: Array) -> Array:
        """Return, for each column, minus the log of the proportion of rows between the two values.

        As in record linkage (Fellegi and Sunter, 1969), a shared rare value has a high weight.
        """
        low = self.low.take(right, axis=0)
        proportions = self.high.take(right, axis=0)
        is_other_label = (low != self.low[left]) & self.is_category
        np.maximum(proportions, self.high[left], out=proportions)
        proportions -= np.minimum(low, self.low[left], out=low)
        np.maximum(proportions, is_other_label, out=proportions)
        return np.asarray(-np.log(proportions, out=proportions))

    def _iter_chunks(self, candidates: Array) -> Iterator[slice]:
        step = max(CHUNK_CELLS // (candidates.shape[1] * len(self.is_category)), 1)
        return (slice(start, start + step) for start in range(0, len(candidates), step))

    def _get_candidates(self, rows: Array) -> Array:
        """Return, for each row, the sorted indices of the rows in its window in any ordering."""
        if len(self) <= 2 * WINDOW_RADIUS * ORDERING_COUNT:
            return np.tile(np.arange(len(self)), (len(rows), 1))
        offsets = np.r_[-WINDOW_RADIUS:0, 1 : WINDOW_RADIUS + 1]
        windows = [
            order.take(ranks[rows, None] + offsets, mode="wrap") for order, ranks in self._orderings
        ]
        return np.sort(np.hstack(windows), axis=1)

    @cached_property
    def _orderings(self) -> list[tuple[Array, Array]]:
        return list(self._iter_hash_orderings())

    def _iter_hash_orderings(self) -> Iterator[tuple[Array, Array]]:
        """Yield row orders, each with its inverse, by hashes whose bits are random thresholds."""
        rng = np.random.default_rng(0)
        midranks = self.midranks.T.copy()
        diversity = 1 - ((self.high - self.low) ** 2).mean(axis=0, dtype=float) + 1e-9
        for _ in range(ORDERING_COUNT):
            tie_breakers = rng.permutation(len(self)).astype(np.uint64)
            # Columns with more diverse values supply earlier bits, and more of them.
            priorities = (np.arange(64)[:, None] + rng.random((64, len(diversity)))) / diversity
            bit_columns = np.argsort(priorities, axis=None)[:64] % len(diversity)
            hash_bytes = np.zeros((8, len(self)), np.uint8)
            for bit, column_index in enumerate(bit_columns):
                hash_bytes[bit // 8] *= 2
                hash_bytes[bit // 8] += midranks[column_index] > rng.uniform(0.15, 0.85)
            keys = hash_bytes.T.copy().view(">u8").ravel().astype(np.uint64)
            # Unique keys make the order the same on every machine.
            keys = keys >> np.uint64(ROW_INDEX_BITS) << np.uint64(ROW_INDEX_BITS) | tie_breakers
            order = np.argsort(keys).astype(np.int32)
            ranks = np.empty_like(order)
            ranks[order] = np.arange(len(order))
            yield order, ranks


def _select_largest(values: Array, count: int) -> Array:
    """Return the indices of each row's `count` largest values, rounded so that ties are stable."""
    rounded = np.round(values.clip(-1e6) * 64).astype(np.int64)
    keys = -rounded * 1024 + np.arange(values.shape[1])
    return np.asarray(np.sort(np.partition(keys, count, axis=1)[:, :count], axis=1) % 1024)
