"""Resampling and class weighting of a training fold, with valid categories in synthetic rows."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import EditedNearestNeighbours
from sklearn.base import BaseEstimator

from diabetes.errors import FitError, summarize_error
from diabetes.inference.cells import Array
from diabetes.preprocessing import neighbours
from diabetes.preprocessing.leaf_size import PatientLimits

SAMPLER_ADVICE = "Try sampler=random_over or sampler=class_weight."


def make_smote_enn(
    sampling_strategy: str | float = "auto", k_neighbors: int = 5, enn_neighbors: int = 3
) -> SMOTEENN:
    """Return a `SMOTEENN`, exposing its SMOTE and ENN parameters as tunable arguments."""
    return SMOTEENN(
        smote=SMOTE(sampling_strategy=sampling_strategy, k_neighbors=k_neighbors),
        enn=EditedNearestNeighbours(sampling_strategy="all", n_neighbors=enn_neighbors),
    )


def make_smote_tomek(sampling_strategy: str | float = "auto", k_neighbors: int = 5) -> SMOTETomek:
    """Return a `SMOTETomek`, exposing its SMOTE parameters as tunable arguments."""
    return SMOTETomek(smote=SMOTE(sampling_strategy=sampling_strategy, k_neighbors=k_neighbors))


class ClassWeight(BaseEstimator):  # type: ignore[misc]
    """Class balancing by row weights, for any model that accepts `sample_weight`.

    Args:
        ratio: The total weight of the minority class over that of the majority class.
    """

    def __init__(self, ratio: float = 1.0) -> None:
        self.ratio = ratio

    def compute_weights(self, y: Array) -> Array:
        """Return a weight for each binary outcome in `y`. The mean weight is 1."""
        if not self.ratio > 0:
            raise ValueError("ratio must be above 0")
        counts = np.bincount(y)
        class_totals = np.where(np.arange(2) == counts.argmin(), self.ratio, 1.0)
        return np.asarray((class_totals / class_totals.sum() * len(y) / counts)[y])


@dataclass(frozen=True)
class Resampled:
    """Training rows after resampling or class weighting."""

    X: Array
    y: Array
    weights: Array | None = None
    encoder: Any = None  # the fitted encoder that produced `X`
    patient_limits: PatientLimits | None = None


def apply_sampler(
    sampler: Any,
    name: str,
    X: Array,
    y: Array,
    discrete_slices: tuple[slice, list[slice]],
    seed: int,
) -> Resampled:
    """Resample or weight the encoded training rows `X` and their outcomes `y`.

    Args:
        sampler: An imbalanced-learn sampler, a `ClassWeight`, or None for no change.
        name: The sampler's config name, for error messages.
        X: The encoded rows.
        y: The binary outcomes.
        discrete_slices: The result of `encoding.get_discrete_slices`.
        seed: The seed for drawing the categories of synthetic rows.

    Raises:
        FitError: The sampler fails, removes a whole class or returns the rows unchanged.
    """
    if sampler is None:
        return Resampled(X, y)
    if isinstance(sampler, ClassWeight):
        return Resampled(X, y, sampler.compute_weights(y))
    counts_before = np.bincount(y, minlength=2)
    subject = (
        f"sampler={name}, on a training fold with {counts_before[0]} negative and "
        f"{counts_before[1]} positive rows,"
    )
    if neighbours.needs_approximate_search(sampler, y):
        neighbours.enable_approximate_search(sampler)
    try:
        resampled_X, resampled_y = sampler.fit_resample(X, y)
    except (ValueError, RuntimeError) as error:
        raise FitError(f"{subject} failed: {summarize_error(error)}. {SAMPLER_ADVICE}") from error
    counts_after = np.bincount(resampled_y, minlength=2)
    if not counts_after.all():
        raise FitError(
            f"{subject} left {counts_after[0]} negative and {counts_after[1]} positive. "
            f"{SAMPLER_ADVICE}"
        )
    if np.array_equal(resampled_X, X, equal_nan=True):
        remedy = (
            "The classes are balanced: use sampler=none."
            if np.ptp(counts_before) == 0
            else SAMPLER_ADVICE
        )
        raise FitError(f"{subject} returned them unchanged. {remedy}")
    return Resampled(draw_categories(resampled_X, discrete_slices, seed), resampled_y)


def draw_categories(X: Array, discrete_slices: tuple[slice, list[slice]], seed: int) -> Array:
    """Return `X` with each interpolated category replaced by that of one parent row.

    The interpolation weights are the probabilities. Sampling preserves each category's frequency,
    which rounding would not. Original rows are unchanged.
    """
    binary, categories = discrete_slices
    X = X.copy()
    rng = np.random.default_rng(seed)
    X[:, binary] = rng.random(X[:, binary].shape) < X[:, binary]
    for one_hot_slice in categories:
        cumulative = X[:, one_hot_slice].clip(0, 1).cumsum(axis=1)  # SVM-SMOTE also extrapolates
        exceeds_draw = cumulative > rng.random((len(X), 1)) * cumulative[:, -1:]
        X[:, one_hot_slice] = np.diff(exceeds_draw, axis=1, prepend=False)
    return X


def count_changes(X: Array, y: Array, resampled: Resampled) -> dict[str, int]:
    """Return each class's row counts: in `X`, added, removed, and in `resampled`."""
    counts: dict[str, int] = {}
    for label, name in enumerate(("negative", "positive")):
        rows_before = X[y == label]
        rows_after = resampled.X[resampled.y == label]
        retained_count = (
            len(rows_before)
            if resampled.X is X
            else (_count_row_hashes(rows_before) & _count_row_hashes(rows_after)).total()
        )
        counts |= {
            f"{name}_before": len(rows_before),
            f"{name}_added": len(rows_after) - retained_count,
            f"{name}_removed": len(rows_before) - retained_count,
            f"{name}_after": len(rows_after),
        }
    return counts


def _count_row_hashes(X: Array) -> Counter[int]:
    return Counter(hash(row.tobytes()) for row in X)
