"""Reading a run's report back from the store, as blocks."""

from collections.abc import Sequence

from diabetes.caution import Caution
from diabetes.errors import StoreError
from diabetes.reporting.blocks import Block, Report, Section
from diabetes.reporting.renderers.report_json import decode_report
from diabetes.tracking.lineage import Lineage
from diabetes.tracking.migrations.artifacts import read_report_document
from diabetes.tracking.record import REPORT_FAILED_CODE, Run
from diabetes.tracking.store import Store, wrap_store_errors


def load_report(store: Store, run: Run) -> Report:
    """Return the report of `run`, raising `StoreError` if it is missing or unreadable."""
    if not run.is_readable:
        raise StoreError(f"Run {run.id} was made by a newer version. Upgrade to read it.")
    if not run.has_report:
        raise StoreError(f"Run {run.id} has no report. {run.tags[f'caution.{REPORT_FAILED_CODE}']}")
    with wrap_store_errors(f"read the report of run {run.id}"):
        return decode_report(read_report_document(store, run))


def load_model_summary(store: Store, run: Run) -> Section:
    """Return the summary section of the report of `run`, under the report's title.

    An update corrects no fault of the original training table, so its summary also gets the
    training run's cautions.
    """
    summary = _load_summary(store, run)
    training_run = Lineage.from_run(store, run).runs[-1]
    training_blocks: Sequence[Block] = ()
    if training_run.id != run.id:
        training_blocks = _load_summary(store, training_run).blocks
    inherited = [
        Caution(block.code, f"In the table that it was first trained on: {block.message}")
        for block in training_blocks
        if isinstance(block, Caution) and block.code != REPORT_FAILED_CODE
    ]
    return Section(summary.title, [*summary.blocks, *inherited])


def _load_summary(store: Store, run: Run) -> Section:
    """Return the summary of `run`, or only its cautions if it has no report."""
    if not run.has_report:
        return Section(run.name, run.cautions)
    report = load_report(store, run)
    return Section(report.title, report.sections[0].blocks)
