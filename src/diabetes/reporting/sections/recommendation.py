"""The recommendation that opens a comparison report, and the report's glossary."""

from diabetes.reporting.blocks import Block, Section, Table, format_interval
from diabetes.reporting.sections.leaderboard import format_difference
from diabetes.reporting.sections.registry import get_sections_for_predictions
from diabetes.stats.leaderboard import Ranking
from diabetes.stats.margins import MarginVerdict
from diabetes.stats.metrics import METRICS

GLOSSARY = {
    "ROC AUC": "How often a case gets a higher risk than a non-case. Chance gives 0.5.",
    "Average precision": "The positive predictive value, averaged over all sensitivities.",
    "Brier score": "The mean squared error of the risks. Lower is better.",
    "Net benefit": "Cases found for each patient, less false alarms weighted by the threshold.",
    "Gap": "The score on the training rows minus the score on held-out rows.",
    "Paired difference": "One run's score minus another's, on the same patients and folds.",
    "Margin": "The loss, against the best run's score, that a simpler run may cost.",
    "Target leakage": "A column nearly determines the outcome, and may not be known in time.",
}


def build_recommendation_section(
    ranking: Ranking, outcome: str, resampling_verdict: str
) -> Section:
    """State the outcome, the recommended run, its detections, and `resampling_verdict` if any."""
    recommended = ranking.ranked_runs[ranking.recommended]
    outcome_sections = get_sections_for_predictions(recommended.run.predictions)
    sample, detections = outcome_sections.describe_recommended_run(recommended)
    blocks: list[Block] = [
        f"The runs predict '{outcome}', and were scored on {sample}",
        _format_recommendation(ranking),
    ]
    if recommended.run.model != "dummy":
        blocks.append(detections)
    if leaky_run_count := sum(ranked_run.has_target_leakage for ranked_run in ranking.ranked_runs):
        blocks.append(
            "Every run has suspected target leakage. Read its caution before "
            "you trust any of these scores."
            if recommended.has_target_leakage
            else f"{leaky_run_count} run(s) with suspected target leakage cannot win."
        )
    if resampling_verdict:
        blocks.append(f"Did resampling help? {resampling_verdict}")
    return Section("Answer", blocks)


def _format_recommendation(ranking: Ranking) -> str:
    index = ranking.recommended
    title = METRICS[ranking.metric].title
    recommended = ranking.runs[index]
    best = ranking.runs[0]
    score = f"{title} {format_interval(recommended.scores[ranking.metric])}"
    if best.model == "dummy":
        return f"No run is clearly better than guessing. The top one is {best.name}: {score}."
    if (roc_auc := best.scores["roc_auc"]).low <= 0.5:
        return (
            "No run is clearly better than guessing. The top one has ROC AUC "
            f"{format_interval(roc_auc)}."
        )
    if ranking.candidate_count == 1:
        return f"Use {recommended.name}, the only candidate: {score}."
    reason = _describe_simpler_run(ranking, index) if index else _describe_best_run(ranking)
    return f"Use {recommended.name}: {score}. {reason}"


def _describe_simpler_run(ranking: Ranking, index: int) -> str:
    is_certain = ranking.verdicts[index] is MarginVerdict.WITHIN
    return (
        f"It is the simplest run that is {'' if is_certain else 'probably '}within "
        f"{ranking.margin:g} of the best, {ranking.runs[0].name}, from which it differs by "
        f"{format_difference(ranking, index)}."
    )


def _describe_best_run(ranking: Ranking) -> str:
    """Say why no simpler run is recommended, naming the one with the highest score."""
    simpler_indices = [
        index
        for index, ranked_run in enumerate(ranking.ranked_runs[: ranking.candidate_count])
        if ranked_run.is_simpler_than(ranking.ranked_runs[0]) and ranked_run.run.model != "dummy"
    ]
    if not simpler_indices:
        return "It scores best, and no other model is simpler."
    is_certain = all(ranking.verdicts[index] is MarginVerdict.BEYOND for index in simpler_indices)
    nearest = simpler_indices[0]
    return (
        f"It scores best, and every simpler run {'' if is_certain else 'probably '}loses more "
        f"than {ranking.margin:g}. The nearest, {ranking.runs[nearest].name}, differs from it by "
        f"{format_difference(ranking, nearest)}."
    )


def build_glossary_section() -> Section:
    rows = [{"Term": term, "Meaning": meaning} for term, meaning in GLOSSARY.items()]
    return Section("Terms", [Table(rows, text_columns=2)])
