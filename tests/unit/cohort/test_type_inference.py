"""Inference of each column's type."""

import numpy as np
import pandas as pd
import pytest

from diabetes.errors import DataError
from tests.support.cohorts import (
    EVERY_20TH,
    SAMPLE_COLUMNS,
    get_column_kinds,
    get_last_column,
    load_with_column,
)
from tests.support.helpers import load_test_dataset, make_patients


def test_column_kinds_are_inferred_or_declared():
    icd = np.resize([f"{250 + i}.1" for i in range(20)] + ["V57", "V58", "E909"], 240)
    frame = make_patients().assign(
        diagnosis=icd, ward_id=np.arange(240) % 4, stage=np.arange(240) % 3
    )
    dataset = load_test_dataset(frame, categorical="STAGE")
    assert list(get_column_kinds(dataset).values()) == [
        *["number"] * 3,
        "binary",
        *["category"] * 4,
    ]
    assert "None" in dataset.cohort.schema.columns[4].levels.values()
    assert any("'diagnosis' mixes numbers with text" in note for note in dataset.notes)


@pytest.mark.parametrize("template", ["{} kg", "1{}/80", "{} days 00:00:00"])
def test_numbers_with_units_are_rejected(template):
    with pytest.raises(DataError, match="'weight' looks numeric"):
        load_test_dataset(
            make_patients().assign(weight=[template.format(60 + i % 40) for i in range(240)])
        )


@pytest.mark.parametrize("dtype", [float, str])
def test_sas_transport_zero_is_read_as_zero(dtype):
    frame = make_patients().assign(outcome=lambda f: (f.outcome == "Yes") * 1.0)
    frame = frame.assign(
        x=np.where(EVERY_20TH, 0, SAMPLE_COLUMNS["weight"]), z=SAMPLE_COLUMNS["yes_no"] - 1.0
    )
    sas = frame.replace(0, 5.397605346934028e-79).astype(
        dict.fromkeys(["x", "z", "outcome"], dtype)
    )
    fingerprints = {
        load_test_dataset(table, zero_is_missing="x").cohort.fingerprint for table in (frame, sas)
    }
    assert len(fingerprints) == 1


@pytest.mark.parametrize("dtype", [float, str])
def test_overflowing_number_is_rejected_unless_declared_missing(dtype):
    values = np.r_[1e300, SAMPLE_COLUMNS["weight"][1:]].astype(dtype)
    with pytest.raises(DataError, match=r"'x' looks numeric, but 1 .* '1e\+300'"):
        load_with_column(values)
    assert np.isnan(load_with_column(values, missing=[1e300]).cohort.X[0, -1])


def test_detection_limits_are_numbers_and_bands_are_labels():
    weight = SAMPLE_COLUMNS["weight"]
    dataset = load_with_column(
        np.select([weight < 60, weight > 90], ["<60", "≥ 90"], weight.astype(str))
    )
    np.testing.assert_array_equal(dataset.cohort.X[:, -1], weight.clip(60, 90))
    assert any("read as their limit" in note for note in dataset.notes)
    assert get_last_column(load_with_column(np.resize([">7", ">8", "Norm"], 240))).labels == [
        ">7",
        ">8",
        "Norm",
    ]
    assert (
        get_last_column(load_with_column(np.resize(["1", "2", "3", ">3"], 240))).kind == "category"
    )


def test_categorical_dtype_is_a_category_unless_it_is_an_id():
    declared = load_with_column(pd.Categorical(SAMPLE_COLUMNS["answer"]))
    named = load_with_column(SAMPLE_COLUMNS["answer"], categorical="x")
    assert get_last_column(declared).kind == "category"
    assert declared.cohort.fingerprint == named.cohort.fingerprint
    assert (
        get_last_column(load_with_column(pd.Categorical([f"person {i}x" for i in range(240)]))).name
        == "site"
    )
