"""Temporal validation, rolling forward: each period is scored by a model of the time before it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dates import format_date_span, infer_date_unit
from diabetes.designs.base import Split
from diabetes.designs.structured import (
    MIN_TRAINING_PATIENTS,
    StructuredDesign,
    count_minority_patients,
    describe_excluded_folds,
    flag_small_splits,
    is_usable_split,
)
from diabetes.errors import FitError
from diabetes.inference.cells import Array
from diabetes.stats.heterogeneity import Breakdown
from diabetes.stats.predictions import Predictions

# Inner fits must resemble the model that they tune and calibrate, so they start from half its rows.
INNER_INITIAL_PROPORTION = 0.5


class Temporal(StructuredDesign):
    """Holds out consecutive periods, with an expanding training window."""

    role = "date"

    def outer_splits(self, cohort: Cohort) -> list[Split]:
        count = self.cv.outer_folds
        days = cohort.roles["date"]
        starts = _find_period_starts(days, count, 1 / (count + 1))
        splits = _make_rolling_splits(cohort, starts, self.cv.gap_days)
        splits = [
            split
            for split in splits
            if count_minority_patients(cohort, split.train) >= MIN_TRAINING_PATIENTS
        ]
        if not splits:
            raise FitError(
                f"cv={self.cv.name} needs {MIN_TRAINING_PATIENTS} patients of each class "
                f"to learn from before a later period begins. These dates "
                f"({format_date_span(days, infer_date_unit(days))}) leave no such period. Check "
                "data.date" + (f" and cv.gap_days={self.cv.gap_days}." if self.cv.gap_days else ".")
            )
        error_message = (
            "No later period has every class among patients who were not seen before, "
            "so none can be scored. To score new patients at any time, use cv=nested."
        )
        scored = _renumber_folds([split for split in splits if len(split.test)])
        return flag_small_splits(cohort, scored, error_message)

    def make_structured_inner_splits(self, train: Cohort) -> list[Split]:
        for count in range(self.cv.inner_folds, 0, -1):
            starts = _find_period_starts(train.roles["date"], count, INNER_INITIAL_PROPORTION)
            splits = _make_rolling_splits(train, starts, self.cv.gap_days)
            if splits and all(is_usable_split(train, split) for split in splits):
                return _renumber_folds(splits)
        return []

    def break_down(self, cohort: Cohort, held_out: Predictions) -> Breakdown:
        _, *labels = _format_period_labels(cohort, self.outer_splits(cohort))
        by_name = dict(zip(labels, held_out.split_by_fold(), strict=True))
        return Breakdown.from_predictions("period", by_name, in_time_order=True)

    def describe(self) -> str:
        return "temporal validation, which scores each period by a model of the time before it"

    def describe_splits(self, cohort: Cohort) -> list[str]:
        splits = self.outer_splits(cohort)
        initial_label, *labels = _format_period_labels(cohort, splits)
        sentences = [
            f"The {len(splits[0].train):,} rows of {initial_label} were only learned from, and "
            f"{len(splits)} later period(s) were scored."
        ]
        if self.cv.gap_days:
            sentences.append(
                f"Each period's model excluded the rows of the {self.cv.gap_days:,} days before "
                "that period, whose outcomes would not yet have been known (cv.gap_days)."
            )
        if returning_count := _count_returning_rows(cohort, splits):
            sentences.append(
                f"{returning_count:,} row(s) of patients who had been seen in an earlier period "
                "were not scored, so the scores are for new patients."
            )
        excluded = [label for label, split in zip(labels, splits, strict=True) if not split.in_mean]
        return sentences + describe_excluded_folds(excluded)

    def describe_inner(self, train: Cohort) -> str:
        if self.make_structured_inner_splits(train):
            return "later periods, each scored from the time before it"
        return "stratified and shuffled, for want of a later period with enough of each class"

    def describe_generalizability(self) -> str:
        return "It has not been shown to hold in another place, or after the last period."


def _find_period_starts(days: Array, count: int, initial_proportion: float) -> Array:
    """Return the first days of up to `count` periods with about equal numbers of rows.

    They follow the earliest `initial_proportion` of `days`, which is only used for training.
    Periods are whole years, or else whole months, if that leaves their sizes even enough.
    """
    target_offsets = len(days) * np.linspace(initial_proportion, 1, count + 1)[:-1]
    for unit in "YMD":
        starts, sizes = np.unique(days.astype(f"datetime64[{unit}]"), return_counts=True)
        offsets = np.cumsum(sizes)[:-1]  # the number of rows before each start but the first
        selected = np.arange(len(offsets))
        if len(offsets) > count or (
            len(offsets) and initial_proportion >= INNER_INITIAL_PROPORTION
        ):
            selected = np.unique(np.abs(offsets - target_offsets[:, None]).argmin(axis=1))
        period_sizes = np.diff(offsets[selected], prepend=0, append=len(days))
        if len(selected) == count and period_sizes.min() >= (len(days) - target_offsets[-1]) / 2:
            break
    return np.asarray(starts[1:][selected].astype("datetime64[D]"))


def _make_rolling_splits(cohort: Cohort, starts: Array, gap_days: int) -> list[Split]:
    """Return a split for each of `starts`: train on earlier rows, and score the new patients.

    Removing returning patients from the training rows instead would select those by later events.
    Rows dated within `gap_days` before a period's start are excluded from its training rows.
    """
    days = cohort.roles["date"]
    periods = np.searchsorted(starts, days, side="right")
    outcome_days = _get_latest_days(days) + np.timedelta64(gap_days, "D")
    splits = []
    for period, start in enumerate(starts, 1):
        is_earlier = periods < period
        is_returning = np.isin(cohort.fold_groups, cohort.fold_groups[is_earlier])
        train = np.flatnonzero(is_earlier & (outcome_days < start))
        splits.append(Split(train, np.flatnonzero((periods == period) & ~is_returning)))
    return splits


def _get_latest_days(days: Array) -> Array:
    """Return the last day on which each row may lie.

    A month, quarter, year or span of years is stored as its first day. Its length is taken to be
    the shortest step between two distinct dates.
    """
    if infer_date_unit(days) == "D":
        return days
    months = days.astype("datetime64[M]")
    steps = np.diff(np.unique(months))
    length = steps.min() if len(steps) else np.timedelta64(1, "M")
    return np.asarray((months + length).astype("datetime64[D]") - np.timedelta64(1, "D"))


def _count_returning_rows(cohort: Cohort, splits: list[Split]) -> int:
    """Count the unscored rows, after the first training rows, of patients with an earlier date."""
    days = pd.Series(cohort.roles["date"])
    is_returning = days > days.groupby(cohort.patients).transform("min")
    used_indices = np.concatenate([splits[0].train, *(split.test for split in splits)])
    return int(np.delete(is_returning.to_numpy(), used_indices).sum())


def _renumber_folds(splits: list[Split]) -> list[Split]:
    return [replace(split, fold=fold) for fold, split in enumerate(splits)]


def _format_period_labels(cohort: Cohort, splits: list[Split]) -> list[str]:
    """Label the first training set and each period, in the coarsest unit that separates them."""
    indices = (splits[0].train, *(split.test for split in splits))
    periods = [cohort.roles["date"][rows] for rows in indices]
    borders = np.array([(earlier.max(), later.min()) for earlier, later in pairwise(periods)])
    unit = next(unit for unit in "YMD" if np.diff(borders.astype(f"datetime64[{unit}]")).all())
    return [format_date_span(days, unit) for days in periods]
