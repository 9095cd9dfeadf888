"""What the risk page is given. tests/system/test_risk_page.py tests the page in a browser."""

import numpy as np
import pytest
from scipy.special import logit

from diabetes.publishing.risk_page import assess_patient, render_calculator_page, render_served_page
from tests.support.helpers import SMALL_BUDGET, make_patients, run_evaluation


def test_tree_model_is_explained_by_the_server_and_has_no_offline_calculator():
    model = run_evaluation(make_patients(), "model=tree", *SMALL_BUDGET).model
    response = assess_patient(model, ["150", "", "50", "YES", "North"])
    reference_risk = model.score(model.schema.get_typical_row()[None]).risk[0]
    assert response["states"] == [0, 1, 0, 0, 0]
    assert np.sum(response["contributions"]) == pytest.approx(
        logit(response["risk"]) - logit(reference_risk)
    )
    assert assess_patient(model, ["1700", "30", "50", "yes", "North"])["risk"] is None
    assert render_calculator_page(model, None) is None
    assert b"How well it did is not known" in render_served_page(model, None)
