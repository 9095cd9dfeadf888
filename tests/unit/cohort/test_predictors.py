"""Selection of the predictor columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng

from diabetes.errors import DataError
from tests.support.cohorts import PATIENT_PREDICTORS, get_column_kinds
from tests.support.helpers import load_test_dataset, make_patients

NON_PREDICTORS = {
    "Unnamed: 0": np.arange(240),
    "shuffled": default_rng(0).permutation(240) + 5000,
    "gapped": np.r_[np.arange(235) * 7 + 1001, [1001, 1008, 1015, 1022, 1029]],
    "restarting": np.r_[1:161, 1:81],
    "PatientID": default_rng(0).integers(10**8, 10**9, 240),
    "No_Pation": default_rng(0).integers(10**4, 10**9, 240),
    "who": [f"person {i}x" for i in range(240)],
    **{
        day: np.resize([day, day.replace("5", "6"), day.replace("5", "7")], 240)
        for day in ("05JAN2020:00:00:00", "5. März 2020", "2020年1月5日")
    },
    "same": 7,
    "empty": np.nan,
    "seen": pd.date_range("2020-01-01", periods=12, freq="MS").repeat(20),
    **{
        f"when {i}": pd.date_range("2020-01-01", periods=12, freq="17D")
        .repeat(20)
        .strftime(template)
        for i, template in enumerate(
            ["%d/%m/%Y", "%d.%m.%y", "%b %d, %Y", "%d-%b-%y", "%Y%m%d", "%Y-%m-%dT%H:%M"]
        )
    },
}


@pytest.mark.slow_after(8)
@pytest.mark.parametrize("name", NON_PREDICTORS)
def test_ids_dates_and_constants_are_excluded_with_a_note(name):
    dataset = load_test_dataset(make_patients().assign(**{name: NON_PREDICTORS[name]}))
    assert list(get_column_kinds(dataset)) == PATIENT_PREDICTORS
    assert any(note.startswith("Left out") and name in note for note in dataset.notes)


def test_column_filled_only_on_dropped_rows_is_explained():
    frame = pd.concat(
        [make_patients().assign(bmi=np.nan), make_patients()[["bmi"]]], ignore_index=True
    )
    notes = " ".join(load_test_dataset(frame).notes)
    assert "filled only on the dropped rows, which have no outcome: bmi" in notes
    assert "REDCap" in notes


def test_only_named_predictors_are_used_and_an_unused_id_still_groups():
    frame = make_patients().assign(
        patient_id=np.arange(240) // 3, damaged=lambda f: f.age.astype(str) + " y"
    )
    cohort = load_test_dataset(frame, predictors=["AGE", "glucose", "bmi"], drop="bmi").cohort
    assert [column.name for column in cohort.schema.columns] == ["glucose", "age"]
    assert cohort.patients.tolist() == frame.patient_id.tolist()
    for names, message in (("agee", "data.predictors: .* age"), ("outcome", "names the outcome")):
        with pytest.raises(DataError, match=message):
            load_test_dataset(frame, predictors=names)
