"""Exact duplicates, as opposed to different patients with equal values."""

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng

from tests.support.helpers import load_test_dataset, make_patients


def make_coarse_table(row_count, column_count, seed=0):
    frame = pd.DataFrame(default_rng(seed).integers(0, 3, (row_count, column_count)))
    return frame.assign(
        outcome=(default_rng(seed + 1).random(row_count) < 0.15 + 0.15 * frame[0]).astype(int)
    )


def test_duplicates_with_distinct_ids_share_a_group():
    frame = pd.concat([make_patients(), make_patients().head(30)]).assign(id=np.arange(270))
    dataset = load_test_dataset(frame)
    assert dataset.cohort.patients.tolist() == [*range(240), *range(30)]
    assert "30 row(s) repeat" in dataset.notes[-1]
    assert not load_test_dataset(frame, copies=False).cohort.is_grouped


@pytest.mark.slow_after(2)
@pytest.mark.parametrize("column_count", [2, 4, 6, 8])
def test_coincidentally_equal_rows_are_not_grouped(column_count):
    frame = make_coarse_table(900, column_count)
    frame["related"] = frame[0] > 0
    dataset = load_test_dataset(frame)
    assert not dataset.cohort.is_grouped
    assert "different patients" in dataset.notes[-1]
    assert load_test_dataset(frame, copies=True).cohort.is_grouped


@pytest.mark.parametrize("column_count", [6, 8])
def test_duplicates_of_low_cardinality_rows_are_grouped(column_count):
    assert load_test_dataset(
        pd.concat([make_coarse_table(300, column_count)] * 3)
    ).cohort.is_grouped


@pytest.mark.parametrize("row_count", [100, 300])
def test_random_oversampling_is_detected_among_coincidences(row_count):
    frame = make_coarse_table(1000, 7).assign(
        outcome=(default_rng(5).random(1000) < 0.1).astype(int)
    )
    duplicates = frame[frame.outcome == 1].sample(row_count, replace=True, random_state=0)
    assert load_test_dataset(pd.concat([frame, duplicates])).cohort.is_grouped


def test_single_coincidence_is_not_grouped():
    frame = pd.DataFrame(
        {"age": default_rng(2).integers(20, 80, 60), "pulse": default_rng(3).integers(50, 110, 60)}
    )
    frame.loc[1] = frame.loc[0]
    dataset = load_test_dataset(frame.assign(outcome=np.arange(60) % 3 == 0))
    assert not dataset.cohort.is_grouped
    assert "different patients" in dataset.notes[-1]


def test_note_states_the_reason_for_the_grouping_decision():
    frame = pd.DataFrame(default_rng(0).integers(0, 3, (1000, 7)))
    frame["outcome"] = default_rng(5).random(1000) < 0.1
    frame = pd.concat([frame, frame[frame.outcome].head(40)], ignore_index=True)
    assert "in one class, where chance" in load_test_dataset(frame).notes[-1]
    assert "because data.copies=false" in load_test_dataset(frame, copies=False).notes[-1]
