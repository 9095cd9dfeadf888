"""The terminal summary and the report of an external validation, for any type of outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from diabetes.cohort.dataset import Dataset
from diabetes.inference.model import RiskModel
from diabetes.reporting.blocks import Block, Section, Table
from diabetes.reporting.renderers.report_json import render_report_artifacts
from diabetes.reporting.sections.outcome import OutcomeSections
from diabetes.reporting.sections.registry import get_outcome_sections
from diabetes.reporting.sections.table_one import (
    CohortSummary,
    build_cohort_section,
    build_cohorts_section,
)
from diabetes.reporting.sections.tripod import build_tripod_section
from diabetes.stats.estimate import Estimates
from diabetes.stats.performance import BasePerformance


@dataclass(frozen=True)
class ExternalTable:
    """The labelled rows on which a stored model is validated or updated."""

    model_name: str
    dataset: Dataset
    training_cohorts: Mapping[str, CohortSummary]  # of training and earlier updates, by title
    overlap: int | None  # the count of rows that the model was fitted on; None if unknown

    def build_cohorts_section(self, title: str) -> Section:
        """Compare this table, in a column headed `title`, with `training_cohorts`."""
        cohort = self.dataset.cohort
        summaries = {**self.training_cohorts, title: CohortSummary.from_cohort(cohort)}
        return build_cohorts_section(cohort.schema, summaries)


@dataclass(frozen=True)
class Validation:
    """The `performance` of a stored `model` on an external `table`."""

    table: ExternalTable
    model: RiskModel
    performance: BasePerformance
    cross_validated: Estimates  # from the model's training run; empty if that is unavailable

    @property
    def outcome_sections(self) -> OutcomeSections:
        return get_outcome_sections(self.model.schema.outcome)


def build_terminal_summary(validation: Validation) -> list[Block | Section]:
    """Build the terminal output of `validation`."""
    details = validation.outcome_sections.build_validation_terminal_details(
        validation.model, validation.table.dataset.cohort, validation.performance
    )
    return [Section("Validation", [_build_scores_table(validation), ""]), *details]


def build_validation_summary(validation: Validation) -> list[Block]:
    """Build the non-technical summary of `validation`, followed by its cautions."""
    dataset = validation.table.dataset
    paragraphs = validation.outcome_sections.describe_validation_performance(
        validation.model, dataset.cohort, validation.performance
    )
    return [*paragraphs, *dataset.cautions]


def render_validation_files(validation: Validation) -> dict[str, bytes]:
    """Render the report and the figures of `validation`, by artifact name."""
    table = validation.table
    outcome_sections = validation.outcome_sections
    sections = [
        Section("Summary", build_validation_summary(validation)),
        build_cohort_section(table.dataset),
        table.build_cohorts_section("Validation"),
        *outcome_sections.build_validation_sections(
            table.model_name,
            validation.model,
            validation.performance,
            _build_scores_table(validation),
        ),
        Section("Methods", outcome_sections.describe_validation_methods(table.dataset.cohort)),
    ]
    return render_external_files(f"Validation report: {table.model_name}", sections)


def render_external_files(title: str, sections: Sequence[Section]) -> dict[str, bytes]:
    """Render `sections`, followed by the TRIPOD checklist for a validation, by artifact name."""
    checklist = build_tripod_section(sections, "validation")
    return render_report_artifacts(title, [*sections, checklist])


def _build_scores_table(validation: Validation) -> Table:
    return validation.outcome_sections.build_validation_table(
        validation.performance, validation.cross_validated
    )
