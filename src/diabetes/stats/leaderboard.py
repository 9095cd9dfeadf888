"""Ranking of paired runs, their differences from the best, and the recommended run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from diabetes.stats import paired_comparison
from diabetes.stats.estimate import Estimate, Estimates
from diabetes.stats.estimators import compute_metric
from diabetes.stats.margins import MarginVerdict, classify_loss, get_default_margin
from diabetes.stats.metrics import METRICS
from diabetes.stats.paired_comparison import ComparedRun, PairedComparison

DIFFERENCE_COLUMNS = ["difference", "difference_low", "difference_high"]
# Model families by increasing complexity. Blends and custom models rank after all of them.
MODEL_FAMILIES = (
    ("dummy",),
    ("score",),
    ("points",),
    ("logreg", "svm_linear", "nb"),
    ("gam", "tree"),
    ("gb", "gb_classic", "lightgbm", "rf", "et", "svm", "mlp"),
)


@dataclass(frozen=True)
class RankedRun:
    """A run, with the attributes besides its predictions that affect its rank."""

    run: ComparedRun
    has_target_leakage: bool  # whether it has a caution about target leakage
    predictor_count: int  # their number; 0 if the run did not record it
    threshold_risk: float

    @property
    def family_rank(self) -> int:
        ranks = (rank for rank, names in enumerate(MODEL_FAMILIES) if self.run.model in names)
        return next(ranks, len(MODEL_FAMILIES))

    def is_simpler_than(self, other: RankedRun) -> bool:
        """Compare by model family, then by predictor count if both have one, then by sampler."""
        has_counts = bool(self.predictor_count and other.predictor_count)

        def get_complexity(ranked: RankedRun) -> tuple[int, int, bool]:
            predictor_count = ranked.predictor_count if has_counts else 0
            return ranked.family_rank, predictor_count, ranked.run.sampler != "none"

        return get_complexity(self) < get_complexity(other)


def find_best_index(scores: Sequence[float], has_leakage: Sequence[bool], metric: str) -> int:
    """Return the index of the best of `scores`. A run that `has_leakage` wins only if all do."""
    return int(np.lexsort((-METRICS[metric].sign * np.array(scores), has_leakage))[0])


@dataclass(frozen=True)
class Ranking:
    """Paired runs in order of `metric`."""

    metric: str
    ranked_runs: list[RankedRun]  # in the order of `leaderboard`
    leaderboard: pd.DataFrame  # best first, with the runs that cannot win at the end
    corrected_score: float  # the best score, corrected for selection bias
    candidate_count: int  # the number of runs that were eligible to win
    margin: float  # the loss in `metric` that a simpler run may cost
    verdicts: list[MarginVerdict]  # of each candidate against the best, which is first

    @classmethod
    def from_runs(
        cls, runs: Sequence[RankedRun], metric: str, seed: int, margin: float | None = None
    ) -> Self:
        """Rank paired runs. A `margin` of None stands for the default of `metric`."""
        runs = [replace(ranked, run=_rescore_run(ranked.run, metric)) for ranked in runs]
        eligible = [ranked.run for ranked in runs if not ranked.has_target_leakage]
        excluded = [ranked.run for ranked in runs if ranked.has_target_leakage]
        if not eligible:
            eligible = excluded
            excluded = []
        table = paired_comparison.build_leaderboard(eligible, metric)
        best_score = float(table["score"].iloc[0])
        if margin is None:
            margin = get_default_margin(metric, best_score)
        losses = [_get_loss(table, index, metric) for index in range(1, len(table))]
        verdicts = [MarginVerdict.WITHIN, *(classify_loss(loss, margin) for loss in losses)]
        table["tied_with_best"] = [verdict.is_within for verdict in verdicts]
        if excluded:  # listed, but not tested against the best
            excluded_table = paired_comparison.build_leaderboard(excluded, metric).loc[
                :, :"seconds"
            ]
            table = pd.concat(
                [table, excluded_table.assign(tied_with_best=False)], ignore_index=True
            )
        by_id = {ranked.run.run_id: ranked for ranked in runs}
        ordered = [by_id[run_id] for run_id in table["run_id"]]
        table["giveaway"] = [ranked.has_target_leakage for ranked in ordered]
        corrected = best_score
        if len(eligible) > 1:
            predictions = [run.predictions for run in eligible]
            corrected = paired_comparison.estimate_corrected_best_score(predictions, metric, seed)
        return cls(metric, ordered, table, corrected, len(eligible), margin, verdicts)

    @property
    def runs(self) -> list[ComparedRun]:
        return [ranked.run for ranked in self.ranked_runs]

    @property
    def recommended(self) -> int:
        """The index of the simplest run whose score is within `margin` of the best.

        A dummy model is a baseline, so it is eligible only as the best run.
        """
        eligible = [
            index
            for index, verdict in enumerate(self.verdicts)
            if verdict.is_within and (index == 0 or self.runs[index].model != "dummy")
        ]
        simplest = eligible[0]
        for index in eligible[1:]:
            if self.ranked_runs[index].is_simpler_than(self.ranked_runs[simplest]):
                simplest = index
        return simplest

    def get_difference(self, index: int) -> Estimate:
        """Return the paired difference of run `index` minus the best run."""
        return Estimate(*self.leaderboard[DIFFERENCE_COLUMNS].iloc[index])


def _rescore_run(run: ComparedRun, metric: str) -> ComparedRun:
    """Return `run` with the score that its predictions give, as its paired differences use.

    An earlier release may have logged another estimator's value, whose interval is then shifted.
    An undefined PPV or NPV counts as 0.
    """
    stored = run.scores[metric]
    value = float(np.nan_to_num(compute_metric(run.predictions, metric)))
    if np.isclose(value, stored.value, rtol=1e-9):
        return run
    shifted_limits = np.array([stored.low, stored.high]) + value - stored.value
    low, high = shifted_limits.clip(METRICS[metric].low, METRICS[metric].high).tolist()
    return replace(run, scores={**run.scores, metric: Estimate(value, low, high)})


def _get_loss(table: pd.DataFrame, index: int, metric: str) -> Estimate:
    """Return how much worse than the best run `index` is, whichever direction `metric` has."""
    value, *limits = -METRICS[metric].sign * table[DIFFERENCE_COLUMNS].iloc[index]
    return Estimate(value, min(limits), max(limits))


@dataclass(frozen=True)
class Differences:
    """The paired differences from the best run in ROC AUC, Brier score and net benefit."""

    threshold: float  # the best run's, at which net benefit is compared; NaN for several classes
    by_run: dict[str, Estimates]  # each other candidate, minus the best


def compute_differences_from_best(ranking: Ranking) -> Differences:
    """Return each other candidate of `ranking` minus its best run."""
    runs = ranking.runs[: ranking.candidate_count]
    threshold = float(np.clip(ranking.ranked_runs[0].threshold_risk, 0.001, 0.99))
    held_out = [run.predictions for run in runs]
    paired = {
        "roc_auc": PairedComparison.from_predictions(held_out, "roc_auc"),
        "brier": PairedComparison.from_predictions(held_out, "brier"),
    }
    if not np.isnan(threshold):
        binary = [predictions.one_vs_rest[0] for predictions in held_out]
        paired["net_benefit"] = PairedComparison.from_net_benefit(binary, threshold)
    indices = np.arange(1, len(runs))
    tables = {}
    for name, comparison in paired.items():
        differences = comparison.compute_differences(indices, np.zeros_like(indices))
        tables[name] = differences[["difference", "low", "high"]].to_numpy()
    by_run: dict[str, Estimates] = {
        run.name: {name: Estimate(*table[index]) for name, table in tables.items()}
        for index, run in enumerate(runs[1:])
    }
    return Differences(threshold, by_run)
