"""The paragraph on whether resampling helped."""

import pandas as pd

from diabetes.errors import format_list
from diabetes.inference.formatting import format_number
from diabetes.stats.resampling_effect import (
    MIN_RELEVANT_GAIN,
    ResamplingVerdict,
    classify_resampling_effects,
    find_significant_changes,
)

VERDICT_SENTENCES = {
    ResamplingVerdict.NO_BASELINE: (
        "Cannot tell: no run has a counterpart that differs only by sampler=none."
    ),
    ResamplingVerdict.IMPROVED: "Yes, for {names}: patients are ranked better.",
    ResamplingVerdict.ALL_WORSE: "No.",
    ResamplingVerdict.NO_RELEVANT_GAIN: (
        f"No: the intervals rule out a gain of {MIN_RELEVANT_GAIN['roc_auc']} in ROC AUC or "
        f"{MIN_RELEVANT_GAIN['average_precision']} in average precision."
    ),
    ResamplingVerdict.INCONCLUSIVE: (
        "Cannot tell: no sampler ranks patients detectably better, but a gain is possible."
    ),
}


def describe_resampling_effect(effects: pd.DataFrame) -> str:
    """Return the paragraph on `effects`, a result of `estimate_resampling_effects`."""
    verdict = classify_resampling_effects(effects)
    answer = VERDICT_SENTENCES[verdict]
    if verdict is ResamplingVerdict.NO_BASELINE:
        return answer
    is_better, is_worse = find_significant_changes(effects)
    if verdict is ResamplingVerdict.IMPROVED:
        answer = answer.format(names=format_list(effects["name"][is_better]))
    sentences = [answer]
    if is_worse.any():
        sentences.append(f"Ranking is worse for {format_list(effects['name'][is_worse])}.")
    gain = _format_range((effects["sensitivity"] - effects["plain_sensitivity"]) * 100, "+.1f")
    sentences.append(f"At equal specificity, resampling changes sensitivity by {gain} points.")
    ratios = effects[["observed_expected", "plain_observed_expected"]].dropna()
    if len(ratios):
        resampled, baseline = (_format_range(1 / ratios[column], ".1f") for column in ratios)
        sentences.append(
            f"Before recalibration it predicts {resampled} times the observed cases, against "
            f"{baseline} without."
        )
    return " ".join(sentences)


def _format_range(values: pd.Series, format_spec: str) -> str:
    low = format_number(values.min(), format_spec)
    high = format_number(values.max(), format_spec)
    return low if low == high else f"{low} to {high}"
