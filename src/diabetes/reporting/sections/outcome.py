"""The `OutcomeSections` interface: the report content that depends on the type of the outcome."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from diabetes.cohort.cohort import Cohort
from diabetes.inference.model import RiskModel
from diabetes.reporting.blocks import Block, Figure, Section, Table
from diabetes.stats.estimate import Estimates
from diabetes.stats.leaderboard import RankedRun
from diabetes.stats.performance import BasePerformance
lazy from diabetes.evaluation.results import Evaluation


@dataclass(frozen=True)
class ModelPresentation:
    """The sections that present a fitted model, and additional artifacts by file name."""

    sections: Sequence[Section] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)


class OutcomeSections(ABC):
    """The content that one type of outcome supplies to the reports.

    A subclass holds no state, and is registered in `registry.OUTCOME_SECTIONS`. Throughout,
    `name` is the name of the run or model, for figure titles. A method that is not abstract
    supplies optional content, and by default returns none.
    """

    curve_averaging: ClassVar[str]  # completes "Means over ..." under a comparison's curves
    has_decision_curves: ClassVar[bool]  # whether a comparison plots net benefit
    limitations: ClassVar[tuple[str, ...]] = ()  # paragraphs after a training report's methods

    # Training report

    @abstractmethod
    def describe_training_performance(self, result: Evaluation) -> list[str]:
        """Return the opening paragraphs of the summary."""

    def describe_simpler_models(self, result: Evaluation) -> list[str]:
        """Return the summary's paragraphs on simpler alternatives to the model."""
        return []

    @abstractmethod
    def build_terminal_details(self, result: Evaluation) -> list[Block | Section]:
        """Build the terminal output between the table of scores and the predictors."""

    def build_terminal_notes(self, result: Evaluation) -> list[Block]:
        """Build the terminal output after the predictors."""
        return []

    @abstractmethod
    def build_sample_size_section(self, result: Evaluation) -> Section:
        """Build the section on the sample size that model development requires."""

    @abstractmethod
    def build_performance_sections(
        self, name: str, result: Evaluation, scores_table: Table, gap_figure: Figure
    ) -> list[Section]:
        """Build the sections on held-out performance, with `scores_table` and `gap_figure`."""

    @abstractmethod
    def build_fitting_sections(self, result: Evaluation) -> list[Section]:
        """Build the sections on the training folds that precede the tuning section."""

    def build_model_presentation(self, name: str, result: Evaluation) -> ModelPresentation:
        """Build the sections that follow the tuning section, and any additional artifacts."""
        return ModelPresentation()

    @abstractmethod
    def format_event_counts(self, cohort: Cohort) -> str:
        """Return the phrase that follows the row count in the methods paragraph."""

    @abstractmethod
    def describe_decision_methods(self, result: Evaluation) -> str:
        """Return the methods paragraph's sentences on calibration and the decision rule."""

    # Validation report

    @abstractmethod
    def build_validation_table(
        self, performance: BasePerformance, cross_validated: Estimates
    ) -> Table:
        """Tabulate `performance` beside the `cross_validated` estimates, which may be empty."""

    @abstractmethod
    def describe_validation_performance(
        self, model: RiskModel, cohort: Cohort, performance: BasePerformance
    ) -> list[str]:
        """Return the paragraphs of the summary."""

    @abstractmethod
    def build_validation_terminal_details(
        self, model: RiskModel, cohort: Cohort, performance: BasePerformance
    ) -> list[Block]:
        """Build the terminal output after the table of scores."""

    @abstractmethod
    def build_validation_sections(
        self, name: str, model: RiskModel, performance: BasePerformance, scores_table: Table
    ) -> list[Section]:
        """Build the sections on performance, with `scores_table`, and on sample size."""

    @abstractmethod
    def describe_validation_methods(self, cohort: Cohort) -> list[str]:
        """Return the paragraphs of the methods section."""

    # Comparison report

    @abstractmethod
    def describe_recommended_run(self, recommended: RankedRun) -> tuple[str, str]:
        """Return a description of the held-out rows, and a sentence on the confusion matrix."""
