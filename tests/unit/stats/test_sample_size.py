"""Riley's sample size criteria."""

import numpy as np
import pytest

from diabetes.stats.estimate import Estimate
from diabetes.stats.sample_size import RequiredSampleSize, SampleSize, convert_auc_to_r_squared


@pytest.mark.parametrize(
    ("r_squared", "prevalence", "published"),
    [
        (0.288, 0.174, (623, 662, 221)),
        (0.55, 0.174, (255, 532, 221)),
        (0.288, 0.25, (623, 590, 289)),
    ],
)
def test_rileys_criteria_equal_pmsampsize(r_squared, prevalence, published):
    assert RequiredSampleSize.from_r_squared(24, prevalence, r_squared) == RequiredSampleSize(
        *published
    )


def test_roc_auc_converts_to_the_published_r_squared():
    assert convert_auc_to_r_squared(0.89, 0.174) == pytest.approx(0.29095, abs=1e-5)


@pytest.mark.parametrize("roc_auc", [(0.5, 0.4, 0.6), (0.3, 0.2, 0.4), (1.0, 0.98, 1.0)])
@pytest.mark.parametrize("prevalence", [0.001, 0.5, 0.9])
def test_required_size_is_finite_for_chance_and_perfect_scores(roc_auc, prevalence):
    size = SampleSize(500, prevalence, 10, Estimate(*roc_auc))
    assert 0 < size.required_count < 10**7


@pytest.mark.parametrize("prevalence", [0.02, 0.3])
def test_required_size_decreases_with_the_roc_auc(prevalence):
    roc_aucs = np.linspace(0.4, 0.99, 60)
    required_sizes = [
        SampleSize(800, prevalence, 9, Estimate(a, a - 0.05, a + 0.05)).required_count
        for a in roc_aucs
    ]
    assert required_sizes == sorted(required_sizes, reverse=True)
