"""Fitted classifiers other than trees, stored as NumPy arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from .cells import Array

KERNEL_BATCH_SIZE = 250_000  # entries of the kernel matrix computed at once
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": np.asarray,
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda values: np.maximum(values, 0, out=values),
}


def iter_row_batches(X: Array, batch_rows: int) -> Iterator[Array]:
    """Yield consecutive views of `X`, each of at least one row."""
    batch_rows = max(batch_rows, 1)
    for start in range(0, len(X), batch_rows):
        yield X[start : start + batch_rows]


@dataclass(frozen=True, eq=False)
class DenseNetwork:
    """Fully connected layers with one output. A linear model is the case of a single layer."""

    weights: Sequence[Array]  # per layer: inputs by outputs
    biases: Sequence[Array]
    activations: Sequence[str]  # per layer: a key of ACTIVATIONS

    def predict_raw(self, X: Array) -> Array:
        for weights, bias, name in zip(self.weights, self.biases, self.activations, strict=True):
            X = X @ weights
            X += bias
            X = ACTIVATIONS[name](X)
        return X[:, 0]


@dataclass(frozen=True, eq=False)
class GaussianNaiveBayes:
    """Independent normal inputs within each class. Row 0 is the negative class."""

    priors: Array
    means: Array
    variances: Array

    def predict_raw(self, X: Array) -> Array:
        negative, positive = (
            np.log(prior)
            - 0.5 * np.log(2 * np.pi * variances).sum()
            - 0.5 * ((X - means) ** 2 / variances).sum(axis=1)
            for prior, means, variances in zip(self.priors, self.means, self.variances, strict=True)
        )
        return np.asarray(expit(positive - negative))


@dataclass(frozen=True, eq=False)
class SupportVectorMachine:
    """A kernel expansion whose raw score is the margin. Its support vectors are training rows."""

    support_vectors: Array
    coefficients: Array
    intercept: float
    kernel: Literal["rbf", "linear", "poly", "sigmoid"]
    gamma: float
    degree: int
    kernel_offset: float

    def predict_raw(self, X: Array) -> Array:
        batches = iter_row_batches(X, KERNEL_BATCH_SIZE // len(self.support_vectors))
        margins = [self._compute_kernel(batch) @ self.coefficients for batch in batches]
        return np.concatenate([[], *margins]) + self.intercept

    def _compute_kernel(self, X: Array) -> Array:
        if self.kernel == "rbf":
            # cdist subtracts before it squares, so unscaled inputs lose no precision.
            return np.asarray(np.exp(-self.gamma * cdist(X, self.support_vectors, "sqeuclidean")))
        products = X @ self.support_vectors.T
        if self.kernel == "linear":
            return np.asarray(products)
        scaled = self.gamma * products + self.kernel_offset
        return np.asarray(scaled**self.degree if self.kernel == "poly" else np.tanh(scaled))
