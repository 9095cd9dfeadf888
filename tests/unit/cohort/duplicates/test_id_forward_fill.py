"""Missing values in the patient ID column."""

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng

from diabetes.errors import DataError
from tests.support.cohorts import make_repeat_visits
from tests.support.helpers import load_test_dataset, make_patients


@pytest.mark.parametrize("returning_proportion", [1, 0.2])
def test_id_is_forward_filled_even_from_a_row_without_outcome(returning_proportion):
    frame, patient_ids = make_repeat_visits(returning_proportion=returning_proportion, noise=0.4)
    is_first_visit = ~pd.Series(patient_ids).duplicated()
    frame = frame.assign(
        person=np.where(is_first_visit, patient_ids, np.nan), outcome=frame.outcome.astype(float)
    )
    frame.loc[is_first_visit & (patient_ids % 2 == 0), "outcome"] = np.nan
    dataset = load_test_dataset(frame, group="person")
    assert (
        dataset.cohort.patients.tolist()
        == pd.factorize(patient_ids[dataset.cohort.rows])[0].tolist()
    )


@pytest.mark.parametrize("visit_count", [1, 3])
def test_rows_with_scattered_missing_ids_are_separate_patients(visit_count):
    is_missing = default_rng(0).random(240) < 0.15
    frame = make_patients().assign(
        person=np.where(is_missing, np.nan, np.arange(240) // visit_count)
    )
    dataset = load_test_dataset(frame, group="person")
    assert dataset.cohort.patients.max() + 1 == frame.person.nunique() + is_missing.sum()
    assert f"{is_missing.sum()} row(s) with no 'person'" in dataset.notes[-1]


def test_ambiguous_missing_ids_are_rejected():
    frame = make_patients().assign(person=np.where(np.arange(240) % 3, np.nan, np.arange(240)))
    with pytest.raises(DataError, match="'person' is blank in 160 of 240 rows"):
        load_test_dataset(frame, group="person")
