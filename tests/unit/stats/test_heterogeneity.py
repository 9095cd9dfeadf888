"""Effects and variances of each site."""

import numpy as np
import pytest
from scipy.special import logit

from diabetes.stats.heterogeneity import Breakdown
from diabetes.stats.predictions import Predictions


def test_site_variance_is_delongs_and_ignores_duplicates():
    y = np.repeat([0, 1], [9, 6])
    risk = np.random.default_rng(0).integers(1, 9, 15) / 10
    wins = (np.sign(risk[9:, None] - risk[:9]) + 1) / 2
    variance = wins.mean(axis=1).var(ddof=1) / 6 + wins.mean(axis=0).var(ddof=1) / 9
    expected = logit(wins.mean()), variance / (wins.mean() * (1 - wins.mean())) ** 2
    once = Predictions(np.arange(15), np.arange(15), 0 * y, 0 * y, y, risk, risk, y)
    strata = Breakdown.from_predictions(
        "site", {"once": once, "twice": Predictions.concatenate([once] * 2)}
    ).strata
    assert strata[0].effects["roc_auc"] == pytest.approx(expected)
    assert strata[1].effects["roc_auc"] == pytest.approx(expected)
