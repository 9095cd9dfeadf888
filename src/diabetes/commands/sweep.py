"""A sweep: each job is logged as one run, and all jobs share one pool of workers."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

from diabetes.cohort.dataset import Dataset, load_dataset
from diabetes.commands.compare import rank_runs
from diabetes.commands.run_selection import find_paired_runs, select_best_run
from diabetes.commands.train import TrainingRun
from diabetes.commands.ui import describe_sweep_view
from diabetes.errors import DiabetesError, FitError, format_list
from diabetes.evaluation.results import Evaluation, RunningEvaluation
from diabetes.execution.executors import Executor, WorkerLostError
from diabetes.reporting.blocks import format_interval
from diabetes.reporting.comparison_report import Comparison
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.reporting.sections.leaderboard import build_leaderboard_section
from diabetes.settings.commands import Train
from diabetes.settings.data import Data
from diabetes.stats.leaderboard import Ranking
from diabetes.stats.metrics import METRICS
from diabetes.tracking import writer
from diabetes.tracking.fingerprints import build_evaluation_header, convert_to_params
from diabetes.tracking.models import register_model
from diabetes.tracking.ranked_runs import EvaluatedRun
from diabetes.tracking.record import REPORT_FAILED_CODE, Run
from diabetes.tracking.run_names import make_distinct_names
from diabetes.tracking.store import Store


def run_sweep(jobs: Sequence[Train], executor: Executor, reporter: Reporter) -> None:
    """Run and log `jobs`, show their leaderboard, and register the winner if they ask for it.

    Raises:
        FitError: If any job failed, after all the others have finished.
    """
    sweep = _Sweep(executor, reporter)
    if all(job.data == jobs[0].data for job in jobs):
        sweep.load_dataset(jobs[0].data)  # so that an invalid table is one error, not one per job
    names = make_distinct_names([(job.label, convert_to_params(job)) for job in jobs])
    prepared = [sweep.prepare_job(name, job) for name, job in zip(names, jobs, strict=True)]
    pending = [job for job in prepared if job]
    # Enough jobs to keep every worker busy, and few enough that each is logged soon after it ends.
    lookahead = 2 + executor.worker_count // 2
    for index, job in enumerate(pending):
        sweep.submit_jobs(pending[index : index + 1 + lookahead])
        sweep.finish_job(job)
    for store in sweep.finished_runs:
        rankings = sweep.show_rankings(store, jobs[0])
        sweep.register_winners(store, jobs[0].ranking_metric, rankings)
        reporter.show("", *describe_sweep_view(store, sweep.id))
    if failed_names := sweep.failed_names:
        raise FitError(
            f"{len(failed_names)} of {len(jobs)} jobs failed: {format_list(failed_names)}."
        )


class _Sweep:
    """The state of a sweep in progress."""

    def __init__(self, executor: Executor, reporter: Reporter) -> None:
        self.id = uuid.uuid4().hex[:8]
        self.executor = executor
        self.reporter = reporter
        self.open_store = cache(Store)
        self.list_resumable_runs = cache(_list_resumable_runs)
        self.datasets: dict[str, Dataset] = {}  # by the repr of their settings
        self.running: dict[str, RunningEvaluation] = {}  # by job name
        self.finished_runs: dict[Store, list[Run]] = defaultdict(list)  # also the resumed ones
        self.evaluated: dict[str, EvaluatedRun] = {}  # by run id; only those that this sweep fitted
        self.registry_names: dict[str, str | None] = {}  # by run id
        self.failed_names: list[str] = []

    def load_dataset(self, data: Data) -> Dataset:
        """Return the dataset for `data`, loading it and showing its notes only once."""
        if (key := repr(data)) not in self.datasets:
            self.datasets[key] = load_dataset(data)
            self.reporter.show(*self.datasets[key].notes, *self.datasets[key].cautions)
        return self.datasets[key]

    def prepare_job(self, name: str, settings: Train) -> TrainingRun | None:
        """Return the planned job; None if it is invalid, or an earlier run has finished it."""
        store = self.open_store(settings.tracking)
        try:
            dataset = self.load_dataset(settings.data)
            job = TrainingRun.from_settings(name, settings, dataset, self.id)
        except DiabetesError as error:
            header = build_evaluation_header(name, settings, None, self.id)
            writer.end_run(store, writer.start_run(store, header), "FAILED", str(error), header)
            self._report_failure(name, error)
            return None
        earlier_run = self.list_resumable_runs(store).get(job.header.tags["job"])
        if earlier_run and settings.resume:
            self.reporter.show(
                f"{name}: skipped, finished as run {earlier_run.id} (see resume=false)."
            )
            writer.join_sweep(store, earlier_run, self.id)
            self._add_run(store, replace(earlier_run, name=name), job)
            return None
        return job

    def submit_jobs(self, jobs: Sequence[TrainingRun]) -> None:
        """Start those of `jobs` that are not running yet."""
        for job in jobs:
            if job.name not in self.running:
                self.running[job.name] = job.submit(self.executor, self.reporter)

    def finish_job(self, job: TrainingRun) -> None:
        """Wait for `job`, log it, and show its score or its error."""
        store = self.open_store(job.settings.tracking)
        try:
            result = job.log_result(lambda: self._collect_result(job), store)
        except DiabetesError as error:
            self._report_failure(job.name, error)
            return
        if not job.dataset.is_leaky:
            evaluated = EvaluatedRun.from_evaluation(str(result.run_id), job.header, result)
            self.evaluated[evaluated.run.id] = evaluated
            self._add_run(store, evaluated.run, job)
        metric = job.settings.ranking_metric
        score = format_interval(result.performance.scores[metric])
        line = f"{job.name}: {METRICS[metric].title} {score}."
        if codes := dict.fromkeys(caution.code for caution in result.fit_cautions):
            line += f" Cautions: {format_list(codes)}."
        self.reporter.show(line, *(c for c in result.fit_cautions if c.code == REPORT_FAILED_CODE))

    def show_rankings(self, store: Store, settings: Train) -> list[Ranking]:
        """Show and return a leaderboard for each set of paired runs in `store`."""
        runs = self.finished_runs[store]
        remaining = runs
        rankings = []
        while remaining:
            paired = list(compress(remaining, find_paired_runs([run.tags for run in remaining])))
            remaining = [run for run in remaining if run not in paired]
            if len(paired) == 1 and len(runs) > 1:
                continue
            evaluated = [
                self.evaluated.get(run.id) or EvaluatedRun.from_store(store, run) for run in paired
            ]
            ranking = rank_runs(evaluated, settings.ranking_metric, settings.seed, settings.margin)
            comparison = Comparison(ranking, paired[0].params["data.target"])
            self.reporter.show(build_leaderboard_section(ranking), comparison.answer)
            rankings.append(ranking)
        return rankings

    def register_winners(self, store: Store, metric: str, rankings: Sequence[Ranking]) -> None:
        """Under each requested registry name, register the best run by `metric`."""
        runs_by_name: dict[str, list[Run]] = defaultdict(list)
        for run in self.finished_runs[store]:
            if name := self.registry_names[run.id]:
                runs_by_name[name].append(run)
        for name, runs in runs_by_name.items():
            winner = select_best_run(runs, metric)
            uri = register_model(store, winner.id, name)
            self.reporter.show(*_describe_registration(winner, uri, metric, rankings))

    def _collect_result(self, job: TrainingRun) -> Evaluation:
        try:
            return self.running.pop(job.name).collect_result()
        except WorkerLostError:
            # A dead worker fails every pending task. Retried alone, only the culprit fails again.
            self.running.clear()
            return job.submit(self.executor, self.reporter).collect_result()

    def _add_run(self, store: Store, run: Run, job: TrainingRun) -> None:
        self.finished_runs[store].append(run)
        self.registry_names[run.id] = job.settings.register_as

    def _report_failure(self, name: str, error: DiabetesError) -> None:
        self.failed_names.append(name)
        self.reporter.show(f"{name}: FAILED. {error}")


def _list_resumable_runs(store: Store) -> dict[str, Run]:
    """Return the newest finished run that has a report, by job fingerprint."""
    writer.close_abandoned(store)
    return {run.tags["job"]: run for run in reversed(store.list_runs()) if run.has_report}


def _describe_registration(
    winner: Run, uri: str, metric: str, rankings: Sequence[Ranking]
) -> Iterator[str]:
    """Say which run was registered, and whether it differs from the recommended one."""
    ranking = next((r for r in rankings if winner.id in r.leaderboard["run_id"].tolist()), None)
    yield (
        f"Registered {winner.name} (run {winner.id}), the winner by {METRICS[metric].title}. "
        f"It is {uri}."
    )
    if ranking and (recommended := ranking.runs[ranking.recommended]).run_id != winner.id:
        yield (
            f"The recommended run, {recommended.name}, was not registered. To register it, repeat "
            f"the sweep with only that run's values. Other commands take run={recommended.run_id}."
        )
