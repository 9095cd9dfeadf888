"""Internal-external cross-validation: each site is scored by a model of the other sites."""

from dataclasses import replace

import numpy as np

from diabetes.cohort.cohort import Cohort
from diabetes.designs.base import Split
from diabetes.designs.folds import assign_shuffled_folds
from diabetes.designs.structured import (
    MIN_TRAINING_PATIENTS,
    StructuredDesign,
    count_minority_patients,
    describe_excluded_folds,
    flag_small_splits,
    is_usable_split,
)
from diabetes.errors import FitError, format_list
from diabetes.inference.cells import Array
from diabetes.stats.heterogeneity import MIN_CASES, Breakdown
from diabetes.stats.predictions import Predictions

MIN_INNER_SITES = 3  # with fewer sites, the inner folds are shuffled


class BySite(StructuredDesign):
    """Holds out each site, or each group of sites if they are many or small."""

    role = "site"

    def outer_splits(self, cohort: Cohort) -> list[Split]:
        splits = _make_patient_disjoint_splits(cohort, self._assign_outer_folds(cohort))
        for split in splits:
            _require_training_rows(cohort, split)
        error_message = (
            "No site has patients of every class, so none can be scored. Check data.site."
        )
        return flag_small_splits(cohort, splits, error_message)

    def make_structured_inner_splits(self, train: Cohort) -> list[Split]:
        max_count = min(self.cv.inner_folds, len(np.unique(train.roles["site"])))
        for count in range(max_count, min(MIN_INNER_SITES, self.cv.inner_folds) - 1, -1):
            splits = _make_patient_disjoint_splits(train, self._assign_sites_to_folds(train, count))
            if max_count >= MIN_INNER_SITES and all(
                is_usable_split(train, split) for split in splits
            ):
                return splits
        return []

    def break_down(self, cohort: Cohort, held_out: Predictions) -> Breakdown:
        sites = cohort.roles["site"][cohort.get_indices(held_out.row)]
        by_name = {
            cohort.site_names[site]: held_out.take(sites == site) for site in np.unique(sites)
        }
        return Breakdown.from_predictions("site", by_name)

    def describe(self) -> str:
        return "internal-external cross-validation, which holds out whole sites in turn"

    def describe_splits(self, cohort: Cohort) -> list[str]:
        splits = self.outer_splits(cohort)
        count = len(cohort.site_names)
        sentences = [
            f"Each of the {count} sites was held out alone."
            if len(splits) == count
            else f"The {count:,} sites were too many or too small to hold out alone, and were "
            f"assigned whole to {len(splits)} folds. A fold's ROC AUC therefore also compares "
            "patients of different sites."
        ]
        if shared_count := _count_multisite_patients(cohort):
            sentences.append(
                f"{shared_count:,} patient(s) had rows at several sites, and were left out of "
                "training whenever one of those sites was held out."
            )
        excluded = [
            name
            for split in splits
            if not split.in_mean
            for name in _get_site_names(cohort, split.test)
        ]
        return sentences + describe_excluded_folds(excluded)

    def describe_inner(self, train: Cohort) -> str:
        if self.make_structured_inner_splits(train):
            return "made of whole sites"
        return "stratified and shuffled, for want of three sites with enough of each class"

    def describe_generalizability(self) -> str:
        return "It has not been shown to hold at a later time, or at sites unlike these."

    def _assign_outer_folds(self, cohort: Cohort) -> Array:
        """Return each row's fold: its site, unless the sites are too many or mainly too small."""
        sites = cohort.roles["site"]
        count = len(cohort.site_names)
        if count <= self.cv.outer_folds:
            is_scorable = [
                count_minority_patients(cohort, sites == site) >= MIN_CASES for site in range(count)
            ]
            if sum(is_scorable) >= count / 2 or np.array(is_scorable)[sites].mean() >= 0.5:
                return sites
        supported_count = count_minority_patients(cohort) // MIN_TRAINING_PATIENTS
        fold_count = int(np.clip(supported_count, 2, min(self.cv.outer_folds, count)))
        return self._assign_sites_to_folds(cohort, fold_count)

    def _assign_sites_to_folds(self, cohort: Cohort, fold_count: int) -> Array:
        """Return each row's fold, with whole sites assigned so as to balance the minority class."""
        class_counts = cohort.count_classes()
        minority_class = len(class_counts) - 1 - class_counts[::-1].argmin()  # the last, on a tie
        y = (cohort.y == minority_class).astype(int)
        by_site = replace(cohort, y=y, design_groups=cohort.roles["site"])
        return assign_shuffled_folds(by_site, fold_count, self.seed)


def _make_patient_disjoint_splits(cohort: Cohort, folds: Array) -> list[Split]:
    """Hold out each of `folds`, and exclude all rows of its patients from the training set."""
    splits = []
    for index, fold in enumerate(np.unique(folds)):
        is_excluded = np.isin(cohort.fold_groups, cohort.fold_groups[folds == fold])
        splits.append(
            Split(np.flatnonzero(~is_excluded), np.flatnonzero(folds == fold), fold=index)
        )
    return splits


def _require_training_rows(cohort: Cohort, split: Split) -> None:
    """Raise `FitError` if `split` leaves too few rows, or too few of a class, to train on."""
    site_names = format_list(_get_site_names(cohort, split.test))
    other_count = len(cohort) - len(split.test)
    if len(split.train) < other_count / 2:
        raise FitError(
            f"{other_count - len(split.train):,} of the other sites' {other_count:,} rows belong "
            f"to patients who are also at {site_names}, and cannot be learned from. If each site "
            "numbers its own patients, give them ids that differ between sites, or set "
            "data.group=false. If they were joined as duplicates, see data.copies."
        )
    if count_minority_patients(cohort, split.train) < 2:
        raise FitError(
            f"Without {site_names}, the other sites have {cohort.describe_counts(split.train)} "
            "rows, too few to learn from. Use cv=nested."
        )


def _get_site_names(cohort: Cohort, rows: Array) -> list[str]:
    return [cohort.site_names[site] for site in np.unique(cohort.roles["site"][rows])]


def _count_multisite_patients(cohort: Cohort) -> int:
    count = len(cohort.site_names)
    visits = np.unique(cohort.patients * count + cohort.roles["site"])
    return int(np.sum(np.bincount(visits // count) > 1))
