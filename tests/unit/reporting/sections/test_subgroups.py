"""Subgroup disparities that the summary reports."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from diabetes.inference.decision import Calibrator
from diabetes.reporting.sections.subgroups import describe_disparities
from diabetes.stats.intervals import estimate_metrics
from diabetes.stats.performance import Performance
from diabetes.stats.predictions import Predictions


def simulate_performance(
    seed, row_count, column_count, level_count, missed_proportion=0.0, duplicate_count=1
):
    """Return a calibrated model's performance, with no signal in part of subgroup `c0 == 0`."""
    rng = np.random.default_rng(seed)
    labels = pd.DataFrame(rng.integers(level_count, size=(row_count, column_count))).add_prefix("c")
    risk = expit(1.5 * rng.normal(size=row_count) - 1.5)
    y = (rng.random(row_count) < risk).astype(int)
    risk = np.where((labels.c0 == 0) & (rng.random(row_count) < missed_proportion), 0.05, risk)
    patient_ids = np.repeat(np.arange(row_count), duplicate_count)
    zeros = np.zeros(row_count * duplicate_count, dtype=int)
    scores = (y[patient_ids], risk[patient_ids], risk[patient_ids], (risk[patient_ids] > 0.15) * 1)
    held_out = Predictions(np.arange(len(patient_ids)), patient_ids, zeros, zeros, *scores)
    labels = labels.iloc[patient_ids].reset_index(drop=True).astype("category")
    return Performance.from_predictions(held_out, estimate_metrics(held_out), Calibrator(), labels)


def test_subgroup_with_low_sensitivity_is_named():
    message = " ".join(
        describe_disparities(simulate_performance(0, 1500, 3, 5, missed_proportion=0.5))
    )
    assert re.search(r"of cases overall, but [34]\d%", message)
    assert "where c0 is 0" in message
    assert message.count("where") == message.count("where c0 is 0")


@pytest.mark.slow
@pytest.mark.parametrize("duplicate_count", [1, 6])
def test_many_small_subgroups_raise_no_false_alarm(duplicate_count):
    alarms = [
        describe_disparities(simulate_performance(seed, 600, 2, 12, 0, duplicate_count))
        for seed in range(10)
    ]
    assert not any(alarms)
