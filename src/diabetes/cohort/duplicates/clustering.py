"""Merging rows into groups: by shared labels, by links, or by agglomerative clustering."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from diabetes.inference.cells import Array

MAX_CLUSTER_PROPORTION = 1 / 12  # of the rows, so that folds can still be balanced


@dataclass(frozen=True)
class RowGroups:
    """Two labels for each row, numbered from 0 in order of appearance."""

    patients: Array  # rows that count as one patient
    fold_groups: Array  # rows that share a fold; no patient spans two

    @classmethod
    def from_patients(cls, patients: Array) -> Self:
        return cls(patients, patients)

    @property
    def patient_count(self) -> int:
        return int(self.patients.max()) + 1

    @property
    def fold_group_count(self) -> int:
        return int(self.fold_groups.max()) + 1

    @property
    def wider_fold_groups(self) -> Array | None:
        """The fold groups, or None if they are the patients."""
        return self.fold_groups if self.fold_group_count < self.patient_count else None

    def take(self, rows: Array) -> Self:
        return type(self)(*(merge_labels(x[rows]) for x in (self.patients, self.fold_groups)))

    def merge(self, other: RowGroups) -> Self:
        patients = merge_labels(self.patients, other.patients)
        return type(self)(patients, merge_labels(self.fold_groups, other.fold_groups, patients))


def merge_labels(labels: Array, *other_labels: Array) -> Array:
    """Label the sets of rows that any of the labellings connects, in order of appearance."""
    if not other_labels:
        return np.asarray(pd.factorize(labels)[0])
    first_rows = []
    for labelling in (labels, *other_labels):
        _, first_indices, inverse = np.unique(labelling, return_index=True, return_inverse=True)
        first_rows.append(first_indices[inverse])
    rows = np.tile(np.arange(len(labels)), len(first_rows))
    return label_components(rows, np.concatenate(first_rows), len(labels))


def label_components(sources: Array, targets: Array, row_count: int) -> Array:
    """Label the connected components of a graph on the rows, in order of appearance."""
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(row_count, row_count))
    return merge_labels(connected_components(graph, directed=False)[1])


def iter_agglomerative_clusters(
    neighbours: Array, similarities: Array, groups: Array
) -> Iterator[Array]:
    """Yield each row's cluster after each round of merging, starting from `groups`.

    In a round, each cluster joins the one to which it has the strongest edge, if the result is
    within `MAX_CLUSTER_PROPORTION`. `neighbours` and `similarities` have one row a table row.
    """
    edges = _build_edges(neighbours, similarities, groups)
    group_sizes = np.bincount(groups)
    max_size = max(MAX_CLUSTER_PROPORTION * len(groups), 6)
    clusters = np.arange(len(group_sizes))  # for each group
    while True:
        sizes = np.bincount(clusters, group_sizes)
        between = _sum_edges(clusters[edges.row], clusters[edges.col], edges.data)
        sources = between.row
        targets = between.col
        fits = (sources != targets) & (sizes[sources] + sizes[targets] <= max_size)
        weights = between.data / np.sqrt(sizes[sources] * sizes[targets])
        sources, targets = _select_strongest(sources[fits], targets[fits], weights[fits])
        clusters = _merge_pairs(sources, targets, sizes.tolist(), max_size)[clusters]
        for _ in range(2):  # reassign each group to the cluster with the largest total edge weight
            totals = _sum_edges(edges.row, clusters[edges.col], edges.data)
            sources, targets = _select_strongest(totals.row, totals.col, totals.data)
            fits = np.bincount(clusters, group_sizes)[targets] + group_sizes[sources] <= max_size
            clusters[sources[fits]] = targets[fits]
        clusters = merge_labels(clusters)
        if clusters.max() + 1 == len(sizes):
            return
        yield clusters[groups]


def _build_edges(neighbours: Array, similarities: Array, groups: Array) -> coo_array:
    """Weight the edges between groups by each neighbour's similarity above the row's last one."""
    is_found = np.isfinite(similarities)
    rows = np.nonzero(is_found)[0]
    baseline = similarities.min(axis=1, where=is_found, initial=np.inf)
    weights = similarities[is_found] - baseline[rows] + 0.1
    ends = groups[rows], groups[neighbours[is_found]]
    return _sum_edges(np.concatenate(ends), np.concatenate(ends[::-1]), np.tile(weights, 2))


def _sum_edges(sources: Array, targets: Array, weights: Array) -> coo_array:
    size = 1 + max(sources.max(initial=0), targets.max(initial=0))
    return coo_array((weights, (sources, targets)), shape=(size, size)).tocsr().tocoo()


def _select_strongest(sources: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
    """Return the strongest edge of each source, in descending order of weight."""
    order = np.argsort(-weights, kind="stable")
    best = order[np.sort(np.unique(sources[order], return_index=True)[1])]
    return sources[best], targets[best]


def _merge_pairs(sources: Array, targets: Array, sizes: list[float], max_size: float) -> Array:
    """Return each cluster's new label, after merging in order each pair within `max_size`."""
    sets = DisjointSet(range(len(sizes)))
    for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
        merged_size = sizes[sets[source]] + sizes[sets[target]]
        if merged_size <= max_size and sets.merge(source, target):
            sizes[sets[source]] = merged_size
    return merge_labels(np.array([sets[cluster] for cluster in range(len(sizes))]))
