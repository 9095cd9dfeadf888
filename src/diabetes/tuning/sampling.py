"""Sampling of the next trials' parameter values with Optuna."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna import distributions
from optuna.trial import TrialState

from diabetes.settings.method import Method, Params, Range
from diabetes.stats.metrics import METRICS
from diabetes.tuning.results import Trial

_verbosity_lock = threading.Lock()


def create_study(**options: Any) -> optuna.Study:
    """Call `optuna.create_study(**options)` without its INFO message, and restore the log level."""
    with _verbosity_lock:
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            return optuna.create_study(**options)
        finally:
            optuna.logging.set_verbosity(verbosity)


def propose_params(
    method: Method, past_trials: Sequence[Trial], count: int, seed: int, column_count: int
) -> list[Params]:
    """Return the parameter values of the next `count` trials.

    The study is rebuilt on each call, so any worker can run it.

    Args:
        method: The search space, starting points and tuning settings.
        past_trials: The trials so far, in order.
        count: The number of trials to propose.
        seed: The seed of the search.
        column_count: The number of encoded columns, for a range with `high="columns"`.
    """
    space = method.space
    tuning = method.tuning
    search_space = {
        key: _make_distribution(search_range, column_count) for key, search_range in space.items()
    }
    if tuning.method == "tpe" and len(past_trials) >= tuning.warmup:
        study = _build_tpe_study(method, past_trials, search_space, seed)
        first_index = len(past_trials)
    else:  # random sampling ignores scores, so replaying the seed reproduces the past trials
        study = create_study(sampler=optuna.samplers.RandomSampler(seed=seed))
        first_index = 0
    for point in get_starting_points(method)[first_index:]:
        study.enqueue_trial(_encode_params(point, space))
    proposals = [
        study.ask(search_space).params for _ in range(first_index, len(past_trials) + count)
    ][-count:]
    return [
        {key: _decode_value(proposal[key], search_range) for key, search_range in space.items()}
        for proposal in proposals
    ]


def _build_tpe_study(
    method: Method, past_trials: Sequence[Trial], search_space: dict[str, Any], seed: int
) -> optuna.Study:
    """Return a TPE study of `past_trials`, each at its best candidate's values.

    With the proposed values instead, more boosting rounds would never score worse, and TPE would
    drift towards the most expensive fits.
    """
    sampler_seed = int(np.random.SeedSequence([seed, len(past_trials)]).generate_state(1)[0])
    sampler = optuna.samplers.TPESampler(seed=sampler_seed, n_startup_trials=method.tuning.warmup)
    study = create_study(direction="maximize", sampler=sampler)
    sign = METRICS[method.tuning.metric].sign
    study.add_trials(
        optuna.trial.create_trial(
            state=TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED,
            value=sign * trial.score,
            params=_encode_params(trial.params, method.space),
            distributions=search_space,
            intermediate_values={trial.inner_folds: sign * trial.score},  # ranks pruned trials
        )
        for trial in past_trials
        if trial.state != "failed"
    )
    return study


def get_starting_points(method: Method) -> list[Params]:
    """Return the distinct starting points of `method.model`, restricted to the search space."""
    points: list[Params] = []
    for start in method.model.start:
        point = {
            f"model.{key}": start[key]
            for key, search_range in method.model.searched.items()
            if key in start and start[key] in search_range
        }
        if point and point not in points:
            points.append(point)
    return points


def _make_distribution(search_range: Range, column_count: int) -> distributions.BaseDistribution:
    if search_range.choices:  # by index, because Optuna accepts only scalar choices
        return distributions.CategoricalDistribution(range(len(search_range.choices)))
    high = column_count if search_range.high == "columns" else search_range.high
    assert search_range.low is not None
    assert high is not None
    if isinstance(search_range.low, int) and isinstance(high, int):
        low = min(search_range.low, high)
        return distributions.IntDistribution(
            low, high, search_range.log, int(search_range.step or 1)
        )
    return distributions.FloatDistribution(
        search_range.low, high, search_range.log, search_range.step
    )


def _encode_params(params: Params, space: dict[str, Range]) -> Params:
    return {
        key: space[key].choices.index(value) if space[key].choices else value
        for key, value in params.items()
    }


def _decode_value(value: Any, search_range: Range) -> Any:
    return search_range.choices[value] if search_range.choices else value
