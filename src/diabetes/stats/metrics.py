"""The metrics and their influence functions, for the tuner's inner loop and for weighted rows.

All but average precision agree with scikit-learn's, without its millisecond of validation a call.

A row's influence is the derivative of a metric by the log of that row's weight. Influences sum to
zero, and the sum of their squares is the metric's sampling variance (Hampel 1974).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from diabetes.inference.cells import Array
from diabetes.stats import roc
from diabetes.stats.average_precision import AveragePrecision

TN, FP, FN, TP = range(4)  # indices into the cells of a binary confusion matrix
ALL_CELLS = (TN, FP, FN, TP)
FINITE_DIFFERENCE_STEP = 1e-6


class FoldAlignment(Enum):
    """How the risks of several folds, whose models differ in scale, are made comparable."""

    NONE = auto()
    RANKS = auto()  # replaced by their relative ranks within each fold
    QUANTILES = auto()  # replaced by the quantiles of all folds' risks at those ranks


@dataclass(frozen=True)
class Metric:
    """A metric's definition.

    Attributes:
        title: The label in reports.
        compute: Maps metric inputs to one value for each column of their weights.
        denominator_cells: The confusion matrix cells whose patients limit the metric's
            precision. If empty, the patients of the minority class do.
        low: The lowest possible value.
        high: The highest possible value.
        sign: 1 if higher is better, and -1 if lower is.
        at_threshold: Whether the metric depends on the confusion matrix alone.
        pools_folds: Whether it is reported for all folds as one table, not as a mean over folds.
        influence: Maps metric inputs to each row's influence. A metric at the threshold needs
            none, since it is differentiated numerically.
        fold_alignment: How risks are transformed before folds are pooled.
        extra_variance: The proportion of a binomial variance that its interval adds.
        relative_margin: If positive, the default non-inferiority margin as a proportion of the
            best score. It suits metrics that shrink with the prevalence, for which a fixed margin
            would accept any model of a rare outcome.
    """

    title: str
    compute: Callable[[Any], Array]
    denominator_cells: tuple[int, ...] = ()
    low: float = 0.0
    high: float = 1.0
    sign: int = 1
    at_threshold: bool = True
    pools_folds: bool = True
    influence: Callable[[Any], Array] | None = None
    fold_alignment: FoldAlignment = FoldAlignment.NONE
    extra_variance: float = 0.0
    relative_margin: float = 0.0

    def __post_init__(self) -> None:
        if not self.at_threshold and self.influence is None:
            raise TypeError(f"Metric '{self.title}' has at_threshold=False, so it needs influence.")

    def compute_influence(self, inputs: BaseMetricInputs) -> Array:
        """Return each row's influence on this metric, under the first column of weights."""
        if self.influence:
            return self.influence(inputs)
        cells = inputs.cells
        identity = np.eye(len(cells))
        perturbed = cells * (1 + FINITE_DIFFERENCE_STEP * np.c_[identity, -identity])
        increased, decreased = self.compute(inputs.replace_cells(perturbed)).reshape(2, -1)
        derivatives = (increased - decreased) / (2 * FINITE_DIFFERENCE_STEP)
        indices = inputs.cell_indices
        return np.asarray(derivatives[indices] * inputs.weights[:, 0] / cells[indices, 0])


class BaseMetricInputs(ABC):
    """The rows on which metrics are computed, for any number of classes.

    `y` and `decision` are class indices. Each column of `weights` is one resample of the rows, and
    None stands for a single column of ones.
    """

    def __init__(
        self, y: Array, risk: Array, decision: Array, weights: Array | None, class_count: int
    ):
        self.y = y
        self.risk = risk
        self.decision = decision
        self.weights = np.ones((len(y), 1)) if weights is None else weights
        self.class_count = class_count

    @property
    @abstractmethod
    def metrics(self) -> Mapping[str, Metric]:
        """The metrics that accept these inputs, by name."""

    @abstractmethod
    def replace_cells(self, cells: Array) -> BaseMetricInputs:
        """Return inputs of this type with one confusion matrix for each column of `cells`."""

    @abstractmethod
    def roc_auc(self) -> Array:
        """Return the ROC AUC of each resample."""

    @property
    def cell_indices(self) -> Array:
        """Each row's index into `cells`."""
        return np.asarray(self.class_count * self.y + self.decision)

    @cached_property
    def cells(self) -> Array:
        """The confusion matrix in row-major order, with a column for each resample."""
        return self.sum_weighted(np.arange(self.class_count**2)[:, None] == self.cell_indices)

    def sum_weighted(self, values: Array) -> Array:
        """Return the weighted sum of the rows' `values` in each resample."""
        return np.asarray(values.astype(float) @ self.weights)

    def mean(self, values: Array) -> Array:
        """Return the weighted mean of the rows' `values` in each resample."""
        return divide_safely(self.sum_weighted(values), self.weights.sum(axis=0), np.nan)

    def compute_mean_influence(self, values: Array) -> Array:
        """Return each row's influence on the weighted mean of `values`."""
        weights = self.weights[:, 0]
        return np.asarray((values - self.mean(values)) * weights / weights.sum())

    def compute_metrics(self, names: Iterable[str] = ()) -> dict[str, float]:
        """Return the metrics in `names`, or all. One with an empty denominator is NaN."""
        return {name: self._compute_value(self.metrics[name]) for name in names or self.metrics}

    def _compute_value(self, metric: Metric) -> float:
        denominator = metric.denominator_cells
        if denominator not in ((), ALL_CELLS) and not self.cells[list(denominator), 0].any():
            return np.nan
        return float(metric.compute(self)[0])


class MetricInputs(BaseMetricInputs):
    """Binary outcomes, risks and decisions.

    `non_case_weight` is the factor by which the sampling design raised the non-cases' `weights`.
    """

    def __init__(
        self,
        y: Array,
        risk: Array,
        decision: Array,
        weights: Array | None = None,
        non_case_weight: float = 1.0,
    ):
        super().__init__(y.astype(bool), risk, decision.astype(bool), weights, class_count=2)
        self.non_case_weight = non_case_weight

    @classmethod
    def from_cells(cls, cells: Array) -> MetricInputs:
        """Build inputs for the metrics at the threshold, from columns of TN, FP, FN and TP."""
        y, decision = np.divmod(np.arange(4), 2)
        return cls(y, decision, decision, cells)

    @property
    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    def replace_cells(self, cells: Array) -> MetricInputs:
        return self.from_cells(cells)

    def roc_auc(self) -> Array:
        ranks = roc.rank_scores(self.risk)
        return roc.compute_roc_auc(*roc.tabulate_by_rank(self.y, ranks, self.weights))

    def compute_roc_auc_influence(self) -> Array:
        return roc.compute_roc_auc_influence(self.y, self.risk, self.weights[:, 0])

    @cached_property
    def _precision_estimator(self) -> AveragePrecision:
        return AveragePrecision(self.y, self.risk, self.non_case_weight)

    def average_precision(self) -> Array:
        return np.array([self._precision_estimator.compute(column) for column in self.weights.T])

    def compute_average_precision_influence(self) -> Array:
        return self._precision_estimator.compute_influence(self.weights[:, 0])

    @property
    def squared_errors(self) -> Array:
        return np.asarray((self.risk - self.y) ** 2)

    @property
    def log_losses(self) -> Array:
        likelihood = np.where(self.y, self.risk, 1 - self.risk)
        return np.asarray(-np.log(np.maximum(likelihood, np.finfo(float).eps)))


def divide_safely(numerator: Array, denominator: Array, default: float = 0.0) -> Array:
    """Return `numerator / denominator`, or `default` where `denominator` is not positive."""
    quotient = np.full(np.shape(numerator), default)
    return np.asarray(np.divide(numerator, denominator, out=quotient, where=denominator > 0))


def f1(tn: Array, fp: Array, fn: Array, tp: Array) -> Array:
    return divide_safely(2 * tp, 2 * tp + fp + fn)


def mcc(tn: Array, fp: Array, fn: Array, tp: Array) -> Array:
    return divide_safely(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))


def balanced_accuracy(tn: Array, fp: Array, fn: Array, tp: Array) -> Array:
    sensitivity = divide_safely(tp, tp + fn, np.nan)
    specificity = divide_safely(tn, tn + fp, np.nan)
    return np.asarray((sensitivity + specificity) / 2)


def f1_weighted(tn: Array, fp: Array, fn: Array, tp: Array) -> Array:
    weighted_sum = (tp + fn) * f1(tn, fp, fn, tp) + (tn + fp) * f1(tp, fn, fp, tn)
    return divide_safely(weighted_sum, tn + fp + fn + tp)


def _define_proportion(
    title: str,
    numerator: tuple[int, ...],
    denominator: tuple[int, ...],
    relative_margin: float = 0.0,
) -> Metric:
    """Define the ratio of two sums of cells.

    An empty `denominator` gives NaN if it is a whole class, and otherwise 0, the worst score.
    """
    default = np.nan if denominator in ((FN, TP), (TN, FP)) else 0.0

    def compute_proportion(inputs: MetricInputs) -> Array:
        cells = inputs.cells
        return divide_safely(
            cells[list(numerator)].sum(axis=0), cells[list(denominator)].sum(axis=0), default
        )

    return Metric(title, compute_proportion, denominator, relative_margin=relative_margin)


def _define_mean_loss(
    title: str, get_losses: Callable[[MetricInputs], Array], high: float
) -> Metric:
    """Define the weighted mean of the rows' losses, which lie between 0 and `high`."""
    return Metric(
        title,
        lambda inputs: inputs.mean(get_losses(inputs)),
        ALL_CELLS,
        high=high,
        sign=-1,
        at_threshold=False,
        pools_folds=False,
        influence=lambda inputs: inputs.compute_mean_influence(get_losses(inputs)),
        relative_margin=0.01,
    )


METRICS = {
    "roc_auc": Metric(
        "ROC AUC",
        MetricInputs.roc_auc,
        at_threshold=False,
        pools_folds=False,
        influence=MetricInputs.compute_roc_auc_influence,
        fold_alignment=FoldAlignment.RANKS,
    ),
    "average_precision": Metric(
        "Average precision",
        MetricInputs.average_precision,
        at_threshold=False,
        influence=MetricInputs.compute_average_precision_influence,
        fold_alignment=FoldAlignment.QUANTILES,  # its spline needs the scale of the risks
        # Influence values miss the top ranks that a few cases could have had. Set by simulation.
        extra_variance=0.15,
        relative_margin=0.02,
    ),
    "accuracy": _define_proportion("Accuracy", (TN, TP), ALL_CELLS),
    "balanced_accuracy": Metric(
        "Balanced accuracy", lambda inputs: balanced_accuracy(*inputs.cells)
    ),
    "recall": _define_proportion("Sensitivity (recall)", (TP,), (FN, TP)),
    "specificity": _define_proportion("Specificity", (TN,), (TN, FP)),
    "precision": _define_proportion("Precision (PPV)", (TP,), (FP, TP), relative_margin=0.02),
    "npv": _define_proportion("NPV", (TN,), (TN, FN)),
    "f1": Metric("F1", lambda inputs: f1(*inputs.cells), relative_margin=0.02),
    "f1_weighted": Metric("F1, weighted", lambda inputs: f1_weighted(*inputs.cells), ALL_CELLS),
    "mcc": Metric("MCC", lambda inputs: mcc(*inputs.cells), low=-1.0),
    "brier": _define_mean_loss("Brier score", lambda inputs: inputs.squared_errors, high=1.0),
    "log_loss": _define_mean_loss("Log loss", lambda inputs: inputs.log_losses, high=np.inf),
}
