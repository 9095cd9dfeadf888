"""Every stored label, bin, leaf and limit describes at least five patients."""

import re
from pathlib import Path

import numpy as np
import pytest

from diabetes.cohort import privacy
from diabetes.inference.input_validation import validate_inputs
from tests.support.cohorts import (
    HIGH_VALUE,
    LOW_VALUE,
    VISIT_COUNT,
    load_visits,
    make_visits_with_outliers,
)
from tests.support.models import fit_untuned_model


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("model", ["auto", "gam", "points", "logreg"])
def test_stored_knots_and_quantiles_stop_at_the_fifth_patient(model):
    cohort = load_visits(predictors=["glucose"]).cohort
    low, high = np.sort(cohort.X[::VISIT_COUNT, 0])[[4, -5]]
    predictor = fit_untuned_model(cohort, f"model={model}", "preprocess=none").predictor
    Path("model").mkdir()
    stored = repr(predictor.save(Path("model")))
    knots = [float(x) for xs in re.findall(r"'knots': \[(.+?)\]", stored) for x in xs.split(",")]
    knots += [
        q for step in predictor.iter_estimators() for q in np.ravel(getattr(step, "quantiles", []))
    ]
    assert low - 0.01 <= min(knots) <= max(knots) <= high + 0.01


def test_limits_hide_an_extreme_value_without_withholding_its_risk():
    frame = make_visits_with_outliers()
    schema = load_visits(frame).cohort.schema
    assert not validate_inputs(frame, schema).withheld.any()
    changed = frame.replace({"glucose": {HIGH_VALUE: HIGH_VALUE + 7, LOW_VALUE: LOW_VALUE + 0.1}})
    assert load_visits(changed).cohort.schema.columns == schema.columns


def test_hidden_label_is_encoded_identically_in_training_and_inference():
    frame = make_visits_with_outliers()
    cohort = load_visits(frame).cohort
    np.testing.assert_array_equal(validate_inputs(frame, cohort.schema).X, cohort.X)


def test_column_observed_in_three_patients_is_reported():
    frame = make_visits_with_outliers()
    frame["marker"] = (frame.pid + 0.5).where(frame.pid < 3)
    (reason,) = privacy.check_patient_counts(load_visits(frame, keep=["marker"]).cohort)
    assert "marker" in reason


def test_microaggregation_averages_runs_of_five_patients():
    values = np.array([1.0, 1, 2, 3, 4, 5, 5, 6, 7, 8, 9, 10, 20])
    patient_ids = np.array([0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11])
    np.testing.assert_allclose(privacy.microaggregate(values, patient_ids), [3] * 7 + [10] * 6)
