"""Converting typed results to MLflow's flat metric keys, and estimates back from them."""

from diabetes.stats.estimate import Estimate, Estimates
from diabetes.stats.estimators import compute_metric
from diabetes.stats.heterogeneity import Breakdown
from diabetes.stats.performance import BasePerformance
from diabetes.tracking.record import Metrics, Run, strip_prefix

# Reading runs must not import scikit-learn.
lazy from diabetes.cohort.dataset import Dataset
lazy from diabetes.evaluation.recalibration import UpdateResult
lazy from diabetes.evaluation.results import Evaluation

ESTIMATE_SUFFIXES = ("", "_ci_low", "_ci_high")


def flatten_estimates(estimates: Estimates, prefix: str = "") -> dict[str, float]:
    """Return the values of `estimates` under keys like `test/recall` and `test/recall_ci_low`."""
    return {
        f"{prefix}{name}{suffix}": value
        for name, estimate in estimates.items()
        for suffix, value in zip(ESTIMATE_SUFFIXES, estimate, strict=True)
    }


def read_estimates(run: Run, prefix: str) -> Estimates:
    """Return the estimates under `prefix` for which `run` has a value and both limits."""
    metrics = strip_prefix(run.metrics, prefix)
    return {
        name: Estimate(*(metrics[name + suffix] for suffix in ESTIMATE_SUFFIXES))
        for name in metrics
        if all(name + suffix in metrics for suffix in ESTIMATE_SUFFIXES)
    }


def build_evaluation_metrics(result: Evaluation) -> Metrics:
    """Return the metrics of a training run."""
    performance = result.performance
    metrics: dict[str, float | list[float]] = {
        **flatten_estimates(performance.estimates, "test/"),
        **flatten_estimates(performance.uncalibrated, "uncalibrated/"),
        "threshold/risk": result.model.threshold_risk,
        "time/fit_seconds": result.seconds,
    }
    class_prefixes = result.plan.cohort.outcome_type.parameter_prefixes
    for class_prefix, breakdown in zip(class_prefixes, result.breakdowns, strict=False):
        metrics |= _flatten_breakdown(breakdown, f"pooled/{class_prefix.replace('.', '/')}")
    for name, metric in performance.predictions.metrics.items():
        if metric.at_threshold:
            metrics[f"own_cut/{name}"] = compute_metric(performance.at_default_threshold, name)
        else:
            metrics[f"own_cut/{name}"] = performance.scores[name].value
    train_scores = result.train_scores
    fold_scores = performance.averaged.score_folds()
    for name, test_score in performance.scores.items():
        metrics[f"train/{name}"] = train_scores[name]
        metrics[f"gap/{name}"] = train_scores[name] - test_score.value
        metrics[f"fold/{name}"] = fold_scores[name].tolist()
    return metrics


def _flatten_breakdown(breakdown: Breakdown, prefix: str) -> dict[str, float]:
    metrics = flatten_estimates({name: p.mean for name, p in breakdown.pooled.items()}, prefix)
    metrics |= {f"{prefix}{name}_tau2": p.tau_squared for name, p in breakdown.pooled.items()}
    for name, (low, high) in breakdown.ranges.items():
        metrics |= {f"{prefix}{name}_new_site_low": low, f"{prefix}{name}_new_site_high": high}
    return metrics


def build_validation_metrics(
    performance: BasePerformance, cross_validated: Estimates, dataset: Dataset, overlap: int | None
) -> Metrics:
    """Return the metrics of an external validation.

    Args:
        performance: The stored model's performance on `dataset`.
        cross_validated: Its estimates from the run that produced it.
        dataset: The external table.
        overlap: The number of its rows that the model was trained on; None if unknown.
    """
    return {
        **_count_rows(dataset, overlap, "validation/"),
        **flatten_estimates(performance.estimates, "validation/"),
        **flatten_estimates(cross_validated, "cross_validated/"),
    }


def build_update_metrics(result: UpdateResult, dataset: Dataset, overlap: int | None) -> Metrics:
    """Return the metrics of an update. None starts with `test/`, so no leaderboard ranks it."""
    test = result.final.test
    return {
        **_count_rows(dataset, overlap, "update/"),
        **flatten_estimates(result.before.estimates, "before/"),
        **flatten_estimates(result.after.estimates, "after/"),
        **{f"update/p_{candidate.change}": candidate.p for candidate in test.candidates},
        "update/intercept": test.chosen.intercept,
        "update/slope": test.chosen.slope,
        "threshold/risk": result.final.model.threshold_risk,
    }


def _count_rows(dataset: Dataset, overlap: int | None, prefix: str) -> dict[str, int]:
    """Return the counts of rows that were used, got no risk, and were training rows."""
    class_keys = dataset.cohort.outcome_type.class_keys
    counts = {f"{prefix}rows": len(dataset.cohort)}
    for class_key, count in zip(class_keys, dataset.withheld, strict=True):
        counts[f"{prefix}withheld_{class_key}"] = count
    if overlap is not None:
        counts[f"{prefix}rows_in_training"] = overlap
    return counts
