"""Numbers stored as text: decimal commas, thousands separators and accidental categories."""

from dataclasses import dataclass

import pandas as pd

from diabetes.errors import DataError
from diabetes.inference.cells import MISSING, normalize_text


def _build_number_pattern(decimal_mark: str, thousands_mark: str) -> str:
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands_mark}' ]\d{{3}})+)"
    return rf"[-+]?(?:{integer}(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(?:[eE][-+]?\d+)?"


WITH_POINT = _build_number_pattern(".", ",")

WITH_COMMA = _build_number_pattern(",", ".")

SEPARATOR_BEFORE_DIGIT = "(?:^|[0-9])[,' \u00a0\u202f\u2009][0-9]"

DETECTION_LIMIT_PREFIX = "(?:[<>≤≥]=? ?)?"  # as in <0,5

CODE_PATTERN = r"0\d.*|[A-Za-z]\d+(?:\.\d+)?"  # 007, or ICD-9's V57

MAX_NUMBERED_LEVELS = 10  # a category with no more numbers than this is never a measurement

MIN_ROWS_PER_LEVEL = 5


@dataclass(frozen=True)
class NumberFormats:
    """A column's distinct non-missing cells, and the decimal marks with which each parses."""

    text: pd.Series  # normalized, and indexed by the original cells
    parses_with_point: pd.Series
    parses_with_comma: pd.Series

    @classmethod
    def from_cells(cls, cells: pd.Series) -> NumberFormats:
        is_non_ascii = cells.str.contains(r"[^\x20-\x7e]")
        text = (
            cells.mask(is_non_ascii, cells[is_non_ascii].map(normalize_text))
            .str.strip()
            .set_axis(cells)
        )
        text = text[~text.str.lower().isin(MISSING)]
        return cls(
            text,
            text.str.fullmatch(DETECTION_LIMIT_PREFIX + WITH_POINT),
            text.str.fullmatch(DETECTION_LIMIT_PREFIX + WITH_COMMA),
        )

    @property
    def is_number(self) -> pd.Series:
        return self.parses_with_point | self.parses_with_comma

    @property
    def is_mostly_numeric(self) -> bool:
        return bool(self.is_number.mean() > 0.5)

    @property
    def required_marks(self) -> set[str]:
        """The decimal marks without which some cell would not parse."""
        requires_mark = {
            ".": self.parses_with_point & ~self.parses_with_comma,
            ",": self.parses_with_comma & ~self.parses_with_point,
        }
        return {mark for mark, mask in requires_mark.items() if mask.any()}

    def find_ambiguous_cells(self, separator: str) -> pd.Series:
        """Return cells such as "1,234". "1.234" is ambiguous only if `separator` is ";"."""
        has_mark = self.text.str.contains("[.,]" if separator == ";" else ",")
        return self.text[self.parses_with_point & self.parses_with_comma & has_mark]

    def get_replacements(self, marks: set[str]) -> pd.Series:
        """Return Python's notation for each cell that differs from it, given the decimal marks."""
        uses_point = self.parses_with_point & (marks != {","})  # a column may mix 33.6 and 33,6
        uses_comma = self.parses_with_comma & ~uses_point
        with_point = self.text[uses_point].str.replace(r"[,' ]", "", regex=True)
        with_comma = self.text[uses_comma].str.replace(r"[.' ]", "", regex=True)
        normalized = pd.concat([with_point, with_comma.str.replace(",", ".")])
        return normalized[normalized != self.text[normalized.index]]


def normalize_numbers(frame: pd.DataFrame, separator: str) -> pd.DataFrame:
    """Return `frame` with every number in its text columns in Python's notation.

    "1,234" is ambiguous. A cell such as "33,6" or "33.6" decides the decimal mark: one in the same
    column if there is one, else one anywhere in the table.

    Args:
        frame: The table's cells.
        separator: The file's column separator, or "" if it is not delimited text.
    """
    distinct_cells = {
        name: _get_distinct_text(column)
        for name, column in frame.items()
        if pd.api.types.is_string_dtype(column.dtype)
    }
    if separator != ";" and not any(
        cells.str.contains(SEPARATOR_BEFORE_DIGIT).any() for cells in distinct_cells.values()
    ):
        return frame
    numeric_columns = {
        name: formats
        for name, cells in distinct_cells.items()
        if (formats := NumberFormats.from_cells(cells)).is_mostly_numeric
    }
    table_marks = set().union(*(formats.required_marks for formats in numeric_columns.values()))
    frame = frame.copy(deep=False)
    for name, formats in numeric_columns.items():
        if separator == "," and "," in formats.required_marks and "." in table_marks:
            continue  # in a table with decimal points, a quoted "1,2" may be two answers
        marks = formats.required_marks or table_marks
        if len(marks) != 1 and len(ambiguous := formats.find_ambiguous_cells(separator)):
            raise DataError(
                f"In column '{name}', {ambiguous.iloc[0]} could hold a decimal mark or a thousands "
                "separator. Save the file as xlsx, or with no thousands separators and commas "
                "between columns."
            )
        if len(replacements := formats.get_replacements(marks)):
            frame[name] = frame[name].map(replacements).fillna(frame[name])
    return frame


def is_measurement(column: pd.Series) -> bool:
    """Return whether a categorical `column` holds a measurement rather than numbered labels.

    R makes a factor of a numeric column that has one "." or "<5", and Arrow can dictionary-encode
    any column. Integers need more evidence than decimals, because sites and diagnoses have numbers.
    """
    levels = _get_distinct_text(column)
    if len(levels) <= MAX_NUMBERED_LEVELS:
        return False
    formats = NumberFormats.from_cells(levels)
    numbers = formats.text[formats.is_number]
    if len(numbers) <= MAX_NUMBERED_LEVELS or not formats.is_mostly_numeric:
        return False
    if formats.text.str.fullmatch(CODE_PATTERN).any():
        return False
    if numbers.str.contains(r"[.,]\d*[1-9]").any():
        return True
    has_markers = len(formats.text) < len(levels) or numbers.str.match("[<>≤≥]").any()
    is_sparse = column.count() < MIN_ROWS_PER_LEVEL * len(levels)
    return bool(formats.is_number.all() and (has_markers or is_sparse))


def _get_distinct_text(column: pd.Series) -> pd.Series:
    return pd.Series(column.unique(), dtype="str").dropna().drop_duplicates()
