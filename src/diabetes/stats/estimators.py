"""How the held-out predictions of several folds give one value of each metric.

A ratio within a small fold is biased, so the metrics at the threshold come from the one confusion
matrix of all folds, and average precision from one ranking. The others are means over folds.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from diabetes.inference.cells import Array
from diabetes.stats.metrics import METRICS, BaseMetricInputs, FoldAlignment
from diabetes.stats.predictions import BasePredictions

# The metrics that depend only on the ranking of the risks.
RANK_METRICS = tuple(
    name for name, metric in METRICS.items() if metric.fold_alignment is not FoldAlignment.NONE
)


def compute_metrics(predictions: BasePredictions, names: Iterable[str] = ()) -> dict[str, float]:
    """Return the reported value of each metric in `names`, or of every metric."""
    return {name: compute_metric(predictions, name) for name in names or predictions.metrics}


def compute_metric(predictions: BasePredictions, name: str) -> float:
    """Return the reported value of the metric `name`, or NaN if it is undefined."""
    values = [
        pool_folds(predictions.take(indices), name).compute_metrics([name])[name]
        for indices in split_for_mean(predictions, name)
    ]
    return float(np.mean(values))


def split_for_mean(predictions: BasePredictions, name: str) -> list[Array]:
    """Return the indices of the subsets over which the metric `name` is averaged."""
    metric = predictions.metrics[name]
    if metric.at_threshold:
        return [np.arange(len(predictions))]
    if metric.pools_folds:  # but not repeats, in which a case would be ranked beside itself
        repeats = predictions.repeat
        return [np.flatnonzero(repeats == repeat) for repeat in np.unique(repeats)]
    return predictions.get_fold_indices()


def pool_folds(predictions: BasePredictions, name: str) -> BaseMetricInputs:
    """Return all folds as one table, for the metric `name`."""
    return align_folds(predictions, name).to_metric_inputs()


def align_folds[P: BasePredictions](predictions: P, name: str) -> P:
    """Transform the risks of `predictions` by the `fold_alignment` of the metric `name`."""
    alignment = predictions.metrics[name].fold_alignment
    is_one_fold = not (np.ptp(predictions.fold) or np.ptp(predictions.repeat))
    if alignment is FoldAlignment.NONE or is_one_fold:
        return predictions
    folds = pd.DataFrame(predictions.risk).groupby([predictions.repeat, predictions.fold])
    ranks = (folds.rank() - 0.5).div(folds.transform("size"), axis=0).to_numpy()
    ranks = ranks.reshape(predictions.risk.shape)
    if alignment is FoldAlignment.QUANTILES:
        risks = predictions.risk.reshape(len(ranks), -1).T
        columns = map(_normalize_quantiles, risks, ranks.reshape(len(ranks), -1).T, strict=True)
        ranks = np.column_stack(list(columns)).reshape(ranks.shape)
    return replace(predictions, risk=ranks)


def _normalize_quantiles(risk: Array, ranks: Array) -> Array:
    """Reorder the values of `risk` by `ranks`, so that they keep their distribution.

    Equal ranks in different folds are ordered by `risk`. Rows that are equal in both stay tied.
    """
    order = np.lexsort((risk, ranks))
    is_first = np.r_[True, (np.diff(ranks[order]) != 0) | (np.diff(risk[order]) != 0)]
    starts = np.flatnonzero(is_first)
    middles = (starts + np.r_[starts[1:], len(risk)]) // 2
    normalized = np.empty(len(risk))
    normalized[order] = np.sort(risk)[middles][is_first.cumsum() - 1]
    return normalized
