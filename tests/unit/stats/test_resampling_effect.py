"""The estimated effect of resampling."""

from dataclasses import replace

import numpy as np
import pytest

from diabetes.reporting.sections.resampling import describe_resampling_effect
from diabetes.stats.paired_comparison import ComparedRun
from diabetes.stats.resampling_effect import estimate_resampling_effects
from tests.support.predictions import make_prediction_table, to_predictions


@pytest.mark.parametrize("fold_count", [1, 5])
@pytest.mark.parametrize(
    ("baseline_noise", "resampled_noise", "row_count", "expected_prefix"),
    [
        (2.0, 0, 4000, "Yes, for smote"),
        (0, 2.0, 4000, "No."),
        (0, 0.01, 4000, "No: "),
        (0.7, 0.7, 200, "Cannot tell"),
    ],
)
def test_verdict_follows_the_paired_difference(
    baseline_noise, resampled_noise, row_count, expected_prefix, fold_count
):
    base = to_predictions(make_prediction_table(row_count, fold_count))
    rng = np.random.default_rng(1)
    noisy = {
        name: replace(base, risk=base.risk * np.exp(rng.normal(0, noise, row_count)))
        for name, noise in (("none", baseline_noise), ("smote", resampled_noise))
    }
    entries = [
        ComparedRun(sampler, sampler, sampler, "gb", "same", held_out, {}, {}, {}, 0)
        for sampler, held_out in noisy.items()
    ]
    assert describe_resampling_effect(estimate_resampling_effects(entries)).startswith(
        expected_prefix
    )
