"""Histograms of the data profile."""

import numpy as np
import pytest

from diabetes.reporting.sections.profile import build_histogram, compute_bin_edges


def test_histogram_merges_bins_with_too_few_patients():
    values = np.repeat([0.0, 1, 2, 3, 90], [10, 5, 4, 10, 1])
    patient_ids = np.r_[np.arange(10), [10] * 5, np.arange(11, 26)]
    histogram = build_histogram("dose", values, np.zeros(30, dtype=int), patient_ids)
    np.testing.assert_allclose(np.multiply(histogram.negative, 30), [10, 4.5, 4.5, 11])


@pytest.mark.parametrize("values", [np.arange(20, 81), np.arange(90, 200, 2), np.arange(150) / 10])
def test_evenly_spaced_values_fill_bins_equally(values):
    counts = np.histogram(values, compute_bin_edges(values))[0]
    assert counts.sum() == len(values)
    assert len(set(counts[:-1])) == 1
