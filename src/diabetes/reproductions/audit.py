"""The leakage audit: the score inflation from each common leak, on real and shuffled outcomes."""

from collections.abc import Callable

import pandas as pd

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dataset import load_dataset
from diabetes.commands import outputs
from diabetes.errors import ConfigError, FitError
from diabetes.evaluation.fold_training import FoldResult, submit_training_jobs
from diabetes.evaluation.plan import Plan, make_plan
from diabetes.execution.batch import submit_calls
from diabetes.execution.executors import Executor, WorkerLostError
from diabetes.inference.formatting import format_number
from diabetes.outcomes.base import Feature
from diabetes.preprocessing.factory import build_step
from diabetes.preprocessing.resampling import ClassWeight
from diabetes.reporting.blocks import Figure, Section, Table
from diabetes.reporting.renderers import html, spreadsheet
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.reproductions import leaky, plots
from diabetes.settings.commands import Audit
from diabetes.settings.method import Method
from diabetes.stats.metrics import METRICS
from diabetes.stats.predictions import BasePredictions
from diabetes.tracking import writer
from diabetes.tracking.fingerprints import build_leaky_header
from diabetes.tracking.record import Record
from diabetes.tracking.store import Store

# A function that returns a protocol's scores, or the reason why the protocol does not apply.
LazyScores = Callable[[], pd.Series] | str

PROTOCOLS = {
    "leak_free": "Leak-free",
    "resample_before_split": "Resampling before the split",
    "preprocess_before_split": "Preprocessing and selecting before the split",
    "score_resampled_rows": "Scoring on resampled rows",
    "tuning_score": "Reporting the tuning score",
    "best_fold": "Reporting the best fold",
    "straddling_rows": "Letting duplicates or patients straddle folds",
}


def audit_method(settings: Audit, executor: Executor, display: Reporter) -> None:
    """Run the audit that `settings` describe, show it on `display`, and record and save it."""
    outputs.check_output_path(settings.output, is_directory=True)
    outputs.check_replaceable(settings.output, ["audit.csv", "audit.png", "audit.html"], "audit")
    dataset = load_dataset(settings.data)
    metric = settings.ranking_metric
    dataset.cohort.outcome_type.require(Feature.AUDIT, "The audit")
    for role in dataset.cohort.roles:
        raise ConfigError(
            f"The audit resamples before it splits, and synthetic rows have no {role}. Use "
            f"cv=nested, and name the column in data.drop instead of data.{role}."
        )
    display.show(*dataset.notes, *dataset.cautions)
    plans = {
        "real": make_plan(dataset.cohort, settings),
        "shuffled": make_plan(leaky.shuffle_outcomes(dataset.cohort, settings.seed), settings),
    }
    store = Store(settings.tracking)
    header = build_leaky_header(f"audit-{settings.label}", "audit", settings)
    with writer.track_run(store, header) as run_id:
        audits = {outcomes: _Audit(plan, executor, display) for outcomes, plan in plans.items()}
        protocols = {outcomes: audit.submit_protocols() for outcomes, audit in audits.items()}
        table = pd.DataFrame(
            {"protocol": protocol, "outcomes": outcomes, **_resolve_scores(scores)}
            for outcomes in plans
            for protocol, scores in protocols[outcomes].items()
        )
        table.insert(2, "score", table[metric])
        leak_free_scores = table.groupby("outcomes")["score"].transform("first")
        table.insert(3, "inflation", METRICS[metric].sign * (table["score"] - leak_free_scores))
        section = build_audit_section(table, metric)
        chart = build_audit_figure(table, metric)
        display.show(section)
        page = [section, Section("Chart", [chart]), Section("Data", dataset.notes)]
        files = {
            "audit.csv": spreadsheet.render_csv(table),
            "audit.png": chart.png,
            "audit.html": html.render_page(f"What leaks are worth: {settings.label}", page),
        }
        metrics = {
            f"{row.outcomes}/{row.protocol}/{metric}": row.score for row in table.itertuples()
        }
        outputs.publish_record(
            store, Record(header, metrics, files), settings.output, display, run_id
        )


def _resolve_scores(scores: LazyScores) -> dict[str, object]:
    if isinstance(scores, str):
        return {"note": scores}
    try:
        return {**scores(), "note": ""}
    except WorkerLostError:
        raise
    except FitError as error:  # a protocol that fails is reported, never averaged
        return {"note": str(error)}


def _average_fold_scores(predictions: list[BasePredictions]) -> pd.Series:
    return BasePredictions.concatenate(predictions).score_folds().mean()


class _Audit:
    """The leak-free run for one set of outcomes, and each leaky protocol with the same seeds."""

    def __init__(self, plan: Plan, executor: Executor, display: Reporter) -> None:
        self.plan = plan
        self.executor = executor
        self.display = display
        self.final = submit_training_jobs(executor, display, [plan.final_job])
        self.outer = submit_training_jobs(executor, display, plan.fold_jobs)

    def submit_protocols(self) -> dict[str, LazyScores]:
        """Submit each applicable protocol's fits, and return its lazy scores by protocol key."""
        cohort = self.plan.cohort
        method = self.plan.method
        (final,) = self.final.collect_results()
        outer = self.outer.collect_results()
        best_params = final.training.best
        fold_scores = BasePredictions.concatenate(
            [fold.predictions for fold in outer]
        ).score_folds()
        best_fold = (
            METRICS[method.ranking_metric].sign * fold_scores[method.ranking_metric]
        ).idxmax()
        sampler = build_step(method, "sampler", {})
        # Each protocol starts as the reason why it does not apply.
        scores: dict[str, LazyScores] = {
            "leak_free": fold_scores.mean,
            "resample_before_split": "No rows are resampled.",
            "preprocess_before_split": "Nothing is preprocessed or selected.",
            "score_resampled_rows": "No rows are resampled.",
            "tuning_score": (lambda: _average_fold_scores([final.inner]))
            if best_params
            else "Nothing is tuned.",
            "best_fold": (lambda: fold_scores.loc[best_fold])
            if len(fold_scores) > 1
            else "There is one fold.",
            "straddling_rows": "There are no duplicates and no repeated patients.",
        }
        if not isinstance(sampler, ClassWeight | None):
            scores["resample_before_split"] = self._submit_leaky_run(
                lambda: leaky.resample_before_split(cohort, method, best_params)
            )
            scores["score_resampled_rows"] = self._submit_resampled_scoring(outer)
        if any(build_step(method, group, {}) is not None for group in ("preprocess", "features")):
            scores["preprocess_before_split"] = self._submit_leaky_run(
                lambda: leaky.preprocess_before_split(cohort, method, best_params)
            )
        if cohort.is_grouped:
            scores["straddling_rows"] = self._submit_leaky_run(
                lambda: (leaky.remove_groups(cohort), method)
            )
        return scores

    def _submit_leaky_run(self, apply_leak: Callable[[], tuple[Cohort, Method]]) -> LazyScores:
        try:
            leaky_plan = make_plan(*apply_leak())
        except FitError as error:
            return str(error)
        batch = submit_training_jobs(self.executor, self.display, leaky_plan.fold_jobs)
        return lambda: _average_fold_scores([fit.predictions for fit in batch.collect_results()])

    def _submit_resampled_scoring(self, outer: list[FoldResult]) -> LazyScores:
        arguments = zip(self.plan.fold_jobs, (fold.training for fold in outer), strict=True)
        batch = submit_calls(self.executor, self.display, leaky.score_resampled, arguments)
        return lambda: _average_fold_scores(batch.collect_results())


def _split_by_outcomes(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    titled = table.set_index(table["protocol"].map(PROTOCOLS))
    return titled[titled["outcomes"] == "real"], titled[titled["outcomes"] == "shuffled"]


def build_audit_section(table: pd.DataFrame, metric: str) -> Section:
    """Return the table and summary sentence of the audit results `table`, for `metric`."""
    (real, shuffled) = _split_by_outcomes(table)
    title = METRICS[metric].title
    rows = [
        {
            "Protocol": name,
            title: format_number(row["score"]),
            "Inflation": format_number(row["inflation"], "+.3f"),
            "With shuffled outcomes": format_number(shuffled["score"][name]),
        }
        for name, row in real.iterrows()
    ]
    reasons = real["note"].mask(real["note"] == "", "With shuffled outcomes: " + shuffled["note"])
    reasons = reasons[real["score"].isna() | shuffled["score"].isna()]
    summary = f"The leak-free {title} is {real['score'].iloc[0]:.3f}."
    if real["inflation"].max() > 0:
        worst = real["inflation"].idxmax()
        summary += (
            f" The worst mistake here, {worst.lower()}, would report {real['score'][worst]:.3f}, "
            f"and {format_number(shuffled['score'][worst])} with outcomes shuffled at random."
        )
    else:
        summary += " None of these mistakes would report a better one."
    notes = "\n".join(f"{name}: {note}" for name, note in reasons.items())
    return Section("One mistake at a time", [Table(rows, notes), summary])


def build_audit_figure(table: pd.DataFrame, metric: str) -> Figure:
    """Return the chart of the audit results `table`, for `metric`."""
    real, shuffled = _split_by_outcomes(table)
    has_score = real["score"].notna()
    png = plots.plot_leakage_effects(
        real["score"][has_score], shuffled["score"][has_score], METRICS[metric].title
    )
    return Figure(png, "With shuffled outcomes there is nothing to learn.", wide=True)
