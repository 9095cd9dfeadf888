"""Parsing of cells as numbers."""

import numpy as np
import pandas as pd
import pytest

from diabetes.inference.cells import Cells


@pytest.mark.parametrize("number_format", ["{!r}", "{:.8g}", "{:.9g}", "{:.12g}", "{:.15g}"])
def test_decimals_exported_from_float32_are_restored(number_format):
    rng = np.random.default_rng(0)
    expected = np.concatenate([rng.normal(0, 10.0**k, 300).round(3 - k) for k in range(-3, 4)])
    exported = pd.Series(map(number_format.format, expected.astype("f4").tolist()))
    for column in (exported, exported.map(float)):
        cells = Cells.from_series(column)
        np.testing.assert_array_equal(cells.expand_to_rows(cells.numbers), expected)


@pytest.mark.parametrize("decimal_count", [6, 15])
def test_float64_numbers_keep_every_digit(decimal_count):
    precise = np.random.default_rng(0).lognormal(3, 3, 5000).round(decimal_count)
    expected = np.r_[precise, 16777217, 1234567, 5.700001]
    cells = Cells.from_series(pd.Series(expected))
    np.testing.assert_array_equal(cells.expand_to_rows(cells.numbers), expected)
