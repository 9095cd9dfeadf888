"""Sentinel codes and typing errors are read as missing, and true extremes are kept."""

import numpy as np
import pytest
from numpy.random import default_rng

from diabetes.inference.input_validation import CellState, validate_inputs
from tests.support.cohorts import EVERY_20TH, SAMPLE_COLUMNS, load_with_column
from tests.support.helpers import get_caution_codes, load_test_dataset, make_patients


def test_declared_missing_codes_are_read_as_missing():
    frame = make_patients().astype({"age": object})
    frame.loc[:3, "age"] = ["unknown", "Unknown", -999, -999.0]
    assert np.isnan(load_test_dataset(frame, missing=["unknown", -999]).cohort.X[:, 2]).sum() == 4


@pytest.mark.slow_after(2)
@pytest.mark.parametrize("errors", [[9999], [999], [-9], [284], [-2840], [5418.6, 6014.7]])
def test_typing_error_is_missing_and_does_not_widen_the_range(errors):
    frame = make_patients().assign(bmi=np.linspace(18, 45, 240).round(1))
    frame.loc[: len(errors) - 1, "bmi"] = errors
    dataset = load_test_dataset(frame)
    assert np.flatnonzero(np.isnan(dataset.cohort.X[:, 1])).tolist() == list(range(len(errors)))
    assert any("data.as_written=[bmi]" in note for note in dataset.notes)
    states = validate_inputs(frame.tail(2).assign(bmi=[30, 250]), dataset.cohort.schema).states
    assert states[:, 1].tolist() == [CellState.FINE, CellState.FAR]
    np.testing.assert_array_equal(
        load_test_dataset(frame, as_written=["bmi"]).cohort.X[:, 1], frame.bmi
    )


@pytest.mark.parametrize(
    "values",
    [
        np.resize([0, 0, 1, 2, -4, -5], 240),  # a sedation scale
        np.resize([0, 1, 3, -6], 240),
        np.r_[np.random.default_rng(0).lognormal(3, 2, 239).round(1), 40_000],  # troponin
        np.r_[np.zeros(200), np.geomspace(10, 5_000, 39).round(), 30_000],  # costs
        np.r_[np.resize([0, 1], 239), 6],  # a count
    ],
)
def test_long_tails_and_signed_scales_are_kept(values):
    np.testing.assert_array_equal(
        load_test_dataset(make_patients().assign(x=values)).cohort.X[:, -1], values
    )


@pytest.mark.slow_after(2)
@pytest.mark.parametrize(
    ("name", "code"),
    [
        *[(name, code) for name in SAMPLE_COLUMNS for code in (-9, 9999)],
        *[("weight", 999.9), ("weight", -1), ("triglycerides", 999), ("creatinine", 9.99)],
        *[("cigarettes", 99), ("years", 99), ("answer", 9), ("yes_no", 9)],
    ],
)
def test_sentinel_equals_an_empty_cell_in_training_and_inference(name, code):
    frame = make_patients().assign(x=np.where(EVERY_20TH, code, SAMPLE_COLUMNS[name]))
    coded = load_test_dataset(frame)
    blank = load_with_column(np.where(EVERY_20TH, np.nan, SAMPLE_COLUMNS[name]))
    assert coded.cohort.fingerprint == blank.cohort.fingerprint
    assert any(f"In 'x', {code} (12 rows)" in note for note in coded.notes)
    assert "x is missing" in validate_inputs(frame[:1], coded.cohort.schema).format_flags()[0]
    assert load_test_dataset(frame, as_written="x").cohort.X[0, -1] == code


@pytest.mark.slow_after(5)
@pytest.mark.parametrize(
    "values",
    [
        np.minimum(default_rng(0).integers(20, 100, 240), 80),  # capped ages
        np.minimum(default_rng(0).integers(88, 104, 240), 99),  # oxygen saturation
        np.minimum(default_rng(0).lognormal(6, 0.7, 240).round(), 999),  # an assay's ceiling
        np.r_[default_rng(0).integers(60, 94, 238), 99, 99],
        np.r_[np.repeat([0, 1, 2, 3, 4], [150, 60, 20, 6, 2]), 9, 9],  # a count's thin tail
        np.resize([-1, 0, 1], 240),
        np.resize([-10, -5, 0, 5, 10, 20], 240),
        np.resize([1, 3, 9], 240),
        np.resize([0, 9], 240),
        np.r_[default_rng(0).integers(0, 30, 235), -9, -9, -5, -3, -2],  # a change in a score
        np.where(EVERY_20TH, 0, SAMPLE_COLUMNS["weight"]),
    ],
)
def test_plausible_values_are_not_sentinels(values):
    dataset = load_with_column(values)
    np.testing.assert_array_equal(dataset.cohort.X[:, -1], values)
    assert "far_pile_up" not in get_caution_codes(dataset)


def test_suspected_sentinel_raises_a_caution_with_a_per_column_override():
    values = np.select([EVERY_20TH, np.roll(EVERY_20TH, 1)], [77, 99], SAMPLE_COLUMNS["cigarettes"])
    dataset = load_with_column(values)
    (caution,) = (caution for caution in dataset.cautions if caution.code == "far_pile_up")
    assert "data.missing=[{x:[77]}]" in caution.message
    assert np.isnan(dataset.cohort.X[:, -1]).sum() == 12
    corrected = load_with_column(values, missing=[{"x": [77]}]).cohort
    assert np.isnan(corrected.X[:, -1]).sum() == 24
    assert 77 in corrected.X[:, 2]
    np.testing.assert_array_equal(
        validate_inputs(make_patients().assign(x=values), corrected.schema).X, corrected.X
    )


def test_minus_one_in_a_count_is_kept_with_a_caution():
    dataset = load_with_column(np.where(EVERY_20TH, -1, SAMPLE_COLUMNS["cigarettes"]))
    assert dataset.cohort.X[0, -1] == -1
    assert "far_pile_up" in get_caution_codes(dataset)


def test_stata_missing_codes_are_read_as_missing():
    values = np.where(
        EVERY_20TH, np.resize([".a", ".z", "."], 240), SAMPLE_COLUMNS["weight"].astype(str)
    )
    assert np.isnan(load_with_column(values).cohort.X[:, -1]).tolist() == EVERY_20TH.tolist()
