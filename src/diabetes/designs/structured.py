"""The base class and helpers of the designs that hold out sites or periods."""

from dataclasses import dataclass, replace

from diabetes.cohort.cohort import Cohort
from diabetes.designs.base import Design, Split
from diabetes.designs.folds import make_stratified_inner_splits
from diabetes.errors import ConfigError, FitError, format_list
from diabetes.inference.cells import Array
from diabetes.settings.method import CV
from diabetes.stats.estimate import Estimates
from diabetes.stats.heterogeneity import MIN_CASES, count_patients_by_class
from diabetes.stats.meta_analysis import MIN_FOLDS_FOR_T_INTERVAL, estimate_over_heterogeneous_folds
from diabetes.stats.predictions import BasePredictions

MIN_TRAINING_PATIENTS = 10  # patients of each class


@dataclass(frozen=True)
class StructuredDesign(Design):
    """A design whose folds follow a column, so they are heterogeneous and may lack a class."""

    cv: CV
    seed: int

    def __post_init__(self) -> None:
        for key in ("repeats", "stratified", "test_share"):
            if getattr(self.cv, key) != CV.model_fields[key].default:
                raise ConfigError(
                    f"cv.{key} does nothing with cv={self.cv.name}, whose folds follow "
                    f"data.{self.role}. Leave it out."
                )

    def make_structured_inner_splits(self, train: Cohort) -> list[Split]:
        """Return inner splits by site or period, or an empty list if `train` is too small."""
        raise NotImplementedError

    def inner_splits(self, train: Cohort) -> list[Split]:
        splits = self.make_structured_inner_splits(train)
        return splits or make_stratified_inner_splits(train, self.cv.inner_folds, self.seed)

    def estimate(self, held_out: BasePredictions, final_inner: BasePredictions) -> Estimates:
        return estimate_over_heterogeneous_folds(held_out)

    def describe_intervals(self, splits: list[Split]) -> str:
        count = sum(split.in_mean for split in splits)
        if count == 1:
            return "Intervals reflect the sampling of patients alone."
        scores = (
            f"The ROC AUC, Brier score and log loss are unweighted means of {count} folds, and the "
            "other scores pool their rows."
        )
        if count < MIN_FOLDS_FOR_T_INTERVAL:
            return f"{scores} Intervals span the folds' values, widened for sampling error."
        return (
            f"{scores} Intervals are jackknife t intervals over the folds, and no narrower than "
            "the sampling of patients allows."
        )


def count_minority_patients(cohort: Cohort, rows: Array | slice = slice(None)) -> int:
    """Count the patients of the minority class among these `rows` of `cohort`."""
    return min(
        min(count_patients_by_class(binary.y[rows], binary.patients[rows]))
        for binary in cohort.one_vs_rest
    )


def is_usable_split(cohort: Cohort, split: Split) -> bool:
    """Return whether `split` has enough patients of each class to train on and to score."""
    can_train = count_minority_patients(cohort, split.train) >= MIN_TRAINING_PATIENTS
    return can_train and count_minority_patients(cohort, split.test) >= MIN_CASES


def flag_small_splits(cohort: Cohort, splits: list[Split], error_message: str) -> list[Split]:
    """Clear `in_mean` in the `splits` with fewer than `MIN_CASES` held-out patients of a class.

    If all have fewer, only the splits that lack a class are excluded.

    Raises:
        FitError: With `error_message`, if every split lacks a class.
    """
    counts = [count_minority_patients(cohort, split.test) for split in splits]
    if not any(counts):
        raise FitError(error_message)
    min_count = MIN_CASES if max(counts) >= MIN_CASES else 1
    return [
        replace(split, in_mean=count >= min_count)
        for split, count in zip(splits, counts, strict=True)
    ]


def describe_excluded_folds(names: list[str]) -> list[str]:
    """Return the sentence on the sites or periods `names` outside the mean, if there are any."""
    if not names:
        return []
    return [f"Left out of the mean scores, with too few of one class: {format_list(names)}."]
