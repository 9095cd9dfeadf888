"""One training run: evaluate a configuration, fit the final model, and log both."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from diabetes.cohort.dataset import Dataset, load_dataset
from diabetes.errors import summarize_error
from diabetes.evaluation.plan import Plan, make_plan
from diabetes.evaluation.results import Evaluation, RunningEvaluation
from diabetes.execution.executors import Executor
from diabetes.reporting.blocks import Block, Section
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.settings.commands import Train
from diabetes.tracking.fingerprints import build_evaluation_header, mark_leaky
from diabetes.tracking.location import Location
from diabetes.tracking.record import Header
lazy from diabetes.reporting.training_report import build_terminal_summary
lazy from diabetes.tracking.store import Store


@dataclass(frozen=True)
class TrainingRun:
    """A validated configuration, with its data and its folds."""

    header: Header
    settings: Train
    dataset: Dataset
    plan: Plan

    @classmethod
    def from_settings(
        cls, name: str, settings: Train, dataset: Dataset, sweep_id: str | None = None
    ) -> TrainingRun:
        """Plan the run, raising `DiabetesError` if `settings` cannot work on `dataset`."""
        plan = make_plan(dataset.cohort, settings)
        header = build_evaluation_header(name, settings, plan, sweep_id, dataset.table_fingerprint)
        return cls(mark_leaky(header) if dataset.is_leaky else header, settings, dataset, plan)

    @property
    def name(self) -> str:
        return self.header.name

    def submit(self, executor: Executor, reporter: Reporter) -> RunningEvaluation:
        """Start the run's tasks on `executor`, and return without waiting for them."""
        return RunningEvaluation(self.dataset, self.plan, executor, reporter)

    def log_result(self, collect_result: Callable[[], Evaluation], store: Store) -> Evaluation:
        """Call `collect_result` inside a started MLflow run, and log what it returns.

        Returns:
            The evaluation with its `run_id`, and with a caution if its report failed to render.
        """
        # MLflow and matplotlib take seconds to import, which overlaps here with the running tasks.
        from diabetes.commands import records
        from diabetes.tracking import writer

        is_in_sweep = "sweep" in self.header.tags
        with writer.track_run(store, self.header, must_start=not is_in_sweep) as run_id:
            result = collect_result()
            report = records.render_training_report(self.name, result)
            if report.failures:
                result = replace(result, fit_cautions=(*result.fit_cautions, *report.failures))
            record = records.build_evaluation_record(self.header, self.settings, result, report)
            if is_in_sweep:  # a sweep registers only its winner
                record = replace(record, register=None)
            return replace(result, run_id=writer.log_record(store, record, run_id))


def train_once(
    settings: Train,
    executor: Executor,
    reporter: Reporter,
    frame: pd.DataFrame | None = None,
    track: bool = True,
) -> Evaluation:
    """Evaluate one configuration.

    Args:
        settings: The configuration.
        executor: Runs the fitting tasks.
        reporter: Receives progress, cautions and the summary.
        frame: The table, in place of the file that `settings.data` names.
        track: Whether to render the report and log the run.
    """
    if track:
        Location.from_settings(settings.tracking).check_reachable()
    dataset = load_dataset(settings.data, frame)
    reporter.show(*dataset.notes, *dataset.cautions)
    job = TrainingRun.from_settings(settings.label, settings, dataset)
    running = job.submit(executor, reporter)
    if not track:
        return running.collect_result()
    store = Store(settings.tracking)
    result = job.log_result(running.collect_result, store)
    run_link = store.format_run_link(f"Run {result.run_id}")
    reporter.show(*_build_summary(job.name, result), "", run_link)
    return result


def _build_summary(name: str, result: Evaluation) -> list[Block | Section]:
    """Return the terminal summary. A failure here must not cost the caller a logged result."""
    try:
        return build_terminal_summary(name, result)
    except Exception as error:
        return [*result.fit_cautions, f"Cannot show the summary: {summarize_error(error)}."]
