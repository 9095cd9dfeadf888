"""The ROC AUC kernel against scikit-learn."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from diabetes.stats import roc


@pytest.mark.parametrize("resample_count", [1, 3])
@pytest.mark.parametrize("decimals", [0, 2, 9])
def test_weighted_roc_auc_equals_scikit_learn(decimals, resample_count):
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.3
    scores = (rng.normal(size=300) + y).round(decimals)
    weights = rng.poisson(1.0, (300, resample_count)).astype(float)
    actual = roc.compute_roc_auc(*roc.tabulate_by_rank(y, roc.rank_scores(scores), weights))
    expected = [roc_auc_score(y, scores, sample_weight=column) for column in weights.T]
    assert actual == pytest.approx(expected)


def test_stratified_roc_auc_is_the_van_elteren_mean():
    rng = np.random.default_rng(0)
    strata = rng.choice(3, 300, p=[0.1, 0.3, 0.6])
    y = rng.random(300) < 0.2 * (strata + 1)
    scores = (rng.normal(size=300) + y + strata).round(1)
    masks = [strata == stratum for stratum in range(3)]
    expected = np.average(
        [roc_auc_score(y[mask], scores[mask]) for mask in masks],
        weights=[y[mask].sum() * (~y[mask]).sum() / (mask.sum() + 1) for mask in masks],
    )
    assert roc.compute_stratified_roc_auc(y, scores, strata) == pytest.approx(expected)
