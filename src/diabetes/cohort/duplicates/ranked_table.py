"""The table before any column is dropped, encoded independently of the spelling of its values."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from diabetes.cohort.cohort import hash_arrays
from diabetes.cohort.duplicates.similarity import RankTransformedTable
from diabetes.inference.cells import Array, Cells


class WholeTable:
    """The cells and encoded values of every column, whether or not it is a predictor."""

    def __init__(self, rows: pd.DataFrame, target: str, missing: tuple[str, ...] = ()) -> None:
        self.rows = rows
        self.target = target
        self.missing = missing

    @cached_property
    def cells(self) -> dict[str, Cells]:
        return {
            name: Cells.from_series(self.rows[name], self.missing) for name in self.rows.columns
        }

    @cached_property
    def values(self) -> dict[str, Array]:
        """The encoded values of each column that is not constant."""
        values = {name: encode_cells(cells) for name, cells in self.cells.items()}
        return {name: v for name, v in values.items() if np.fmin.reduce(v) < np.fmax.reduce(v)}

    def rank_columns(
        self, names: Iterable[str], rows: Array | slice = slice(None)
    ) -> RankTransformedTable:
        names = list(names)
        is_text = [bool(self.cells[name].is_text.any()) for name in names]
        return RankTransformedTable.from_columns(
            [self.values[name][rows] for name in names], is_text
        )

    def compute_fingerprint(self, y: Array) -> str:
        """Hash the table and `y`, ignoring names, spellings, constant columns and row numbers."""
        columns = (values for name, values in self.values.items() if name != self.target)
        numbering = self.rows.index.to_numpy()
        return hash_arrays(y, *(values for values in columns if np.ptp(values - numbering) != 0))


def encode_cells(cells: Cells) -> Array:
    """Return numbers unchanged, and labels or binary columns as codes in order of appearance."""
    if cells.is_text.any():
        return cells.encode_labels(dict.fromkeys(cells.keys))
    codes, distinct = pd.factorize(cells.numbers)
    return cells.expand_to_rows(codes if len(distinct) <= 2 else cells.numbers)
