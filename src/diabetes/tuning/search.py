"""The Optuna hyperparameter search of one estimator on one training fold."""

from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from diabetes.cohort.cohort import Cohort
from diabetes.designs.base import Design, Split
from diabetes.designs.folds import draw_subsample_mask
from diabetes.errors import FitError
from diabetes.execution.workers import Workers
from diabetes.inference.cells import Array
from diabetes.inference.estimators import compute_raw_score
from diabetes.preprocessing.pipeline import fit_pipeline
from diabetes.settings.method import Method, Params, Range
from diabetes.stats.metrics import METRICS
from diabetes.tuning.inner_folds import InnerFolds, needs_recalibration
from diabetes.tuning.pruning import Candidate, TrialState, evaluate_with_pruning
from diabetes.tuning.results import OutOfFoldScores, SearchResult, Trial
from diabetes.tuning.sampling import get_starting_points, propose_params
from diabetes.tuning.staged_predictions import choose_reuse

MIN_EVENTS = 300  # the minimum number of minority class rows in a tuning subsample
# Trials per proposal. It is a constant so that results do not depend on the number of cores.
TRIAL_BATCH_SIZE = 4


@dataclass(frozen=True)
class EstimatorSearch:
    """One Optuna study over the search space of `method`."""

    method: Method

    @property
    def _inner_fold_overrides(self) -> Params:
        """The limits in `model.inner_most` that are below the model's pinned values."""
        model = self.method.model
        counts = {key: value for key, value in model.pinned.items() if isinstance(value, int)}
        return {key: limit for key, limit in model.inner_most.items() if counts.get(key, 0) > limit}

    async def run(self, train: Cohort, design: Design, seed: int, workers: Workers) -> SearchResult:
        """Tune on the inner splits of `train`, subsampled if it exceeds `tuning.max_rows`."""
        model = self.method.model
        inner_model = model.model_copy(update={"params": model.params | self._inner_fold_overrides})
        method = self.method.model_copy(update={"model": inner_model})
        if not method.needs_inner_folds:
            return SearchResult(model.name, {}, [], OutOfFoldScores.from_splits([], []), 0)
        minority_count = np.bincount(train.y).min()
        max_rows = max(method.tuning.max_rows, MIN_EVENTS * len(train) / minority_count)

        async def predict_out_of_fold(params: Params) -> OutOfFoldScores:
            """Fit `params` on as many inner folds as it takes to score `max_rows` held-out rows."""
            splits = design.inner_splits(train)
            split_count = (
                np.searchsorted(np.cumsum([len(split.test) for split in splits]), max_rows) + 1
            )
            fits = (
                workers.call(_predict_held_out, train, split, method, params)
                for split in splits[:split_count]
            )
            return OutOfFoldScores.from_splits(splits, await workers.gather(fits))

        if not method.space:
            return SearchResult(model.name, {}, [], await predict_out_of_fold({}), 0)
        sample = train
        if len(train) > max_rows:
            sample = train.take(draw_subsample_mask(train, max_rows / len(train), method.seed))
        folds = InnerFolds(sample, design.inner_splits(sample), method, workers)
        best, trials = await _run_trials(folds, seed)
        if sample is train:
            inner = OutOfFoldScores.from_splits(
                folds.splits, await _compute_exact_scores(best, folds)
            )
        else:  # the calibrator needs the scores of a model fitted on all rows
            inner = await predict_out_of_fold(best.params)
        return SearchResult(model.name, best.params, trials, inner, len(sample))

    def describe(self) -> str:
        """Return the methods-section sentences on the search."""
        sentences = [self._describe_trials()]
        if self.method.space:
            sentences += choose_reuse(self.method).describe()
        if self.method.needs_inner_folds:
            sentences += [
                f"In the inner folds, {key} was {limit}."
                for key, limit in self._inner_fold_overrides.items()
            ]
        return " ".join(sentences)

    def _describe_trials(self) -> str:
        space = self.method.space
        tuning = self.method.tuning
        if not space:
            return "No parameter was tuned."
        starting_points = get_starting_points(self.method)[: tuning.trials]
        preset_count = len(starting_points)

        def describe_range(key: str, search_range: Range) -> str:
            """Return the range, or only the preset values if no trial sampled from it."""
            if preset_count < tuning.trials or any(key not in point for point in starting_points):
                return str(search_range)
            return " or ".join(dict.fromkeys(str(point[key]) for point in starting_points))

        ranges = "; ".join(
            f"{k.partition('.')[2]} {describe_range(k, search_range)}"
            for k, search_range in space.items()
        )
        tpe_count = 0
        if tuning.method == "tpe":
            tpe_count = max(tuning.trials - max(preset_count, tuning.warmup), 0)
        counts = {
            "at preset values": preset_count,
            "drawn at random": tuning.trials - preset_count - tpe_count,
            "proposed by TPE": tpe_count,
        }
        breakdown = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        objective = METRICS[tuning.metric].title
        if needs_recalibration(self.method):
            objective += " after recalibration"
        noun = "trials" if tuning.trials > 1 else "trial"
        pruning = ", stopping trials that trailed" if tuning.prune and tuning.trials > 1 else ""
        return (
            f"Optuna ran {tuning.trials} {noun} ({breakdown}) for {objective} on the inner folds "
            f"({ranges}){pruning}."
        )


async def _run_trials(inner: InnerFolds, seed: int) -> tuple[Candidate, list[Trial]]:
    """Run the trials in batches: the first, the rest of the warm-up, then `TRIAL_BATCH_SIZE`.

    Returns:
        The best complete candidate, and every trial in order. Repeated values are fitted once.

    Raises:
        FitError: Every trial failed.
    """
    method = inner.method
    tuning = inner.method.tuning
    needs_column_count = any(
        search_range.high == "columns" for search_range in method.space.values()
    )
    column_count = await inner.count_encoded_columns() if needs_column_count else 0
    batch_sizes = filter(None, chain([1, tuning.warmup - 1], repeat(TRIAL_BATCH_SIZE)))
    trials_by_params: dict[str, Trial] = {}
    best: Candidate | None = None
    trials: list[Trial] = []
    while batch_size := min(next(batch_sizes), tuning.trials - len(trials)):
        batch = await inner.workers.call(
            propose_params, method, trials, batch_size, seed, column_count
        )
        new_trials = {
            repr(params): TrialState(params, inner)
            for params in batch
            if repr(params) not in trials_by_params
        }
        await evaluate_with_pruning(list(new_trials.values()), inner, best)
        for key, state in new_trials.items():
            trials_by_params[key] = state.as_trial()
            if state.is_complete and (best is None or state.best.total > best.total):
                best = state.best
        trials += [trials_by_params[repr(params)] for params in batch]
    if best is None:
        raise FitError(
            f"None of the {len(trials)} tuning trials worked. The first: {trials[0].error}"
        )
    return best, trials


async def _compute_exact_scores(best: Candidate, inner: InnerFolds) -> list[Array]:
    """Return out-of-fold scores for `best`, refitting if its trial used a raised learning rate."""
    if inner.reuse.is_exact(best.params):
        return best.raw
    fits = (
        inner.score_candidates(fold, [best.params], exact=True) for fold in range(len(inner.splits))
    )
    return [raw for ((_, raw),) in await inner.workers.gather(fits)]


def _predict_held_out(train: Cohort, split: Split, method: Method, params: Params) -> Array:
    return compute_raw_score(
        fit_pipeline(train.take(split.train), method, params), train.X[split.test]
    )
