"""The cell metadata that calamine does not expose in .xlsx files: formulas and number formats."""

import io
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

lazy from lxml import etree
lazy from openpyxl.utils.cell import coordinate_to_tuple

BUILTIN_PERCENT_FORMATS = {"9", "10"}
FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # a percent sign in these does not scale the value
FORMULA_WITHOUT_VALUE = re.compile(
    rb"(?:f>|<f [^>]*/>)\s*(?:<(?:\w+:)?v ?/>|<v></v>)?\s*</(?:\w+:)?c>"
)


@dataclass(frozen=True)
class CellMetadata:
    """Row numbers by column number, both counted from 1."""

    percent_rows: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    uncalculated_rows: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))


def read_cell_metadata(archive: zipfile.ZipFile, sheet_name: str) -> CellMetadata:
    """Find the cells of a sheet with a percent format, and the formulas with no stored value."""
    metadata = CellMetadata()
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
        return metadata
    workbook = _parse_member(archive, "xl/workbook.xml")
    content = archive.read(_find_sheet_path(archive, workbook, sheet_name))
    percent_styles = _find_percent_styles(archive)
    needs_calculation = any(
        element.get("fullCalcOnLoad") in ("1", "true") for element in workbook.iter("{*}calcPr")
    )
    # Parsing the sheet again would double the reading time, so search its bytes first.
    has_percent = any(f' s="{style}"'.encode() in content for style in percent_styles)
    has_formulas = b"</f>" in content or b":f>" in content
    if not has_percent and not (
        has_formulas and (needs_calculation or FORMULA_WITHOUT_VALUE.search(content))
    ):
        return metadata
    formula_values = {}
    for _, row in etree.iterparse(io.BytesIO(content), tag="{*}row", resolve_entities=False):
        for cell in row.iterfind("{*}c[@r]"):
            if cell.get("s", "0") in percent_styles:
                _add_cell(metadata.percent_rows, cell.get("r"))
            if has_formulas and cell.find("{*}f") is not None:
                is_text = cell.get("t") in ("str", "inlineStr")  # its result may be ""
                formula_values[cell.get("r")] = "text" if is_text else cell.findtext("{*}v")
        row.clear()
    # XlsxWriter stores 0 for every formula, and asks Excel to calculate them on opening.
    has_placeholders = needs_calculation and set(formula_values.values()) == {"0"}
    for reference, value in formula_values.items():
        if has_placeholders or not value:
            _add_cell(metadata.uncalculated_rows, reference)
    return metadata


def _add_cell(rows_by_column: dict[int, list[int]], reference: str) -> None:
    row_number, column_number = coordinate_to_tuple(reference)
    rows_by_column[column_number].append(row_number)


def _parse_member(archive: zipfile.ZipFile, path: str) -> Any:
    return etree.fromstring(archive.read(path), etree.XMLParser(resolve_entities=False))


def _find_sheet_path(archive: zipfile.ZipFile, workbook: Any, sheet_name: str) -> str:
    relationship_id = workbook.xpath(
        "string(//*[local-name()='sheet'][@name=$name]/@*[local-name()='id'])", name=sheet_name
    )
    relationships = _parse_member(archive, "xl/_rels/workbook.xml.rels")
    target = relationships.xpath("string(*[@Id=$id]/@Target)", id=relationship_id)
    return "xl/" + str(target).removeprefix("/").removeprefix("xl/")


def _find_percent_styles(archive: zipfile.ZipFile) -> set[str]:
    """Return the indices of the cell styles that display 0.061 as 6.1%."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = _parse_member(archive, "xl/styles.xml")
    format_ids = BUILTIN_PERCENT_FORMATS | {
        element.get("numFmtId")
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in FORMAT_LITERAL.sub("", element.get("formatCode", ""))
    }
    cell_styles = styles.iterfind("{*}cellXfs/{*}xf")
    return {
        str(index) for index, style in enumerate(cell_styles) if style.get("numFmtId") in format_ids
    }
