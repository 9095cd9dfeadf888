"""Removing the leaves that too few real patients reach.

A minimum leaf size counts rows. It cannot exclude such leaves if rows are synthetic, if a few
patients have very many rows, or if it is only approximate, as LightGBM's is.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.privacy import get_patient_ids
from diabetes.inference.blend import BlendPredictor
from diabetes.inference.cells import Array
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.multiclass import OneVsRestPredictor
from diabetes.inference.predictor import PipelinePredictor, Predictor
from diabetes.inference.splines import SplinePredictor
from diabetes.inference.transformers import Chain
from diabetes.inference.trees import LEAF, TreeEnsemble
from diabetes.learners.conversion.predictors import convert_predictor
from diabetes.preprocessing.leaf_size import get_private_leaf_sizes

BATCH_SIZE = 100_000  # (tree, row) pairs that are traversed at once


def prune_predictor(predictor: Predictor, train: Cohort) -> Predictor:
    """Return the fitted `predictor` without sparse leaves, or the same object if it has none."""
    if isinstance(predictor, BlendPredictor):
        members = [
            replace(member, predictor=prune_predictor(member.predictor, train))
            for member in predictor.members
        ]
        pairs = zip(members, predictor.members, strict=True)
        is_unchanged = all(new.predictor is old.predictor for new, old in pairs)
        return predictor if is_unchanged else BlendPredictor(members)
    if not isinstance(predictor, PipelinePredictor):
        return predictor
    if not get_private_leaf_sizes(predictor.pipeline[-1]):
        return predictor
    (chain,) = iter_chains(convert_predictor(predictor, train.X))
    *transformers, ensemble = chain.steps
    if not isinstance(ensemble, TreeEnsemble):
        return predictor
    pruned = prune_ensemble(
        ensemble, Chain(transformers).transform(train.X), get_patient_ids(train)
    )
    if pruned is ensemble:
        return predictor
    return replace(predictor, pipeline=Chain([*transformers, pruned]))


def iter_chains(predictor: Predictor) -> Iterator[Chain]:
    """Yield the steps of each pipeline in a converted predictor."""
    match predictor:
        case OneVsRestPredictor():
            for class_predictor in predictor.predictors:
                yield from iter_chains(class_predictor)
        case BlendPredictor(members):
            for member in members:
                yield from iter_chains(member.predictor)
        case PipelinePredictor(pipeline):
            yield pipeline
        case SplinePredictor(steps):
            yield steps.pipeline


def has_sparse_leaf(chain: Chain, cohort: Cohort) -> bool:
    """Return whether `chain` ends in trees with a leaf of fewer than `MIN_PATIENTS` patients."""
    *transformers, ensemble = chain.steps
    if not isinstance(ensemble, TreeEnsemble):
        return False
    X = Chain(transformers).transform(cohort.X)
    counts = count_leaf_patients(ensemble, X, get_patient_ids(cohort))
    return bool(counts[ensemble.features == LEAF].min() < MIN_PATIENTS)


def count_leaf_patients(ensemble: TreeEnsemble, X: Array, patient_ids: Array) -> Array:
    """Count the patients whose rows end at each node. A split has none."""
    node_count = len(ensemble.features)
    is_split: Array = ensemble.features != LEAF
    split_indices = np.cumsum(is_split) - 1
    is_grouped = len(pd.unique(patient_ids)) < len(X)
    with np.errstate(over="ignore"):
        X = X.astype(ensemble.precision)
    counts = np.zeros(node_count, dtype=int)
    trees_per_batch = max(BATCH_SIZE // len(X), 1)
    for first_tree in range(0, ensemble.tree_count, trees_per_batch):
        roots = np.arange(ensemble.tree_count)[first_tree:][:trees_per_batch]
        nodes, rows = roots.repeat(len(X)), np.tile(np.arange(len(X)), len(roots))
        active = np.flatnonzero(is_split[nodes])
        while len(active):
            parents = nodes[active]
            splits = split_indices[parents]
            values = X[rows[active], ensemble.features[parents]]
            goes_right = values > ensemble.thresholds[splits]
            if (is_missing := np.isnan(values)).any():
                goes_right |= is_missing & ~ensemble.missing_left[splits]
            nodes[active] = children = ensemble.tree_count + 2 * splits + goes_right
            active = active[is_split[children]]
        if is_grouped:
            nodes = pd.unique(patient_ids[rows].astype(np.int64) * node_count + nodes) % node_count
        counts += np.bincount(nodes, minlength=node_count)
    return counts


def prune_ensemble(ensemble: TreeEnsemble, X: Array, patient_ids: Array) -> TreeEnsemble:
    """Replace each split that has a sparse leaf by its other child, until no such split is left."""
    while True:
        counts = count_leaf_patients(ensemble, X, patient_ids)
        sizes = np.where(ensemble.features == LEAF, counts, np.inf)
        child_sizes = sizes[ensemble.tree_count :].reshape(-1, 2)
        sparse_splits = np.flatnonzero(child_sizes.min(axis=1) < MIN_PATIENTS)
        if not len(sparse_splits):
            return ensemble
        larger_children = 2 * sparse_splits + child_sizes[sparse_splits].argmax(axis=1)
        replacements = np.arange(len(sizes))
        split_nodes = np.flatnonzero(ensemble.features != LEAF)
        replacements[split_nodes[sparse_splits]] = ensemble.tree_count + larger_children
        while (replacements[replacements] != replacements).any():
            replacements = replacements[replacements]
        ensemble = _replace_nodes(ensemble, replacements)


def _replace_nodes(ensemble: TreeEnsemble, replacements: Array) -> TreeEnsemble:
    """Rebuild the breadth-first order, with node `replacements[i]` in place of node `i`."""
    is_split: Array = ensemble.features != LEAF
    split_indices: Array = np.cumsum(is_split) - 1
    leaf_indices: Array = np.cumsum(~is_split) - 1
    levels = [replacements[: ensemble.tree_count]]
    while len(level := levels[-1]):
        left_children = ensemble.tree_count + 2 * split_indices[level[is_split[level]]]
        levels.append(replacements[np.column_stack([left_children, left_children + 1]).ravel()])
    order: Array = np.concatenate(levels)
    splits = split_indices[order[is_split[order]]]
    return replace(
        ensemble,
        features=ensemble.features[order],
        thresholds=ensemble.thresholds[splits],
        missing_left=ensemble.missing_left[splits],
        leaf_values=ensemble.leaf_values[leaf_indices[order[~is_split[order]]]],
    )
