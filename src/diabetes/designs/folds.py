"""Random assignment of rows to folds, in which each group of related rows stays together.

The assignment depends only on the outcomes, the groups and the seed.
"""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.confounders import has_few_large_groups
from diabetes.designs.base import Split, require_every_class
from diabetes.errors import FitError
from diabetes.inference.cells import Array

MAX_DRAWS = 500  # attempts to draw a repeat whose held-out sets are all new


def assign_shuffled_folds(
    cohort: Cohort, fold_count: int, seed: int, stratified: bool = True, largest_first: bool = True
) -> Array:
    """Return each row's fold. Without groups, these are scikit-learn's shuffled folds.

    Args:
        cohort: The rows, whose `fold_groups` stay together.
        fold_count: The number of folds.
        seed: The seed of the shuffle.
        stratified: Whether to balance the classes over the folds.
        largest_first: Whether to assign groups strictly by size, which balances the folds best.
            Otherwise large groups only tend to come first.
    """
    if cohort.has_fold_groups:
        groups = _rank_groups(cohort, seed, stratified, largest_first)
        return np.asarray(_assign_groups_to_folds(groups, fold_count)[groups.row_ranks])
    splitter_class = StratifiedKFold if stratified else KFold
    splitter = splitter_class(fold_count, shuffle=True, random_state=seed)
    folds = np.empty(len(cohort), dtype=int)
    for fold, (_, test) in enumerate(splitter.split(cohort.y, cohort.y)):
        folds[test] = fold
    return folds


def draw_subsample_mask(
    cohort: Cohort, fraction: float, seed: int, stratified: bool = True, largest_first: bool = True
) -> Array:
    """Return a row mask of a `fraction` of the groups, sampled systematically by rank.

    The other arguments are as in `assign_shuffled_folds`.
    """
    position = _rank_groups(cohort, seed, stratified, largest_first).row_ranks * fraction + 0.5
    return np.asarray(np.floor(position + fraction) > np.floor(position))


def make_stratified_inner_splits(train: Cohort, fold_count: int, seed: int) -> list[Split]:
    """Return `fold_count` stratified splits of the training fold `train`, shuffled by `seed`."""
    require_cases(train, fold_count, "cv.inner_folds", "one training fold")
    folds = assign_shuffled_folds(train, fold_count, seed)
    splits = [Split.holding_out(folds == fold, fold=fold) for fold in range(fold_count)]
    return require_every_class(train, splits, "fewer cv.inner_folds")


def make_repeated_splits(
    cohort: Cohort, draw_masks: Callable[[int, bool], list[Array]], repeat_count: int, seed: int
) -> list[Split]:
    """Return the splits of `repeat_count` repeats, all distinct so that none is counted twice.

    `draw_masks(seed, largest_first)` returns one repeat's held-out masks. Only the first repeat
    sets `largest_first`, which leaves a few groups with only one possible assignment.

    Raises:
        FitError: If `cohort` does not give that many distinct repeats.
    """
    repeats = [draw_masks(seed, True)]
    used_keys = {np.packbits(mask).tobytes() for mask in repeats[0]}
    rng = np.random.default_rng(seed)  # seed + 1 would share its repeats with that seed's run
    for repeat in range(1, repeat_count):
        for _ in range(MAX_DRAWS):
            masks = draw_masks(int(rng.integers(2**31)), False)
            keys = {np.packbits(mask).tobytes() for mask in masks}
            if keys.isdisjoint(used_keys) and all(
                cohort.count_classes(mask).all() for mask in masks if mask.any()
            ):
                break
        else:
            raise FitError(
                f"cv.repeats={repeat_count} needs that many different ways to split the data, but "
                f"its {len(np.unique(cohort.fold_groups)):,} patients or sets of duplicates, with "
                f"{cohort.describe_counts()} rows, gave only {repeat}. Use cv.repeats={repeat}."
            )
        repeats.append(masks)
        used_keys |= keys
    return [
        Split.holding_out(mask, repeat, fold)
        for repeat, masks in enumerate(repeats)
        for fold, mask in enumerate(masks)
    ]


def require_cases(cohort: Cohort, fold_count: int, key: str, subject: str) -> None:
    """Raise `FitError` if a class of `cohort` has fewer groups than `fold_count`.

    The message names the config `key` that set `fold_count`, and calls the cohort `subject`.
    """
    for label, name in reversed(list(enumerate(cohort.schema.outcome.class_descriptions))):
        group_count = len(np.unique(cohort.fold_groups[cohort.y == label]))
        if group_count >= fold_count:
            continue
        unit = "patients or sets of duplicates" if cohort.has_fold_groups else "cases"
        remedy = "More cases are needed."
        if group_count >= 2:
            remedy = f"Use {key}={group_count} or fewer."
        if key == "cv.outer_folds" and has_few_large_groups(cohort):
            remedy = f"If these are sites, use cv=site with data.site. Otherwise: {remedy}"
        raise FitError(
            f"{key}={fold_count} needs {fold_count} {name} {unit}; {subject} has {group_count}. "
            f"{remedy}"
        )


class _RankedGroups(NamedTuple):
    """A cohort's groups in order of assignment. All arrays but `row_ranks` follow that order."""

    row_ranks: Array  # for each row, the rank of its group
    sizes: Array
    counts: Array  # a column for each balanced class by priority, then a column of zeros
    strata: Array  # the first column of `counts` that is positive, or else the last


def _rank_groups(cohort: Cohort, seed: int, stratified: bool, largest_first: bool) -> _RankedGroups:
    """Order the groups by stratum, by their rows of its class, by size, and then at random."""
    codes = np.unique(cohort.fold_groups, return_inverse=True)[1]
    sizes = np.bincount(codes)
    labels = cohort.outcome_type.select_strata(cohort.y) if stratified else []
    counts = np.zeros((len(sizes), len(labels) + 1), dtype=int)
    strata = np.full(len(sizes), len(labels))
    for column, label in reversed(list(enumerate(labels))):
        counts[:, column] = np.bincount(codes, cohort.y == label)
        strata[counts[:, column] > 0] = column
    stratum_counts = counts[np.arange(len(sizes)), strata]
    tiebreakers = np.random.default_rng(seed).random(len(sizes))
    scale = 1 if largest_first else 1 - tiebreakers
    order = np.lexsort((tiebreakers, -sizes * scale, -stratum_counts * scale, strata))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return _RankedGroups(ranks[codes], sizes[order], counts[order], strata[order])


def _assign_groups_to_folds(groups: _RankedGroups, fold_count: int) -> Array:
    """Give each group to the fold with the fewest rows of its stratum's class, then of any class.

    StratifiedGroupKFold has the same aim, but takes seconds a call for 70,000 patients.
    """
    folds = np.zeros(len(groups.sizes), dtype=int)
    for stratum in np.unique(groups.strata):
        start, stop = groups.strata.searchsorted([stratum, stratum + 1])
        counts = groups.counts[:, stratum]
        fold_counts = np.bincount(folds[:start], counts[:start], fold_count).astype(int)
        fold_sizes = np.bincount(folds[:start], groups.sizes[:start], fold_count).astype(int)
        heap = sorted(
            zip(fold_counts.tolist(), fold_sizes.tolist(), range(fold_count), strict=True)
        )
        assigned = []
        members = slice(start, stop)
        for count, size in zip(
            counts[members].tolist(), groups.sizes[members].tolist(), strict=True
        ):
            class_row_count, row_count, fold = heap[0]
            heapq.heapreplace(heap, (class_row_count + count, row_count + size, fold))
            assigned.append(fold)
        folds[members] = assigned
    return folds
