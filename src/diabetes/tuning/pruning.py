"""Concurrent fold-by-fold evaluation of trials, with pruning against the best candidate."""

from dataclasses import dataclass, field

from diabetes.errors import FitError
from diabetes.inference.cells import Array
from diabetes.settings.method import Params
from diabetes.stats.metrics import METRICS
from diabetes.tuning.inner_folds import InnerFolds
from diabetes.tuning.results import Trial


@dataclass(frozen=True)
class Candidate:
    """One set of parameter values, with its results on the inner folds evaluated so far."""

    params: Params
    scores: list[float] = field(default_factory=list)  # one per fold; higher is better
    raw: list[Array] = field(default_factory=list)

    @property
    def total(self) -> float:
        return sum(self.scores)


class TrialState:
    """A running trial: the unpruned candidates that share its fits, and the best of them."""

    def __init__(self, params: Params, inner: InnerFolds) -> None:
        self.params = params
        self.inner = inner
        self.error = ""
        self.active_candidates = [
            Candidate(candidate_params) for candidate_params in inner.reuse.list_candidates(params)
        ]
        self.best = self.active_candidates[-1]

    @property
    def is_complete(self) -> bool:
        return not self.error and len(self.best.scores) == len(self.inner.splits)

    async def run(self, folds: range) -> None:
        """Score the active candidates on `folds`. A `FitError` marks the trial as failed."""
        candidates = [candidate.params for candidate in self.active_candidates]
        try:
            fold_results = await self.inner.workers.gather(
                self.inner.score_candidates(fold, candidates) for fold in folds
            )
        except FitError as error:
            self.active_candidates = []
            self.error = str(error)
            return
        for fold_result in fold_results:
            for candidate, (score, raw) in zip(self.active_candidates, fold_result, strict=True):
                candidate.scores.append(score)
                candidate.raw.append(raw)
        self.best = max(self.active_candidates, key=lambda candidate: candidate.total)

    def as_trial(self) -> Trial:
        """Return the trial's record, with scores in the metric's original sign."""
        if self.error:
            return Trial(self.params, "failed", error=self.error)
        sign = METRICS[self.inner.method.tuning.metric].sign
        scores = self.best.scores
        return Trial(
            self.best.params,
            "complete" if self.is_complete else "pruned",
            sign * self.best.total / len(scores),
            len(scores),
            fold_scores=[sign * score for score in scores],
        )


async def evaluate_with_pruning(
    trials: list[TrialState], inner: InnerFolds, incumbent: Candidate | None
) -> None:
    """Evaluate `trials` on the `inner` folds, pruning candidates after each fold.

    A candidate is pruned once its total score does not exceed that of `incumbent`, or of an earlier
    entry of `trials`, on the same folds. Nothing is pruned if `incumbent` is None or `tuning.prune`
    is false. Optuna's pruners compare with all earlier trials, and fitted 25% more models for the
    same test score.
    """
    folds = range(len(inner.splits))
    if incumbent is None or not inner.method.tuning.prune:
        await inner.workers.gather(trial.run(folds) for trial in trials)
        return
    for fold in folds:
        trials = [trial for trial in trials if trial.active_candidates]
        await inner.workers.gather(trial.run(folds[fold : fold + 1]) for trial in trials)
        best_total = sum(incumbent.scores[: fold + 1])
        for trial in trials:
            trial.active_candidates = [
                candidate for candidate in trial.active_candidates if candidate.total > best_total
            ]
            best_total = trial.best.total if trial.active_candidates else best_total
