"""The `Learner` protocol and the result of a fit."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from diabetes.cohort.cohort import Cohort
from diabetes.execution.workers import Workers
from diabetes.inference.cells import Array
from diabetes.inference.decision import DecisionThreshold
from diabetes.inference.predictor import Predictor
from diabetes.settings.base import import_target
from diabetes.settings.method import Method, Params
from diabetes.tuning.results import OutOfFoldScores, Search, SearchResult


@dataclass(frozen=True)
class FitResult:
    """A fitted predictor, with the scores and counts needed to calibrate and describe it."""

    predictor: Predictor
    inner: OutOfFoldScores
    train_raw: Array  # raw scores of the training rows, without synthetic ones
    best: Params = field(default_factory=dict)
    class_counts: dict[str, int] = field(default_factory=dict)  # before and after resampling
    ignored_columns: frozenset[int] = frozenset()  # indices of the columns that were not selected
    fixed_threshold: DecisionThreshold | None = None  # overrides the threshold rule


class Learner(Protocol):
    """A learning algorithm. It is constructed from a `Method`, and receives training rows only."""

    @property
    def gives_margin(self) -> bool:
        """Whether raw scores are margins, rather than probabilities."""

    @property
    def searches(self) -> Sequence[Search]:
        """The hyperparameter searches to run on each training fold before `fit`."""

    def check(self, cohort: Cohort, class_counts: Array) -> None:
        """Raise an error if the settings cannot work on `cohort`.

        `class_counts` has one row for each training fold.
        """

    def fit(self, train: Cohort, results: Sequence[SearchResult]) -> FitResult:
        """Fit the predictor on `train`, given the `results` of `searches` in order.

        This runs as one task. An `AsyncLearner` can distribute it over several.
        """

    def describe(self) -> str:
        """Return the methods-section sentences on the model and its tuning."""


@runtime_checkable
class AsyncLearner(Protocol):
    """Optional capability of a `Learner`: its fit can be distributed over several tasks."""

    async def fit_async(
        self, train: Cohort, searches: Sequence[Awaitable[SearchResult]], workers: Workers
    ) -> FitResult:
        """Return the same result as `fit`, starting tasks on `workers` as `searches` finish."""


@runtime_checkable
class BinaryOnlyLearner(Protocol):
    """Optional capability of a `Learner`: it can refuse multiclass outcomes."""

    @property
    def needs_two_classes(self) -> bool:
        """Whether the learner is meaningless as one of several one-vs-rest models."""


@runtime_checkable
class RescalingLearner(Protocol):
    """Optional capability of a `Learner`: its raw scores may be an arbitrary rescaling."""

    @property
    def gives_own_risks(self) -> bool:
        """Whether raw scores are meaningful before calibration, with a default threshold."""


def is_binary_only(learner: Learner) -> bool:
    """Return whether `learner` refuses multiclass outcomes; False unless it declares so."""
    return isinstance(learner, BinaryOnlyLearner) and learner.needs_two_classes


def has_arbitrary_scale(learner: Learner) -> bool:
    """Return whether the raw scores of `learner` only rank rows; False unless it declares so."""
    return isinstance(learner, RescalingLearner) and not learner.gives_own_risks


def make_learner(method: Method) -> Learner:
    """Import the class that `method.model.learner` names, and construct it from `method`."""
    learner: Learner = import_target(method.model.learner, "model.learner")(method)
    return learner
