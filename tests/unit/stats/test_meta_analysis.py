"""Random-effects pooling across sites."""

import numpy as np
import pytest
from scipy.special import expit, logit, ndtr

from diabetes.stats.heterogeneity import estimate_auc_variance
from diabetes.stats.meta_analysis import pool_effects


def test_pooling_reproduces_seven_euroscore_studies():
    rows = np.array([5553, 1027, 1090, 5576, 23740, 3798, 428])
    cases = np.array([232, 28, 41, 191, 745, 215, 34])
    aucs = np.array([0.8095, 0.867, 0.81, 0.79, 0.808, 0.85, 0.72])
    variances = estimate_auc_variance(aucs, rows - cases, cases) / (aucs * (1 - aucs)) ** 2
    pooled = pool_effects(logit(aucs), variances, expit)
    assert pooled.tau_squared == pytest.approx(0.02571, abs=1e-5)
    assert pooled.mean == pytest.approx((0.8106, 0.7744, 0.8422), abs=1e-4)
    # The standard prediction interval. Tau is well determined here, so ours is close to it.
    assert pooled.prediction_interval == pytest.approx((0.7273, 0.8729), abs=0.015)


@pytest.mark.slow
@pytest.mark.parametrize(("site_count", "tau"), [(4, 0.4), (12, 0.12)])
def test_prediction_interval_covers_95_percent_of_new_sites(site_count, tau):
    rng = np.random.default_rng(0)
    coverages = []
    for _ in range(200):
        variances = rng.uniform(0.01, 0.05, site_count)
        low, high = pool_effects(
            rng.normal(0, np.sqrt(variances + tau**2)), variances
        ).prediction_interval
        coverages.append(ndtr(high / tau) - ndtr(low / tau))
    assert 0.93 < np.mean(coverages) < 0.98


def test_pooled_interval_is_no_narrower_than_sampling_error():
    pooled = pool_effects(np.ones(4), np.full(4, 0.04))
    assert pooled.tau_squared == pytest.approx(0)
    assert pooled.mean.high == pytest.approx(1 + 3.182 * 0.1, abs=1e-3)
