"""Matching of a table's columns to a schema."""

from dataclasses import replace

import numpy as np
import pytest

from diabetes.inference.input_validation import validate_inputs
from diabetes.inference.schema import SchemaError
from tests.support.helpers import load_test_dataset, make_patients
from tests.support.models import make_patients_with_missing


def test_column_names_that_differ_by_case_are_distinct():
    names = {"glucose": "b", "bmi": "B"}
    cohort = load_test_dataset(make_patients()).cohort
    columns = (replace(c, name=names.get(c.name, c.name)) for c in cohort.schema.columns)
    frame = make_patients().rename(columns=names)
    schema = replace(cohort.schema, columns=(*columns,))
    np.testing.assert_array_equal(validate_inputs(frame.iloc[:, ::-1], schema).X, cohort.X)
    with pytest.raises(SchemaError, match="lacks: B"):
        validate_inputs(frame.drop(columns="B"), schema)


def test_typical_row_has_medians_and_modes():
    frame = make_patients_with_missing()
    schema = load_test_dataset(frame).cohort.schema
    for column, value in zip(schema.columns, schema.get_typical_row(), strict=True):
        if column.kind == "number":
            assert value == frame[column.name].quantile(interpolation="lower")
        else:
            assert column.labels[int(value)] == frame[column.name].mode()[0]
