"""The terminal summary and the report of a training run, for any type of outcome."""

from diabetes.evaluation.results import Evaluation
from diabetes.reporting.blocks import Block, Section, Table
from diabetes.reporting.plots.style import compose_summary_image
from diabetes.reporting.renderers.report_json import render_report_artifacts
from diabetes.reporting.sections.existing_score import describe_existing_score
from diabetes.reporting.sections.heterogeneity import describe_design, describe_generalizability
from diabetes.reporting.sections.interpretation import (
    build_importance_section,
    describe_feature_selection,
    describe_strongest_predictors,
)
from diabetes.reporting.sections.methods import build_methods_section
from diabetes.reporting.sections.performance import build_gap_figure, build_train_test_table
from diabetes.reporting.sections.registry import get_outcome_sections
from diabetes.reporting.sections.table_one import build_cohort_section
from diabetes.reporting.sections.training import build_tuning_figure, build_tuning_section
from diabetes.reporting.sections.tripod import build_tripod_section


def build_terminal_summary(name: str, result: Evaluation) -> list[Block | Section]:
    """Build the terminal output of the run called `name`."""
    outcome_sections = get_outcome_sections(result.model.schema.outcome)
    scores_table = _build_scores_table(result)
    return [
        Section(name, [*describe_existing_score(result), scores_table, *result.fit_cautions, ""]),
        *outcome_sections.build_terminal_details(result),
        *describe_feature_selection(result),
        *describe_strongest_predictors(result),
        *outcome_sections.build_terminal_notes(result),
    ]


def build_summary(result: Evaluation) -> list[Block]:
    """Build the non-technical summary of `result`, followed by its cautions."""
    outcome_sections = get_outcome_sections(result.model.schema.outcome)
    return [
        *describe_existing_score(result),
        *outcome_sections.describe_training_performance(result),
        describe_design(result),
        *describe_generalizability(result),
        *outcome_sections.describe_simpler_models(result),
        *describe_strongest_predictors(result),
        *result.cautions,
    ]


def render_report_files(name: str, result: Evaluation) -> dict[str, bytes]:
    """Render the report and the figures of the run called `name`, by artifact name."""
    outcome_sections = get_outcome_sections(result.model.schema.outcome)
    scores_table = _build_scores_table(result)
    gap_figure = build_gap_figure(name, result.performance.scores, result.train_scores)
    tuning_figure = build_tuning_figure(name, result)
    presentation = outcome_sections.build_model_presentation(name, result)
    sections = [
        Section("Summary", build_summary(result)),
        build_cohort_section(result.dataset),
        outcome_sections.build_sample_size_section(result),
        *outcome_sections.build_performance_sections(name, result, scores_table, gap_figure),
        *outcome_sections.build_fitting_sections(result),
        build_tuning_section(result, tuning_figure),
        *presentation.sections,
        build_importance_section(result),
        build_methods_section(result),
    ]
    sections.append(build_tripod_section(sections, "development"))
    files = render_report_artifacts(f"Model report: {name}", sections)
    return files | {
        **presentation.files,
        "summary.png": compose_summary_image(files),
        "tuning.png": tuning_figure.png,
    }


def _build_scores_table(result: Evaluation) -> Table:
    performance = result.performance
    return build_train_test_table(
        performance.scores, result.train_scores, performance.predictions.metrics
    )
