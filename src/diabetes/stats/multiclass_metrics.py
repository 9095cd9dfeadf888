"""The metrics of three or more classes, under the names of the binary metrics.

Most are weighted sums of a binary metric over components, such as each class against the rest.
Their influence values are then the same weighted sums.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from diabetes.inference.cells import Array
from diabetes.stats.metrics import (
    ALL_CELLS,
    METRICS,
    BaseMetricInputs,
    Metric,
    MetricInputs,
    divide_safely,
)

ALL_ROWS = slice(None)


class BinaryComponent(NamedTuple):
    """One term of a multiclass metric: `weight` times a binary metric of some `rows`."""

    weight: float
    rows: Array | slice
    inputs: MetricInputs


class MulticlassMetricInputs(BaseMetricInputs):
    """Outcomes and decisions as class indices, and a column of risks for each class."""

    def __init__(self, y: Array, risk: Array, decision: Array, weights: Array | None = None):
        super().__init__(y, risk, decision, weights, class_count=risk.shape[1])

    @property
    def metrics(self) -> Mapping[str, Metric]:
        return MULTICLASS_METRICS

    def replace_cells(self, cells: Array) -> MulticlassMetricInputs:
        y, decision = np.divmod(np.arange(self.class_count**2), self.class_count)
        return MulticlassMetricInputs(y, np.eye(self.class_count)[decision], decision, cells)

    def to_one_vs_rest(self, label: int, rows: Array | slice = ALL_ROWS) -> MetricInputs:
        """Return `rows` as binary inputs, in which the class `label` has the cases."""
        return MetricInputs(
            self.y[rows] == label,
            self.risk[rows, label],
            self.decision[rows] == label,
            self.weights[rows],
        )

    def roc_auc(self) -> Array:
        return self.metrics["roc_auc"].compute(self)

    def accuracy(self) -> Array:
        return self.mean(self.y == self.decision)

    def f1_weighted(self) -> Array:
        classes = (self.to_one_vs_rest(label) for label in range(self.class_count))
        return np.asarray(
            sum(binary.mean(binary.y) * METRICS["f1"].compute(binary) for binary in classes)
        )

    def mcc(self) -> Array:
        """Return Gorodkin's (2004) coefficient."""
        matrix = self.cells.reshape(self.class_count, self.class_count, -1)
        observed = matrix.sum(axis=1)
        predicted = matrix.sum(axis=0)
        covariance = np.trace(matrix) * self.cells.sum(axis=0) - (observed * predicted).sum(axis=0)
        observed_variance = (observed * (observed.sum(axis=0) - observed)).sum(axis=0)
        predicted_variance = (predicted * (predicted.sum(axis=0) - predicted)).sum(axis=0)
        return divide_safely(covariance, np.sqrt(observed_variance * predicted_variance))


def _iter_macro_components(inputs: MulticlassMetricInputs) -> Iterator[BinaryComponent]:
    """Yield each class against the rest, for an unweighted mean."""
    for label in range(inputs.class_count):
        yield BinaryComponent(1 / inputs.class_count, ALL_ROWS, inputs.to_one_vs_rest(label))


def _iter_summed_components(inputs: MulticlassMetricInputs) -> Iterator[BinaryComponent]:
    """Yield each class against the rest, for a sum."""
    for label in range(inputs.class_count):
        yield BinaryComponent(1, ALL_ROWS, inputs.to_one_vs_rest(label))


def _iter_pairwise_components(inputs: MulticlassMetricInputs) -> Iterator[BinaryComponent]:
    """Yield each ordered pair of classes, for an unweighted mean (Hand and Till 2001)."""
    pairs = list(permutations(range(inputs.class_count), 2))
    for positive, negative in pairs:
        rows = np.flatnonzero((inputs.y == positive) | (inputs.y == negative))
        yield BinaryComponent(1 / len(pairs), rows, inputs.to_one_vs_rest(positive, rows))


def _iter_true_class_components(inputs: MulticlassMetricInputs) -> Iterator[BinaryComponent]:
    """Yield one component, in which each row is a case with the risk of its true class."""
    ones = np.ones(len(inputs.y))
    true_class_risk = inputs.risk[np.arange(len(inputs.y)), inputs.y]
    yield BinaryComponent(1, ALL_ROWS, MetricInputs(ones, true_class_risk, ones, inputs.weights))


def _redefine_metric(
    binary: Metric, compute: Callable[[MulticlassMetricInputs], Array], title: str = ""
) -> Metric:
    """Return `binary` with another `compute`. Single cells have no meaning for several classes."""
    cells = ALL_CELLS if binary.denominator_cells == ALL_CELLS else ()
    return replace(binary, title=title or binary.title, compute=compute, denominator_cells=cells)


def _define_weighted_sum(
    binary: Metric,
    iter_components: Callable[[MulticlassMetricInputs], Iterator[BinaryComponent]],
    title: str = "",
) -> Metric:
    """Define the weighted sum of the metric `binary` over the results of `iter_components`."""

    def compute_sum(inputs: MulticlassMetricInputs) -> Array:
        components = iter_components(inputs)
        return np.asarray(sum(term.weight * binary.compute(term.inputs) for term in components))

    def compute_influence(inputs: MulticlassMetricInputs) -> Array:
        influence = np.zeros(len(inputs.y))
        for term in iter_components(inputs):
            influence[term.rows] += term.weight * binary.compute_influence(term.inputs)
        return influence

    metric = _redefine_metric(binary, compute_sum, title)
    return metric if binary.at_threshold else replace(metric, influence=compute_influence)


MULTICLASS_METRICS = {
    name: _define_weighted_sum(metric, _iter_macro_components, f"{metric.title}, macro")
    for name, metric in METRICS.items()
} | {
    "roc_auc": _define_weighted_sum(
        METRICS["roc_auc"], _iter_pairwise_components, "ROC AUC (Hand and Till)"
    ),
    "accuracy": _redefine_metric(METRICS["accuracy"], MulticlassMetricInputs.accuracy),
    "balanced_accuracy": _define_weighted_sum(
        METRICS["recall"], _iter_macro_components, "Balanced accuracy"
    ),
    "f1_weighted": _redefine_metric(METRICS["f1_weighted"], MulticlassMetricInputs.f1_weighted),
    "mcc": _redefine_metric(METRICS["mcc"], MulticlassMetricInputs.mcc),
    "brier": replace(_define_weighted_sum(METRICS["brier"], _iter_summed_components), high=2.0),
    "log_loss": _define_weighted_sum(METRICS["log_loss"], _iter_true_class_components),
}
