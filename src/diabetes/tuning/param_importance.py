"""Hyperparameter importance, from a search's trials pooled over all training folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import optuna
import pandas as pd

from diabetes.inference.cells import Array
from diabetes.tuning.results import SearchResult
from diabetes.tuning.sampling import create_study

MIN_SETTINGS_PER_PARAMETER = 5  # with fewer distinct settings, importances are mostly chance


def compute_differences_from_best(search: SearchResult) -> list[float]:
    """Return each trial's score minus the best trial's on the same inner folds; NaN if it failed.

    A pruned trial was scored on the first folds only, so its mean is not comparable with a mean
    over all folds, and can exceed the best trial's.
    """
    best_trials = (t for t in search.trials if t.state == "complete" and t.params == search.best)
    best_scores = next((trial.fold_scores for trial in best_trials), ())
    return [
        trial.score - float(np.mean(best_scores[: trial.inner_folds]))
        if trial.inner_folds
        else np.nan
        for trial in search.trials
    ]


@dataclass(frozen=True)
class PooledTrials:
    """The scored trials of one search, from every training fold."""

    name: str
    values: pd.DataFrame  # one column per parameter that varied, numeric or text
    number: Array  # the 1-based trial number within its training fold
    difference: Array  # see `compute_differences_from_best`
    pruned: Array

    @classmethod
    def from_searches(cls, searches: Sequence[SearchResult]) -> Self:
        """Pool the trials of `searches`, one result per training fold, omitting failed trials."""
        trials = [trial for search in searches for trial in search.trials]
        is_scored = np.array([trial.state != "failed" for trial in trials], dtype=bool)
        values = pd.DataFrame([trial.params for trial in trials], dtype=object)[is_scored]
        for key, column in values.items():
            is_numeric = all(type(value) in (int, float) for value in column)
            values[key] = column.astype(float) if is_numeric else column.map(str)
        return cls(
            searches[0].name,
            values.loc[:, values.nunique() > 1],
            np.concatenate([np.arange(len(search.trials)) + 1 for search in searches])[is_scored],
            np.concatenate([compute_differences_from_best(search) for search in searches])[
                is_scored
            ],
            np.array([trial.state == "pruned" for trial in trials], dtype=bool)[is_scored],
        )

    def compute_importance(self, sign: float) -> dict[str, float]:
        """Return each parameter's importance by Optuna's PED-ANOVA (Watanabe 2023).

        `sign` is 1 if a higher score is better, else -1. The result is empty if there are fewer
        than two parameters or too few distinct settings.
        """
        param_count = self.values.shape[1]
        if (
            param_count < 2
            or len(self.values.drop_duplicates()) < MIN_SETTINGS_PER_PARAMETER * param_count
        ):
            return {}
        distributions: dict[str, optuna.distributions.BaseDistribution] = {
            key: optuna.distributions.FloatDistribution(0, 1)
            if column.dtype == float
            else optuna.distributions.CategoricalDistribution(column.unique().tolist())
            for key, column in self.values.items()
        }
        # Ranks, so that it does not matter whether a range was searched on a log scale.
        ranked = self.values.apply(
            lambda column: column.rank(pct=True) if column.dtype == float else column
        )
        study = create_study(direction="maximize")
        study.add_trials(
            optuna.trial.create_trial(
                params=params, distributions=distributions, value=sign * difference
            )
            for params, difference in zip(ranked.to_dict("records"), self.difference, strict=True)
        )
        return optuna.importance.get_param_importances(study)
