"""Terms of an additive predictor."""

import numpy as np
import pytest

from diabetes.inference.additive import LabelTerm, NumberTerm


@pytest.mark.parametrize(
    ("shape", "expected"),
    [("curve", [1, 1, 2, 3, 3, 9]), ("line", [0, 1, 2, 3, 5, 9]), ("steps", [1, 1, 1, 3, 3, 9])],
)
def test_number_term_evaluates_each_shape(shape, expected):
    term = NumberTerm("age", [10, 20], [1, 3], 9, shape)
    assert term(np.array([5, 10, 15, 20, 30, np.nan])).tolist() == expected


def test_label_term_distinguishes_known_unknown_and_missing():
    term = LabelTerm("site", ["a", "b"], [1, 2], missing=3, other=4)
    assert term(np.array([0, 1, np.nan, -1])).tolist() == [1, 2, 3, 4]
