"""Cautions for a site or date that explains much of a shuffled ROC AUC."""

import numpy as np
import pandas as pd
import pytest

from diabetes.reporting.sections.heterogeneity import describe_generalizability
from tests.support.cohorts import make_dated_visits, make_hospitals
from tests.support.helpers import get_caution_codes, make_numeric_patients, run_evaluation
from tests.support.models import UNTUNED_LOGREG

HOLDOUT_OVERRIDES = ("model=logreg", "tuning=none", "cv=holdout")


@pytest.mark.slow
def test_outcome_defining_diagnosis_is_a_proxy_and_not_a_site():
    frame = make_numeric_patients(600)
    rng = np.random.default_rng(0)
    frame["diagnosis"] = np.where(frame.outcome, rng.choice([1, 6], 600), rng.choice([4, 5], 600))
    frame["diagnosis"] = frame.diagnosis.mask((frame.outcome == 0) & (rng.random(600) < 0.3))
    result = run_evaluation(
        frame.sort_values("diagnosis"), *HOLDOUT_OVERRIDES, "data.categorical=[diagnosis]"
    )
    assert "outcome_proxy" in get_caution_codes(result)
    assert not result.confounders


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("labels", "overrides", "is_site"),
    [
        (["east", "west"], (), True),
        (["east", "west"], ("data.drop=[x]",), False),
        (["no", "yes"], (), False),
    ],
)
def test_site_caution_requires_a_predictor_that_is_not_yes_or_no(labels, overrides, is_site):
    rng = np.random.default_rng(0)
    level = np.repeat([0, 1], 500)
    frame = pd.DataFrame({"x": np.array(labels)[level], "marker": rng.normal(2 * level)})
    frame["outcome"] = (rng.random(1000) < 0.2 + 0.5 * level).astype(int)
    assert (
        "site_carries_score"
        in get_caution_codes(run_evaluation(frame, *HOLDOUT_OVERRIDES, *overrides))
    ) == is_site


@pytest.mark.slow
def test_site_caution_requires_confounding_by_site():
    heterogeneous = make_hospitals(4, 200, shift=2.5)
    homogeneous = make_hospitals(4, 200, shift=0)
    confounded = run_evaluation(heterogeneous.sort_values("hospital"), *UNTUNED_LOGREG)
    (caution,) = (
        caution for caution in confounded.cautions if caution.code == "site_carries_score"
    )
    assert "cv=site data.site=hospital" in caution.message
    assert "cv=site" in describe_generalizability(run_evaluation(heterogeneous, *UNTUNED_LOGREG))[0]
    unconfounded = run_evaluation(homogeneous.sort_values("hospital"), *UNTUNED_LOGREG)
    assert not get_caution_codes(unconfounded)
    assert not describe_generalizability(unconfounded)


@pytest.mark.slow
def test_date_caution_requires_confounding_by_year():
    for drift, expected in ((0.9, {"date_carries_score"}), (0, set())):
        frame = make_dated_visits(drift=drift)
        assert (
            get_caution_codes(
                run_evaluation(frame.assign(seen=frame.seen.dt.year), *UNTUNED_LOGREG)
            )
            == expected
        )
