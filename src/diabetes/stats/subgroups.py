"""Performance within subgroups of the patients, and tests for disparities between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr
lazy from scipy.stats import fisher_exact

from diabetes.inference.cells import Array
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.stats.calibration import estimate_observed_expected
from diabetes.stats.estimate import UNDEFINED, Estimate, Estimates, Z
from diabetes.stats.intervals import add_intervals
from diabetes.stats.predictions import Predictions
from diabetes.stats.refit_uncertainty import RefitUncertainty

MIN_ROWS_PER_CLASS = 30  # rows of each class, observed or expected
SUBGROUP_METRICS = ("roc_auc", "recall", "specificity")

ALPHA = 0.05  # for all of a run's groups and measures together
# The smallest deficit from the overall value to report. For observed/expected, a log ratio.
MIN_DIFFERENCES = {
    "recall": 0.1,
    "specificity": 0.1,
    "roc_auc": 0.1,
    "observed_expected": np.log(1.25),
}


@dataclass(frozen=True)
class Subgroup:
    """The performance among the rows that have one `level` of `column`."""

    column: str
    level: str
    rows: int
    events: int
    scores: Estimates
    expected_events: float  # the sum of the risks

    @property
    def minority_count(self) -> int:
        """The number of rows in the minority class."""
        return min(self.events, self.rows - self.events)

    @property
    def effective_count(self) -> float:
        """The size of the minority class, as observed or as expected, whichever is larger."""
        expected = min(self.expected_events, self.rows - self.expected_events)
        return max(self.minority_count, expected)

    @property
    def is_too_small(self) -> bool:
        return self.effective_count < MIN_ROWS_PER_CLASS


def score_subgroups(
    predictions: Predictions, labels: pd.DataFrame, final_inner: Predictions | None = None
) -> list[Subgroup]:
    """Score each level of each column of `labels`, which is indexed by row.

    All subgroups share the threshold, so its refit uncertainty is measured on all patients.
    `final_inner` is None where the model that was scored is the final one.
    """
    refit = None
    if final_inner is not None:
        refit = RefitUncertainty.from_predictions(predictions, final_inner)
    pooled = predictions.as_one_fold()
    case_weight = float(pooled.weights[pooled.outcome == 1].mean())
    subgroups = []
    for column in labels:
        levels = labels[column].loc[pooled.row].array
        for code in np.unique(levels.codes):
            subset = pooled.take(levels.codes == code)
            level = levels.categories[code]
            subgroups.append(_score_subgroup(column, level, subset, case_weight, refit))
    return subgroups


def _score_subgroup(
    column: str,
    level: str,
    predictions: Predictions,
    case_weight: float,
    refit: RefitUncertainty | None,
) -> Subgroup:
    """Score `predictions`. Counts cover one repeat, and expected events are in `case_weight`s."""
    outcomes = predictions.outcome[np.unique(predictions.row, return_index=True)[1]]
    row_count = len(outcomes)
    event_count = int(outcomes.sum())
    scores = dict.fromkeys((*SUBGROUP_METRICS, "observed_expected"), UNDEFINED)
    if min(event_count, row_count - event_count) >= 2:
        values = predictions.to_metric_inputs().compute_metrics(SUBGROUP_METRICS)
        scores |= add_intervals(values, predictions, refit)
    total_risk = float(predictions.weights @ predictions.risk)
    expected_events = total_risk / case_weight * row_count / len(predictions)
    if len(np.unique(predictions.patient)) >= MIN_PATIENTS:
        scores["observed_expected"] = _estimate_ratio(predictions, expected_events)
    return Subgroup(column, level, row_count, event_count, scores, expected_events)


def _estimate_ratio(predictions: Predictions, expected_events: float) -> Estimate:
    """Return observed/expected. Without events it is 0, with the Poisson score interval."""
    if predictions.outcome.any() or not expected_events:
        return estimate_observed_expected(predictions, is_subset=True)
    rows_per_patient = len(np.unique(predictions.row)) / len(np.unique(predictions.patient))
    return Estimate(0.0, 0.0, Z**2 * rows_per_patient / expected_events)


@dataclass(frozen=True)
class Disparity:
    """A `measure` in which `group` is worse than the whole cohort by `difference`."""

    group: Subgroup
    measure: str
    difference: float


def find_disparities(subgroups: Sequence[Subgroup], overall: Estimates) -> list[Disparity]:
    """Return the significant deficits of `subgroups` from `overall`, largest first.

    Each group is tested against the others of its column, with Bonferroni's correction. A
    deficit must also reach its entry in `MIN_DIFFERENCES`.
    """
    comparisons = []
    for measure in MIN_DIFFERENCES:
        testable = [group for group in subgroups if _is_testable(group, measure)]
        for group in testable:
            peers = [peer for peer in testable if peer.column == group.column and peer is not group]
            if peers:
                comparisons.append((measure, group, peers))
    disparities = [
        Disparity(group, measure, deficit)
        for measure, group, peers in comparisons
        if (deficit := _compute_deficit(measure, group, overall)) >= MIN_DIFFERENCES[measure]
        and _compute_p_value(measure, group, peers) * len(comparisons) < ALPHA
    ]
    return sorted(disparities, key=lambda disparity: -disparity.difference)


def _is_testable(group: Subgroup, measure: str) -> bool:
    """Proportions have an exact test. The other measures need a `group` that is large enough."""
    if not np.isfinite(group.scores[measure]).all():
        return False
    if measure == "roc_auc":
        return group.minority_count >= MIN_ROWS_PER_CLASS
    return measure != "observed_expected" or not group.is_too_small


def _compute_deficit(measure: str, group: Subgroup, overall: Estimates) -> float:
    value = group.scores[measure].value
    overall_value = overall[measure].value
    if measure == "observed_expected":
        return float(abs(np.log(value)) - abs(np.log(overall_value))) if value else np.inf
    return overall_value - value


def _compute_p_value(measure: str, group: Subgroup, peers: Sequence[Subgroup]) -> float:
    if measure == "roc_auc":
        return float(ndtr(_compute_z_score(measure, group, peers, np.asarray)))
    if measure == "observed_expected":
        # The square root stabilizes a count's variance, and is finite for a count of 0.
        return float(2 * ndtr(-abs(_compute_z_score(measure, group, peers, np.sqrt))))
    peer_counts = np.sum([_count_decisions(peer, measure) for peer in peers], axis=0)
    contingency_table = np.round([_count_decisions(group, measure), peer_counts])
    return float(fisher_exact(contingency_table, "less").pvalue)


def _compute_z_score(
    measure: str, group: Subgroup, peers: Sequence[Subgroup], transform: Callable[[Array], Array]
) -> float:
    """Return `group` minus the mean of `peers`, over the error that their intervals imply."""
    estimates = [subgroup.scores[measure] for subgroup in (group, *peers)]
    values, lows, highs = transform(np.transpose(estimates))
    sizes = np.array([peer.effective_count for peer in peers])
    contrast = np.r_[1, -sizes / sizes.sum()]
    errors = np.maximum(values - lows, highs - values) / Z
    return float(contrast @ values / np.linalg.norm(contrast * errors))


def _count_decisions(group: Subgroup, measure: str) -> tuple[float, float]:
    """Return the effective numbers of correct and of wrong decisions behind `measure`."""
    row_count = group.events if measure == "recall" else group.rows - group.events
    proportion = group.scores[measure]
    count = min(row_count, _infer_effective_size(proportion))
    return proportion.value * count, (1 - proportion.value) * count


def _infer_effective_size(proportion: Estimate) -> float:
    """Return the number of independent rows whose Wilson interval matches that of `proportion`."""
    limit = proportion.high if proportion.value < 0.5 else proportion.low
    return Z**2 * limit * (1 - limit) / max((limit - proportion.value) ** 2, 1e-12)
