"""ROC, precision-recall and decision curves."""

import numpy as np
import pytest
from sklearn import metrics as sk

from diabetes.stats import curves
from tests.support.predictions import make_prediction_table, to_predictions


@pytest.mark.system
def test_net_benefit_equals_dcurves():
    from dcurves import dca

    table = make_prediction_table().round({"risk": 2})
    thresholds = np.array([0.05, 0.2, 0.5, 0.8])
    expected = dca(table[["y_true", "risk"]], "y_true", ["risk"], thresholds=thresholds.tolist())
    for name, risk in (("risk", table.risk.to_numpy()), ("all", np.ones(len(table)))):
        actual = curves.compute_net_benefit(table.y_true.to_numpy(), risk, thresholds)
        np.testing.assert_allclose(actual, expected.net_benefit[expected.model == name])


def test_curve_areas_equal_roc_auc_and_average_precision():
    table = make_prediction_table(4000, fold_count=1)
    roc_auc = sk.roc_auc_score
    precision = sk.average_precision_score
    assert curves.compute_roc_curves(to_predictions(table)).mean() == pytest.approx(
        roc_auc(table.y_true, table.risk), abs=0.005
    )
    expected = precision(table.y_true, table.risk)
    assert curves.compute_precision_recall_curves(to_predictions(table)).mean() == pytest.approx(
        expected, abs=0.005
    )


def test_net_benefit_error_equals_its_deviation_across_studies():
    thresholds = np.array([0.1, 0.4])
    studies = [to_predictions(make_prediction_table(500, seed=seed)) for seed in range(200)]
    deviation = np.std(
        [curves.compute_net_benefit(study.outcome, study.risk, thresholds) for study in studies],
        axis=0,
    )
    tripled = studies[0].take(np.repeat(np.arange(500), 3))  # duplicates add no patients
    assert curves.estimate_net_benefit_errors(tripled, thresholds) == pytest.approx(
        deviation, rel=0.2
    )
