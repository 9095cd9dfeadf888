"""A report's tables as an Excel workbook. Text cells are never evaluated as formulas."""

import io
import re
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, Side

from diabetes.errors import strip_control_codes
from diabetes.reporting.blocks import Report, Table

NUMBER_PATTERN = re.compile(r"[-+]?(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(\.\d+)?(%?)")
MAX_COLUMN_WIDTH = 60  # in characters
MAX_SHEET_NAME_LENGTH = 31  # Excel's limit


def render_workbook(report: Report) -> bytes:
    """Return an .xlsx file with one sheet for each table of `report`."""
    workbook = Workbook()
    workbook.remove(workbook.worksheets[0])
    workbook.properties.title = strip_control_codes(report.title)
    workbook.properties.creator = ""
    for number, section, table in report.list_numbered(Table):
        name = re.sub(r"[^\w +,-]", "", f"{number} {table.title or section.title}")
        _write_table(workbook.create_sheet(name[:MAX_SHEET_NAME_LENGTH].strip()), table)
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def _write_table(sheet: Any, table: Table) -> None:
    for column_number, header in enumerate(table.rows[0], 1):
        texts = [row[header] for row in table.rows]
        is_text = column_number <= table.text_columns
        alignment = Alignment("left" if is_text else "right", "top", wrap_text=True)
        header_cell = _write_text(sheet.cell(1, column_number), header)
        header_cell.alignment = alignment
        header_cell.font = Font(b=True)
        header_cell.border = Border(bottom=Side("thin"))
        for row_number, text in enumerate(texts, 2):
            write = _write_text if is_text else _write_number
            write(sheet.cell(row_number, column_number), text).alignment = alignment
        max_length = max(map(len, [header, *texts]))
        sheet.column_dimensions[header_cell.column_letter].width = min(
            max_length + 3, MAX_COLUMN_WIDTH
        )
    for row_number, text in enumerate(table.note.splitlines(), len(table.rows) + 3):
        _write_text(sheet.cell(row_number, 1), text)
    sheet.freeze_panes = "A2"


def _write_text(cell: Any, text: str) -> Any:
    cell.value = strip_control_codes(text)
    cell.data_type = "s"
    cell.quotePrefix = True  # so that it remains text after the user edits it
    return cell


def _write_number(cell: Any, text: str) -> Any:
    """Write `text` as a number in the report's format, or as text if it is not one number."""
    if not (match := NUMBER_PATTERN.fullmatch(text)):
        return _write_text(cell, text)
    decimals = match[1] or ""
    percent = match[2]
    cell.value = float(text.replace(",", "").replace("%", "e-2"))
    cell.number_format = ("#,##0" if "," in text else "0") + re.sub(r"\d", "0", decimals) + percent
    return cell
