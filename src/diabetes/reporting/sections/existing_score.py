"""Sentences on an existing score (model=score): its direction, recalibration and cut-off."""

from diabetes.evaluation.results import Evaluation
from diabetes.learners.existing_score import ExistingScore
from diabetes.reporting.blocks import format_interval


def describe_existing_score(result: Evaluation) -> list[str]:
    """Return the sentences that open a summary; none unless the model is an existing score."""
    learner = result.plan.learner
    if not isinstance(learner, ExistingScore):
        return []
    return [_describe_calibration(learner, result), _describe_direction(learner, result)]


def describe_cutoff(result: Evaluation) -> str:
    """Return the sentence that names the cut-off on the score's scale; empty for other rules."""
    learner = result.plan.learner
    threshold = result.plan.method.threshold
    if not isinstance(learner, ExistingScore) or threshold.method != "cutoff":
        return ""
    value = f"{threshold.value:g}" if isinstance(threshold.value, float) else threshold.value
    direction = "above" if learner.options.sign > 0 else "below"
    return (
        f"Every fold flags '{learner.options.column}' at or {direction} {value}. Set another "
        "cut-off with threshold.value."
    )


def _describe_calibration(learner: ExistingScore, result: Evaluation) -> str:
    name = learner.options.column
    if learner.method.calibration.method == "none":
        return f"All figures are for the risks in '{name}' as published, without recalibration."
    if not learner.gives_own_risks:
        column = result.model.schema.columns[0]
        may_be_percent = column.kind == "number" and column.low >= 0 and column.high <= 100
        advice = " If it is a risk in percent, add model.params.unit=percent to test that."
        return (
            f"'{name}' was converted to risks by recalibration on this table, so the calibration "
            f"figures say nothing of any published risks.{advice if may_be_percent else ''}"
        )
    published = result.performance.uncalibrated
    return (
        f"As published, '{name}' has observed/expected cases of "
        f"{format_interval(published['observed_expected'], '.2f')} and a calibration slope of "
        f"{format_interval(published['calibration_slope'], '.2f')}; both are ideally 1. The risks "
        "and the calibration figures that follow are after recalibration on this table."
    )


def _describe_direction(learner: ExistingScore, result: Evaluation) -> str:
    column = result.model.schema.columns[0]
    is_increasing = learner.options.sign > 0
    sentence = f"A {'higher' if is_increasing else 'lower'} value counts as a higher risk."
    if column.kind != "number":
        ranks = learner.get_label_ranks(column)
        keys = sorted(ranks, key=ranks.__getitem__, reverse=not is_increasing)
        labels = ", ".join(column.levels[key] for key in keys)
        sentence = f"From the lowest risk to the highest, its labels count as: {labels}."
    if result.performance.scores["roc_auc"].value < 0.5:
        sentence += " The ROC AUC is below 0.5, so check model.params.direction."
    return sentence
