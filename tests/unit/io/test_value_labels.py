"""Value labels that cover only some of a variable's values."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from diabetes.io.value_labels import Variable, from_variables
from tests.support.helpers import load_test_dataset, make_patients
from tests.unit.io.helpers import to_list

ETHNICITY = dict(enumerate(["White", "Black", "Asian", "Mixed", "Other"], start=1))


def read_labelled(values, labels):
    return from_variables([Variable("x", pd.Series(values, dtype=float), value_labels=labels)])


@pytest.mark.parametrize(
    "label",
    [
        *(
            "Don't know",
            "DON\u2019T KNOW/NOT SURE",
            "Refused",
            "9. Refused to answer",
            "Missing",
            "N/A",
        ),
        *("Item not applicable", "Prefer not to say", "Weiß nicht", "DK/NA", "Not measured"),
    ],
)
def test_nonresponse_code_in_a_count_is_missing(label):
    table = read_labelled([0, 3, 7, 9], {0: "None", 9: label})
    assert to_list(table.cells.x) == [0, 3, 7, None]
    assert to_list(table.as_written.x) == [0, 3, 7, 9]
    assert table.missing_codes == {"x": ("9", label)}
    assert table.value_labels == {"x": {"0": "None"}}


@pytest.mark.parametrize(
    "label", ["9 or more", "Worst", "Missing all teeth", "Declined rapidly", "Nausea", "Not at all"]
)
def test_other_labelled_codes_stay_numbers_with_advice(label):
    table = read_labelled([0, 3, 7, 9], {9: label})
    assert to_list(table.cells.x) == [0, 3, 7, 9]
    assert "data.missing=[{x:[9]}]" in table.notes[0]


@pytest.mark.parametrize(
    ("values", "labels", "expected_last"),
    [
        ([1, 2, 3, 4, 5, 6], ETHNICITY, "6"),
        ([1, 2] * 20 + [3], {1: "Male", 2: "Female"}, "3"),
        ([1, 2, 3, 0], {1: "0", 2: "1", 3: "2"}, "0 (no label)"),
    ],
)
def test_unlabelled_code_in_a_category_is_a_separate_level(values, labels, expected_last):
    column = read_labelled(values, labels).cells.x
    assert column.dtype == "category"
    assert to_list(column) == [*(labels[value] for value in values[:-1]), expected_last]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1, 2, 3, 4, 5], {1: "Disagree", 3: "Neutral", 5: "Agree"}),
        ([0] * 400 + list(range(1, 11)), {0: "No pain", 10: "Worst"}),
        ([0, 1], {7: "Refused", 8: "Don't know", 9: "Missing"}),
    ],
)
def test_scale_with_labelled_anchors_stays_numeric(values, labels):
    assert to_list(read_labelled(values, labels).cells.x) == values


def test_schema_records_nonresponse_codes_as_missing():
    frame = make_patients().assign(days=np.arange(240) * 7 % 10)
    labels = {"days": {8: "Don't know", 9: "Refused"}}
    pyreadstat.write_dta(frame, "t.dta", variable_value_labels=labels)
    cohort = load_test_dataset(path="t.dta").cohort
    np.testing.assert_array_equal(cohort.X[:, -1], frame.days.where(frame.days < 8))
    assert {"8", "9"} <= set(cohort.schema.columns[-1].missing)
