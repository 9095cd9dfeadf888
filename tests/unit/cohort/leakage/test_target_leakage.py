"""Detection of columns that leak the outcome, and `data.allow_proxies`."""

import numpy as np
import pytest
from numpy.random import default_rng

from diabetes.cohort.leakage.target_leakage import check_near_perfect_score
from diabetes.errors import DataError
from tests.support.cohorts import LAB_COLUMNS, draw_mask, make_lab_table
from tests.support.helpers import (
    get_caution_codes,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
)


def list_proxy_cautions(frame):
    return [
        caution for caution in load_test_dataset(frame).cautions if caution.code.endswith("_proxy")
    ]


def get_named_columns(caution):
    return {name for name in (*LAB_COLUMNS, "extra") if f"'{name}'" in caution.message}


LEAKING_COLUMNS = {
    "sparse": lambda f: (f.urate + 6 * f.outcome + f.hdl / 50).where(draw_mask(0.2)),
    "drug": lambda f: f.outcome * draw_mask(0.4),
    "dose": lambda f: f.outcome * draw_mask(0.4) * default_rng(0).integers(1, 9, 500),
    "controls only": lambda f: np.where((f.outcome == 0) & draw_mask(0.5), "discharged", "seen"),
    "ward": lambda f: [
        f"ward {'abcdefgh'[i]}" for i in 2 * default_rng(0).integers(0, 4, 500) + f.outcome
    ],
    "out of range": lambda f: (
        default_rng(0).normal(f.outcome * np.where(draw_mask(0.5), 5, -5)).round(2)
    ),
    "missingness": lambda f: (f.urate + f.hdl).where((f.outcome == 1) & draw_mask(0.3)),
}


def make_patients_with_marker():
    frame = make_patients(400)
    noise = np.random.default_rng(1).normal(size=len(frame))
    return frame.assign(marker=(2.4 * (frame.outcome == "Yes") + noise).round(2))


def get_proxy_messages(dataset):
    return [caution.message for caution in dataset.cautions if caution.code == "outcome_proxy"]


@pytest.mark.slow_after(2)
@pytest.mark.parametrize("kind", LEAKING_COLUMNS)
def test_leaking_column_is_named_in_any_row_order(kind):
    frame = make_lab_table().assign(extra=LEAKING_COLUMNS[kind])
    (caution,) = list_proxy_cautions(frame)
    assert caution.code == ("missingness_proxy" if kind == "missingness" else "outcome_proxy")
    assert get_named_columns(caution) == {"extra"}
    alternating = frame.groupby("outcome").cumcount().sort_values(kind="stable").index
    assert list_proxy_cautions(frame.loc[alternating].reset_index(drop=True)) == [caution]


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("rule", "columns"),
    [
        ("glucose > 135 or systolic > 142", {"glucose", "systolic"}),
        ("weight / hdl > 1.8", {"weight", "hdl"}),
        ("glucose / 25 + urate - hdl / 13 > 6.5", {"glucose", "urate", "hdl"}),
    ],
)
def test_rule_over_several_columns_names_them(rule, columns):
    frame = make_lab_table().assign(outcome=lambda f: f.eval(rule).astype(int))
    assert [get_named_columns(caution) for caution in list_proxy_cautions(frame)] == [columns]
    (caution,) = check_near_perfect_score(load_test_dataset(frame).cohort, 0.998)
    assert (caution.code, get_named_columns(caution)) == ("near_perfect", columns)


def test_strong_predictor_and_sparse_column_are_not_leakage():
    frame = make_lab_table().assign(glucose=lambda f: f.glucose + 35 * f.outcome)
    assert not list_proxy_cautions(frame.assign(extra=(frame.urate + 9 * frame.outcome).head(8)))


def test_unexplained_near_perfect_score_raises_a_caution():
    cohort = load_test_dataset(make_lab_table()).cohort
    assert not list(check_near_perfect_score(cohort, 0.95))
    assert "No few columns explain it" in next(check_near_perfect_score(cohort, 0.99)).message


def test_proxy_caution_suggests_allow_proxies():
    frame = make_patients_with_marker()
    (caution,) = (c for c in load_test_dataset(frame).cautions if c.code == "outcome_proxy")
    assert "data.allow_proxies=[marker]" in caution.message
    allowed_codes = get_caution_codes(load_test_dataset(frame, allow_proxies=["marker"]))
    assert allowed_codes & {"outcome_proxy", "allowed_proxy"} == {"allowed_proxy"}


def test_allow_proxies_does_not_affect_other_columns():
    frame = make_patients_with_marker().assign(insulin=lambda f: (f.outcome == "Yes") * 1)
    cautions = load_test_dataset(frame, allow_proxies=["marker"]).cautions
    (caution,) = (c for c in cautions if c.code == "outcome_proxy")
    assert "data.allow_proxies=[marker,insulin]" in caution.message


def test_rule_is_allowed_only_if_all_its_columns_are():
    frame = make_patients(600).assign(outcome=lambda f: ((f.glucose > 110) & (f.age > 45)) * 1)
    assert "outcome_proxy" in get_caution_codes(load_test_dataset(frame, allow_proxies=["glucose"]))
    assert "outcome_proxy" not in get_caution_codes(
        load_test_dataset(frame, allow_proxies=["glucose", "age"])
    )


@pytest.mark.slow
def test_allow_proxies_applies_to_every_class():
    frame = make_patients(600).assign(outcome=lambda f: np.digitize(f.glucose, [100, 126]))
    assert "outcome_proxy" in get_caution_codes(load_test_dataset(frame, classes=[0, 1, 2]))
    allowed = load_test_dataset(frame, classes=[0, 1, 2], allow_proxies=["glucose"])
    assert get_caution_codes(allowed) & {"outcome_proxy", "allowed_proxy"} == {"allowed_proxy"}


def test_allow_proxies_rejects_an_unknown_column():
    with pytest.raises(DataError, match="allow_proxies"):
        load_test_dataset(make_patients(), allow_proxies=["glucoze"])


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("name", "case_factor", "is_flagged"),
    [
        ("years", 0.4, True),
        ("Follow-up time (days)", 0.4, True),
        ("os_months", 0.4, True),
        ("futime", 0.4, True),
        ("time_to_death", 0.4, True),
        ("years", 1, False),
        ("years", 2.5, False),
        ("year", 0.4, False),
        ("education_years", 0.4, False),
        ("prothrombin_time", 0.4, False),
    ],
)
def test_follow_up_time_requires_a_matching_name_and_shorter_times_in_cases(
    name, case_factor, is_flagged
):
    frame = make_numeric_patients(600)
    durations = np.random.default_rng(0).exponential(5, 600)
    frame[name] = durations * np.where(frame.outcome, case_factor, 1)
    assert bool(get_proxy_messages(load_test_dataset(frame))) == is_flagged


def test_proxy_message_counts_rows_and_not_patients():
    frame = make_numeric_patients(400).assign(outcome=np.repeat([1, 0], 200), treated=0)
    frame.loc[:119, "treated"] = 1
    frame["patient"] = np.r_[np.arange(120) // 4, np.arange(120, 400)]
    (message,) = get_proxy_messages(load_test_dataset(frame, group="patient"))
    assert "is '1' in 60% of rows with outcome = 1" in message
