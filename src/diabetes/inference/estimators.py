"""Support for estimator objects: in cross-validation, and custom ones with no array form."""

import os
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from scipy.sparse import issparse

from .cells import Array


@runtime_checkable
class RawScorer(Protocol):
    """A classifier of this package, as opposed to one with only scikit-learn's interface."""

    def predict_raw(self, X: Array) -> Array:
        """Return the uncalibrated probability or margin of the positive class for each row."""


def compute_raw_score(estimator: Any, X: Array) -> Array:
    """Return the positive class probability of `estimator` for `X`, or else its margin."""
    if isinstance(estimator, RawScorer):
        return np.asarray(estimator.predict_raw(X))
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X)[:, 1], dtype=float)
    return np.asarray(estimator.decision_function(X), dtype=float)


def apply_transformer(transformer: Any, X: Array) -> Array:
    """Return the transformer's output as a dense array."""
    transformed = transformer.transform(X)
    return np.asarray(transformed.toarray() if issparse(transformed) else transformed)


def iter_estimators(value: Any) -> Iterator[Any]:
    """Yield every estimator reachable from `value`, through attributes and containers."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat)
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        value = vars(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_estimators(item)
    elif hasattr(value, "estimator"):  # such as a fold of CalibratedClassifierCV
        yield from iter_estimators(value.estimator)


@dataclass(frozen=True, eq=False)
class SerializedEstimator:
    """A serialised transformer or classifier. Its first use executes the code that it refers to."""

    payload: bytes
    serializer: Literal["skops", "pickle"]
    trusted_types: Sequence[str] = ()  # what skops must load beyond its own defaults

    @cached_property
    def estimator(self) -> Any:
        if self.serializer == "skops":
            import skops.io  # a requirement only of the models that reach this line

            return skops.io.loads(self.payload, trusted=list(self.trusted_types))
        if os.environ.get("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "").lower() in ("false", "0"):
            raise PermissionError(
                "The model contains a pickled estimator, and MLFLOW_ALLOW_PICKLE_DESERIALIZATION "
                "is false. Unset it if you trust the model's author."
            )
        return pickle.loads(self.payload)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached estimator, which may not be picklable, from a worker's result."""
        return {name: value for name, value in vars(self).items() if name != "estimator"}

    def transform(self, X: Array) -> Array:
        return apply_transformer(self.estimator, X)

    def predict_raw(self, X: Array) -> Array:
        return compute_raw_score(self.estimator, X)
