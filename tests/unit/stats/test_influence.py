"""Influence functions, against numerical derivatives."""

import numpy as np
import pytest

from diabetes.stats.influence import compute_influence
from diabetes.stats.metrics import METRICS, MetricInputs
from tests.support.predictions import make_prediction_table


@pytest.mark.parametrize("name", METRICS)
def test_influence_is_the_derivative_by_a_rows_weight(name):
    table = make_prediction_table(60).round({"risk": 1}).query("0 < risk < 1")
    rows = table.y_true.to_numpy(), table.risk.to_numpy(), table.y_pred.to_numpy()
    weights = np.random.default_rng(0).uniform(0.5, 2, (len(table), 1))
    up, down = (
        METRICS[name].compute(MetricInputs(*rows, weights * (1 + step * np.eye(len(table)))))
        for step in (1e-5, -1e-5)
    )
    assert compute_influence(MetricInputs(*rows, weights), name) == pytest.approx(
        (up - down) / 2e-5, abs=1e-7
    )
