"""Comparison of trials, and the importance of each hyperparameter."""

import numpy as np
import pytest

from diabetes.tuning.param_importance import PooledTrials, compute_differences_from_best
from diabetes.tuning.results import OutOfFoldScores, SearchResult, Trial


def make_search_result(trials, best):
    return SearchResult("model", best.params, trials, OutOfFoldScores.from_splits([], []), 100)


def make_trial(scores, state="complete", **params):
    return Trial(params, state, np.mean(scores), len(scores), fold_scores=scores)


def test_pruned_trial_is_compared_on_its_completed_folds():
    best = make_trial([0.9, 0.6], depth=2)
    pruned_trial = make_trial([0.85], "pruned", depth=None)
    search_result = make_search_result([best, pruned_trial, Trial({"depth": 9}, "failed")], best)
    assert pruned_trial.score > best.score
    np.testing.assert_allclose(compute_differences_from_best(search_result), [0, -0.05, np.nan])
    pooled = PooledTrials.from_searches([search_result, search_result])
    assert pooled.values.depth.tolist() == ["2", "None"] * 2
    assert pooled.pruned.tolist() == [False, True] * 2
    assert pooled.compute_importance(1) == {}


@pytest.mark.parametrize("sign", [1, -1])
def test_importance_identifies_the_influential_parameter(sign):
    rng = np.random.default_rng(0)
    searches = []
    for level in rng.uniform(0.6, 0.9, 6):  # folds differ far more than trials
        trials = [
            make_trial(
                [level - sign * 0.002 * np.log10(rate) ** 2], rate=rate, depth=depth, kind=kind
            )
            for rate, depth, kind in zip(
                (10 ** rng.uniform(-3, 2, 30)).tolist(),
                rng.integers(1, 9, 30).tolist(),
                rng.choice(["a", "b"], 30).tolist(),
                strict=True,
            )
        ]
        searches.append(
            make_search_result(trials, max(trials, key=lambda candidate: sign * candidate.score))
        )
    assert PooledTrials.from_searches(searches).compute_importance(sign)["rate"] > 0.8
