"""CSV and other delimited text.

The first rows determine the dialect here, and Arrow parses the rest. DuckDB's sniffer is not used:
one line of spaces, or one ragged row, makes it read the whole file as a single column.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from diabetes.errors import DataError
from diabetes.io import compression, header, limits
from diabetes.io.header import NUMBER_LIKE
from diabetes.io.table import Table, from_text
from diabetes.settings.data import Source

SAMPLE_ROWS = 100
SAMPLE_CHARACTERS = 2_000_000
SEPARATORS = "\t;|,"  # in order of preference: a comma may also be a decimal mark
QUOTED_CELL = r'("[^"]*+(?:""[^"]*+)*+")'
LINE_BREAK = r"\r\n?|\n"


def read_table(content: bytes, source: Source) -> Table:
    """Read delimited text, detecting its encoding, separator and header."""
    text, notes = compression.decode_text(content, source.encoding)
    text = text.strip("\x1a")  # the DOS end-of-file character
    if "\r\r\n" in text:  # Python's csv module writes this on Windows without newline=""
        text = re.sub(r"\r+\n", "\n", text)
    separator = _detect_separator(text[:SAMPLE_CHARACTERS])
    grid = _parse_grid(_remove_padding(text, separator), separator)
    del text  # as large as the table
    table = from_text(header.extract_body(grid, source.header, source.target), separator)
    return replace(table, notes=notes + table.notes)


def _detect_separator(sample: str) -> str:
    """Return the separator that splits the longest run of rows into equally many cells."""
    scores = {}
    # Quoted cells in a space-separated file, as R writes it, may contain the other separators.
    for separator in (SEPARATORS + " ") if ' "' in sample else SEPARATORS:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # a wrong separator can leave a quote open
            rows.extend(islice(_iter_nonempty_rows(sample, separator), SAMPLE_ROWS))
        split_rows = [row for row in rows if len(row) > 1]
        is_short_table = 0 < len(rows) < 20 and len(rows[-1]) > 1
        if len(split_rows) > len(rows) / 2 or is_short_table:
            longest_run = max(len(list(run)) for width, run in groupby(rows, len) if width > 1)
            last_row = split_rows[-1]
            number_count = sum(bool(re.fullmatch(NUMBER_LIKE, cell.strip())) for cell in last_row)
            run_fraction = longest_run / len(rows)  # a wrong separator splits multi-line cells
            scores[separator] = (run_fraction, separator != " ", number_count / len(last_row))
    return max(scores, key=scores.__getitem__, default=" ")


def _iter_nonempty_rows(text: str, separator: str) -> Iterator[list[str]]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return (row for row in rows if "".join(row).strip(SEPARATORS + " "))


def _remove_padding(text: str, separator: str) -> str:
    """Remove the spaces that align columns or precede a quoted cell, which Arrow cannot skip.

    Each pattern consumes a quoted cell whole, so that its content is never changed.
    """
    if separator == " ":
        padding = r"(?<![^\r\n]) ++| ++(?![^\r\n])|( ) ++"
        return re.sub(rf"(?<![^ \r\n]){QUOTED_CELL}|{padding}", r"\1\2", text)
    if ' "' not in text:
        return text
    return re.sub(rf"(?<![^{re.escape(separator)}\r\n]) *+{QUOTED_CELL}", r"\1", text)


def _parse_grid(text: str, separator: str) -> pd.DataFrame:
    """Return every cell as text, including titles and the header, indexed by row number."""
    preamble, width, skipped_lines = _parse_preamble(text, separator)
    limits.check_shape((text.count("\n") or text.count("\r")) - SAMPLE_ROWS, width)
    body = _parse_body(text, skipped_lines, separator, width)
    if '"' in text:
        _check_quotes(body, text, skipped_lines, separator)
    names = next((row for row in reversed(preamble) if any(row)), [])
    sample = body.head(SAMPLE_ROWS)
    has_number = sample.apply(lambda cells: cells.str.fullmatch(NUMBER_LIKE)).any(axis=1)
    if has_number.any() and not has_number[0]:
        names = []  # the body starts with its own header, so a longer row above it is a title
        preamble = [[separator.join(row)] if any(row[width:]) else row for row in preamble]
    if sum(bool(cell.strip()) for cell in names) > width:
        raise DataError(f"The header has {len(names)} cells, but the rows have {width}.")
    if len(names) == width - 1 and has_number[0]:
        has_last_cell = body[width - 1].str.strip() != ""
        if has_last_cell.mean() >= 0.5 and body[0][body[0] != ""].is_unique:
            names.insert(0, "")  # R's write.table writes no header cell for its row names
        elif has_last_cell.any():
            line = has_last_cell.argmax() + skipped_lines + 1
            raise DataError(f"The header has {width - 1} cells, but line {line} has {width}.")
    padded = [(row + [""] * width)[:width] for row in preamble]
    grid = pd.concat([pd.DataFrame(padded, columns=range(width), dtype="str"), body])
    return grid.set_axis(pd.RangeIndex(1, len(grid) + 1))


def _parse_preamble(text: str, separator: str) -> tuple[list[list[str]], int, int]:
    """Return the rows before the first of the modal width, that width, and their line count."""
    reader = csv.reader(io.StringIO(text[:SAMPLE_CHARACTERS], newline=""), delimiter=separator)
    try:
        rows = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
    except csv.Error as error:
        raise DataError(f"Line {reader.line_num} has an unclosed quote, or is not text.") from error
    widths = Counter(len(row) for row, _ in reversed(rows) if len(row) > 1 and any(row))
    if not widths:
        raise DataError("The file has no rows with two or more columns.")
    width = widths.most_common(1)[0][0]
    start = next(index for index, (row, _) in enumerate(rows) if len(row) == width)
    return [row for row, _ in rows[:start]], width, rows[start - 1][1] if start else 0


def _parse_body(text: str, skipped_lines: int, separator: str, width: int) -> pd.DataFrame:
    ragged_rows = []

    def handle_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(separator + ' \t"'):
            return "skip"
        ragged_rows.append(row)
        return "error"

    if skipped_lines:
        text = re.split(LINE_BREAK, text, maxsplit=skipped_lines)[-1]
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handle_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:  # Arrow's message would quote patient data
        reason = "A line cannot be split into cells"
        if ragged_rows:
            line = ragged_rows[0].number + skipped_lines
            cell_count = ragged_rows[0].actual_columns
            reason = f"Line {line} has {cell_count} cells, but the table has {width} columns"
        raise DataError(
            f"{reason}. Look for an extra separator or quote, a truncated line or a footer."
        ) from None
    return table.to_pandas(use_threads=False).set_axis(range(width), axis=1)


def _check_quotes(body: pd.DataFrame, text: str, skipped_lines: int, separator: str) -> None:
    """Raise if an unmatched quote put whole rows into one cell. Multi-line notes are accepted."""
    line_break = "\n" if "\n" in text else "\r"
    for _, column in body.items():
        multiline = column[column.str.contains(line_break, regex=False)]
        suspects = multiline[multiline.str.count(re.escape(separator)) >= body.shape[1] - 1]
        if len(suspects):
            starts_at_boundary = suspects.str[0].isin(["\r", "\n", separator])
            is_ditto_mark = starts_at_boundary & suspects.str.endswith(separator)
            if is_ditto_mark.any() or not _has_balanced_quotes(text, separator):
                line = suspects.index[0] + skipped_lines + 1
                raise DataError(f"Line {line} has an unclosed quote.")


def _has_balanced_quotes(text: str, separator: str) -> bool:
    try:
        for _ in csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True):
            pass
    except csv.Error:
        return False
    return True
