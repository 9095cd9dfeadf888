"""Category labels: spelling variants, quotes and rare labels."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from diabetes.inference.input_validation import validate_inputs
from tests.support.cohorts import get_last_column, load_with_column
from tests.support.helpers import load_test_dataset, make_patients


@pytest.mark.parametrize(
    ("values", "keys", "labels", "note"),
    [
        (["BB", "Bb", "bb"], {}, ["BB", "Bb", "bb"], "kept apart"),
        (["Ff", "ff", "not tested"], {}, ["Ff", "ff", "not tested"], "kept apart"),
        (["T/T", "t/t"], {}, ["T/T", "t/t"], "kept apart"),
        (["AaBb", "AABB", "aabb", "Aabb"], {}, ["AABB", "AaBb", "Aabb", "aabb"], "kept apart"),
        (["Male", "male", "MALE", "Female"], {}, ["Female", "Male"], "count as one"),
        (["M", "m", "F", "f"], {}, ["F", "M"], "count as one"),
        (["AA", "aa", "AG", "GG"], {}, ["AA", "AG", "GG"], "count as one"),
        (["A", "a", "B"], {"as_written": "x"}, ["A", "B", "a"], None),
        (["BB", "Bb", "CC"], {"ignore_case": "x"}, ["BB", "CC"], None),
        (["250.0", "250.00", "V57"], {}, ["250.0", "250.00", "V57"], "kept apart"),
        (["250", "250.0", "401.9"], {"categorical": "x"}, ["250", "250.0", "401.9"], "kept apart"),
        (["1", "1.0", "2", "03", "3"], {"categorical": "x"}, ["1", "2", "3"], None),
    ],
)
def test_spelling_variants_are_merged_unless_significant(values, keys, labels, note):
    frame = make_patients().assign(x=np.resize(values, 240))
    dataset = load_test_dataset(frame, **keys)
    assert sorted(get_last_column(dataset).labels) == labels
    notes = [text for text in dataset.notes if "differ only" in text]
    assert [note in text for text in notes] == ([True] if note else [])
    np.testing.assert_array_equal(validate_inputs(frame, dataset.cohort.schema).X, dataset.cohort.X)


def test_quotes_around_labels_are_ignored():
    frame = make_patients()
    quoted = frame.assign(
        outcome=frame.outcome.map({"Yes": "'1'", "No": "'-1'"}), site='"' + frame.site + '"'
    )
    assert (
        load_test_dataset(quoted, positive=1).cohort.fingerprint
        == load_test_dataset(frame).cohort.fingerprint
    )


@pytest.mark.parametrize("rare_row_count", [1, 8])
def test_rare_labels_are_absent_from_schema_notes_and_subgroups(rare_row_count):
    values = [f"Zq{i // 2}x" if i < rare_row_count else "none" for i in range(240)]
    values[0] = values[0].upper()
    dataset = load_with_column(values, subgroups="x")
    stored = json.dumps([asdict(dataset.cohort.schema), dataset.notes, *dataset.subgroups.x])
    assert "zq" not in stored.casefold()
    assert get_last_column(dataset).labels == ["none"]
