"""Loading a dataset: cautions, dropped columns and the table fingerprint."""

import numpy as np
import pytest
from numpy.random import default_rng

from tests.support.helpers import get_caution_codes, load_test_dataset, make_patients


def test_table_fingerprint_hashes_values_before_columns_are_dropped():
    frame = make_patients()
    fingerprint = load_test_dataset(frame).table_fingerprint
    respelled = frame.rename(columns=str.upper).assign(
        SMOKER=(frame.smoker == "yes").astype(int),
        SITE=frame.site.str.lower(),
        AGE=frame.age.astype(str) + ".0",
        OUTCOME=frame.outcome == "Yes",
        row=np.arange(240) + 1,
    )
    assert load_test_dataset(respelled).table_fingerprint == fingerprint
    assert load_test_dataset(frame, drop=["bmi", "site"]).table_fingerprint == fingerprint
    assert load_test_dataset(frame, positive="No").table_fingerprint != fingerprint
    assert (
        load_test_dataset(frame.assign(bmi=frame.bmi + 1), drop="bmi").table_fingerprint
        != fingerprint
    )


@pytest.mark.slow_after(3)
@pytest.mark.parametrize(
    ("code", "column"),
    [
        (None, lambda f: default_rng(0).poisson(4, len(f))),
        (None, lambda f: default_rng(0).integers(0, 300, len(f)).astype(str) + "x-ray"),
        ("outcome_proxy", lambda f: (f.outcome == "No") * 9 + f.age / 10),
        ("outcome_proxy", lambda f: np.where(f.outcome == "Yes", "insulin", f.site)),
        ("missingness_proxy", lambda f: f.age.where(f.outcome == "Yes")),
        ("zeros_look_missing", lambda f: f.glucose.where(f.index % 20 > 0, 0)),
    ],
)
def test_extra_column_raises_exactly_the_expected_caution(code, column):
    dataset = load_test_dataset(make_patients(900).assign(extra=column))
    assert get_caution_codes(dataset) == {code} - {None}


def test_small_table_raises_few_events():
    assert get_caution_codes(load_test_dataset(make_patients(100))) == {"few_events"}
