"""Confidence intervals for the final model's value of each metric on new patients."""

from collections.abc import Sequence

import numpy as np

from diabetes.inference.cells import Array
from diabetes.stats.estimate import (
    UNDEFINED,
    Estimate,
    Estimates,
    compute_wilson_interval,
    get_t_quantile,
)
from diabetes.stats.estimators import compute_metrics, pool_folds
from diabetes.stats.influence import compute_influence, compute_weight_ratio, count_patients
from diabetes.stats.metrics import BaseMetricInputs, Metric
from diabetes.stats.predictions import BasePredictions
from diabetes.stats.refit_uncertainty import RefitUncertainty

# Pseudocounts of errors, so that the interval of a near-perfect score has a positive width.
MEAN_PSEUDOCOUNT = 0.5  # for a metric with `denominator_cells`
DEFAULT_PSEUDOCOUNT = 0.1


def estimate_metrics(
    predictions: BasePredictions,
    final_inner: BasePredictions | None = None,
    names: Sequence[str] = (),
) -> Estimates:
    """Return the reported value of each metric, with its interval.

    Args:
        predictions: The held-out predictions.
        final_inner: The final model's inner held-out predictions, which may be empty. None if the
            final model itself made `predictions`, as in an external validation.
        names: The metrics to estimate; by default, all.
    """
    refit = None
    if final_inner is not None:
        refit = RefitUncertainty.from_predictions(predictions, final_inner)
    return add_intervals(compute_metrics(predictions, names), predictions, refit)


def add_intervals(
    values: dict[str, float], predictions: BasePredictions, refit: RefitUncertainty | None
) -> Estimates:
    """Add intervals to the metric `values` of `predictions`. `refit` is None for a fixed model."""
    return {
        name: UNDEFINED if np.isnan(value) else _estimate_metric(name, value, predictions, refit)
        for name, value in values.items()
    }


def _estimate_metric(
    name: str, value: float, predictions: BasePredictions, refit: RefitUncertainty | None
) -> Estimate:
    metric = predictions.metrics[name]
    sampling = predictions.sampling
    inputs = pool_folds(predictions, name)
    influence = sampling.condition_influences(predictions, metric.compute_influence(inputs))
    influences = np.array([influence, sampling.center_within_classes(predictions, influence)])
    variance, within_class_variance = np.diag(sampling.compute_covariance(predictions, influences))
    patient_count = count_patients(predictions, metric.denominator_cells)
    if metric.extra_variance:
        variance += metric.extra_variance * value * (1 - value) / patient_count
    quantile = get_t_quantile(sampling.get_degrees_of_freedom(patient_count))
    if refit and variance:  # refitting does not inflate the error that the prevalence causes
        if metric.at_threshold:
            affected_proportion = _measure_discrimination_proportion(predictions, inputs, influence)
        else:
            affected_proportion = np.sqrt(min(within_class_variance / variance, 1))
        quantile *= 1 + refit.error_inflation * affected_proportion
    sample_size = patient_count * compute_weight_ratio(predictions, metric.denominator_cells)
    limits = _compute_score_interval(metric, value, variance, sample_size, quantile)
    half_widths = np.abs(limits - value)
    if refit and metric.at_threshold:
        shifts = refit.compute_metric_shifts(predictions, metric)
        half_widths = np.hypot(half_widths, [-shifts.min(), shifts.max()])
    low, high = np.clip(value + half_widths * [-1, 1], metric.low, metric.high)
    return Estimate(value, float(low), float(high))


def _measure_discrimination_proportion(
    predictions: BasePredictions, inputs: BaseMetricInputs, influence: Array
) -> float:
    """Return the proportion of the variance of `influence` that is across the ROC curve.

    Overlapping training folds inflate only that component. The one along the curve is covered by
    `RefitUncertainty.compute_metric_shifts`.
    """
    discrimination = predictions.sampling.center_within_classes(
        predictions, compute_influence(inputs, "balanced_accuracy")
    )
    norms = (influence @ influence) * (discrimination @ discrimination)
    return float((influence @ discrimination) ** 2 / norms) if norms > 0 else 1.0


def _compute_score_interval(
    metric: Metric, value: float, variance: float, sample_size: float, quantile: float
) -> Array:
    """Return Wilson's limits, at the sample size with which a proportion has this `variance`.

    `value` is mapped to [0, 1]: linearly if `metric` is bounded, and otherwise as an odds.
    """
    is_bounded = np.isfinite(metric.high)
    span = metric.high - metric.low
    if is_bounded:
        proportion = float(np.clip((value - metric.low) / span, 0, 1))
        variance /= span**2
    else:
        proportion = value / (1 + value)
        variance /= (1 + value) ** 4
    effective_size = 0.0
    if sample_size:
        pseudocount = MEAN_PSEUDOCOUNT if metric.denominator_cells else DEFAULT_PSEUDOCOUNT
        error_rate = pseudocount / sample_size
        trial_variance = proportion * (1 - proportion) + error_rate
        effective_size = trial_variance / (variance + error_rate / sample_size)
    limits = np.array(compute_wilson_interval(proportion, effective_size, quantile))
    return np.asarray(metric.low + span * limits if is_bounded else limits / (1 - limits))
