"""Each metric against scikit-learn."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diabetes.settings.method import MetricName
from diabetes.stats.metrics import METRICS, MetricInputs
from tests.support.predictions import compute_sklearn_scores


def test_metric_name_setting_lists_every_metric():
    assert set(get_args(MetricName)) == set(METRICS)


@given(st.integers(0, 10**6), st.integers(4, 60), st.sampled_from([1, 6]), st.floats(0, 1.1))
def test_metrics_equal_scikit_learn_with_ties_and_weights(seed, row_count, decimals, threshold):
    rng = np.random.default_rng(seed)
    y = np.r_[0, 1, rng.integers(0, 2, row_count)]
    risk = rng.random(row_count + 2).round(decimals)
    weights = np.r_[1, 1, rng.integers(0, 3, row_count)].astype(float)
    decision = (risk >= threshold).astype(int)
    actual = MetricInputs(y, risk, decision, weights[:, None]).compute_metrics()
    expected = compute_sklearn_scores(y, risk, decision, weights)
    for name, label in (("precision", 1), ("npv", 0)):
        if not weights[decision == label].any():
            expected[name] = np.nan
    assert actual == pytest.approx(expected, abs=1e-9, nan_ok=True)
