"""Calibration measures and curves, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from diabetes.stats import calibration
from diabetes.stats.calibration import estimate_calibration_curve
from tests.support.predictions import make_prediction_table, to_predictions


def test_calibration_measures_equal_statsmodels():
    table = make_prediction_table(signal=0.6).assign(group=lambda t: t.row // 2)
    actual = calibration.estimate_calibration(to_predictions(table))
    log_odds = logit(table.risk.to_numpy())
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": table.group, "use_correction": False}}
    family = sm.families.Binomial()
    models = {
        "calibration_intercept": sm.GLM(
            table.y_true, np.ones(len(log_odds)), family, offset=log_odds
        ),
        "calibration_slope": sm.GLM(table.y_true, sm.add_constant(log_odds), family),
    }
    for name, model in models.items():
        fit = model.fit(**robust)
        expected = [fit.params.iloc[-1], *fit.conf_int().iloc[-1]]
        assert list(actual[name]) == pytest.approx(expected, abs=1e-5)
    assert actual["observed_expected"].value == pytest.approx(table.y_true.sum() / table.risk.sum())
    constant_risk = calibration.estimate_calibration(to_predictions(table.assign(risk=0.3)))
    assert np.isnan(constant_risk["calibration_slope"].value)


def test_calibration_curve_recovers_curvature_with_a_cluster_robust_band():
    table = make_prediction_table(40_000)
    risks = np.array([0.05, 0.2, 0.5, 0.7])

    def compute_true_risk(risk):
        return expit(logit(risk) + 0.15 * (logit(risk) + 1.2) ** 2)

    table["y_true"] = (
        np.random.default_rng(1).random(len(table)) < compute_true_risk(table.risk)
    ) * 1
    assert estimate_calibration_curve(to_predictions(table), risks)[0] == pytest.approx(
        compute_true_risk(risks), abs=0.025
    )
    small_table = make_prediction_table(80).assign(
        group=lambda t: t.row // 2
    )  # too few cases for a spline
    robust = {
        "cov_type": "cluster",
        "cov_kwds": {"groups": small_table.group, "use_correction": False},
    }
    fit = sm.GLM(
        small_table.y_true, sm.add_constant(logit(small_table.risk)), sm.families.Binomial()
    ).fit(**robust)
    expected = fit.get_prediction(sm.add_constant(logit(risks))).conf_int().T
    np.testing.assert_allclose(
        estimate_calibration_curve(to_predictions(small_table), risks)[1:], expected, atol=1e-5
    )
    assert np.isnan(
        estimate_calibration_curve(to_predictions(small_table.assign(risk=0.3)), risks)
    ).all()
