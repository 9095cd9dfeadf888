"""Detecting the header in a grid that may also have titles, units, empty rows, or no header."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from diabetes.errors import DataError, format_list
from diabetes.inference.cells import MISSING, normalize_name, normalize_text

type HeaderOption = tuple[int, ...] | Literal[False] | None

SAMPLE_ROWS = 200
MIN_PROFILE_ROWS = 20  # to infer what a column usually holds
NUMBER_LIKE = r"[-+−]?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)?"
SUMMARY_WORDS = {"total", "totals", "grand total", "sum", "mean", "average", "summe", "gesamt"}
UNNAMED_PREFIX = "unnamed_"
POSITIONAL_PREFIX = "column_"


@dataclass(frozen=True)
class Layout:
    """The header's and the first data row's indices among a grid's non-empty rows."""

    body_index: int
    header_index: int | None = None
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Body:
    """A grid's data rows under their column names, with their labels in the grid."""

    frame: pd.DataFrame
    row_numbers: pd.Index
    column_numbers: pd.Index
    notes: tuple[str, ...]


def extract_body(grid: pd.DataFrame, header: HeaderOption, expected: str | None) -> Body:
    """Separate the data rows from titles, header rows and totals.

    Args:
        grid: Text cells, indexed by the row numbers that the user sees.
        header: The value of `data.header`.
        expected: The name of a column that the table should have.
    """
    is_filled = grid.apply(lambda column: column.str.strip() != "")
    is_filled_row = is_filled.any(axis=1)
    grid = (grid if is_filled_row.all() else grid[is_filled_row]).loc[:, is_filled.any(axis=0)]
    if grid.empty:
        raise DataError("The table is empty.")
    layout = _resolve_layout(grid, header, expected)
    body = grid.iloc[layout.body_index :]
    names = layout.names
    title_count = layout.body_index if layout.header_index is None else layout.header_index
    notes = [f"Skipped {title_count} title line(s) above the table."] if title_count else []
    if layout.header_index is None:
        body = body.loc[:, is_filled.loc[body.index].any(axis=0)]
        names = tuple(f"{POSITIONAL_PREFIX}{index + 1}" for index in range(body.shape[1]))
        notes.append(f"There is no header, so columns are named {names[0]} to {names[-1]}.")
    else:
        if subheader_count := layout.body_index - layout.header_index - 1:
            notes.append(
                f"Row {grid.index[layout.header_index]} is the header (data.header). Skipped "
                f"{subheader_count} row(s) of units, wording or column numbers below it."
            )
        if len(repeats := _find_repeated_headers(body, grid.iloc[layout.header_index])):
            notes.append(f"Skipped {len(repeats)} repeat(s) of the header.")
            body = body.drop(repeats)
    if len(summary_rows := _find_summary_rows(body)):
        notes.append(f"Skipped {len(summary_rows)} row(s) of totals or means below the table.")
        body = body.drop(summary_rows)
    if duplicates := _find_duplicates(names):
        raise DataError(
            f"Columns share a name: {format_list(duplicates)}. Rename them or, if the names are in "
            "another row, give its number as data.header."
        )
    frame = normalize_axes(body.set_axis(names, axis=1))
    return Body(frame, body.index, body.columns, tuple(notes))


def normalize_axes(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with normalized, unique column names, and rows indexed from 0."""
    names = [
        normalize_text(name) or f"{UNNAMED_PREFIX}{index + 1}" for index, name in enumerate(frame)
    ]
    if duplicates := _find_duplicates(names):
        raise DataError(f"Columns share a name: {format_list(duplicates)}. Rename them.")
    if frame.empty:
        raise DataError("The table has a header but no rows.")
    return frame.set_axis(names, axis=1).reset_index(drop=True)


def _resolve_layout(grid: pd.DataFrame, header: HeaderOption, expected: str | None) -> Layout:
    if header:
        if empty_rows := [row for row in header if row not in grid.index]:
            raise DataError(
                f"data.header={empty_rows[0]}, but that row is empty. The first row is 1."
            )
        first = grid.index.get_loc(header[0])
        last = grid.index.get_loc(max(header))
        detector = HeaderDetector(grid.head(last + SAMPLE_ROWS), last)
        body_index = detector.build_layout(last).body_index
        return replace(detector.build_layout(first), body_index=body_index)
    detector = HeaderDetector(grid.head(SAMPLE_ROWS), expected=expected)
    return Layout(detector.first_wide_row) if header is False else detector.detect_layout()


def _find_duplicates(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def _find_repeated_headers(body: pd.DataFrame, header_cells: pd.Series) -> pd.Index:
    """Return the rows that equal the header, as concatenated files have."""
    candidates = body[body.iloc[:, -1] == header_cells.iloc[-1]]
    return candidates.index[(candidates == header_cells).all(axis=1)]


def _find_summary_rows(body: pd.DataFrame) -> pd.Index:
    """Return the last rows with a word such as "Total" that no earlier row has in that column."""
    tail = body.tail(3 if len(body) > 10 else 0)
    is_summary = tail.map(lambda cell: cell.strip(" :").casefold() in SUMMARY_WORDS).astype(bool)
    for column in is_summary.columns[is_summary.any()]:
        is_summary[column] &= ~tail[column].isin(body[column].iloc[:-3].unique())
    return tail.index[is_summary.any(axis=1)[::-1].cummin()[::-1].to_numpy(dtype=bool)]


class HeaderDetector:
    """Classifies a grid's first rows. A header row is one whose cells differ from those below it.

    Args:
        sample: The first non-empty rows.
        start: The index of a known header row; only later rows determine the column types.
        expected: The name of a column that the header should have.
    """

    def __init__(self, sample: pd.DataFrame, start: int = 0, expected: str | None = None) -> None:
        def to_grid(values: pd.Series) -> np.ndarray:
            return np.asarray(values.to_numpy().reshape(sample.shape))

        flat = pd.Series([normalize_text(cell) for cell in sample.to_numpy().ravel()], dtype="str")
        self.expected = expected
        self.row_numbers = sample.index
        self.cells = to_grid(flat)
        self.is_filled = self.cells != ""
        self.is_number = to_grid(flat.str.fullmatch(NUMBER_LIKE))
        self.is_text = ~self.is_number & ~to_grid(flat.str.lower().isin(MISSING))
        self.is_word = self.is_text & to_grid(flat.str[:1].str.isalpha())
        self.is_detection_limit = to_grid(flat.str.match(r"[<>≤≥]=? ?[\d.,]+$"))
        self.patterns = to_grid(flat.str.replace(r"\d+", "9", regex=True))  # P1 and P22 share one
        filled_counts = self.is_filled.sum(axis=1)
        self.is_wide_row = filled_counts > filled_counts.max() / 2
        self.first_wide_row = int(self.is_wide_row.argmax())
        below = slice(max(start, self.first_wide_row) + 1, None)
        self.is_numeric_column = self.is_number[below].sum(axis=0) > self.is_text[below].sum(axis=0)

    def detect_layout(self) -> Layout:
        """Return the most likely layout, or raise if the expected name is in another row."""
        layout = self._infer_layout()
        if not self._has_expected_name(layout.names):
            first_rows = self.cells[: layout.body_index + 3]
            for row_number, cells in zip(self.row_numbers, first_rows, strict=False):
                if self._has_expected_name(cells):
                    raise DataError(
                        f"'{self.expected}' is in row {row_number}, which was not detected as the "
                        f"header. If it is the header, set data.header={row_number}."
                    )
        return layout

    def build_layout(self, header_index: int) -> Layout:
        """Return the layout for `header_index`, skipping rows of units or wording below it."""
        body_index = header_index + 1
        while body_index < len(self.cells) - 1 and (
            self._is_header_like(body_index) or self._is_column_counter(body_index)
        ):
            body_index += 1
        return Layout(body_index, header_index, self._build_names(header_index))

    def _has_expected_name(self, names: Iterable[str]) -> bool:
        return self.expected is not None and normalize_name(self.expected) in map(
            normalize_name, names
        )

    def _infer_layout(self) -> Layout:
        numeric = self.is_numeric_column
        is_data_row = self.is_number[:, numeric].any(axis=1) & (self.is_filled.sum(axis=1) > 1)
        is_data_row &= ~self.is_word[:, numeric].any(axis=1)
        if not (is_data_row & self.is_wide_row).any():  # all text: only header cells never recur
            if self._is_repeated_below(self.first_wide_row).mean() > 0.5:
                return Layout(self.first_wide_row)
            return self._select_header_near(self.first_wide_row)
        first_data_row = int((is_data_row & self.is_wide_row).argmax())
        text_counts = [
            len(set(self.cells[row, self.is_text[row]])) if self.is_wide_row[row] else 0
            for row in range(first_data_row)
        ]
        if any(text_counts):
            candidate = int(np.argmax(text_counts))
            if self.is_text[candidate, numeric].any():
                return self._select_header_near(candidate)
        # A row of numbers may precede the names.
        for row in range(first_data_row + 1, min(first_data_row + 3, len(self.cells) - 1)):
            word_count = len(set(self.cells[row, self.is_word[row]]))
            if self._is_header_like(row) and word_count > max(1, self.cells.shape[1] / 2):
                return self._select_header_near(row)
        if self._is_column_counter(first_data_row) or self._is_header_of_binary_columns(
            first_data_row
        ):
            return self.build_layout(first_data_row)
        return Layout(min(self.first_wide_row, int(is_data_row.argmax())))

    def _select_header_near(self, row: int) -> Layout:
        """Select, among the header rows around `row`, the first that names each column uniquely."""
        fallback = self.build_layout(row)
        top = row
        while self._has_header_above(top):
            top -= 1
        candidates = [
            index
            for index in range(top, fallback.body_index)
            if index == row or self.is_text[index].any()
        ]
        has_header = self.is_filled[candidates].any(axis=0)
        names = {index: np.array(self._build_names(index))[has_header] for index in candidates}
        complete = [
            index for index in candidates if len(set(names[index]) - {""}) == has_header.sum()
        ]
        if not complete:
            return fallback
        complete = [
            index for index in complete if self._has_expected_name(names[index])
        ] or complete
        selected = complete[0]
        if np.mean([" " in name for name in names[selected]]) > 0.5:  # wording above short names
            identifier_rows = (
                index
                for index in complete
                if all(map(str.isidentifier, self.cells[index, has_header]))
            )
            selected = next(identifier_rows, selected)
        return Layout(fallback.body_index, selected, self._build_names(selected))

    def _build_names(self, row: int) -> tuple[str, ...]:
        """Return the names in `row`. The header above fills empty ones and prefixes duplicates."""
        names = self.cells[row].tolist()
        if self._has_header_above(row):
            names_above = self._build_names(row - 1)
            duplicates = _find_duplicates(names)
            group_name = ""
            for index, name in enumerate(names):
                group_name = names_above[index] or group_name
                if name in duplicates:
                    names[index] = f"{group_name} {name}".strip()
                elif not name:
                    names[index] = names_above[index]
        return tuple(names)

    def _has_header_above(self, row: int) -> bool:
        """Return whether the row directly above has text in more columns than a title has."""
        if row == 0 or self.row_numbers[row - 1] != self.row_numbers[row] - 1:
            return False
        is_text = self.is_text[row - 1]
        return bool(is_text.sum() > max(1, self.is_number[row - 1].sum()) and is_text[2:].any())

    def _is_header_like(self, row: int) -> bool:
        """Return whether `row` has only text that its columns do not otherwise hold, like units."""
        numeric = self.is_numeric_column
        is_measurement = (self.is_number[row] | self.is_detection_limit[row]) & numeric
        pattern_recurs = (self.patterns[row + 1 :] == self.patterns[row]).any(axis=0)
        if is_measurement.any() or (pattern_recurs & self.is_word[row]).any():
            return False
        is_text = self.is_text[row]
        text_in_numeric_count = (is_text & numeric).sum()
        if not self._has_enough_rows_below(row):
            return bool(text_in_numeric_count >= 3)
        unexpected_count = (is_text & (numeric | self._has_few_values_below(row, 5))).sum()
        is_majority = unexpected_count > is_text.sum() / 2
        return bool(unexpected_count >= 3 or (text_in_numeric_count and is_majority))

    def _is_column_counter(self, row: int) -> bool:
        """Return whether `row` holds consecutive integers, and differs from the data rows."""
        cells = self.cells[row, self.is_filled[row]]
        if len(cells) < 4 or not self._has_enough_rows_below(row):
            return False
        if not all(map(str.isdecimal, cells)):
            return False
        is_consecutive = all(int(right) == int(left) + 1 for left, right in pairwise(cells))
        return is_consecutive and not self._is_repeated_below(row)[self.is_filled[row]].all()

    def _is_header_of_binary_columns(self, row: int) -> bool:
        """Return whether a row of question numbers or years has names above the binary columns."""
        is_label = ~self.is_numeric_column & self.is_text[row]
        if not (self._has_enough_rows_below(row) and is_label.any()):
            return False
        return bool(
            (self._has_few_values_below(row, 2) & ~self._is_repeated_below(row))[is_label].all()
        )

    def _has_enough_rows_below(self, row: int) -> bool:
        return len(self.cells) - row > MIN_PROFILE_ROWS

    def _is_repeated_below(self, row: int) -> np.ndarray:
        recurs = (self.cells[row + 1 :] == self.cells[row]).any(axis=0)
        return np.asarray(recurs & self.is_filled[row])

    def _has_few_values_below(self, row: int, max_count: int) -> np.ndarray:
        return np.array([len(set(column)) <= max_count for column in self.cells[row + 1 :].T])
