"""The `OutcomeType` interface: every behaviour that depends on the type of the outcome."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from diabetes.errors import ConfigError
from diabetes.inference.cells import Array, Cells
from diabetes.inference.decision import ModelOutput
from diabetes.inference.model import RiskModel
from diabetes.inference.schema import BaseOutcome, Schema
from diabetes.settings.data import Data
from diabetes.settings.method import Method
from diabetes.stats.predictions import BasePredictions
from diabetes.stats.sampling import SamplingDesign
lazy from diabetes.stats.performance import BasePerformance


class Feature(Enum):
    """A command or an option that only some outcome types support."""

    AUDIT = auto()
    BINARY_ONLY_LEARNERS = auto()  # those that set `needs_two_classes`
    CALCULATOR = auto()
    EXPLAIN = auto()
    POSITIVE_LABELS = auto()  # data.positive
    PREVALENCE = auto()  # data.prevalence
    REPRODUCE = auto()
    THRESHOLD_RULES = auto()  # other than threshold=prevalence and threshold=model
    UPDATE = auto()


class RowKeys(NamedTuple):
    """The columns that identify each prediction, in the order of `BasePredictions`' fields."""

    row: Array
    patient: Array
    repeat: Array
    fold: Array


class CalibrationData(NamedTuple):
    """A training fold's inner held-out rows, on which one-vs-rest models are calibrated jointly."""

    y: Array
    raw: Array
    has_heterogeneous_folds: bool  # whether the inner folds are different sites or periods


@dataclass(frozen=True)
class OutcomeType[O: BaseOutcome = BaseOutcome](ABC):
    """The behaviour of one type of outcome, bound to the `outcome` of a schema.

    Learners and data checks handle only binary problems. An outcome type decomposes its target
    into these, in the order of `outcome.one_vs_rest`, and joins the fitted models. Throughout,
    `y` holds each row's class index.
    """

    outcome: O

    features: ClassVar[frozenset[Feature]]
    predictions_class: ClassVar[type[BasePredictions]]

    # Commands and options

    def supports(self, feature: Feature) -> bool:
        return feature in self.features

    def require(self, feature: Feature, subject: str, remedy: str = "") -> None:
        """Raise a `ConfigError` that names `subject` and `remedy` unless `feature` is supported."""
        if not self.supports(feature):
            raise ConfigError(self._describe_unsupported(subject, remedy))

    def _describe_unsupported(self, subject: str, remedy: str) -> str:
        return f"{subject} does not support the outcome '{self.outcome.name}'. {remedy}".strip()

    # Parsing the target

    @classmethod
    @abstractmethod
    def is_selected(cls, data: Data) -> bool:
        """Return whether the `data` settings ask for this type of outcome."""

    @classmethod
    @abstractmethod
    def parse_target(
        cls, name: str, cells: Cells, data: Data, value_labels: Mapping[str, str]
    ) -> O:
        """Return the outcome of a training table.

        Args:
            name: The name of the target column.
            cells: Its values.
            data: The `data` settings.
            value_labels: The labels that the file declares for the column's codes.

        Raises:
            ConfigError: If `data` is inconsistent.
            DataError: If `cells` do not match `data`, or are ambiguous.
        """

    @abstractmethod
    def match_target(self, name: str, cells: Cells) -> O:
        """Return the outcome of an external table's column `name`, coded as in training.

        Raises:
            DataError: If the labels in `cells` cannot be matched to the training classes.
        """

    @abstractmethod
    def get_negative_labels(self) -> dict[str, str]:
        """Return the labels, by key, that are pooled as non-cases. Rare ones can be masked."""

    @abstractmethod
    def describe_target(self, y: Array) -> str:
        """Return the load note that gives the classes of `y` and their sizes."""

    @abstractmethod
    def format_case_counts(self, y: Array) -> str:
        """Format the number of rows of `y` in each class that `case_names` lists."""

    @property
    @abstractmethod
    def case_names(self) -> str:
        """What `format_case_counts` counts."""

    # Stratification and the one-vs-rest decomposition

    @abstractmethod
    def select_strata(self, y: Array) -> list[int]:
        """Return the classes to balance between folds, in order of priority."""

    @abstractmethod
    def encode_one_vs_rest(self, y: Array) -> list[Array]:
        """Return the 0/1 target of each binary problem."""

    @abstractmethod
    def get_binary_methods(self, y: Array, method: Method) -> list[Method]:
        """Return the variant of `method` that fits each binary problem."""

    @abstractmethod
    def join_models(
        self,
        models: Sequence[RiskModel],
        schema: Schema,
        method: Method,
        y: Array,
        inner: CalibrationData,
    ) -> RiskModel:
        """Combine the calibrated models of the binary problems into one model.

        Args:
            models: One model for each binary problem.
            schema: The schema of the combined model.
            method: The settings of calibration and of the decision rule.
            y: The outcomes of all the training rows.
            inner: The inner held-out rows that every one of `models` has scored.
        """

    @property
    @abstractmethod
    def parameter_prefixes(self) -> list[str]:
        """For each binary problem, the prefix of its tuned values' and row counts' keys."""

    @property
    @abstractmethod
    def class_keys(self) -> list[str]:
        """Each class's name in metric keys."""

    @property
    @abstractmethod
    def class_cells(self) -> list[dict[str, str]]:
        """For each binary problem, the cells that identify its rows in a CSV table."""

    @abstractmethod
    def format_message_prefixes(self, y: Array) -> list[str]:
        """Return, for each binary problem, the text that begins a caution or error about it."""

    @abstractmethod
    def describe_decisions(self, model: RiskModel, decisions: Array) -> str:
        """Return a clause that counts the `decisions` of `model` and states its decision rule."""

    # Predictions and metrics

    @classmethod
    @abstractmethod
    def matches_predictions(cls, frame: pd.DataFrame) -> bool:
        """Return whether `frame`, read from predictions.csv, has this type's columns."""

    @abstractmethod
    def make_predictions(
        self, keys: RowKeys, y: Array, output: ModelOutput, sampling: SamplingDesign, train_y: Array
    ) -> BasePredictions:
        """Return the predictions `output` for rows with outcomes `y`.

        Any row weights come from `sampling`, given the training rows' outcomes `train_y`.
        """

    @property
    @abstractmethod
    def performance_class(self) -> type[BasePerformance[Any]]:
        """The class whose `measure` estimates this type's metrics and calibration."""

    @abstractmethod
    def compute_roc_auc(self, y: Array, output: ModelOutput) -> float:
        """Return the unweighted ROC AUC of `output`, for permutation importance."""
