"""The `Design` protocol, the `Split` that designs return, and checks that they share."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np

from diabetes.cohort.cohort import Cohort
from diabetes.errors import ConfigError, FitError
from diabetes.inference.cells import Array
from diabetes.settings.base import import_target
from diabetes.settings.data import Role
from diabetes.settings.method import CV
from diabetes.stats.estimate import Estimates
from diabetes.stats.heterogeneity import Breakdown
from diabetes.stats.predictions import BasePredictions, Predictions

CV_OPTION_BY_ROLE: dict[Role, str] = {"site": "site", "date": "temporal"}  # each role's `cv` option


@dataclass(frozen=True)
class Split:
    """The indices in a cohort of the training rows and of the held-out rows."""

    train: Array
    test: Array
    repeat: int = 0
    fold: int = 0
    in_mean: bool = True  # false if it has too few of a class to count in the mean over folds

    @classmethod
    def holding_out(cls, mask: Array, repeat: int = 0, fold: int = 0) -> Self:
        """Hold out the rows where `mask` is true, and train on all others."""
        return cls(np.flatnonzero(~mask), np.flatnonzero(mask), repeat, fold)


class Design(Protocol):
    """A way to split a cohort. It is built from the `cv` settings and the seed alone.

    A class that inherits from this one needs only the methods that have no body here.
    """

    role: ClassVar[Role | None] = None  # the `data` key that its splits follow

    def outer_splits(self, cohort: Cohort) -> list[Split]:
        """Return the splits of `cohort` that estimate performance."""

    def inner_splits(self, train: Cohort) -> list[Split]:
        """Return the splits of the training fold `train`, for tuning, calibration and threshold."""

    def estimate(self, held_out: BasePredictions, final_inner: BasePredictions) -> Estimates:
        """Return each metric with its interval.

        `held_out` has the splits that are `in_mean`, each of which must hold every class.
        `final_inner` has the final model's inner held-out predictions, if it needed inner folds.
        """

    def describe(self) -> str:
        """Return the phrase that follows "performance was estimated by"."""

    def describe_splits(self, cohort: Cohort) -> list[str]:
        """Return the report's sentences about the outer splits of `cohort`."""
        return []

    def describe_inner(self, train: Cohort) -> str:
        """Return the phrase that follows "the inner folds were", for the training fold `train`."""
        return f"{len(self.inner_splits(train))} in number"

    def describe_intervals(self, splits: list[Split]) -> str:
        """Return the methods paragraph's sentences on the intervals over `splits`."""
        return ""

    def describe_generalizability(self) -> str:
        """Return the sentence on the settings for which the result is no evidence."""
        return "It has not been shown to hold in another place or time."

    def break_down(self, cohort: Cohort, held_out: Predictions) -> Breakdown | None:
        """Return the results by site or period, if any, from all splits' `held_out` predictions."""
        return None


def make_design(cv: CV, seed: int) -> Design:
    """Instantiate the class that `cv.design` names, with `cv` and `seed`."""
    design: Design = import_target(cv.design, "cv.design")(cv, seed)
    return design


def require_role(design: Design, cohort: Cohort, cv: CV) -> None:
    """Raise `ConfigError` if `design` lacks its site or date, or would ignore one that is set."""
    if design.role and design.role not in cohort.roles:
        raise ConfigError(
            f"cv={cv.name} needs each row's {design.role}. Name its column with "
            f"data.{design.role}=COLUMN."
        )
    if cv.gap_days and design.role != "date":
        raise ConfigError(
            f"cv={cv.name} would ignore cv.gap_days={cv.gap_days}. Use cv=temporal, or remove it."
        )
    for role in cohort.roles.keys() - {design.role}:
        raise ConfigError(
            f"cv={cv.name} would ignore data.{role}. Use cv={CV_OPTION_BY_ROLE[role]}; or set "
            f"data.{role}=null, and name the column in data.drop to keep it from the predictors."
        )


def require_every_class(cohort: Cohort, splits: list[Split], remedy: str) -> list[Split]:
    """Return `splits`, or raise `FitError` with `remedy` if one side of a split lacks a class."""
    for split in splits:
        for side, indices in (("training", split.train), ("held-out", split.test)):
            if not cohort.count_classes(indices).all():
                raise FitError(
                    f"The {side} set of fold {split.fold} has {cohort.describe_counts(indices)} "
                    f"cases, and cannot be scored. Use {remedy}."
                )
    return splits
