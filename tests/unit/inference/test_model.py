"""Input types, saving and loading of `RiskModel`."""

import numpy as np
import pytest

from diabetes.inference.model import RiskModel
from diabetes.inference.schema import SchemaError
from tests.support.helpers import make_patients
from tests.support.models import get_logistic_model


def test_arrays_series_and_records_give_the_same_risks_as_a_frame():
    rows = make_patients(4, seed=2).drop(columns="outcome")
    risks = get_logistic_model().predict_proba(rows)
    for inputs in (
        rows.to_numpy(),
        rows.to_numpy().tolist(),
        rows.to_records(),
        rows.to_dict("list"),
    ):
        np.testing.assert_array_equal(get_logistic_model().predict_proba(inputs), risks)
    for single_row in (rows.iloc[0], rows.iloc[0][::-1], rows.to_numpy()[0]):
        np.testing.assert_allclose(get_logistic_model().predict_proba(single_row), risks[:1])
    assert get_logistic_model().predict_proba(rows[:0]).shape == (0, 2)
    for invalid in (
        np.zeros((3, 4)),
        np.zeros((2, 5, 5)),
        rows.bmi,
        None,
        "text",
        [{"age": [1, 2]}],
    ):
        with pytest.raises(SchemaError, match="5 values in this order: glucose, bmi"):
            get_logistic_model().predict_proba(invalid)


def test_saved_model_keeps_its_schema(working_directory):
    get_logistic_model().save(working_directory / "model")
    assert RiskModel.load(working_directory / "model").schema == get_logistic_model().schema
