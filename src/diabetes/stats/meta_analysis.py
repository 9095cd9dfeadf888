"""Estimates over heterogeneous folds, such as held-out sites or periods.

One measure is pooled by random-effects meta-analysis (Debray et al. 2017). The metrics' intervals
allow for the differences between the folds, which shuffled folds do not have.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, logit, ndtr, softmax

from diabetes.inference.cells import Array
from diabetes.stats.estimate import UNDEFINED, Estimate, Estimates, get_t_quantile
from diabetes.stats.estimators import compute_metrics
from diabetes.stats.intervals import estimate_metrics
from diabetes.stats.metrics import Metric
from diabetes.stats.predictions import BasePredictions

MIN_POOLED_STRATA = 3  # two sites cannot estimate the variance between sites
# Equally likely values of tau, the SD between sites, under a half-Cauchy prior with median 0.5.
# A tau of 0.5 would put the ROC AUCs of sites that average 0.80 between 0.60 and 0.91.
PRIOR_TAUS = 0.5 * np.tan(np.pi / 2 * (np.arange(1000) + 0.5) / 1000)

MIN_FOLDS_FOR_T_INTERVAL = (
    4  # Student's t is 12.7 for two folds and 4.3 for three, and would span 0 to 1
)


@dataclass(frozen=True)
class PooledEstimate:
    """The result of a meta-analysis over `count` sites."""

    mean: Estimate
    prediction_interval: tuple[
        float, float
    ]  # the 95% prediction interval of a new site's true value
    tau_squared: float  # the variance between sites, on the pooling scale
    count: int


def pool_effects(
    values: Array, variances: Array, inverse_transform: Callable[[Array], Array] = np.asarray
) -> PooledEstimate:
    """Pool the sites' `values` by REML, with Hartung and Knapp's interval.

    `variances` are their sampling variances, and `inverse_transform` maps the pooling scale to the
    reported one. statsmodels has no REML.
    """
    model = _RandomEffectsModel(values, variances)
    count = len(values)
    tau = model.estimate_tau()
    mean, variance, q_statistic, _ = model.fit_mean(np.array(tau))
    # Sites that agree by chance must not give more precision than their patients do.
    inflation = max(q_statistic / (count - 1), 1)
    half_width = get_t_quantile(count - 1) * np.sqrt(variance * inflation)
    low, high = model.compute_prediction_interval()
    limits = np.array([min(low, mean - half_width), max(high, mean + half_width)])
    low, high = inverse_transform(limits).tolist()
    estimate = Estimate(*inverse_transform(mean + np.array([0, -half_width, half_width])).tolist())
    return PooledEstimate(estimate, (low, high), tau**2, count)


@dataclass(frozen=True)
class _RandomEffectsModel:
    values: Array
    variances: Array

    def fit_mean(self, taus: Array) -> tuple[Array, Array, Array, Array]:
        """Return the mean, its variance, Cochran's Q and the REML log-likelihood at `taus`."""
        weights = 1 / (self.variances + taus[..., None] ** 2)
        variance = 1 / weights.sum(axis=-1)
        mean = weights @ self.values * variance
        q_statistic = np.sum(weights * (self.values - mean[..., None]) ** 2, axis=-1)
        log_likelihood = (np.log(weights).sum(axis=-1) + np.log(variance) - q_statistic) / 2
        return mean, variance, q_statistic, log_likelihood

    def estimate_tau(self) -> float:
        """Return the REML estimate of the standard deviation between sites."""

        def compute_loss(tau: float) -> float:
            return -float(self.fit_mean(np.array(tau))[-1])

        bounds = (0, np.ptp(self.values) + 1e-9)
        result = minimize_scalar(compute_loss, bounds=bounds, options={"xatol": 1e-8})
        return float(result.x) if result.fun < compute_loss(0) else 0.0

    def compute_prediction_interval(self) -> list[float]:
        """Return the central 95% of a new site's value, integrated over the posterior of tau.

        The usual `mean ± t √(tau² + SE²)` relies on one estimate of tau, which is often zero. In
        simulations it covered as few as 83% of new sites.
        """
        means, variances, _, log_likelihood = self.fit_mean(PRIOR_TAUS)
        posterior = softmax(log_likelihood)
        deviations = np.sqrt(PRIOR_TAUS**2 + variances)

        def compute_cdf_excess(value: float, level: float) -> float:
            return float(posterior @ ndtr((value - means) / deviations) - level)

        bracket = ((means - 3 * deviations).min(), (means + 3 * deviations).max())
        return [brentq(compute_cdf_excess, *bracket, args=(level,)) for level in (0.025, 0.975)]


def estimate_over_heterogeneous_folds(held_out: BasePredictions) -> Estimates:
    """Return each metric, with an interval for both the patients and the folds' differences."""
    metrics = held_out.metrics
    pooled = [name for name, metric in metrics.items() if metric.pools_folds]
    averaged = [name for name in metrics if name not in pooled]
    estimates = dict(estimate_pooled_metrics(held_out, pooled))
    folds = [estimate_metrics(fold, names=averaged) for fold in held_out.split_by_fold()]
    for name in averaged:
        estimates[name] = average_estimates([fold[name] for fold in folds], metrics[name])
    return {name: estimates[name] for name in metrics}


def estimate_pooled_metrics(held_out: BasePredictions, names: Sequence[str]) -> Estimates:
    """Return the metrics `names` of all folds as one table, with a jackknife over the folds."""
    estimates = estimate_metrics(held_out, names=names)
    fold_indices = held_out.get_fold_indices()
    fold_count = len(fold_indices)
    if fold_count < MIN_FOLDS_FOR_T_INTERVAL:
        fold_values = held_out.score_folds(names)
        return {
            name: _widen_to_values(estimate, fold_values[name].to_numpy(), held_out.metrics[name])
            for name, estimate in estimates.items()
        }
    rows = np.arange(len(held_out))
    jackknife = pd.DataFrame(
        compute_metrics(held_out.take(np.delete(rows, indices)), names) for indices in fold_indices
    )
    errors = jackknife.std(ddof=0).fillna(0) * np.sqrt(fold_count - 1)
    return {
        name: _widen_to_t_interval(estimate, errors[name], fold_count, held_out.metrics[name])
        for name, estimate in estimates.items()
    }


def average_estimates(estimates: Sequence[Estimate], metric: Metric | None = None) -> Estimate:
    """Return the unweighted mean of independent `estimates`, within the bounds of `metric`."""
    values, lows, highs = np.transpose(estimates)
    count = len(values)
    mean = float(values.mean())
    lower_width, upper_width = np.linalg.norm([values - lows, highs - values], axis=1) / count
    estimate = Estimate(mean, mean - lower_width, mean + upper_width)
    if count < MIN_FOLDS_FOR_T_INTERVAL or metric is None:
        return _widen_to_values(estimate, values, metric)
    return _widen_to_t_interval(estimate, values.std(ddof=1) / np.sqrt(count), count, metric)


def _widen_to_values(estimate: Estimate, values: Array, metric: Metric | None) -> Estimate:
    """Widen the interval of `estimate` so that it spans the folds' defined `values`."""
    if np.isnan(estimate.value):
        return UNDEFINED
    deviations = np.r_[values - estimate.value, 0]
    extremes = [np.nanmin(deviations), np.nanmax(deviations)]
    return _build_estimate(estimate.value, np.hypot(np.diff(np.sort(estimate)), extremes), metric)


def _widen_to_t_interval(estimate: Estimate, error: float, count: int, metric: Metric) -> Estimate:
    """Widen `estimate` to the t interval of a standard `error` over `count` folds."""
    t_widths = _transform_half_width(metric, estimate.value, get_t_quantile(count - 1) * error)
    half_widths = np.maximum(np.diff(np.sort(estimate)), t_widths)
    return _build_estimate(estimate.value, half_widths, metric)


def _build_estimate(value: float, half_widths: Array, metric: Metric | None) -> Estimate:
    limits = value + half_widths * [-1, 1]
    if metric:
        limits = limits.clip(metric.low, metric.high)
    return Estimate(value, *limits.tolist())


def _transform_half_width(metric: Metric, mean: float, half_width: float) -> Array:
    """Return the lower and upper half-widths of an interval that respects the bounds of `metric`.

    It is symmetric on the logit scale, or on the log scale if `metric` has no upper bound.
    """
    if not (half_width and metric.low < mean < metric.high):
        return np.zeros(2)
    offsets = np.array([-half_width, half_width])
    span = metric.high - metric.low
    if np.isinf(span):
        return np.asarray(np.abs(mean * np.exp(offsets / mean) - mean))
    proportion = (mean - metric.low) / span
    limits = expit(logit(proportion) + offsets / span / (proportion * (1 - proportion)))
    return np.asarray(np.abs(limits - proportion) * span)
