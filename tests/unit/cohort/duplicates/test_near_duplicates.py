"""Detection of related rows in a table without patient IDs."""

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from scipy.special import expit

from tests.support.cohorts import compute_pair_recall, make_repeat_visits
from tests.support.helpers import (
    get_caution_codes,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
    run_evaluation,
)


def make_independent_tables():
    X = default_rng(0).normal(size=(900, 5))
    measurements = pd.DataFrame(X.round(2))
    answers = pd.DataFrame(default_rng(0).integers(0, 3, (900, 12)))
    height = (170 + 9 * X[:, 0]).round()
    weight = (80 + 14 * X[:, 1]).round()
    body = pd.DataFrame({"height": height, "weight": weight, "bmi": weight / height**2})
    return {
        "mixed": make_patients(900),
        "small": make_numeric_patients(60),
        "separable": measurements.assign(outcome=X.sum(axis=1) > 0.5),
        "rule": measurements.assign(outcome=(X[:, 0] > 1) | (X[:, 1] > 1)),
        "wide": pd.DataFrame(default_rng(0).normal(size=(80, 400))).assign(outcome=X[:80, 0] > 0),
        "sum score": answers.assign(outcome=answers.sum(axis=1) > 13),
        "derived": body.assign(lab=X[:, 2], outcome=default_rng(1).random(900) < expit(X[:, 1])),
    }


@pytest.mark.slow_after(2)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"patient_count": 40},
        {"patient_count": 1500, "visit_count": 2},
        {"numeric_count": 50, "noise": 0.5},
        {"numeric_count": 0, "categorical_count": 18},
        {"patient_count": 600, "visit_count": 2, "returning_proportion": 0.11},
        {"signal": 3},
        {"drift": 2},
        {"prevalence": 0.04},
        {"patient_count": 40, "visit_count": 30, "noise": 0.4},
        {"patient_count": 50, "visit_count": 12, "prevalence": 0.06},
    ],
    ids=str,
)
def test_visits_without_ids_share_a_small_fold_group(options):
    frame, patient_ids = make_repeat_visits(**options)
    order = default_rng(0).permutation(len(patient_ids))
    dataset = load_test_dataset(frame.iloc[order].reset_index(drop=True))
    assert compute_pair_recall(dataset, patient_ids[order]) > 0.9
    assert np.bincount(dataset.cohort.fold_groups).max() < len(patient_ids) / 8
    assert "near_copies" in get_caution_codes(dataset)


@pytest.mark.slow
def test_grouping_visits_prevents_an_inflated_roc_auc_on_noise():
    frame, _ = make_repeat_visits(patient_count=250)

    def compute_roc_auc(*overrides):
        forest = ("model=et", "tuning=none", "model.params.n_estimators=20", "cv.outer_folds=3")
        return (
            run_evaluation(frame, *forest, "cv.inner_folds=2", *overrides)
            .metrics.loc["roc_auc"]
            .iloc[0]
        )

    assert compute_roc_auc("data.copies=false") > 0.8
    assert compute_roc_auc() < 0.62


def test_rounded_duplicate_of_a_table_is_paired_with_the_original():
    once = make_patients()
    twice = pd.concat([once.assign(source="a"), once.round(0).assign(source="b")])
    dataset = load_test_dataset(twice.reset_index(drop=True))
    assert compute_pair_recall(dataset, np.tile(np.arange(240), 2)) > 0.95


@pytest.mark.slow_after(2)
@pytest.mark.parametrize("name", make_independent_tables())
def test_independent_rows_are_not_grouped(name):
    assert not load_test_dataset(make_independent_tables()[name]).cohort.has_fold_groups


@pytest.mark.slow
def test_fold_groups_do_not_depend_on_the_predictors():
    frame, _ = make_repeat_visits()
    fold_groups = load_test_dataset(frame).cohort.fold_groups
    for keys in ({"drop": "lab0"}, {"predictors": ["age", "q0"]}):
        assert (load_test_dataset(frame, **keys).cohort.fold_groups == fold_groups).all()
    body = make_independent_tables()["derived"]
    assert not load_test_dataset(body, drop="lab").cohort.is_grouped


@pytest.mark.slow
def test_dropped_columns_neither_hide_nor_mimic_duplicates():
    twice = pd.concat([make_patients()] * 2, ignore_index=True)
    noise = pd.DataFrame(default_rng(0).normal(size=(480, 300))).add_prefix("gene")
    dataset = load_test_dataset(twice.join(noise), drop=list(noise))
    assert compute_pair_recall(dataset, np.tile(np.arange(240), 2)) == 1
    assert "The folds have changed" in dataset.notes[-1]
    frame = make_patients(900)
    post_outcome_columns = {
        f"after{i}": (frame.outcome == "Yes") * 5 + default_rng(i).random(900) for i in range(4)
    }
    assert not load_test_dataset(
        frame.assign(**post_outcome_columns), drop=list(post_outcome_columns)
    ).cohort.is_grouped


@pytest.mark.parametrize("log_odds_formula", ["2.5 * a * b + c - 1", "2 * (a * a + b * b) - 4"])
def test_interaction_effects_do_not_mimic_near_duplicates(log_odds_formula):
    frame = pd.DataFrame(default_rng(0).normal(size=(900, 3)), columns=list("abc"))
    frame["outcome"] = default_rng(1).random(900) < expit(frame.eval(log_odds_formula))
    assert not load_test_dataset(frame).cohort.has_fold_groups
