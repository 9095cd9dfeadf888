"""Choice of the positive class, and missing or rare outcome labels."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from diabetes.errors import DataError
from tests.support.helpers import load_test_dataset, make_patients


def make_table_with_outcomes(*labels):
    return make_patients(60).assign(outcome=np.resize(labels, 60))


@pytest.mark.parametrize(
    "labels",
    [
        (1, 0),
        (True, False),
        ("YES ", "no"),
        ("pos", "neg"),
        ("tested_positive", "tested_negative"),
        (1.0, -1.0),
    ],
)
def test_conventional_positive_label_is_inferred_even_as_the_majority(labels):
    dataset = load_test_dataset(make_table_with_outcomes(labels[0], *labels))
    assert dataset.cohort.y.tolist() == [1, 1, 0] * 20
    assert "is positive (40 of 60 rows" in dataset.notes[0]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ((1, 2), r"1 \(30 rows\), 2 \(30 rows\). Say so with data.positive"),
        (("Y", "N", "P "), r"N \(20 rows\), P \(20 rows\), Y \(20 rows\)"),
        ((-1, 0, 1), "Cannot tell"),
        (("yes",), "needs two classes"),
    ],
)
def test_ambiguous_positive_label_is_rejected(labels, message):
    with pytest.raises(DataError, match=message):
        load_test_dataset(make_table_with_outcomes(*labels))


def test_named_positive_labels_apply_and_missing_outcomes_are_dropped():
    dataset = load_test_dataset(make_table_with_outcomes("Y", "N", "P ", "?"), positive=["y", "P"])
    assert dataset.cohort.y.tolist() == [1, 0, 1] * 15
    assert dataset.cohort.rows[:4].tolist() == [0, 1, 2, 4]
    assert "Dropped 15 row(s) with no outcome." in dataset.notes
    with pytest.raises(DataError, match="no label z"):
        load_test_dataset(make_table_with_outcomes("Y", "N"), positive="Z")


def test_unknown_outcome_label_can_be_declared_missing():
    frame = make_patients().assign(outcome=np.resize(["No", "Yes", "Unknown"], 240))
    with pytest.raises(DataError, match=r"data.missing=\[\{outcome:\[Unknown\]\}\]"):
        load_test_dataset(frame)
    assert (
        load_test_dataset(frame, missing=[{"outcome": "Unknown"}]).cohort.y.tolist() == [0, 1] * 80
    )


def test_rare_outcome_label_is_not_stored():
    frame = make_patients()
    frame.loc[0, "outcome"] = "Zq moved away"
    dataset = load_test_dataset(frame, positive="Yes")
    assert dataset.cohort.schema.outcome.labels == ("No or (rare)", "Yes")
    assert "zq" not in json.dumps([asdict(dataset.cohort.schema), dataset.notes]).casefold()
