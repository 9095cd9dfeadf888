"""Main effects, and the comparison of a blend with its additive member."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from diabetes.evaluation.interpretation import compute_main_effects
from diabetes.reporting.sections.interpretation import describe_additive_alternative
from tests.support.helpers import SMALL_BUDGET, load_test_dataset
from tests.support.models import fit_final_model, get_fitted_model, make_patients_with_missing


@pytest.mark.parametrize(
    ("lead", "verdict"),
    [
        ((0.002, -0.003, 0.007), "The readable model would do:"),
        ((0.002, -0.02, 0.024), "The readable model would probably do:"),
        ((0.02, -0.01, 0.05), "These rows cannot tell"),
    ],
)
def test_additive_verdict_follows_the_interval(lead, verdict):
    columns = ["roc_auc", "lead", "lead_low", "lead_high"]
    assert describe_additive_alternative(pd.DataFrame([[0.8, *lead]], ["gam"], columns))[
        0
    ].startswith(verdict)


def test_main_effects_recover_the_true_curve_and_omit_rare_labels():
    rng = np.random.default_rng(0)
    weight = rng.uniform(40, 120, 3000).round(1)
    ward = rng.choice(["a", "b"], 3000, p=[0.7, 0.3])
    y = rng.random(3000) < expit(((weight - 80) / 25) ** 2 - (ward == "b") - 1.5)
    frame = pd.DataFrame({"weight": weight, "ward": ward, "outcome": y * 1})
    frame.loc[:2, "ward"] = "c"
    model = fit_final_model(frame, *SMALL_BUDGET, "model=gam").model
    bars, curve = compute_main_effects(
        model, load_test_dataset(frame).cohort.X, ["ward", "weight"], np.arange(len(frame))
    )
    np.testing.assert_allclose(bars.log_odds, [0, -1], atol=0.25)
    curvature, trend, _ = np.polyfit((curve.values - 80) / 25, curve.log_odds, 2)
    np.testing.assert_allclose([curvature, trend], [1, 0], atol=0.2)


@pytest.mark.slow
def test_main_effect_of_trees_is_the_partial_dependence():
    model = get_fitted_model("model=gb")
    rows = make_patients_with_missing()[:40]
    curve, *_ = compute_main_effects(
        model, model.assess(rows).inputs.X, ["glucose", "bmi"], np.arange(len(rows))
    )
    values = [*curve.values, curve.column.typical]
    *means, typical = (logit(model.assess(rows.assign(glucose=x)).risk).mean() for x in values)
    np.testing.assert_allclose(curve.log_odds, np.subtract(means, typical), atol=1e-9)
