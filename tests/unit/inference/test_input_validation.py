"""Flags and withheld risks for invalid or out-of-range inputs."""

import re

import numpy as np
import pandas as pd
import pytest

from diabetes.inference.input_validation import validate_inputs
from diabetes.inference.schema import SchemaError
from diabetes.inference.serving import PyfuncModel
from tests.support.cohorts import VALID_ROW
from tests.support.helpers import load_test_dataset, make_patients, run_evaluation
from tests.support.models import FAST_OVERRIDES, get_logistic_model


def list_flags(rows, training, **keys):
    return (
        validate_inputs(rows, load_test_dataset(training, **keys).cohort.schema)
        .format_flags()
        .tolist()
    )


@pytest.mark.parametrize(
    ("change", "expected_flags"),
    [
        ({}, ""),
        ({"smoker": " TRUE", "glucose": "<70"}, ""),
        ({"bmi": None, "site": "?"}, "bmi is missing; site is missing"),
        ({"age": 91}, "age is outside its training range"),
        ({"glucose": 6.1}, "No risk: glucose is far outside its training range"),
        (
            {"bmi": None, "age": 999},
            "No risk: age is far outside its training range; bmi is missing",
        ),
        ({"smoker": "ex"}, "No risk: smoker has an unknown label"),
        ({"site": "N"}, "No risk: site has an unknown label"),
        ({"bmi": "obese"}, "No risk: bmi is not a number"),
        ({"bmi": 1e300}, "No risk: bmi is not a number"),
        (
            {"bmi": None, "age": None, "site": None},
            "No risk: too many values are missing; bmi is missing; age is missing; site is missing",
        ),
    ],
)
def test_invalid_value_flags_and_withholds_only_its_row(change, expected_flags):
    rows = pd.DataFrame([VALID_ROW, VALID_ROW | change], index=[7, 7])
    response = PyfuncModel(get_logistic_model()).predict(rows)
    withheld = [False, expected_flags.startswith("No risk")]
    assert response["flags"].tolist() == ["", expected_flags]
    assert response.risk.isna().tolist() == response.prediction.isna().tolist() == withheld
    assert np.isnan(get_logistic_model().predict_proba(rows)).all(axis=1).tolist() == withheld
    assert [label is None for label in get_logistic_model().predict(rows)] == withheld
    assert not np.isnan(get_logistic_model().assess(rows, checks="none").risk).any()


def test_training_rows_are_never_withheld_and_keep_their_risks():
    frame = make_patients().assign(lab=np.random.default_rng(0).lognormal(0, 3, 240), note="none")
    frame.loc[0, list(VALID_ROW)] = np.nan
    frame.loc[1:9, "site"] = [f"village {i // 2}" for i in range(9)]
    frame.loc[3, "note"] = "moved away"
    fitted = run_evaluation(frame, *FAST_OVERRIDES).model
    risks = fitted.predict_proba(frame)[:, 1]
    np.testing.assert_allclose(
        risks, fitted.score(load_test_dataset(frame).cohort.X)[1], rtol=1e-12
    )


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("glucose", lambda f: f.glucose / 18, r"'glucose' expects numbers from 53\.7 to 155\.6"),
        ("bmi", lambda f: f.bmi * 1.6, "'bmi' expects numbers"),  # none is far out by itself
        ("site", lambda f: f.site.replace("North", "N"), "expects 'None', 'North', 'Süd', .* 'N'"),
        ("age", lambda f: f.age.astype(str) + " y", "60 of its 60 cells hold text"),
    ],
)
def test_large_batch_with_an_invalid_column_is_rejected(column, values, message):
    rows = make_patients(60, seed=1).assign(**{column: values})
    with pytest.raises(SchemaError, match=message):
        get_logistic_model().predict_proba(rows)
    assert any(
        column in flags_text
        for flags_text in get_logistic_model().assess(rows[:29]).table()["flags"]
    )
    assert any(
        column in flags_text
        for flags_text in get_logistic_model().assess(rows, "rows").table()["flags"]
    )


@pytest.mark.slow
def test_extreme_training_rows_are_not_mistaken_for_other_units():
    frame = make_patients(5000)
    row_flags = list_flags(frame.nlargest(30, "glucose"), frame)
    assert ["glucose" in flag for flag in row_flags] == [True] * 4 + [False] * 26
    schema = load_test_dataset(frame).cohort.schema
    assert not validate_inputs(frame.nlargest(30, "glucose"), schema).withheld.any()


def test_pooled_column_tolerates_its_training_rate_of_unknown_labels():
    def make_rare_sites(row_count, seed, rare_proportion):
        rng = np.random.default_rng(seed)
        rare = [f"R{number}x" for number in rng.integers(0, 10**6, row_count)]
        return make_patients(row_count, seed).assign(
            site=lambda f: f.site.mask(rng.random(row_count) < rare_proportion, rare)
        )

    row_flags = list_flags(make_rare_sites(200, 1, 0.3), make_rare_sites(240, 0, 0.3))
    assert 40 < sum("site has a rare or unseen label" in flag for flag in row_flags) < 80
    schema = load_test_dataset(make_rare_sites(240, 0, 0.3)).cohort.schema
    assert not validate_inputs(make_rare_sites(200, 1, 0.3), schema).withheld.any()
    with pytest.raises(SchemaError, match="'site' expects") as caught:
        list_flags(make_rare_sites(200, 1, 0.7), make_rare_sites(240, 0, 0.3))
    assert not re.search(r"R\d+x", str(caught.value))  # the planted rare labels
