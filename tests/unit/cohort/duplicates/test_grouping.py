"""Grouping of related rows into patients and fold groups."""

import numpy as np
from numpy.random import default_rng

from tests.support.cohorts import make_patients_with_ids, make_repeat_visits
from tests.support.helpers import (
    get_caution_codes,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
)


def test_patient_id_groups_rows_when_dropped_indexed_or_not_data_group():
    frame = make_patients_with_ids("patient_id").assign(encounter=np.arange(240))
    for dataset in (
        load_test_dataset(frame, drop="patient_id"),
        load_test_dataset(frame.set_index("patient_id")),
        load_test_dataset(frame.set_index("patient_id", drop=False)),
        load_test_dataset(frame, group="encounter"),
    ):
        assert (dataset.cohort.patients == np.arange(240) // 4).all()
    assert not load_test_dataset(frame, group=False).cohort.is_grouped


def test_repeating_id_groups_rows_with_a_caution():
    frame = make_patients().assign(patient_id=np.arange(240) // 3)
    dataset = load_test_dataset(frame)
    assert "repeating_id" in get_caution_codes(dataset)
    assert dataset.cohort.patients.tolist() == frame.patient_id.tolist()
    assert "repeating_id" not in get_caution_codes(load_test_dataset(frame, group="Patient ID"))


def test_shared_missing_values_do_not_merge_sites():
    frame = make_numeric_patients(900).assign(
        site=np.arange(900) % 6, sex=default_rng(0).integers(0, 2, 900)
    )
    frame.loc[:130, list("abcd")] = np.nan
    for copies in ("auto", True):
        dataset = load_test_dataset(frame, group="site", copies=copies)
        assert dataset.cohort.patients.tolist() == frame.site.tolist()


def test_visits_across_named_groups_raise_a_caution():
    frame, patient_ids = make_repeat_visits()
    dataset = load_test_dataset(
        frame.assign(site=default_rng(0).integers(0, 6, len(patient_ids))), group="site"
    )
    assert any("too large to join" in caution.message for caution in dataset.cautions)
