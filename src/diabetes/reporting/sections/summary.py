"""The plain-language summary of a model's performance."""

from collections.abc import Iterable

from diabetes.caution import Caution
from diabetes.cohort.cohort import Cohort
from diabetes.inference.formatting import format_percent
from diabetes.reporting.blocks import Block, format_interval
from diabetes.reporting.sections.subgroups import describe_disparities
from diabetes.stats.performance import Performance


def describe_performance(cohort: Cohort, performance: Performance, threshold: str) -> list[str]:
    """Return the summary's paragraphs. `threshold` is the sentence that states the threshold."""
    values = {name: estimate.value for name, estimate in performance.estimates.items()}
    roc_auc = performance.scores["roc_auc"]
    outcome = cohort.schema.outcome
    chance_note = " That cannot be told from chance." if roc_auc.low <= 0.5 <= roc_auc.high else ""
    ppv_clause = "it flags nobody"
    if performance.predictions.decision.any():
        ppv_clause = f"{format_percent(values['precision'], 0)} of those it flags are cases"
    return [
        f"A case is a row whose '{outcome.name}' is {outcome.labels[1]}: {cohort.y.sum():,} of "
        f"{len(cohort):,}. Given a case and a non-case, the model gives the case the higher risk "
        f"{format_percent(roc_auc.value, 0)} of the time: ROC AUC "
        f"{format_interval(roc_auc)}.{chance_note}",
        f"{threshold} It finds {format_percent(values['recall'], 0)} of cases and clears "
        f"{format_percent(values['specificity'], 0)} of the others; {ppv_clause}.",
        *describe_observed_expected(performance),
        *describe_population(cohort),
        *describe_disparities(performance),
    ]


def describe_observed_expected(performance: Performance) -> list[str]:
    """Return a sentence on observed/expected, unless it is near 1 by construction."""
    if not performance.tests_mean_risk:
        return []
    ratio = format_interval(performance.calibration["observed_expected"], ".2f")
    site_mean = " at the average site" if performance.pools_sites else ""
    return [f"Observed/expected cases{site_mean}: {ratio}."]


def describe_population(cohort: Cohort) -> list[str]:
    """Return a sentence on prevalence weighting, if `data.prevalence` is set."""
    sentence = (
        f"The table has {format_percent(cohort.y.mean())} cases, but its rows were weighted by "
        "outcome, so that all figures are for a population with "
        f"{100 * cohort.population_prevalence:g}% (data.prevalence)."
    )
    return [sentence] if cohort.sampling.prevalence else []


def as_paragraphs(summary: Iterable[Block]) -> tuple[str, ...]:
    """Convert the blocks of `summary` to plain text, for a run's description in MLflow."""
    return tuple(
        f"Caution: {block.message}" if isinstance(block, Caution) else str(block)
        for block in summary
    )
