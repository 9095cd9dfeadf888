"""Header variants of the Pima table, on synthetic rows."""

import numpy as np
import pandas as pd
import pytest

from tests.support.helpers import load_test_dataset

KAGGLE_HEADER = (
    "Pregnancies Glucose BloodPressure SkinThickness Insulin BMI "
    "DiabetesPedigreeFunction Age Outcome"
)


@pytest.mark.slow_after(2)
@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (KAGGLE_HEADER.lower(), (0, 1)),
        (None, (0, 1)),
        ("preg plas pres skin insu mass pedi age class", ("tested_negative", "tested_positive")),
        ("pregnant glucose pressure triceps insulin mass pedigree age diabetes", ("neg", "pos")),
        ("pregnant glucose diastolic triceps insulin bmi diabetes age test", (0, 1)),
    ],
)
def test_pima_header_variants_give_the_same_fingerprint(names, labels):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 25, (90, 8)), columns=KAGGLE_HEADER.split()[:8])
    frame["Outcome"] = np.arange(90) % 3 // 2
    keys = {"name": "pima", "zero_is_missing": KAGGLE_HEADER.split()[1:6]}
    clean = load_test_dataset(frame, **keys).cohort
    frame.assign(Outcome=np.array(labels)[frame.Outcome]).to_csv(
        "t.csv", index=False, header=names.split() if names else False
    )
    assert load_test_dataset(path="t.csv", **keys).cohort.fingerprint == clean.fingerprint
    is_zero_code = (frame.to_numpy()[:, :8] == 0) & frame.columns[:8].isin(keys["zero_is_missing"])
    assert (np.isnan(clean.X) == is_zero_code).all()
