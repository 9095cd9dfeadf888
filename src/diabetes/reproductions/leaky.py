"""Deliberately leaky protocols, which `reproduce` and `audit` measure.

Each transforms a cohort so that the ordinary evaluation overestimates performance on it. An
import-linter contract prevents `train` from importing this module.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from sklearn.utils import resample

from diabetes.cohort.cohort import Cohort
from diabetes.designs.base import Split
from diabetes.designs.folds import make_stratified_inner_splits
from diabetes.evaluation.fold_training import OuterFoldJob, TrainingSummary
from diabetes.execution.tasks import track_fit
from diabetes.inference.cells import Array
from diabetes.inference.schema import Column, ColumnKind
from diabetes.preprocessing import pipeline
from diabetes.preprocessing.encoding import get_discrete_slices
from diabetes.preprocessing.resampling import Resampled
from diabetes.reproductions import untuned
from diabetes.settings.method import OFF, Method, Params
from diabetes.stats.predictions import BasePredictions


def disable_steps(method: Method, *groups: str) -> Method:
    """Return a copy of `method` with the steps in `groups` disabled."""
    return method.model_copy(update=dict.fromkeys(groups, OFF))


def preprocess_before_split(
    cohort: Cohort, method: Method, params: Params
) -> tuple[Cohort, Method]:
    """Preprocess and select features on all rows of `cohort`, with the tuned values `params`.

    Returns:
        The transformed cohort, and `method` without the steps that were applied.
    """
    with track_fit(method.label):
        encoded = pipeline.encode_rows(cohort, method, params)
        X = encoded.X
        discrete_slices = get_discrete_slices(encoded.encoder)
        selector = pipeline.fit_selector(Resampled(X, cohort.y), method, params)
        support = selector.get_support() if hasattr(selector, "get_support") else None
        if selector is not None and support is None:
            X = selector.transform(X)
            discrete_slices = (slice(0, 0), [])
    return _decode_cohort(cohort, X, discrete_slices, support), disable_steps(
        method, "preprocess", "features"
    )


def resample_before_split(cohort: Cohort, method: Method, params: Params) -> tuple[Cohort, Method]:
    """Preprocess and resample all rows of `cohort`, with the tuned values `params`.

    Returns:
        The resampled cohort, and `method` without the steps that were applied.
    """
    with track_fit(method.label):
        encoded = pipeline.encode_rows(cohort, method, params)
        rows = pipeline.resample_rows(encoded, method, params)
    # Original rows keep their groups, to isolate this one leak. Each added row is a new group.
    groups_by_row = defaultdict(list)
    for row, group in zip(encoded.X[::-1], cohort.fold_groups[::-1], strict=True):
        groups_by_row[row.tobytes()].append(group)
    groups = np.arange(len(rows.y)) + cohort.fold_groups.max() + 1
    for index, row in enumerate(rows.X):
        if groups_by_row[row.tobytes()]:
            groups[index] = groups_by_row[row.tobytes()].pop()
    resampled = replace(
        cohort, y=rows.y, patients=groups, design_groups=None, rows=np.arange(len(rows.y))
    )
    discrete_slices = get_discrete_slices(encoded.encoder)
    return _decode_cohort(resampled, rows.X, discrete_slices), disable_steps(
        method, "preprocess", "sampler"
    )


def _decode_cohort(
    cohort: Cohort,
    X: Array,
    discrete_slices: tuple[slice, list[slice]],
    support: Array | None = None,
) -> Cohort:
    """Return `cohort` with the encoded matrix `X`, each one-hot slice collapsed to one column.

    `support` is a mask of the columns of `X` to retain; None retains all.
    """
    indices = np.arange(X.shape[1])
    support = np.ones(len(indices), dtype=bool) if support is None else support
    binary = indices[discrete_slices[0]]
    categories = [indices[one_hot_slice] for one_hot_slice in discrete_slices[1]]
    numbers = np.setdiff1d(indices, np.concatenate([binary, *categories]))
    decoded: list[tuple[ColumnKind, Array]] = [
        ("number", X[:, index]) for index in numbers if support[index]
    ]
    decoded += [("binary", X[:, index]) for index in binary if support[index]]
    decoded += [
        ("category", X[:, index] @ ((index + 1) * support[index]))
        for index in categories
        if support[index].any()
    ]
    columns = tuple(Column(str(index), kind, {}) for index, (kind, _) in enumerate(decoded))
    matrix = np.column_stack([values for _, values in decoded])
    return replace(cohort, X=matrix, schema=replace(cohort.schema, columns=columns))


def remove_groups(cohort: Cohort) -> Cohort:
    """Return `cohort` without groups, so duplicates and a patient's rows can span folds."""
    return replace(cohort, patients=np.arange(len(cohort)), design_groups=None)


def score_resampled(job: OuterFoldJob, training: TrainingSummary) -> BasePredictions:
    """Refit the leak-free model of `job` from `training`, and score it on resampled test rows."""
    method = job.method
    train = job.train
    test = job.cohort.take(job.split.test)
    with track_fit(method.label):
        encoded = pipeline.encode_rows(train, method, training.best)
        held_out = replace(encoded, X=encoded.encoder.transform(test.X), y=test.y)
        rows = pipeline.resample_rows(held_out, method, training.best)
    y = np.r_[train.y, rows.y]
    indices = np.arange(len(y))
    combined = Cohort(np.vstack([encoded.X, rows.X]), y, indices, indices, train.schema)
    leaky_job = OuterFoldJob(
        _decode_cohort(combined, combined.X, get_discrete_slices(encoded.encoder)),
        disable_steps(method, "preprocess"),
        replace(job.split, train=indices[: len(train)], test=indices[len(train) :]),
    )
    return leaky_job.finish_training(training.searches).predictions


def shuffle_outcomes(cohort: Cohort, seed: int) -> Cohort:
    """Return `cohort` with permuted outcomes, as a negative control.

    Outcomes are exchanged between whole groups of equal size, so duplicates still agree.
    """
    group_sizes = np.bincount(cohort.patients)[cohort.patients]
    permuted_ids = np.random.default_rng(seed).permutation(cohort.patients.max() + 1)[
        cohort.patients
    ]
    y = np.empty_like(cohort.y)
    y[np.lexsort((cohort.patients, group_sizes))] = cohort.y[
        np.lexsort((permuted_ids, group_sizes))
    ]
    return replace(cohort, y=y)


def run_purta_split(cohort: Cohort, split: Split, method: Method) -> tuple[BasePredictions, ...]:
    """Run Purta et al.'s protocol on one `split` of a preprocessed `cohort`.

    Returns:
        The "train" predictions, from cross-validation on the resampled training fold, and the test
        predictions.
    """
    train, remaining_method = resample_before_split(
        remove_groups(cohort.take(split.train)), method, {}
    )
    inner_splits = make_stratified_inner_splits(train, method.cv.inner_folds, method.seed)
    return untuned.predict_untuned(train, inner_splits, remaining_method), untuned.predict_untuned(
        cohort, [split], method
    )


def resample_minority(y: Array, indices: Array, seed: int) -> Array:
    """Return the majority class's `indices`, then as many minority draws (Toleva et al.)."""
    is_minority = y[indices] == (np.bincount(y[indices])[1] <= len(indices) / 2)
    majority_indices = indices[~is_minority]
    return np.concatenate(
        [
            majority_indices,
            resample(indices[is_minority], n_samples=len(majority_indices), random_state=seed),
        ]
    )
