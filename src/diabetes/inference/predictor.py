"""The `Predictor` protocol, and its implementation for a pipeline of steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from .cells import Array
from .estimators import SerializedEstimator, compute_raw_score, iter_estimators
from .storage import iter_steps, load_step, save_step

__all__ = ["PipelinePredictor", "Predictor", "compute_raw_score"]


class Predictor(Protocol):
    """A fitted model that maps a schema's encoded matrix to uncalibrated scores."""

    def predict_raw(self, X: Array) -> Array:
        """Return the positive class probability, or an SVM's margin, for each row of `X`."""

    def select_columns(self, column_indices: Sequence[int], fill_values: Sequence[float]) -> Self:
        """Return a predictor whose input has only the columns at `column_indices`.

        The other columns must not affect the scores. They take their values from `fill_values`,
        which has one entry per original column.
        """

    def iter_estimators(self) -> Iterator[Any]:
        """Yield its stored steps at any depth, and the estimators inside serialized ones."""

    def save(self, directory: Path, /) -> dict[str, Any]:
        """Write any files into `directory`, and return the entry for model.json."""


@dataclass(frozen=True)
class PipelinePredictor:
    """Preprocessing steps and a classifier.

    In cross-validation, `pipeline` is scikit-learn's. The final model's is converted to a `Chain`
    by `learners.conversion`, and only that form can be saved.
    """

    pipeline: Any
    column_indices: Sequence[int] = ()  # set by `select_columns`; empty if every column is an input
    fill_values: Sequence[float] = ()

    def pad_columns(self, X: Array) -> Array:
        """Return `X` with the columns that `select_columns` removed restored from `fill_values`."""
        if not self.column_indices:
            return X
        padded = np.tile(self.fill_values, (len(X), 1))
        padded[:, self.column_indices] = X
        return padded

    def select_columns(self, column_indices: Sequence[int], fill_values: Sequence[float]) -> Self:
        return replace(self, column_indices=column_indices, fill_values=fill_values)

    def predict_raw(self, X: Array) -> Array:
        scores = compute_raw_score(self.pipeline, self.pad_columns(X))
        if np.isnan(scores).any() and np.isnan(X).any():
            raise ValueError(
                "The model cannot score a row with a missing number, because it has no imputer. "
                "Fill in the missing values, or train it with preprocess=standard."
            )
        return scores

    def iter_estimators(self) -> Iterator[Any]:
        for step in iter_steps(self.pipeline):
            yield step
            if isinstance(step, SerializedEstimator):
                yield from iter_estimators(step.estimator)

    def save(self, directory: Path) -> dict[str, Any]:
        return {
            "kind": "pipeline",
            "pipeline": save_step(self.pipeline, directory),
            "column_indices": list(self.column_indices),
            "fill_values": list(self.fill_values),
        }

    @classmethod
    def load(cls, entry: dict[str, Any], directory: Path) -> Self:
        pipeline = load_step(entry["pipeline"], directory)
        return cls(pipeline, entry["column_indices"], entry["fill_values"])
