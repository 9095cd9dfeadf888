"""Synthetic tables with related rows, sites, dates or planted values."""

import numpy as np
import pandas as pd
from numpy.random import default_rng
from scipy.special import expit

from tests.support.helpers import load_test_dataset, make_patients
from tests.support.models import UNTUNED_LOGREG

PATIENT_PREDICTORS = ["glucose", "bmi", "age", "smoker", "site"]


def get_column_kinds(dataset):
    return {column.name: column.kind for column in dataset.cohort.schema.columns}


def make_patients_with_ids(name, id_format="{}"):
    ids = default_rng(0).choice(900_000, 60, replace=False) + 100_000
    return make_patients().assign(
        **{name: [id_format.format(patient_id) for patient_id in ids.repeat(4)]}
    )


def make_repeat_visits(
    patient_count=150,
    visit_count=3,
    numeric_count=7,
    categorical_count=2,
    noise=0.15,
    signal=0.0,
    returning_proportion=1,
    drift=0,
    prevalence=0.3,
):
    """Return visits sorted by patient, and their patient IDs. `age` is constant per patient."""
    rng = default_rng(1)
    counts = np.where(rng.random(patient_count) < returning_proportion, visit_count, 1)
    patient_ids = np.repeat(np.arange(patient_count), counts)
    traits = rng.normal(size=(patient_count, numeric_count + 1))
    measured = traits[patient_ids, 1:] + noise * rng.normal(size=(len(patient_ids), numeric_count))
    frame = pd.DataFrame((50 + 10 * measured).round(1)).add_prefix("lab")
    frame["age"] = (55 + 12 * traits[patient_ids, 0]).round()
    for column in range(categorical_count):
        answers = rng.choice(list("abc"), patient_count)[patient_ids]
        frame[f"q{column}"] = np.where(rng.random(len(patient_ids)) < 0.04, "a", answers)
    risk = signal * traits[patient_ids, 0] + rng.logistic(size=patient_count)[patient_ids]
    risk += drift * rng.normal(size=len(patient_ids))
    frame["outcome"] = risk > np.quantile(risk, 1 - prevalence)
    return frame, patient_ids


def compute_pair_recall(dataset, patient_ids):
    """Return the proportion of same-patient pairs of rows that share a fold group."""

    def count_pairs(*labelings):
        sizes = pd.DataFrame(np.column_stack(labelings)).value_counts()
        return (sizes * (sizes - 1)).sum()

    return count_pairs(patient_ids, dataset.cohort.fold_groups) / count_pairs(patient_ids)


def get_predictor_names(dataset):
    return [column.name for column in dataset.cohort.schema.columns]


LAB_COLUMNS = ["glucose", "weight", "systolic", "hdl", "urate"]


def make_lab_table(row_count=500, prevalence=0.25):
    """Return measurements rounded to one decimal, and an outcome that is independent of them."""
    values = (
        default_rng(1)
        .normal([110, 80, 126, 55, 5.5], [25, 14, 16, 13, 1.2], (row_count, 5))
        .round(1)
    )
    outcome = (default_rng(2).random(row_count) < prevalence).astype(int)
    return pd.DataFrame(values, columns=LAB_COLUMNS).assign(outcome=outcome)


def draw_mask(proportion, row_count=500):
    return default_rng(3).random(row_count) < proportion


VISIT_COUNT = 5
HIGH_VALUE = 731.9753
LOW_VALUE = 13.57913
PLANTED_LABELS = ("Wolfeschlegel", "Featherstonehaugh")


def make_visits_with_outliers(patient_count=80):
    """Return five visits per patient. The first two patients have planted values."""
    frame = make_patients(patient_count).drop(columns="bmi").assign(pid=range(patient_count))
    frame.loc[0, ["glucose", "site"]] = HIGH_VALUE, PLANTED_LABELS[0]
    frame.loc[1, ["glucose", "outcome"]] = LOW_VALUE, PLANTED_LABELS[1]
    frame = frame.loc[frame.index.repeat(VISIT_COUNT)].reset_index(drop=True)
    frame["age"] += frame.index % VISIT_COUNT
    frame.loc[0, "site"] = PLANTED_LABELS[0].upper()
    return frame


def load_visits(frame=None, **keys):
    frame = make_visits_with_outliers() if frame is None else frame
    return load_test_dataset(frame, group="pid", positive=["Yes"], **keys)


EVERY_20TH = np.arange(240) % 20 == 0
SAMPLE_COLUMNS = {
    "weight": default_rng(0).normal(75, 10, 240).round(1),
    "triglycerides": default_rng(0).lognormal(4.7, 0.5, 240).round(),
    "creatinine": default_rng(0).lognormal(0, 0.3, 240).round(2),
    "cigarettes": default_rng(0).poisson(6, 240) * (default_rng(1).random(240) < 0.5),
    "years": default_rng(0).integers(20, 81, 240),
    "answer": default_rng(0).integers(1, 6, 240),
    "yes_no": default_rng(0).integers(1, 3, 240),
}


def load_with_column(values, **keys):
    return load_test_dataset(make_patients().assign(x=values), **keys)


def get_last_column(dataset):
    return dataset.cohort.schema.columns[-1]


SITE_OVERRIDES = ("cv=site", "data.site=hospital", *UNTUNED_LOGREG)


def make_hospitals(site_count=4, rows_per_site=120, shift=0.5, seed=0):
    """Return shuffled rows of sites whose baseline log-odds range from `-shift` to `shift`."""
    rng = np.random.default_rng(seed)
    site = rng.permutation(np.repeat(np.arange(site_count), rows_per_site))
    X = rng.normal(size=(len(site), 3))
    log_odds = 1.2 * X[:, 0] - 0.6 * X[:, 1] - 0.8 + np.linspace(-shift, shift, site_count)[site]
    return pd.DataFrame(X, columns=list("bcd")).assign(
        hospital=[f"H{number}" for number in site],
        outcome=(rng.random(len(site)) < expit(log_odds)).astype(int),
    )


TEMPORAL_OVERRIDES = ("cv=temporal", "data.date=seen", *UNTUNED_LOGREG)


def make_dated_visits(row_count=900, drift=0.0, seed=0):
    """Return six years of shuffled rows, whose log-odds rise by `drift` per year."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 3))
    day = rng.integers(0, 2191, row_count)
    log_odds = 1.2 * X[:, 0] - 0.6 * X[:, 1] - 0.6 + drift * (day / 365 - 3)
    return pd.DataFrame(X, columns=list("bcd")).assign(
        seen=pd.Timestamp("2015-01-01") + pd.to_timedelta(day, "D"),
        outcome=(rng.random(row_count) < expit(log_odds)).astype(int),
    )


VALID_ROW = {"glucose": 110.0, "bmi": 29.0, "age": 50, "smoker": "no", "site": "North"}


VALUE_LABELS = {
    "race": {1: "Asian", 2: "Black", 3: "Mixed", 4: "White"},
    "outcome": {0: "No", 1: "Yes"},
}


def make_coded_patients():
    """Return patients whose risk depends on a coded category, but not on the order of codes."""
    rng = np.random.default_rng(1)
    race = rng.integers(1, 5, 200)
    outcome = (rng.random(200) < np.where(race == 2, 0.8, 0.1)).astype(int)
    return make_patients(200)[["glucose", "bmi"]].assign(race=race, outcome=outcome)
