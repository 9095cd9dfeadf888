"""Detection of row counters and patient IDs, by name and by content."""

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng

from tests.support.cohorts import (
    PATIENT_PREDICTORS,
    get_column_kinds,
    get_predictor_names,
    make_patients_with_ids,
    make_repeat_visits,
)
from tests.support.helpers import load_test_dataset, make_patients


def test_id_like_measurements_remain_predictors():
    extra = {
        "platelets": default_rng(0).choice(np.arange(150_000, 450_000), 240, replace=False),
        "no of pregnancies": default_rng(0).integers(0, 9, 240),
        "lipid": default_rng(0).integers(100, 300, 240),
        "counter": np.arange(240),
        "platelet_number": default_rng(1).integers(150, 450, 240),
        "months": np.sort(np.r_[1:37, default_rng(0).integers(1, 37, 204)])[
            np.argsort(np.argsort(make_patients().age))
        ],
    }
    kinds = get_column_kinds(
        load_test_dataset(make_patients().assign(**extra).sort_values("age"), keep="counter")
    )
    assert [kinds[name] for name in extra] == ["number"] * 6


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("name", ["Unnamed: 0", "Sample", "x"])
def test_row_counter_is_detected_after_duplication_and_shuffling(name):
    frame = make_patients().sort_values("outcome").assign(**{name: np.arange(240)})
    oversampled = pd.concat([frame, frame.tail(50).sample(120, replace=True, random_state=0)])
    joined = frame.assign(**{name: frame.groupby("outcome").cumcount()})
    for table in (oversampled, joined):
        assert (
            list(get_column_kinds(load_test_dataset(table.sample(frac=1, random_state=0))))
            == PATIENT_PREDICTORS
        )


@pytest.mark.slow_after(3)
@pytest.mark.parametrize(
    "name",
    ["Hospital Number", "NHS No", "Patient #", "caseid", "Patienten-Nr", "Patient_Name", "Code"],
)
@pytest.mark.parametrize("id_format", ["{}", "P{}"])
def test_patient_id_is_detected_by_name(name, id_format):
    dataset = load_test_dataset(make_patients_with_ids(name, id_format))
    assert list(get_column_kinds(dataset)) == PATIENT_PREDICTORS
    assert (dataset.cohort.patients == np.arange(240) // 4).all()


def test_patient_id_is_detected_by_columns_constant_within_it():
    frame = make_patients_with_ids("kenn")
    frame[["age", "smoker"]] = frame.groupby("kenn")[["age", "smoker"]].transform("first")
    assert (load_test_dataset(frame).cohort.patients == np.arange(240) // 4).all()


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("ids", "visit_count"),
    [
        (default_rng(0).choice(3000, 150, replace=False), 3),
        (np.arange(150) + 1, 30),
        (np.arange(150) + 1000 * default_rng(0).integers(1, 5, 150), 2),
        (np.array(["".join(default_rng(i).choice(list("abcdefgh"), 7)) for i in range(150)]), 4),
    ],
)
def test_unnamed_id_is_distinguished_from_a_baseline_measurement(ids, visit_count):
    frame, patient_ids = make_repeat_visits(visit_count=visit_count, noise=0.5, drift=1)
    platelets = default_rng(0).lognormal(12.4, 0.25, 150).round()  # constant within a patient
    dataset = load_test_dataset(frame.assign(zz=ids[patient_ids], platelets=platelets[patient_ids]))
    assert dataset.cohort.patients.tolist() == patient_ids.tolist()
    assert get_predictor_names(dataset) == [*frame.columns[:-1], "platelets"]


def test_measurements_that_determine_other_columns_are_not_ids():
    frame = make_patients(600)
    rng = default_rng(0)
    cigarettes = rng.integers(0, 60, 600)
    frame = frame.assign(
        cigarettes=cigarettes,
        smokes=cigarettes > 0,
        heavy=cigarettes > 20,
        packs=cigarettes / 20,
        died=pd.Series(rng.integers(11000, 11070, 600)).where(frame.outcome == "Yes"),
    )
    dataset = load_test_dataset(frame)
    assert not dataset.cohort.is_grouped
    assert {"cigarettes", "died"} <= set(get_predictor_names(dataset))
