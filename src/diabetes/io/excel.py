"""Excel and OpenDocument workbooks."""

import io
import zipfile
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from diabetes.errors import DataError, format_list, suggest_names, summarize_error
from diabetes.inference.cells import normalize_name
from diabetes.inference.schema import find_column
from diabetes.io import header, limits
from diabetes.io.table import Table, from_text
from diabetes.io.xlsx_metadata import CellMetadata, read_cell_metadata
from diabetes.settings.data import Data, Source

# Bounds on the ratio of a column's median plain cell to its median percent cell. It is near 100 if
# the plain cells are percentages (6.1), and near 1 if they are fractions (0.061).
MAX_FRACTION_RATIO = 5
MIN_PERCENTAGE_RATIO = 20


def read_table(content: bytes, source: Source) -> Table:
    """Read the only visible sheet with a table, or the one that `source.sheet` names."""
    archive = None
    if content.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
    try:
        sheet = _select_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), source.sheet)
    except CalamineError as error:
        reason = summarize_error(error)
        if "Cell limit" in reason:
            reason = "a sheet has a cell far outside its table. Press Ctrl+End to find it"
        raise DataError(f"Cannot read {source.path}: {reason}.") from error
    grid = _read_grid(sheet)
    if not (archive and "content.xml" in archive.namelist()):  # calamine has no merges for .ods
        grid = _fill_merged_cells(grid, sheet)
    metadata = read_cell_metadata(archive, sheet.name) if archive else CellMetadata()
    body = header.extract_body(grid, source.header, source.target)
    _check_formulas(body, metadata, source)
    return _rescale_percent_cells(from_text(body), body, metadata)


def _select_sheet(workbook: CalamineWorkbook, requested: str | None) -> CalamineSheet:
    all_names = workbook.sheet_names
    if requested is None:
        sheets = workbook.sheets_metadata
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    elif not (
        names := [name for name in all_names if normalize_name(name) == normalize_name(requested)]
    ):
        raise DataError(f"There is no sheet '{requested}'. {suggest_names(requested, all_names)}")
    candidates = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names)
    tables = [sheet for sheet in candidates if min(sheet.height, sheet.width) > 1]
    if not tables:
        raise DataError(
            f"The workbook holds no table in {format_list(names)}. Its sheets, for data.sheet, are "
            f"{format_list(all_names)}."
        )
    if len(tables) > 1:
        table_names = format_list(sheet.name for sheet in tables)
        raise DataError(f"Several sheets hold tables: {table_names}. Choose with data.sheet.")
    return tables[0]


def _read_grid(sheet: CalamineSheet) -> pd.DataFrame:
    """Return the non-empty rows as text, labelled with the sheet's row and column numbers."""
    limits.check_limit(sheet.width, limits.COLUMNS, "columns")
    rows = {}
    for row_number, row in enumerate(sheet.iter_rows(), start=1):
        if row.count("") < len(row):  # one outlying cell can add a million empty rows
            rows[row_number] = [_format_cell(cell) for cell in row]
            limits.check_shape(len(rows), len(row))
    first_column = sheet.start[1] + 1 if sheet.start else 1
    column_numbers = range(first_column, first_column + sheet.width)
    return pd.DataFrame(list(rows.values()), list(rows), column_numbers, "str")


def _format_cell(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal prevents the point in 1.234 from being parsed as a thousands separator.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def _fill_merged_cells(grid: pd.DataFrame, sheet: CalamineSheet) -> pd.DataFrame:
    """Copy each merged range's value to all its cells, except for a title alone in its row."""
    if not (ranges := sheet.merged_cell_ranges):
        return grid
    cells = grid.to_numpy(copy=True)
    has_one_cell = (cells != "").sum(axis=1) == 1
    for (top, left), (bottom, right) in ranges:
        if top + 1 in grid.index and left + 1 in grid.columns:
            rows = grid.index.slice_indexer(top + 1, bottom + 1)
            columns = grid.columns.slice_indexer(left + 1, right + 1)
            if left == right or not has_one_cell[rows.start]:
                cells[rows, columns] = cells[rows.start, columns.start]
    return pd.DataFrame(cells, grid.index, grid.columns, "str")


def _check_formulas(body: header.Body, metadata: CellMetadata, source: Source) -> None:
    """Raise if a column in use has formulas without values, which would be read as missing or 0."""
    for name, column_number in zip(body.frame.columns, body.column_numbers, strict=True):
        rows = body.row_numbers.intersection(metadata.uncalculated_rows.get(column_number, []))
        if len(rows) and not _is_excluded(name, body.frame.columns, source):
            raise DataError(
                f"Column '{name}' has {len(rows):,} formula(s) with no stored value, the first in "
                f"row {rows[0]}. Open the file in Excel or LibreOffice, recalculate it and save it."
            )


def _is_excluded(name: str, columns: pd.Index, source: Source) -> bool:
    """Return whether `data.drop` or `data.predictors` leaves the column `name` unused."""
    if not isinstance(source, Data):
        return False

    def is_listed(*names: object) -> bool:
        return any(find_column(columns, item) == name for item in names if isinstance(item, str))

    if is_listed(source.target, source.group, source.site, source.date):
        return False
    is_predictor = not source.predictors or is_listed(*source.predictors)
    return is_listed(*source.drop) or not is_predictor


def _rescale_percent_cells(table: Table, body: header.Body, metadata: CellMetadata) -> Table:
    """Put cells typed as 6.1%, and so stored as 0.061, on the scale of those typed as 6.1."""
    cells = table.cells.copy(deep=False)
    as_written = table.as_written.copy(deep=False)
    notes = list(table.notes)
    for name, column_number in zip(cells.columns, body.column_numbers, strict=True):
        if not (percent_rows := metadata.percent_rows.get(column_number)):
            continue
        numbers = pd.to_numeric(cells[name], errors="coerce")
        # A text cell such as "6,1" is not scaled by its format, and is changed by `from_text`.
        is_percent = body.row_numbers.isin(percent_rows) & numbers.notna()
        is_percent &= cells[name] == as_written[name]
        magnitudes = numbers.abs().where(numbers != 0)
        ratio = magnitudes[~is_percent].median() / magnitudes[is_percent].median()
        if np.isnan(ratio) or ratio <= MAX_FRACTION_RATIO:
            continue
        if ratio < MIN_PERCENTAGE_RATIO:
            raise DataError(
                f"Column '{name}' mixes plain numbers with percent cells, the first in row "
                f"{body.row_numbers[is_percent][0]}, and their scales are unclear. Excel stores "
                "6.1% as 0.061. Give the whole column one format."
            )
        percentages = (numbers[is_percent] * 100).map("{:.15g}".format)
        cells[name] = cells[name].mask(is_percent, percentages)
        as_written[name] = as_written[name].mask(is_percent, percentages)
        notes.append(
            f"In '{name}', {is_percent.sum():,} cell(s) have a percent format and the others do "
            "not. They are read as displayed: 6.1% as 6.1."
        )
    return replace(table, cells=cells, as_written=as_written, notes=tuple(notes))
