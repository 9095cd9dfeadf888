"""Subgroup labels and bands."""

import numpy as np

from tests.support.cohorts import EVERY_20TH, SAMPLE_COLUMNS, load_visits, load_with_column
from tests.support.helpers import load_test_dataset, make_patients


def test_subgroups_are_labelled_by_level_or_band():
    frame = make_patients()
    labels = load_test_dataset(
        frame, subgroups=["Site", {"age": [40, 60]}, "bmi"], drop="site"
    ).subgroups
    assert labels.site.tolist() == frame.site.tolist()
    assert (labels.age == "40 to under 60").tolist() == frame.age.between(40, 59).tolist()
    assert (labels.bmi == "(not recorded)").tolist() == frame.bmi.isna().tolist()


def test_subgroup_band_of_one_patient_is_not_named():
    bands = load_visits(subgroups=[{"glucose": [500]}]).subgroups["glucose"]
    assert set(bands) == {"under 500", "(rare)"}


def test_sentinel_is_not_assigned_to_a_band():
    bands = load_with_column(
        np.where(EVERY_20TH, 999, SAMPLE_COLUMNS["weight"]), subgroups="x"
    ).subgroups
    assert (bands.x == "(not recorded)").tolist() == EVERY_20TH.tolist()
