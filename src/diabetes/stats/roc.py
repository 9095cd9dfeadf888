"""The ROC AUC and its influence values, from the weight of each class at each distinct score.

Every ROC AUC in the project is computed here. In `non_case_weights` and `case_weights`, axis 0
follows the scores in ascending order, and an optional axis 1 has one entry for each resample.
"""

import numpy as np
lazy from scipy.sparse import csc_array

from diabetes.inference.cells import Array


def rank_scores(scores: Array) -> Array:
    """Return the index of each of `scores` among the distinct scores, in ascending order."""
    order = scores.argsort()
    ordered = scores[order]
    ranks = np.zeros(len(scores), dtype=np.intp)
    ranks[order[1:]] = (ordered[1:] != ordered[:-1]).cumsum()
    return ranks


def tabulate_by_rank(y: Array, ranks: Array, weights: Array) -> tuple[Array, Array]:
    """Return the total `weights` of the non-cases, and of the cases, at each of `ranks`.

    `weights` has an entry for each row, or a column of them for each resample. In the latter
    case, neighbouring ranks that hold the same single class are merged, which saves time and
    leaves the ROC AUC unchanged.
    """
    rank_count = int(ranks.max(initial=0)) + 1
    if weights.size == len(y):
        totals = np.bincount(ranks + rank_count * y, weights.ravel(), 2 * rank_count)
        totals = totals.reshape(-1, *weights.shape[1:])
    else:
        case_proportions = np.bincount(ranks, y) / np.bincount(ranks)
        is_mixed = case_proportions % 1 > 0
        merged_ranks = np.r_[0, np.cumsum((np.diff(case_proportions) != 0) | is_mixed[1:])]
        rank_count = merged_ranks[-1] + 1
        entries = (np.ones(len(y)), merged_ranks[ranks] + rank_count * y, np.arange(len(y) + 1))
        totals = csc_array(entries, shape=(2 * rank_count, len(y))) @ weights
    return totals[:rank_count], totals[rank_count:]


def compute_roc_auc(non_case_weights: Array, case_weights: Array) -> Array:
    """Return the ROC AUC of each resample, or NaN where a class has no weight."""
    pair_weight = non_case_weights.sum(axis=0) * case_weights.sum(axis=0)
    concordant_weight = _sum_concordant_pairs(non_case_weights, case_weights)
    return np.asarray(concordant_weight / np.where(pair_weight > 0, pair_weight, np.nan))


def compute_roc_auc_influence(y: Array, scores: Array, weights: Array) -> Array:
    """Return each row's influence on the ROC AUC, from DeLong's placement values."""
    ranks = rank_scores(scores)
    non_case_weights, case_weights = tabulate_by_rank(y, ranks, weights)
    roc_auc = compute_roc_auc(non_case_weights, case_weights)
    case_placements = _sum_lower_ranks(non_case_weights) / non_case_weights.sum()
    non_case_placements = 1 - _sum_lower_ranks(case_weights) / case_weights.sum()
    case_influence = (case_placements - roc_auc) / case_weights.sum()
    non_case_influence = (non_case_placements - roc_auc) / non_case_weights.sum()
    return np.asarray(np.where(y, case_influence[ranks], non_case_influence[ranks]) * weights)


def compute_stratified_roc_auc(y: Array, scores: Array, strata: Array) -> float:
    """Return the ROC AUC over the pairs that share one of `strata`, which are codes from 0.

    The strata have van Elteren's weights. The result is 0.5 if none has both classes.
    """
    weights = np.where(y, 1 / (np.bincount(strata)[strata] + 1), 1)
    non_case_weights, case_weights = tabulate_by_rank(y, strata, weights)
    pair_weight = non_case_weights @ case_weights
    if not pair_weight:
        return 0.5
    # Ranking by stratum and then by score differs from ranking by stratum only within strata.
    nested_ranks = rank_scores(strata.astype(np.intp) * len(y) + rank_scores(scores))
    by_stratum_and_score = _sum_concordant_pairs(*tabulate_by_rank(y, nested_ranks, weights))
    by_stratum = _sum_concordant_pairs(non_case_weights, case_weights)
    return float(0.5 + (by_stratum_and_score - by_stratum) / pair_weight)


def _sum_concordant_pairs(non_case_weights: Array, case_weights: Array) -> Array:
    """Return the weight of the pairs in which the case outranks the non-case; ties count half."""
    return np.asarray(np.einsum("i...,i...", case_weights, _sum_lower_ranks(non_case_weights)))


def _sum_lower_ranks(weights: Array) -> Array:
    """Return, for each rank, the `weights` of all lower ranks plus half of its own."""
    return np.asarray(weights.cumsum(axis=0) - weights / 2)
