"""Detecting near duplicates and repeat visits that no id reveals.

The test measures the leak itself: whether a row's nearest neighbour shares its outcome more often
than the row's values and its further neighbours predict. Less of that evidence is needed where
the nearest neighbours are outliers, much more similar than the next ones.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc, ndtri
from sklearn.linear_model import LogisticRegression, Ridge

from diabetes.cohort.duplicates.clustering import (
    MAX_CLUSTER_PROPORTION,
    RowGroups,
    iter_agglomerative_clusters,
    label_components,
)
from diabetes.cohort.duplicates.similarity import (
    UNIFORM_WEIGHTS,
    RankTransformedTable,
    SimilarityWeights,
)
from diabetes.inference.cells import Array

NEIGHBOUR_COUNT = 25
REFERENCE_RANK = 9  # the neighbour from which a margin is measured, counted from 0
FIRST_CONTROL_RANK = 6  # neighbours from this rank on predict the outcome under the null
EDGE_COUNT = 12  # neighbours of each row in the graph that is clustered
MAX_PROBES = 3000
MIN_PAIRS = 15
MAX_REGRESSION_COLUMNS = 40
MIN_ROWS_PER_LEVEL = 8  # on average, for a column to be target encoded

# Evidence is a log likelihood ratio, or minus a log p-value.
DETECTION_EVIDENCE = 13.0
OVERWHELMING_EVIDENCE = 30.0  # of both kinds, to join rows with different values of data.group
CONTINUATION_EVIDENCE = 7.0
MIN_EVIDENCE = 4.5
NULL_MEDIAN_COVERAGE = 0.4  # of unrelated rows, under the null's median margin: tails are heavier
MIN_LINK_MARGIN = 6.0  # about 2% of unrelated rows have a neighbour with this margin

# Among many visits no neighbour is an outlier, so the test is repeated on subsamples of every nth
# row. The effect is the proportion of chance disagreements in outcome that the neighbours remove.
# In sparse subsamples natural clusters resemble patients, so the effect must be larger.
MIN_EFFECT_BY_STRIDE = {1: 0.15, 3: 0.2, 9: 0.4, 27: 0.55}


def find_near_duplicates(
    table: RankTransformedTable, y: Array, groups: Array, has_named_id: bool
) -> RowGroups | None:
    """Return patients and fold groups, or None if `groups` already stops the leak.

    `y` is binary. With `has_named_id`, only overwhelming evidence counts.
    """
    if len(y) <= NEIGHBOUR_COUNT + 1:
        return None
    order = np.random.default_rng(0).permutation(len(y))
    tests = [
        _LeakTest.from_rows(table, y, np.sort(order[::stride]), min_effect)
        for stride, min_effect in MIN_EFFECT_BY_STRIDE.items()
        if stride == 1 or len(y) > 2 * NEIGHBOUR_COUNT * stride
    ]
    weights = table.fit_proximity_weights(groups)
    # Fitted weights discount the columns that vary between visits, but can favour too few.
    attempts = [(tests[0], UNIFORM_WEIGHTS), *((test, weights) for test in tests)]
    min_outlier_evidence = OVERWHELMING_EVIDENCE if has_named_id else 0
    if not any(
        test.detect_leak(groups, candidate, DETECTION_EVIDENCE, min_outlier_evidence)
        for test, candidate in attempts
    ):
        return None

    weights = table.fit_mismatch_weights(groups, weights)
    neighbours, similarities = table.find_neighbours(np.arange(len(y)), EDGE_COUNT, groups, weights)
    clusters = groups
    # If no pair is an outlier, the last related rows are too faint to detect: add a round.
    pairs = _NeighbourPairs.from_table(table, tests[0].probes, groups, weights)
    needs_extra_round = pairs.compute_outlier_evidence() < OVERWHELMING_EVIDENCE
    for clusters in iter_agglomerative_clusters(neighbours, similarities, groups):
        if not any(test.detect_leak(clusters, weights, CONTINUATION_EVIDENCE) for test in tests):
            if not needs_extra_round:
                break
            needs_extra_round = False
    if has_named_id:
        return RowGroups(np.arange(len(y)), clusters)
    unrelated = _NeighbourPairs.from_table(table, tests[0].probes, clusters, weights)
    return RowGroups(_link_patients(neighbours, similarities, clusters, unrelated), clusters)


def _link_patients(
    neighbours: Array, similarities: Array, clusters: Array, unrelated: _NeighbourPairs
) -> Array:
    """Label as one patient the rows of a cluster that are linked by large margins."""
    margin = MIN_LINK_MARGIN * unrelated.scale
    typical = np.median(unrelated.references) if len(unrelated.references) else np.inf
    references = similarities[:, REFERENCE_RANK].clip(typical)
    # With many visits, a row's own reference neighbour is the same patient.
    is_related = references > typical + margin
    references[is_related] = typical
    is_link = similarities > np.maximum(references[:, None], references[neighbours]) + margin
    # Fainter relatives: link the proportion of rows that have one (Storey, 2002) to their nearest.
    nearest_margins = (similarities[:, 0] - references) / unrelated.scale
    null_median = -np.log(1 - 0.5 ** (1 / REFERENCE_RANK))
    unrelated_count = int(np.sum(nearest_margins < null_median) / NULL_MEDIAN_COVERAGE)
    is_link[np.argsort(nearest_margins, kind="stable")[unrelated_count:], 0] = True
    is_link &= clusters[neighbours] == clusters[:, None]
    return label_components(np.nonzero(is_link)[0], neighbours[is_link], len(clusters))


@dataclass(frozen=True)
class _NeighbourPairs:
    """Probe rows with their neighbours outside their group, in descending order of margin."""

    probe_indices: Array  # into the probes
    neighbours: Array  # row indices, nearest first
    margins: Array  # of the nearest over the neighbour at REFERENCE_RANK, in units of `scale`
    references: Array  # the similarity of the neighbour at REFERENCE_RANK
    scale: float

    @classmethod
    def from_table(
        cls, table: RankTransformedTable, probes: Array, groups: Array, weights: SimilarityWeights
    ) -> Self:
        neighbours, similarities = table.find_neighbours(probes, NEIGHBOUR_COUNT, groups, weights)
        indices = np.flatnonzero(np.isfinite(similarities[:, -1]))
        neighbours = neighbours[indices]
        similarities = similarities[indices]
        # The highest similarities to unrelated rows have an exponential tail. Its scale is
        # estimated from each row's own neighbours, so it reflects the dependence between columns.
        scales = 1.2 * (similarities[:, 4:-1] - similarities[:, -1:]).mean(axis=1)
        scale = max(float(np.median(scales)) if len(scales) else 0, 1.0)
        references = similarities[:, REFERENCE_RANK]
        margins = (similarities[:, 0] - references) / np.maximum(scales, scale)
        order = np.argsort(-margins, kind="stable")
        # A pair of groups counts once, unless they are larger than any cluster, as sites are.
        is_site = np.bincount(groups)[groups] > max(1.5 * MAX_CLUSTER_PROPORTION * len(groups), 25)
        units = np.where(is_site, -1 - np.arange(len(groups)), groups)
        ends = np.sort([units[probes[indices]], units[neighbours[:, 0]]], axis=0)[:, order]
        order = order[np.sort(np.unique(ends, axis=1, return_index=True)[1])]
        return cls(indices[order], neighbours[order], margins[order], references[order], scale)

    def compute_outlier_evidence(self) -> float:
        """Return minus the log p-value of the number of large margins."""
        thresholds = np.array([4, 5, 6, 8, 11])
        # Under the null a margin is the largest of nine exponentials. Real tails are a bit heavier.
        rates = 1.25 * (1 - (1 - np.exp(-thresholds)) ** REFERENCE_RANK + 0.0016)
        counts = (self.margins[:, None] > thresholds).sum(axis=0)
        return float(-np.log(bdtrc(counts - 1, len(self.margins), rates).min() + 1e-300))


@dataclass(frozen=True)
class _LeakTest:
    """The test on one subsample of the table."""

    rows: Array  # indices into the whole table
    table: RankTransformedTable  # of `rows`, as is `y`
    y: Array
    probes: Array  # indices into `rows`, with a rare class over-represented
    min_effect: float
    is_subsample: bool

    @classmethod
    def from_rows(
        cls, table: RankTransformedTable, y: Array, rows: Array, min_effect: float
    ) -> Self:
        is_subsample = len(rows) < len(y)
        y = y[rows].astype(int)
        priorities = np.random.default_rng(0).random(len(y)) * np.sqrt(np.bincount(y))[y]
        probes = np.sort(np.argsort(priorities)[: MAX_PROBES // 3 if is_subsample else MAX_PROBES])
        sample = table.take(rows) if is_subsample else table
        return cls(rows, sample, y, probes, min_effect, is_subsample)

    def detect_leak(
        self,
        groups: Array,
        weights: SimilarityWeights,
        min_evidence: float,
        min_outlier_evidence: float = 0,
    ) -> bool:
        """Whether nearest neighbours in different `groups` share outcomes beyond the null model."""
        pairs = _NeighbourPairs.from_table(self.table, self.probes, groups[self.rows], weights)
        if len(pairs.margins) < MIN_PAIRS:
            return False
        probe_outcomes = self.y[self.probes[pairs.probe_indices]]
        nearest = self.y[pairs.neighbours[:, 0]]
        outlier_evidence = pairs.compute_outlier_evidence()
        if self.is_subsample:
            min_outlier_evidence = max(min_outlier_evidence, MIN_EVIDENCE)
        if np.ptp(nearest) == 0 or outlier_evidence < min_outlier_evidence:
            return False
        risk = self._predict_nearest_outcome(pairs)
        # Where the classes are nearly separable, neighbours agree more than a quick model predicts.
        explained_variance = 1 - np.mean((nearest - risk) ** 2) / nearest.var()
        if explained_variance > 0.4 and outlier_evidence < MIN_EVIDENCE:
            return False
        evidence = _compute_outcome_evidence(probe_outcomes, nearest, risk, self.min_effect)
        return evidence >= max(min_evidence - 1.5 * outlier_evidence, MIN_EVIDENCE)

    def _predict_nearest_outcome(self, pairs: _NeighbourPairs) -> Array:
        """Return the risk of each probe's nearest neighbour, if the two are different patients."""
        nearest = pairs.neighbours[:, 0]
        controls = self.y[pairs.neighbours[:, FIRST_CONTROL_RANK:]]
        scores = [
            self._compute_regression_scores(nearest),
            controls[:, :FIRST_CONTROL_RANK].mean(axis=1),
            controls.mean(axis=1),
            self._compute_level_effects(self.probes[pairs.probe_indices], nearest),
        ]
        X = _standardize_values(np.column_stack(scores))
        return np.asarray(LogisticRegression(C=10).fit(X, self.y[nearest]).predict_proba(X)[:, 1])

    def _compute_regression_scores(self, rows: Array) -> Array:
        left, right, model = self._regression
        Z = self._compute_normal_scores(rows)
        return np.asarray(model.predict(Z[:, left] * Z[:, right]))

    @cached_property
    def _regression(self) -> tuple[Array, Array, Ridge]:
        """A regression on too few columns, squares and products to memorise patients.

        Each term is the product of the normal scores at two indices, which are returned with it.
        """
        Z = self._compute_normal_scores(self.probes)
        y = _standardize_values(self.y[self.probes])
        strongest = np.argsort(-np.abs(y @ Z[:, 1:]))[:MAX_REGRESSION_COLUMNS] + 1
        indices = np.append(0, strongest)
        Z_selected = Z[:, indices]
        weighted = Z_selected * y[:, None]
        z_values = np.abs(Z_selected.T @ weighted) / np.sqrt(Z_selected.T**2 @ weighted**2 + 1e-9)
        term_count = max(5, np.bincount(self.y[self.probes]).min() // 30)
        terms = np.argsort(-np.triu(z_values), axis=None)[:term_count]
        left, right = (indices[axis] for axis in np.unravel_index(terms, z_values.shape))
        return left, right, Ridge().fit(Z[:, left] * Z[:, right], y)

    def _compute_normal_scores(self, rows: Array) -> Array:
        """Return the normal scores of `rows`, after a constant column."""
        scores = ndtri(self.table.take(rows).midranks.astype(float).clip(1e-6, 1 - 1e-6))
        return np.column_stack([np.ones(len(rows)), scores])

    def _compute_level_effects(self, rows: Array, nearest: Array) -> Array:
        """Sum the effects of the levels, such as a diagnosis code, that each pair shares.

        A level's effect is its shrunken mean outcome without the pair's own two rows.
        """
        effects = np.zeros(len(rows))
        residuals = self.y - self.y.mean()
        for codes, counts, sums, shrinkage in self._level_statistics:
            level = codes[rows]
            others = sums[level] - residuals[rows] - residuals[nearest]
            is_shared = level == codes[nearest]
            effects[is_shared] += others[is_shared] / (counts[level[is_shared]] - 2 + shrinkage)
        return effects

    @cached_property
    def _level_statistics(self) -> list[tuple[Array, Array, Array, float]]:
        """Codes, level sizes, residual sums and shrinkage of the two most predictive columns."""
        residuals = self.y - self.y.mean()
        candidates = []
        for column in self.table.low.T:
            codes = pd.factorize(column)[0]
            counts = np.bincount(codes)
            if 2 < len(counts) <= len(codes) / MIN_ROWS_PER_LEVEL:
                sums = np.bincount(codes, residuals)
                # The method-of-moments estimate of the intraclass correlation.
                icc = (np.sum(sums**2 / counts) / residuals.var() - len(counts)) / len(codes)
                if icc > 0:
                    candidates.append((codes, counts, sums, 1 / icc))
        return sorted(candidates, key=lambda candidate: candidate[-1])[:2]


def _standardize_values(values: Array) -> Array:
    return np.asarray((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9))


def _compute_outcome_evidence(
    probe_outcomes: Array, nearest: Array, risk: Array, min_effect: float
) -> float:
    """Return the log likelihood ratio that some of `nearest` copy `own`, against draws from `risk`.

    It is maximised over the number of leading pairs and the proportion of copies. An effect under
    `min_effect` does not count, however many pairs show it, because `risk` is never exact.
    """
    expected = np.where(probe_outcomes, risk, 1 - risk).clip(0.005)
    agrees = probe_outcomes == nearest
    proportions = np.array([[0.15], [0.3], [0.6], [0.85], [0.97]])
    evidence = np.log(1 - proportions + proportions * agrees / expected).cumsum(axis=1).max(axis=0)
    chance_disagreement = np.where(probe_outcomes, 1 - nearest.mean(), nearest.mean())
    is_material = (agrees - expected).cumsum() >= min_effect * chance_disagreement.cumsum()
    return float(evidence[is_material].max(initial=0))
