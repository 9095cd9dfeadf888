"""The result of nested cross-validation, assembled from its training jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import pandas as pd

from diabetes.caution import Caution
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dataset import Dataset
from diabetes.cohort.leakage.target_leakage import check_near_perfect_score
from diabetes.cohort.target import merge_class_cautions
from diabetes.evaluation import fit_diagnostics
from diabetes.evaluation.fit_diagnostics import check_sample_size
from diabetes.evaluation.fold_training import (
    FinalResult,
    FoldResult,
    TrainingSummary,
    submit_training_jobs,
)
from diabetes.evaluation.plan import Plan
from diabetes.evaluation.site_confounding import Confounder, describe_confounders, find_confounders
from diabetes.execution.batch import NoProgress, Progress
from diabetes.execution.executors import Executor
from diabetes.inference.blend import BlendPredictor
from diabetes.inference.model import RiskModel
from diabetes.inference.predictor import Predictor
from diabetes.learners.base import has_arbitrary_scale
from diabetes.settings.method import Params
from diabetes.stats.estimate import tabulate_estimates
from diabetes.stats.heterogeneity import Breakdown
from diabetes.stats.paired_comparison import PairedComparison
from diabetes.stats.performance import BasePerformance, Performance
from diabetes.stats.predictions import BasePredictions

TRIAL_COLUMNS = ["repeat", "fold", "search", "trial", "state", "score", "inner_folds"]


@dataclass(frozen=True)
class Evaluation:
    """A method's performance and final model. Its tables are those that a run logs."""

    dataset: Dataset
    plan: Plan
    final: FinalResult
    outer: Sequence[FoldResult]  # in the order of the plan's splits
    performance: BasePerformance[Any]
    fit_cautions: tuple[Caution, ...]  # those raised after loading the dataset
    breakdowns: Sequence[Breakdown] = ()  # by site or period, one for each binary problem
    confounders: Sequence[Confounder] = ()
    run_id: str | None = None

    @property
    def model(self) -> RiskModel:
        return self.final.model

    @property
    def binary_performance(self) -> Performance:
        """The performance, for code that applies only to binary outcomes."""
        (performance,) = self.performance.one_vs_rest
        return performance

    @property
    def breakdown(self) -> Breakdown | None:
        """The results by site or period of a binary outcome, if the design has any."""
        return self.breakdowns[0] if len(self.breakdowns) == 1 else None

    @property
    def model_cohort(self) -> Cohort:
        """The cohort with only the final model's input columns, after feature selection."""
        cohort = self.plan.cohort
        schema = self.model.schema
        if schema == cohort.schema:
            return cohort
        return replace(cohort, X=cohort.X[:, self.final.training.selected_columns], schema=schema)

    @property
    def best(self) -> Params:
        """The final model's tuned values."""
        return self.final.training.best

    @property
    def notes(self) -> tuple[str, ...]:
        """The decisions made while loading the table."""
        return self.dataset.notes

    @property
    def cautions(self) -> tuple[Caution, ...]:
        return (*self.dataset.cautions, *self.fit_cautions)

    @property
    def training_summaries(self) -> list[TrainingSummary]:
        """The final model's training summary, followed by each outer fold's."""
        return [self.final.training, *(fold.training for fold in self.outer)]

    @property
    def averaged_folds(self) -> list[FoldResult]:
        """The folds that count in the means."""
        folds = zip(self.outer, self.plan.splits, strict=True)
        return [fold for fold, split in folds if split.in_mean]

    @property
    def train_scores(self) -> dict[str, float]:
        """Each metric's mean over folds on the training rows, without synthetic ones."""
        return dict(pd.DataFrame(fold.training.train_scores for fold in self.averaged_folds).mean())

    @cached_property
    def members(self) -> pd.DataFrame:
        """A blend's members, with their weights and held-out scores."""
        return score_blend_members(
            self.model.predictor, self.averaged_folds, self.performance.averaged
        )

    @property
    def tuning_rows(self) -> int:
        """The largest row count that a search of the final model used."""
        return max((search.rows for search in self.final.training.searches), default=0)

    @property
    def seconds(self) -> float:
        """The fitting time, summed over workers."""
        return sum(log.seconds for training in self.training_summaries for log in training.logs)

    @property
    def metrics(self) -> pd.DataFrame:
        """By metric name: test, ci_low, ci_high, train and gap."""
        table = tabulate_estimates(self.performance.scores).assign(
            train=pd.Series(self.train_scores)
        )
        return table.assign(gap=table["train"] - table["test"]).rename_axis("metric")

    @property
    def calibration(self) -> pd.DataFrame:
        return tabulate_estimates(self.performance.calibration)

    @property
    def predictions(self) -> pd.DataFrame:
        return self.performance.predictions.to_frame()

    @property
    def folds(self) -> pd.DataFrame:
        """Each fold's scores, tuned values, class counts and threshold."""
        trainings = self.training_summaries[1:]
        fitted_values = pd.DataFrame(
            {**training.best, **training.class_counts, "risk_at_cut": training.threshold_risk}
            for training in trainings
        )
        tables = [
            pd.DataFrame(self._fold_keys),
            self.performance.predictions.score_folds().add_prefix("test_"),
            pd.DataFrame(training.train_scores for training in trainings).add_prefix("train_"),
            fitted_values,
        ]
        return pd.concat(tables, axis=1)

    @property
    def trials(self) -> pd.DataFrame:
        """Every trial of every search, with those of the final model as fold `final`."""
        fold_keys: list[Params] = [{"repeat": 0, "fold": "final"}, *self._fold_keys]
        rows = [
            fold_key
            | {"search": search.name, "trial": number, "state": trial.state}
            | {"score": trial.score, "inner_folds": trial.inner_folds}
            | trial.params
            | ({"error": trial.error} if trial.error else {})
            for fold_key, training in zip(fold_keys, self.training_summaries, strict=True)
            for search in training.searches
            for number, trial in enumerate(search.trials)
        ]
        return pd.DataFrame(rows, columns=None if rows else TRIAL_COLUMNS)

    @property
    def importance(self) -> pd.DataFrame:
        """By column: the mean, minimum and maximum decrease in ROC AUC when it is permuted."""
        names = [column.name for column in self.plan.cohort.schema.columns]
        drops = pd.DataFrame([fold.importance for fold in self.averaged_folds], columns=names)
        table = drops.agg(["mean", "min", "max"]).T.rename_axis("column")
        return table.sort_values("mean", ascending=False)

    @property
    def _fold_keys(self) -> list[Params]:
        return [{"repeat": split.repeat, "fold": split.fold} for split in self.plan.splits]


class RunningEvaluation:
    """A plan's submitted jobs. The final model's is submitted first, since it is the longest."""

    def __init__(self, dataset: Dataset, plan: Plan, executor: Executor, progress: Progress):
        self.dataset = dataset
        self.plan = plan
        self.batch = submit_training_jobs(executor, progress, [plan.final_job, *plan.fold_jobs])

    def collect_result(self) -> Evaluation:
        """Wait for the jobs, measure their held-out predictions, and run the diagnostics."""
        plan = self.plan
        cohort = plan.cohort
        final, *outer = cast(list[Any], self.batch.collect_results())
        performance = self._measure_performance(final, outer)
        confounders = find_confounders(self.dataset, performance.predictions)
        trainings = [result.training for result in (final, *outer)]
        problems = zip(cohort.one_vs_rest, performance.one_vs_rest, strict=True)
        leakage_cautions = (
            check_near_perfect_score(binary_cohort, binary.scores["roc_auc"].value)
            for binary_cohort, binary in problems
        )
        cautions = (
            *merge_class_cautions(cohort, leakage_cautions),
            *describe_confounders(confounders),
            *check_sample_size(plan, performance, self.dataset.cautions),
            *fit_diagnostics.check_search_bounds(plan, trainings),
            *fit_diagnostics.check_failed_fits(trainings),
            *fit_diagnostics.check_disclosure(final.model, cohort),
            *fit_diagnostics.report_serialized_estimators(final.model),
        )
        breakdowns = [binary.breakdown for binary in performance.one_vs_rest if binary.breakdown]
        return Evaluation(
            self.dataset, plan, final, outer, performance, cautions, breakdowns, confounders
        )

    def _measure_performance(
        self, final: FinalResult, outer: Sequence[FoldResult]
    ) -> BasePerformance[Any]:
        plan = self.plan
        outcome_type = plan.cohort.outcome_type
        predictions = outcome_type.predictions_class.concatenate(
            [fold.predictions for fold in outer]
        )
        in_mean = np.concatenate([np.full(len(split.test), split.in_mean) for split in plan.splits])
        performance = outcome_type.performance_class.measure(
            predictions,
            plan.design.estimate,
            final.model.calibrator,
            self.dataset.subgroups,
            final.inner,
            in_mean,
            partial(plan.design.break_down, plan.cohort),
        )
        if not has_arbitrary_scale(plan.learner):
            return performance
        # Raw scores on an arbitrary scale have no calibration and no default threshold.
        (binary,) = performance.one_vs_rest
        return replace(
            binary, uncalibrated={}, recalibrated=False, at_default_threshold=binary.predictions
        )


def evaluate_in_process(dataset: Dataset, plan: Plan) -> Evaluation:
    """Evaluate `plan` synchronously, without worker processes."""
    return RunningEvaluation(dataset, plan, Executor(), NoProgress()).collect_result()


def score_blend_members(
    blend: Predictor, folds: Sequence[FoldResult], held_out: BasePredictions
) -> pd.DataFrame:
    """Compare a blend with each of its members on the held-out rows.

    Args:
        blend: The final model's predictor. The table is empty unless it is a blend.
        folds: The outer folds that count in the means.
        held_out: The blend's predictions in `folds`.

    Returns:
        By member: its final `weight`, its `roc_auc`, and as `lead` the blend's ROC AUC minus the
        member's, with paired 95% limits.
    """
    if not isinstance(blend, BlendPredictor):
        return pd.DataFrame()
    names = [member.name for member in blend.members]
    member_scores = [np.concatenate([fold.member_raw[name] for fold in folds]) for name in names]
    paired = PairedComparison.from_predictions(
        [replace(held_out, risk=raw) for raw in (held_out.raw_score, *member_scores)], "roc_auc"
    )
    differences = paired.compute_differences(
        np.zeros(len(names), dtype=int), np.arange(len(names)) + 1
    )
    columns = {
        "weight": [member.weight for member in blend.members],
        "roc_auc": paired.scores[1:],
        "lead": differences["difference"].to_numpy(),
        "lead_low": differences["low"].to_numpy(),
        "lead_high": differences["high"].to_numpy(),
    }
    return pd.DataFrame(columns, index=pd.Index(names, name="member"))
