"""The `Search` protocol and the results of a hyperparameter search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, Self

import numpy as np

from diabetes.cohort.cohort import Cohort
from diabetes.designs.base import Design, Split
from diabetes.execution.workers import Workers
from diabetes.inference.cells import Array
from diabetes.settings.method import Params


@dataclass(frozen=True)
class OutOfFoldScores:
    """Raw scores of a training fold's original rows, each from an inner fit that excluded it."""

    index: Array  # row indices in the training fold
    fold: Array
    raw: Array

    @classmethod
    def from_splits(cls, splits: Sequence[Split], raw_scores: Sequence[Array]) -> Self:
        """Concatenate `raw_scores`, which has one array for each of the first `splits`, or none."""
        test_indices = [split.test for split in splits[: len(raw_scores)]]
        index = np.concatenate([np.array([], dtype=int), *test_indices])
        fold = np.repeat(np.arange(len(test_indices)), [len(test) for test in test_indices])
        return cls(index, fold, np.concatenate([[], *raw_scores]))


@dataclass(frozen=True)
class Trial:
    """The parameter values and the outcome of one tuning trial."""

    params: Params
    state: Literal["complete", "pruned", "failed"]
    score: float = np.nan  # the mean over the inner folds that were evaluated
    inner_folds: int = 0
    error: str = ""
    fold_scores: Sequence[float] = ()


@dataclass(frozen=True)
class SearchResult:
    """The best parameter values of one search, with its trials and out-of-fold scores."""

    name: str  # unique among a learner's searches
    best: Params
    trials: Sequence[Trial]
    inner: OutOfFoldScores  # the scores of `best`
    rows: int  # the number of rows that the trials used


class Search(Protocol):
    """A hyperparameter search on one training fold."""

    async def run(self, train: Cohort, design: Design, seed: int, workers: Workers) -> SearchResult:
        """Tune on the inner splits that `design` makes of `train`, fitting on `workers`."""
