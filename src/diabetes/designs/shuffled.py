"""The designs that split at random: k-fold cross-validation and the holdout."""

from dataclasses import dataclass

from diabetes.cohort.cohort import Cohort
from diabetes.designs import folds
from diabetes.designs.base import Design, Split, require_every_class
from diabetes.designs.folds import make_stratified_inner_splits
from diabetes.inference.cells import Array
from diabetes.settings.method import CV
from diabetes.stats.estimate import Estimates
from diabetes.stats.intervals import estimate_metrics
from diabetes.stats.predictions import BasePredictions
from diabetes.stats.refit_uncertainty import OVERLAP_INFLATION


@dataclass(frozen=True)
class ShuffledDesign(Design):
    """A base class with stratified inner folds, and intervals for overlapping training folds."""

    cv: CV
    seed: int

    def inner_splits(self, train: Cohort) -> list[Split]:
        return make_stratified_inner_splits(train, self.cv.inner_folds, self.seed)

    def describe_inner(self, train: Cohort) -> str:
        return f"a stratified {self.cv.inner_folds}-fold cross-validation"

    def estimate(self, held_out: BasePredictions, final_inner: BasePredictions) -> Estimates:
        return estimate_metrics(held_out, final_inner)

    def describe_intervals(self, splits: list[Split]) -> str:
        refitting = ""
        if len(splits) > 1:
            refitting = (
                f"The standard error within classes was raised by up to {OVERLAP_INFLATION:.0%} "
                "for refitting. "
            )
        return (
            "Intervals are Wilson intervals, with variances from each patient's influence on the "
            f"measure. {refitting}Those of measures at the threshold also allow for its movement "
            "between fits."
        )

    def append_repeats(self, description: str) -> str:
        """Return `description`, followed by the number of repeats if there are several."""
        if self.cv.repeats > 1:
            return f"{description}, repeated {self.cv.repeats} times"
        return description


class KFold(ShuffledDesign):
    """K-fold cross-validation, which holds out every row once in each repeat."""

    def outer_splits(self, cohort: Cohort) -> list[Split]:
        fold_count = self.cv.outer_folds
        folds.require_cases(cohort, fold_count, "cv.outer_folds", "the data")

        def draw_masks(seed: int, largest_first: bool) -> list[Array]:
            row_folds = folds.assign_shuffled_folds(
                cohort, fold_count, seed, self.cv.stratified, largest_first
            )
            return [row_folds == fold for fold in range(fold_count)]

        splits = folds.make_repeated_splits(cohort, draw_masks, self.cv.repeats, self.seed)
        remedy = "fewer folds" if self.cv.stratified else "cv=nested"
        return require_every_class(cohort, splits, remedy)

    def describe(self) -> str:
        prefix = "stratified " if self.cv.stratified else ""
        return self.append_repeats(f"{prefix}{self.cv.outer_folds}-fold cross-validation")


class Holdout(ShuffledDesign):
    """A holdout of `test_proportion` of the groups in each repeat."""

    @property
    def test_proportion(self) -> float:
        return self.cv.test_share or 0.2

    def outer_splits(self, cohort: Cohort) -> list[Split]:
        def draw_masks(seed: int, largest_first: bool) -> list[Array]:
            mask = folds.draw_subsample_mask(
                cohort, self.test_proportion, seed, self.cv.stratified, largest_first
            )
            return [mask]

        splits = folds.make_repeated_splits(cohort, draw_masks, self.cv.repeats, self.seed)
        remedy = "a larger cv.test_share" if self.cv.stratified else "cv.stratified=true"
        return require_every_class(cohort, splits, remedy)

    def describe(self) -> str:
        prefix = "stratified " if self.cv.stratified else ""
        return self.append_repeats(f"a {prefix}holdout of {self.test_proportion:.0%}")
