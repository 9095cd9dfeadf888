"""The results of `diabetes.evaluate` and `diabetes.compare_results`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

import pandas as pd

from diabetes.api.display import NotebookDisplay
from diabetes.api.estimator import ScikitLearnModel
from diabetes.errors import ConfigError, suggest_names
from diabetes.evaluation.results import Evaluation
from diabetes.reporting.blocks import Section
from diabetes.reporting.comparison_report import Comparison
from diabetes.reporting.sections.leaderboard import build_leaderboard_section
from diabetes.reporting.sections.performance import build_train_test_table
from diabetes.settings.commands import Train
from diabetes.stats.leaderboard import Ranking
from diabetes.tracking.fingerprints import build_evaluation_header
from diabetes.tracking.record import Header
from diabetes.tracking.run_names import make_distinct_names
lazy from diabetes.commands.run_selection import find_paired_runs
lazy from diabetes.reporting.training_report import build_summary, render_report_files
lazy from diabetes.tracking.ranked_runs import EvaluatedRun

SUMMARY_METRICS = ("roc_auc", "average_precision", "recall", "specificity", "precision", "brier")


@dataclass(frozen=True, repr=False)
class Result(NotebookDisplay, Evaluation):
    """An evaluation, with its `report` and its `figures`."""

    settings: Train = field(kw_only=True)
    _REPORT_NAME = "report.html"

    @classmethod
    def from_evaluation(cls, evaluation: Evaluation, settings: Train) -> Self:
        values = {
            attribute.name: getattr(evaluation, attribute.name) for attribute in fields(evaluation)
        }
        return cls(**values, settings=settings)

    @cached_property
    def model(self) -> ScikitLearnModel:
        return ScikitLearnModel.from_model(self.final.model)

    def _build_summary(self) -> Section:
        scores = {k: v for k, v in self.performance.scores.items() if k in SUMMARY_METRICS}
        hint = "See also .report, .figures, .metrics, .notes and .model."
        run = f"Logged as run {self.run_id}. " if self.run_id else ""
        table = build_train_test_table(
            scores, self.train_scores, self.performance.predictions.metrics
        )
        summary = build_summary(self)
        return Section(self.settings.label, [*summary, table, run + hint])

    def _render_files(self) -> Mapping[str, bytes]:
        return render_report_files(self.settings.label, self)


@dataclass(frozen=True, repr=False)
class ComparedResults(NotebookDisplay):
    """A ranking of results, with its `report` and its `figures`."""

    _comparison: Comparison
    _REPORT_NAME = "comparison.html"

    @classmethod
    def from_results(
        cls,
        results: Sequence[Result],
        names: Sequence[str],
        metric: str,
        seed: int,
        margin: float | None,
    ) -> Self:
        """Rank `results` by `metric`. If `names` is empty, name them by their settings."""
        first = results[0]
        headers = [_build_header(result) for result in results]
        names = names or make_distinct_names(
            [(header.name, header.all_params) for header in headers]
        )
        is_paired = find_paired_runs([header.tags for header in headers])
        for name, result, paired in zip(names, results, is_paired, strict=True):
            if result.dataset.is_leaky:
                raise ConfigError(f"{name} is leaky, as its table was oversampled. Leave it out.")
            if not paired:
                raise ConfigError(
                    f"{names[0]} and {name} have different data or folds, so they cannot be "
                    "paired. Evaluate them with the same frame, cv and seed."
                )
        if metric not in (scores := first.performance.scores):
            raise ConfigError(f"There is no metric {metric}. {suggest_names(metric, scores)}")
        ranked_runs = [
            EvaluatedRun.from_evaluation(result.run_id or name, header, result).to_ranked_run(name)
            for name, result, header in zip(names, results, headers, strict=True)
        ]
        ranking = Ranking.from_runs(ranked_runs, metric, seed, margin)
        return cls(Comparison(ranking, first.model.schema.outcome.name))

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The rows of leaderboard.csv, best first."""
        return self._comparison.ranking.leaderboard

    @property
    def recommended(self) -> str:
        """The name of the simplest result whose score is within the margin of the best."""
        ranking = self._comparison.ranking
        return ranking.runs[ranking.recommended].name

    @property
    def resampling(self) -> pd.DataFrame:
        """The rows of resampling.csv: each sampler against none."""
        return self._comparison.effects

    @property
    def verdict(self) -> str:
        """Whether resampling helped; empty if no result resampled."""
        return self._comparison.verdict

    def _build_summary(self) -> Section:
        answer = self._comparison.answer
        leaderboard = build_leaderboard_section(self._comparison.ranking)
        hint = "See also .leaderboard, .resampling, .report and .figures."
        return Section(answer.title, [*answer.blocks, *leaderboard.blocks, hint])

    def _render_files(self) -> Mapping[str, bytes]:
        return self._comparison.render_files()


def _build_header(result: Result) -> Header:
    settings = result.settings
    table_fingerprint = result.dataset.table_fingerprint
    return build_evaluation_header(settings.label, settings, result.plan, None, table_fingerprint)
