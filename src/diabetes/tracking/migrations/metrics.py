"""Recompute the metrics whose estimator has changed since formats 1 and 2."""

from dataclasses import replace

import numpy as np

from diabetes.stats.intervals import estimate_metrics
from diabetes.stats.meta_analysis import estimate_pooled_metrics
from diabetes.stats.predictions import BasePredictions
from diabetes.tracking.record import Run


def upgrade_test_metrics(run: Run, predictions: BasePredictions) -> Run:
    """Return `run` with its `test/` metrics estimated from `predictions` as a new run's are.

    Formats 1 and 2 averaged every metric over folds. The inner predictions that give an interval
    its allowance for threshold movement were not stored, so the interval also spans the old one.
    """
    if run.tags["format"] not in ("1", "2"):
        return run
    names = [name for name, metric in predictions.metrics.items() if metric.pools_folds]
    if run.params.get("cv.design") in ("site", "temporal"):
        estimates = estimate_pooled_metrics(predictions, names)
    else:
        no_inner_predictions = predictions.take(np.arange(0))
        estimates = estimate_metrics(predictions, no_inner_predictions, names)

    metrics = dict(run.metrics)
    for name, (value, low, high) in estimates.items():
        key = f"test/{name}"
        keys = (key, f"{key}_ci_low", f"{key}_ci_high")
        _, old_low, old_high = (metrics.pop(metric_key, np.nan) for metric_key in keys)
        if np.isfinite(value):  # an undefined metric is not logged
            values = (value, float(np.fmin(low, old_low)), float(np.fmax(high, old_high)))
            metrics.update(zip(keys, values, strict=True))
    return replace(run, metrics=metrics)
