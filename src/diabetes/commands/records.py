"""Assembling what a command logs: it renders the report, and passes the files to tracking."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from diabetes.caution import Caution
from diabetes.errors import summarize_error
from diabetes.evaluation.recalibration import UpdateResult
from diabetes.evaluation.results import Evaluation
from diabetes.reporting.blocks import Block
from diabetes.reporting.renderers import spreadsheet
from diabetes.reporting.sections.summary import as_paragraphs
from diabetes.reporting.sections.table_one import CohortSummary
from diabetes.reporting.training_report import build_summary, render_report_files
from diabetes.reporting.update_report import build_update_summary, render_update_files
from diabetes.reporting.validation_report import (
    ExternalTable,
    Validation,
    build_validation_summary,
    render_validation_files,
)
from diabetes.settings.commands import Predict, Train, Update
from diabetes.tracking import artifacts, metric_keys
from diabetes.tracking.child_runs import iter_trial_records
from diabetes.tracking.fingerprints import complete_header, convert_to_params
from diabetes.tracking.record import REPORT_FAILED_CODE, Header, Record, Run, build_caution_tags
from diabetes.tracking.row_digests import build_digest_files


@dataclass(frozen=True)
class RenderedReport:
    """A report's files and summary paragraphs, or the caution that says why there are none."""

    files: dict[str, bytes] = field(default_factory=dict)
    summary: tuple[str, ...] = ()
    failures: tuple[Caution, ...] = ()


def _render_report(
    render_files: Callable[[], dict[str, bytes]], build_summary: Callable[[], Iterable[Block]]
) -> RenderedReport:
    """Call both functions. An exception becomes a caution, so that the results are still logged."""
    try:
        return RenderedReport(render_files(), as_paragraphs(build_summary()))
    except Exception as error:
        failure = Caution(
            REPORT_FAILED_CODE,
            f"Rendering the report failed: {summarize_error(error)}. The run has its metrics, "
            "predictions and any model, but no report, figures or equation, so it cannot be "
            "exported. Fix the cause and repeat the command to get them.",
        )
        return RenderedReport(summary=as_paragraphs([failure]), failures=(failure,))


def render_training_report(name: str, result: Evaluation) -> RenderedReport:
    """Render the report of the training run called `name`."""
    return _render_report(lambda: render_report_files(name, result), lambda: build_summary(result))


def build_evaluation_record(
    header: Header, settings: Train, result: Evaluation, report: RenderedReport
) -> Record:
    """Return the record of a training run, given the `header` that it was started with."""
    cohort = result.model_cohort
    files = {
        **report.files,
        **_render_tables(artifacts.build_evaluation_tables(result)),
        **build_digest_files(result.model.schema.mask_rare_codes(cohort.X)),
        artifacts.COHORT: CohortSummary.from_cohort(cohort).to_json(),
        artifacts.CONFIG: artifacts.serialize_config(settings),
    }
    headline, *details = report.summary
    method = f"model={settings.model.name} and sampler={settings.sampler.name}"
    searches = result.final.training.searches if settings.child_runs else ()
    record = Record(
        complete_header(header, result),
        metric_keys.build_evaluation_metrics(result),
        files,
        summary=(f"A run of {method}. {headline}", *details),
        children=list(iter_trial_records(searches, result.plan.method.tuning.metric)),
    )
    if result.dataset.is_leaky:  # as in the audit: no model, and no key of a leak-free metric
        metrics = {f"leaky/{key}": value for key, value in record.metrics.items()}
        return replace(record, metrics=metrics)
    return replace(record, model=result.model, register=settings.register_as)


def render_validation_report(validation: Validation) -> RenderedReport:
    """Render the report of an external validation."""
    return _render_report(
        lambda: render_validation_files(validation),
        lambda: build_validation_summary(validation),
    )


def build_validation_record(
    settings: Predict, validation: Validation, training_run: Run | None, report: RenderedReport
) -> Record:
    """Return the record of an external validation of the model from `training_run`."""
    table = validation.table
    tags = _build_table_tags(table, report)
    if training_run:
        tags["training_run"] = training_run.id
    header = Header(f"validate-{table.model_name}", "validation", convert_to_params(settings), tags)
    metrics = metric_keys.build_validation_metrics(
        validation.performance, validation.cross_validated, table.dataset, table.overlap
    )
    tables = artifacts.build_performance_tables(validation.performance, validation.model.schema)
    return Record(header, metrics, report.files | _render_tables(tables), summary=report.summary)


def render_update_report(table: ExternalTable, result: UpdateResult) -> RenderedReport:
    """Render the report of an update on `table`."""
    return _render_report(
        lambda: render_update_files(_format_update_name(table), table, result),
        lambda: build_update_summary(table, result),
    )


def build_update_record(
    settings: Update,
    table: ExternalTable,
    result: UpdateResult,
    parent_run: Run | None,
    report: RenderedReport,
) -> Record:
    """Return the record of an update of the model from `parent_run`, with the new model."""
    cohort = table.dataset.cohort
    model = result.final.model
    params = convert_to_params(settings) | {
        "update": result.final.test.chosen.change,
        "data.rows": len(cohort),
        "data.events": int(cohort.y.sum()),
    }
    tags = _build_table_tags(table, report) | {"parent": settings.run}
    if parent_run:
        tags["parent_run"] = parent_run.id
    files = {
        **report.files,
        **_render_tables(artifacts.build_performance_tables(result.after, model.schema)),
        **build_digest_files(cohort.X),
        artifacts.COHORT: CohortSummary.from_cohort(cohort).to_json(),
        artifacts.CONFIG: artifacts.serialize_config(settings),
    }
    header = Header(_format_update_name(table), "update", params, tags)
    metrics = metric_keys.build_update_metrics(result, table.dataset, table.overlap)
    return Record(header, metrics, files, model, settings.register_as, report.summary)


def _format_update_name(table: ExternalTable) -> str:
    return f"updated-{table.model_name.removeprefix('updated-')}"


def _build_table_tags(table: ExternalTable, report: RenderedReport) -> dict[str, str]:
    tags = build_caution_tags([*table.dataset.cautions, *report.failures])
    return tags | {"data": table.dataset.cohort.fingerprint}


def _render_tables(tables: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    return {name: spreadsheet.render_csv(table) for name, table in tables.items()}
