"""Candidate cut points of a points score."""

import numpy as np
import pytest

from diabetes.learners.points_selection import find_roundest_number, propose_cut_points


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (47, 53, 50),
        (23.4, 26.1, 25),
        (26.1, 27.9, 27),
        (0.25, 0.3, 0.3),
        (-3, 2, 0),
        (-17, -12, -15),
    ],
)
def test_roundest_number_in_a_range_is_found(low, high, expected):
    assert find_roundest_number(low, high) == expected


def test_measurement_has_cut_points_at_multiples_of_five():
    hdl = np.random.default_rng(0).lognormal(3.93, 0.28, 5000).round()
    assert {40, 50, 60} <= set(propose_cut_points(hdl)) <= set(range(5, 150, 5))


def test_counts_and_rare_flags_have_cut_points_at_their_values():
    assert propose_cut_points(np.repeat([0.0, 1, 2, 3], [70, 15, 10, 5])) == [1, 2, 3]
    assert propose_cut_points(np.repeat([0.0, 1], [995, 5])) == [1]
    assert propose_cut_points(np.ones(9)) == []
