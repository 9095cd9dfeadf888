"""Scoring of tuning candidates on the inner folds, with each pipeline stage cached."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from diabetes.cohort.cohort import Cohort, hash_arrays
from diabetes.designs.base import Split
from diabetes.errors import FitError
from diabetes.execution.tasks import wrap_estimator_errors
from diabetes.execution.workers import Work, Workers
from diabetes.inference.cells import Array
from diabetes.inference.decision import get_default_threshold
from diabetes.preprocessing import pipeline
from diabetes.preprocessing.factory import has_margin, select_params
from diabetes.preprocessing.resampling import Resampled
from diabetes.settings.method import Method, Params
from diabetes.stats.metrics import METRICS, MetricInputs
from diabetes.tuning import staged_predictions
from diabetes.tuning.postprocessing import fit_calibrator

# A candidate's objective value (higher is better) and its raw held-out scores.
CandidateScore = tuple[float, Array]
CACHE_SIZE_PER_FOLD = 4


class InnerFolds:
    """Runs the stages of each inner-fold fit on the workers, and caches their results.

    Encoded and resampled rows are cached in `workers.cache`, so a blend's members share them.
    """

    def __init__(
        self, train: Cohort, splits: list[Split], method: Method, workers: Workers
    ) -> None:
        self.train = train
        self.splits = splits
        self.method = method
        self.workers = workers
        self.reuse = staged_predictions.choose_reuse(method)
        self.fitter = _TrialFitter(method, self.reuse, has_margin(method))
        self.can_bin = staged_predictions.can_bin_features(method)
        step_settings = (method.preprocess, method.sampler, method.model.flag_gaps, method.seed)
        rows_hash = hash_arrays(train.X, train.y, *(split.test for split in splits))
        self._shared_cache = workers.cache.setdefault(repr((rows_hash, step_settings)), {})
        self._model_cache: dict[Any, Any] = {}

    async def count_encoded_columns(self) -> int:
        """Return the number of encoded columns in the first inner fold."""
        encoded, _ = await self._get_encoded_fold(0, {})
        return int(encoded.X.shape[1])

    async def score_candidates(
        self, fold: int, candidates: list[Params], exact: bool = False
    ) -> list[CandidateScore]:
        """Score one trial's candidates on an inner fold's held-out rows, with at most one fit.

        Args:
            fold: An index into `splits`.
            candidates: Parameter values from `reuse.list_candidates`, the most expensive last.
            exact: Whether to fit the last candidate's exact values, with no reuse or approximation.

        Returns:
            The objective value and the raw scores of each candidate.
        """
        params = candidates[-1]
        y = self.train.y[self.splits[fold].test]
        if exact or not self.reuse.reusable:
            rows = await self._get_resampled_fold(fold, params)
            fitter = self.fitter.disable_reuse() if exact else self.fitter
            return await self._call_worker(fitter.fit_and_score, *rows, y, candidates)

        async def fit_scorer() -> staged_predictions.StagedScorer:
            return await self._call_worker(
                self.fitter.fit, *await self._get_resampled_fold(fold, params), candidates
            )

        scorer = await self._get_or_compute(
            self._model_cache, ("fit", fold), self.reuse.get_fit_params(params), fit_scorer
        )
        return await self._call_worker(self.fitter.score_candidates, scorer, y, candidates)

    async def _get_encoded_fold(self, fold: int, params: Params) -> tuple[pipeline.Encoded, Array]:
        def encode_fold() -> Work[tuple[pipeline.Encoded, Array]]:
            return self._call_worker(
                _encode_split, self.train, self.splits[fold], self.method, params
            )

        stage_params = select_params(params, "preprocess")
        return await self._get_or_compute(
            self._shared_cache, ("encode", fold), stage_params, encode_fold
        )

    async def _get_resampled_fold(self, fold: int, params: Params) -> tuple[Resampled, Array]:
        """Return the resampled training rows and the encoded held-out rows of `fold`."""

        async def resample_fold() -> tuple[Resampled, Array]:
            encoded, test_X = await self._get_encoded_fold(fold, params)
            if self.method.sampler.target is None:
                return pipeline.resample_rows(encoded, self.method, params), test_X
            return await self._call_worker(
                pipeline.resample_rows, encoded, self.method, params
            ), test_X

        def bin_rows() -> Work[tuple[Resampled, Array]]:
            return self._call_worker(staged_predictions.bin_features, self.method, *rows)

        stage_params = select_params(params, "preprocess", "sampler")
        rows = await self._get_or_compute(
            self._shared_cache, ("resample", fold), stage_params, resample_fold
        )
        if self.can_bin and rows[0].weights is not None:
            return await self._get_or_compute(
                self._model_cache, ("bin", fold), stage_params, bin_rows
            )
        return rows

    async def _call_worker[T](self, function: Callable[..., T], *args: Any) -> T:
        return await self.workers.call(_call_in_trial, function, *args)

    async def _get_or_compute[T](
        self,
        cache: dict[Any, Any],
        stage: tuple[str, int],
        params: Params,
        compute: Callable[[], Work[T]],
    ) -> T:
        """Return the cached result of `stage` for `params`, calling `compute` on a cache miss.

        Each stage has an LRU cache of `CACHE_SIZE_PER_FOLD` results. Without that limit, a tuned
        sampler would exhaust the memory.
        """
        stage_cache = cache.setdefault(stage, {})
        key = repr(params)
        task = stage_cache.pop(key) if key in stage_cache else self.workers.start(compute())
        stage_cache[key] = task
        if len(stage_cache) > CACHE_SIZE_PER_FOLD:
            del stage_cache[next(iter(stage_cache))]
        result: T = await task
        return result


def _call_in_trial[T](function: Callable[..., T], *args: Any) -> T:
    with wrap_estimator_errors("It raised"):
        return function(*args)


def _encode_split(
    train: Cohort, split: Split, method: Method, params: Params
) -> tuple[pipeline.Encoded, Array]:
    """Fit an encoder on the training rows of `split`, and encode them and its held-out rows."""
    encoded = pipeline.encode_rows(train.take(split.train), method, params)
    return encoded, encoded.encoder.transform(train.X[split.test])


@dataclass(frozen=True)
class _TrialFitter:
    """The picklable fitting and scoring that a worker runs for one trial in one fold."""

    method: Method
    reuse: staged_predictions.FitEachTrial
    margin: bool

    def disable_reuse(self) -> _TrialFitter:
        """Return a copy that fits each trial's exact values."""
        return _TrialFitter(self.method, staged_predictions.FitEachTrial(), self.margin)

    def fit(
        self, rows: Resampled, test_X: Array, candidates: list[Params]
    ) -> staged_predictions.StagedScorer:
        """Fit one model on `rows`, and return a scorer of `test_X` for all `candidates`."""
        model_pipeline = pipeline.fit_model(
            rows, self.method, self.reuse.get_fit_params(candidates[-1])
        )
        selector = model_pipeline.named_steps.get("features")
        X = test_X if selector is None else selector.transform(test_X)
        return self.reuse.make_scorer(model_pipeline.named_steps["model"], X, candidates)

    def score_candidates(
        self, scorer: staged_predictions.StagedScorer, y: Array, candidates: list[Params]
    ) -> list[CandidateScore]:
        """Return each candidate's objective value against the outcomes `y`, and its raw scores."""
        metric = METRICS[self.method.tuning.metric]
        threshold = get_default_threshold(self.margin).value
        scores = []
        for raw in map(scorer, candidates):
            if not np.isfinite(raw).all():
                raise FitError("The model gave scores that are not finite.")
            risk = expit(raw) if self.margin else raw
            if needs_recalibration(self.method):
                risk = fit_calibrator("sigmoid", y, raw, self.margin)(raw)
            scores.append(
                (metric.sign * metric.compute(MetricInputs(y, risk, raw >= threshold))[0], raw)
            )
        return scores

    def fit_and_score(
        self, rows: Resampled, test_X: Array, y: Array, candidates: list[Params]
    ) -> list[CandidateScore]:
        return self.score_candidates(self.fit(rows, test_X, candidates), y, candidates)


def needs_recalibration(method: Method) -> bool:
    """Return whether the tuning metric of `method` must be computed on recalibrated risks.

    A sampler inflates risks by design, so log loss or the Brier score on raw risks would favour the
    candidate that cancels the sampler.
    """
    is_resampled_and_calibrated = (
        method.sampler.target is not None and method.calibration.method != "none"
    )
    return is_resampled_and_calibrated and method.tuning.metric in ("log_loss", "brier")
