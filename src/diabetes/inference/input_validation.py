"""Validation of new rows against the labels and limits that a model's schema stores."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
import pandas as pd

from .cells import Array, Cells
from .schema import Column, EncodedColumn, Schema, SchemaError

# "rows" withholds the risk of an invalid row. "all" also rejects a table with an invalid column.
Checks = Literal["all", "rows", "none"]

MIN_ROWS_FOR_COLUMN_CHECKS = 30
MAX_SCALE_VALUE = 10  # of a grade or a score whose codes may start at either 0 or 1
MAX_INVALID_FRACTION = 0.2  # of a column's non-missing cells
MIN_PATIENTS = 5  # that a stored or displayed label, bin, leaf or limit must describe


class CellState(IntEnum):
    """The validation result of one cell. A state of `FAR` or above withholds the row's risk."""

    FINE = 0
    MISSING = 1
    ASSUMED_LABEL = 2
    OUTSIDE = 3
    RARE = 4
    FAR = 5
    UNKNOWN = 6
    NOT_A_NUMBER = 7
    AMBIGUOUS = 8


STATE_MESSAGES = {
    CellState.MISSING: "is missing",
    CellState.ASSUMED_LABEL: "is read as a label, not as a code of the training file",
    CellState.OUTSIDE: "is outside its training range",
    CellState.RARE: "has a rare or unseen label",
    CellState.FAR: "is far outside its training range",
    CellState.UNKNOWN: "has an unknown label",
    CellState.NOT_A_NUMBER: "is not a number",
    CellState.AMBIGUOUS: "has a code that fits more than one label",
}

TOO_MANY_MISSING = "too many values are missing"
NO_RISK = "No risk: "


@dataclass(frozen=True)
class InputValidationResult:
    """New rows as the encoded matrix `X`, with cell states and a mask of `withheld` rows."""

    schema: Schema
    index: pd.Index
    X: Array
    states: Array  # a `CellState` for each cell of X
    withheld: Array

    def format_flags(self) -> Array:
        """Return each row's flags as text, with those that withhold a risk first; "" if none."""
        patterns = np.ascontiguousarray(self.states).view(f"V{len(self.schema.columns)}").ravel()
        _, first_rows, pattern_indices = np.unique(patterns, return_index=True, return_inverse=True)
        return np.asarray(
            np.array([self._format_row_flags(row) for row in first_rows], dtype=object)[
                pattern_indices
            ]
        )

    def _format_row_flags(self, row: int) -> str:
        states = self.states[row].tolist()
        flagged_indices = sorted(
            np.flatnonzero(states), key=lambda index: states[index] < CellState.FAR
        )
        messages = [
            f"{self.schema.columns[index].name} {STATE_MESSAGES[states[index]]}"
            for index in flagged_indices
        ]
        if states.count(CellState.MISSING) > get_max_missing(self.schema):
            messages.insert(0, TOO_MANY_MISSING)
        return (NO_RISK if self.withheld[row] else "") + "; ".join(messages)


def compute_max_missing(X: Array) -> int:
    """Return the maximum number of missing values in a new row, from the training matrix `X`.

    It is the larger of the training maximum, and the training median plus a quarter of the columns.
    A row needs at least one value, unless a training row had none.
    """
    missing_counts = np.isnan(X).sum(axis=1)
    column_count = X.shape[1]
    return int(
        max(
            missing_counts.max(),
            min(np.median(missing_counts) + math.ceil(column_count / 4), column_count - 1),
        )
    )


def get_max_missing(schema: Schema) -> int:
    """Return the maximum missing count of a row. Without a limit, a row needs one value."""
    return len(schema.columns) - 1 if schema.max_missing is None else schema.max_missing


def validate_inputs(
    rows: pd.DataFrame, schema: Schema, checks: Checks = "all"
) -> InputValidationResult:
    """Encode `rows` by `schema`, and validate each cell.

    Args:
        rows: The new rows, whose columns are matched by name.
        schema: The model's columns, labels and limits.
        checks: "rows" marks invalid rows as withheld, "all" also checks whole columns, and "none"
            does neither.

    Raises:
        SchemaError: A column is absent or, with `checks="all"`, too many of its values are invalid.
    """
    if checks not in ("all", "rows", "none"):
        raise SchemaError(f"checks={checks} must be all, rows or none.")
    X = np.empty((len(rows), len(schema.columns)))
    states = np.empty(X.shape, dtype=np.uint8)
    errors: list[str] = []
    for index, (column, cells) in enumerate(
        zip(schema.columns, schema.iter_cells(rows), strict=True)
    ):
        encoded = column.read(cells)
        X[:, index] = encoded.values
        states[:, index] = _classify_cells(column, encoded)
        if checks == "all" and len(rows) >= MIN_ROWS_FOR_COLUMN_CHECKS:
            errors += _iter_column_errors(column, cells, encoded, states[:, index])
    if errors:
        raise SchemaError(
            f"{' '.join(errors)} Convert other units, and match other labels. The predict command "
            "takes data.recode={column:{theirs:ours}} for labels; if the table is right as it is, "
            "its checks=rows scores the rows that can be scored."
        )
    missing_counts = (states == CellState.MISSING).sum(axis=1)
    withheld = (states >= CellState.FAR).any(axis=1) | (missing_counts > get_max_missing(schema))
    return InputValidationResult(schema, rows.index, X, states, withheld & (checks != "none"))


def _classify_cells(column: Column, encoded: EncodedColumn) -> Array:
    """Return the `CellState` of each value in `encoded`."""
    values = encoded.values
    states = np.where(np.isnan(values), CellState.MISSING, CellState.FINE)
    if column.limits:
        states[(values < column.low) | (values > column.high)] = CellState.OUTSIDE
        states[(values < column.limits.floor) | (values > column.limits.ceiling)] = CellState.FAR
    if column.kind == "number":
        states[encoded.unknown] = CellState.NOT_A_NUMBER
    else:
        states[encoded.unknown] = CellState.RARE if column.rare_proportion else CellState.UNKNOWN
        states[encoded.ambiguous] = CellState.AMBIGUOUS
        states[encoded.assumed] = CellState.ASSUMED_LABEL
    return states


def _iter_column_errors(
    column: Column, cells: Cells, encoded: EncodedColumn, states: Array
) -> Iterator[str]:
    """Yield an error message if `column` seems to have other labels, codes or units in `cells`."""
    present_count = int(np.sum(states != CellState.MISSING))
    invalid_count = int(np.sum(states >= CellState.RARE))
    max_invalid_count = MAX_INVALID_FRACTION * present_count
    if rare := column.rare_proportion:  # unknown labels score as rare ones, so the margin is halved
        rare_count_sd = math.sqrt(present_count * rare * (1 - rare))
        max_invalid_count = (rare + MAX_INVALID_FRACTION / 2) * present_count + 3 * rare_count_sd
    has_many_invalid = invalid_count > max(max_invalid_count, MIN_PATIENTS)
    if column.kind != "number":
        if np.sum(encoded.ambiguous | encoded.assumed) > MIN_PATIENTS:
            yield _describe_ambiguity(column, cells)
        elif has_many_invalid:
            counts = np.bincount(cells.codes[encoded.unknown], minlength=len(cells.distinct))
            expected = _format_labels(column.labels) or "other labels"
            actual = _format_labels(cells.distinct[counts >= MIN_PATIENTS].tolist())
            yield (
                f"Column '{column.name}' expects {expected}, but {invalid_count:,} of its "
                f"{present_count:,} values are {actual or 'something else'}."
            )
        return
    expectation = f"Column '{column.name}' expects numbers from {column.low:g} to {column.high:g}"
    numbers = encoded.values[~np.isnan(encoded.values)]
    text_count = encoded.unknown.sum()
    if has_many_invalid and text_count > invalid_count / 2:
        yield f"{expectation}, but {text_count:,} of its {present_count:,} cells hold text."
    elif _is_off_by_one(column, numbers):
        yield f"{expectation}, but its values seem to be codes for that scale that are off by one."
    elif has_many_invalid or _is_shifted(column, numbers):
        outside_count = np.sum(states >= CellState.OUTSIDE)
        yield (
            f"{expectation}, but {outside_count:,} of its {present_count:,} values are outside "
            "that range."
        )


def _describe_ambiguity(column: Column, cells: Cells) -> str:
    codes = [f"{code}={column.levels[key]}" for code, key in column.aliases.items()]
    training_coding = f" (coded {_format_labels(codes)} in training)" if codes else ""
    values = _format_labels(sorted(map(str, cells.distinct[cells.counts >= MIN_PATIENTS])))
    return (
        f"Column '{column.name}' expects {_format_labels(column.labels)}{training_coding}, but its "
        f"values ({values}) can be matched to those labels in more than one way."
    )


def _is_off_by_one(column: Column, values: Array) -> bool:
    """Return whether a short integer scale has moved by one, as from grades 0-4 to codes 1-5."""
    is_scale = 0 <= column.low <= 1 < column.high <= MAX_SCALE_VALUE and not np.any(values % 1)
    if not is_scale or column.typical is None or len(values) < MIN_ROWS_FOR_COLUMN_CHECKS:
        return False
    median = np.median(values)
    if column.low == 0:
        return bool(values.min() == 1 and values.max() > column.high and median > column.typical)
    has_zeros = np.sum(values == 0) >= MIN_PATIENTS
    return bool(has_zeros and values.max() < column.high and median < column.typical)


def _is_shifted(column: Column, values: Array) -> bool:
    """Return whether `values` seem to be in other units, although few are far out of range.

    For example, pounds overlap kilograms. The median must be outside the 1st to 99th training
    percentiles, and enough values must be outside the training range on the same side.
    """
    if column.limits is None or len(values) < MIN_ROWS_FOR_COLUMN_CHECKS:
        return False
    median = np.median(values)
    # The stored range excludes the most extreme training patients.
    max_outside_count = len(values) * MAX_INVALID_FRACTION / 4 + MIN_PATIENTS - 1
    return bool(
        (
            median > column.limits.high_percentile
            and np.sum(values > column.high) > max_outside_count
        )
        or (
            median < column.limits.low_percentile
            and np.sum(values < column.low) > max_outside_count
        )
    )


def _format_labels(labels: list[str], max_count: int = 12) -> str:
    text = ", ".join(f"'{str(label)[:40]}'" for label in labels[:max_count])
    return text + (f" and {len(labels) - max_count:,} more" if len(labels) > max_count else "")
