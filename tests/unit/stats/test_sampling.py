"""Sampling designs, and the statistics that must hold for any row weights."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.special import expit

from diabetes.stats import curves
from diabetes.stats.calibration import estimate_calibration
from diabetes.stats.intervals import estimate_metrics
from diabetes.stats.metrics import Metric
from diabetes.stats.predictions import Predictions
from diabetes.stats.sampling import SIMPLE_SAMPLING, CaseControlSampling, SimpleSampling

ROW_COUNT = 400


@dataclass(frozen=True)
class FrequencyWeightedSampling(SimpleSampling):
    is_weighted = True


@dataclass(frozen=True)
class QuadrupledVarianceSampling(SimpleSampling):
    def compute_covariance(self, sample, influences):
        return 4 * super().compute_covariance(sample, influences)


@pytest.fixture
def predictions():
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(size=ROW_COUNT) - 1)
    y = rng.binomial(1, risk)
    rows = np.arange(ROW_COUNT)
    zeros = np.zeros_like(rows)
    return Predictions(rows, rows, zeros, zeros, y, risk, risk, (risk > 0.3).astype(int))


@pytest.mark.parametrize(
    "compute_statistic",
    [
        curves.compute_roc_curves,
        curves.compute_precision_recall_curves,
        lambda sample: curves.estimate_net_benefit_errors(sample, np.array([0.2, 0.4])),
        lambda sample: list(estimate_calibration(sample).values()),
        lambda sample: list(estimate_metrics(sample, names=["roc_auc", "brier", "npv"]).values()),
    ],
)
def test_row_weights_equal_repeated_rows(predictions, compute_statistic):
    # Powers of two keep the cumulative weights exact.
    counts = np.random.default_rng(1).choice([1, 2, 4], ROW_COUNT)
    weighted = replace(predictions, weight=counts * 1.0, sampling=FrequencyWeightedSampling())
    repeated = predictions.take(np.repeat(predictions.row, counts))
    np.testing.assert_allclose(compute_statistic(weighted), compute_statistic(repeated), atol=1e-6)


def test_intervals_use_the_covariance_of_the_design(predictions):
    def compute_widths(sample):
        estimates = estimate_calibration(sample) | estimate_metrics(sample, names=["brier"])
        return np.array([estimate.high - estimate.low for estimate in estimates.values()])

    inflated = replace(predictions, sampling=QuadrupledVarianceSampling())
    assert compute_widths(inflated) / compute_widths(predictions) == pytest.approx(2, abs=0.15)


def test_case_control_weights_survive_the_stored_table(predictions):
    sampling = CaseControlSampling(0.05)
    y = predictions.outcome
    weight = sampling.compute_row_weights(predictions.row, y, y)
    frame = replace(predictions, weight=weight, sampling=sampling).to_frame()
    restored = Predictions.from_frame(frame)
    assert isinstance(restored.sampling, CaseControlSampling)
    assert restored.prevalence == pytest.approx(0.05)
    assert Predictions.from_frame(predictions.to_frame()).sampling == SIMPLE_SAMPLING


def test_weights_need_a_design_that_explains_them(predictions):
    with pytest.raises(ValueError, match="weight"):
        replace(predictions, weight=np.ones(ROW_COUNT))


def test_a_metric_of_risks_needs_an_influence_function():
    with pytest.raises(TypeError, match="influence"):
        Metric("Mean risk", lambda inputs: inputs.mean(inputs.risk), at_threshold=False)
