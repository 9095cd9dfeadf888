"""The effect of resampling: each run with a sampler against the same setup without one."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
import pandas as pd

from diabetes.inference.cells import Array
from diabetes.stats.curves import interpolate_sensitivity
from diabetes.stats.estimate import UNDEFINED
from diabetes.stats.paired_comparison import ALPHA, ComparedRun, PairedComparison, adjust_holm
from diabetes.stats.predictions import Predictions

MIN_RELEVANT_GAIN = {"roc_auc": 0.01, "average_precision": 0.02}  # of the metrics that are tested


class ResamplingVerdict(Enum):
    """Whether resampling improved the ranking of patients."""

    NO_BASELINE = auto()  # no run has a counterpart without a sampler
    IMPROVED = auto()  # significantly, for at least one run
    ALL_WORSE = auto()
    NO_RELEVANT_GAIN = auto()  # every interval lies below `MIN_RELEVANT_GAIN`
    INCONCLUSIVE = auto()


def estimate_resampling_effects(runs: Sequence[ComparedRun]) -> pd.DataFrame:
    """Return a row for each resampled run of `runs` that has a baseline with `sampler=none`."""
    baselines = {run.setup: index for index, run in enumerate(runs) if run.sampler == "none"}
    pairs = [
        (index, baselines[run.setup])
        for index, run in enumerate(runs)
        if run.sampler != "none" and run.setup in baselines
    ]
    table = pd.DataFrame(
        _compare_operating_points(runs[resampled], runs[baseline]) for resampled, baseline in pairs
    )
    if not pairs:
        return table
    for metric in MIN_RELEVANT_GAIN:
        paired = PairedComparison.from_predictions([run.predictions for run in runs], metric)
        table = table.join(paired.compute_differences(*np.array(pairs).T).add_prefix(f"{metric}_"))
    # Either metric can decide the verdict, so one adjustment covers both.
    p = _get_metric_columns(table, "p")
    adjusted_columns = [f"{metric}_p_holm" for metric in MIN_RELEVANT_GAIN]
    table[adjusted_columns] = adjust_holm(p.ravel()).reshape(p.shape)
    return table


def find_significant_changes(effects: pd.DataFrame) -> tuple[Array, Array]:
    """Return masks of the rows of `effects` that are significantly better, and worse."""
    is_significant = _get_metric_columns(effects, "p_holm") < ALPHA
    differences = _get_metric_columns(effects, "difference")
    is_better = (is_significant & (differences > 0)).any(axis=1)
    is_worse = (is_significant & (differences < 0)).any(axis=1)
    return is_better, is_worse


def classify_resampling_effects(effects: pd.DataFrame) -> ResamplingVerdict:
    """Return the verdict on `effects`, a result of `estimate_resampling_effects`."""
    if effects.empty:
        return ResamplingVerdict.NO_BASELINE
    is_better, is_worse = find_significant_changes(effects)
    if is_better.any():
        return ResamplingVerdict.IMPROVED
    if is_worse.all():
        return ResamplingVerdict.ALL_WORSE
    if (_get_metric_columns(effects, "high") < list(MIN_RELEVANT_GAIN.values())).all():
        return ResamplingVerdict.NO_RELEVANT_GAIN
    return ResamplingVerdict.INCONCLUSIVE


def _get_metric_columns(effects: pd.DataFrame, suffix: str) -> Array:
    return np.asarray(effects[[f"{metric}_{suffix}" for metric in MIN_RELEVANT_GAIN]])


def _compare_operating_points(resampled: ComparedRun, baseline: ComparedRun) -> dict[str, object]:
    """Return one row of the table of effects, in which `plain_` marks the values of `baseline`."""
    pairs = zip(resampled.predictions.one_vs_rest, baseline.predictions.one_vs_rest, strict=True)
    is_on_curve = resampled.predictions.decides_by_threshold
    specificity, sensitivity, baseline_sensitivity = np.mean(
        [_match_specificity(*pair, is_on_curve) for pair in pairs], axis=0
    )
    return {
        "name": resampled.name,
        "observed_expected": resampled.uncalibrated.get("observed_expected", UNDEFINED).value,
        "plain_observed_expected": baseline.uncalibrated.get("observed_expected", UNDEFINED).value,
        "specificity": specificity,
        "sensitivity": sensitivity,
        "plain_sensitivity": baseline_sensitivity,
    }


def _match_specificity(
    resampled: Predictions, baseline: Predictions, is_on_curve: bool
) -> list[float]:
    """Return the specificity of `resampled`, and both runs' sensitivities at that specificity.

    Unless the decisions are on the ROC curve (`is_on_curve`), both are read from the curves.
    """
    scores = resampled.score_folds(["recall", "specificity"])

    def interpolate_mean_sensitivity(run: Predictions) -> float:
        folds = zip(run.split_by_fold(), 1 - scores["specificity"], strict=True)
        return float(np.mean([interpolate_sensitivity(fold, rate) for fold, rate in folds]))

    if is_on_curve:
        sensitivity = scores["recall"].mean()
    else:
        sensitivity = interpolate_mean_sensitivity(resampled)
    return [scores["specificity"].mean(), sensitivity, interpolate_mean_sensitivity(baseline)]
