"""The input of a leaderboard, from a stored run or from an evaluation that is still in memory."""

import ast
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from diabetes.stats.leaderboard import RankedRun
from diabetes.stats.paired_comparison import ComparedRun
from diabetes.stats.predictions import BasePredictions
from diabetes.tracking.artifacts import load_predictions
from diabetes.tracking.fingerprints import complete_header
from diabetes.tracking.metric_keys import build_evaluation_metrics, read_estimates
from diabetes.tracking.migrations.metrics import upgrade_test_metrics
from diabetes.tracking.record import Header, Run, strip_prefix
lazy from diabetes.evaluation.results import Evaluation
lazy from diabetes.tracking.store import Store


@dataclass(frozen=True)
class EvaluatedRun:
    """A training run with the held-out predictions behind its scores."""

    run: Run
    predictions: BasePredictions

    @classmethod
    def from_store(cls, store: Store, run: Run) -> Self:
        """Download the predictions of `run`, and bring its metrics to the current format."""
        predictions = load_predictions(store, run)
        return cls(upgrade_test_metrics(run, predictions), predictions)

    @classmethod
    def from_evaluation(cls, run_id: str, header: Header, result: Evaluation) -> Self:
        """Return the equivalent of logging `result` under `header` and reading it back."""
        metrics = build_evaluation_metrics(result)
        run = Run.from_header(run_id, complete_header(header, result), metrics)
        return cls(run, result.performance.averaged)

    def to_ranked_run(self, name: str) -> RankedRun:
        """Return the run as a leaderboard entry called `name`."""
        run = self.run
        compared = ComparedRun(
            run.id,
            name,
            run.params["sampler"],
            run.params["model"],
            run.tags["setup"] + run.tags["data"],
            self.predictions,
            read_estimates(run, "test/"),
            strip_prefix(run.metrics, "train/"),
            read_estimates(run, "uncalibrated/"),
            run.metrics["time/fit_seconds"],
        )
        threshold_risk = run.metrics.get("threshold/risk", math.nan)  # multiclass runs have none
        return RankedRun(compared, run.has_target_leakage, _count_predictors(run), threshold_risk)


def _count_predictors(run: Run) -> int:
    """Return the number of columns that the run's final model needs; 0 if it was not logged."""
    if selected_columns := run.params.get("best.columns"):
        with suppress(SyntaxError):  # a very long list is truncated
            return len(ast.literal_eval(selected_columns))
    return int(run.params.get("data.columns", 0))
