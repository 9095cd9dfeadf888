"""A report as a Word file, with native tables, headings and captions that an author can edit."""

import io
from datetime import UTC, datetime
from itertools import count
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Mm, Pt, RGBColor

from diabetes import __version__
from diabetes.caution import Caution
from diabetes.errors import strip_control_codes
from diabetes.reporting.blocks import Figure, Report, Table
from diabetes.reporting.plots.vector import render_drawing

PAGE_MM = (210, 297)
MARGIN_MM = 22
FIGURE_SCALE = 0.8
MAX_FIGURE_HEIGHT_MM = 220
TEXT_WIDTH_MM = PAGE_MM[0] - 2 * MARGIN_MM
CHARACTER_WIDTH_MM = 1.55
CELL_PADDING_MM = 5
MIN_TEXT_COLUMN_MM = 35
MAX_UNSPLIT_ROWS = 20  # a table with no more rows is not split across pages
TEXT_STYLE = "Table text"
NUMBER_STYLE = "Table number"
NOTE_STYLE = "Table note"
CAUTION_STYLE = "Caution"
# Each paragraph style's font size, and its space before and after, in points.
PARAGRAPH_STYLES = {
    "Normal": (10, 0, 6),
    "Title": (17, 0, 10),
    "Heading 1": (13, 16, 5),
    "Caption": (9, 6, 6),
    "Footer": (8, 0, 0),
    TEXT_STYLE: (8.5, 1.5, 1.5),
    NUMBER_STYLE: (8.5, 1.5, 1.5),
    NOTE_STYLE: (8, 4, 10),
    CAUTION_STYLE: (10, 0, 6),
}
BORDER = 'w:val="single" w:sz="6" w:color="000000"'
# The journals' table style: borders only above, below and under the header.
TABLE_STYLE = f"""<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="Journal">
<w:name w:val="Journal"/><w:basedOn w:val="TableNormal"/>
<w:tblPr><w:tblBorders><w:top {BORDER}/><w:bottom {BORDER}/></w:tblBorders></w:tblPr>
<w:tblStylePr w:type="firstRow"><w:rPr><w:b/></w:rPr>
<w:tcPr><w:tcBorders><w:bottom {BORDER}/></w:tcBorders><w:vAlign w:val="bottom"/></w:tcPr>
</w:tblStylePr></w:style>"""


def render_word_document(report: Report) -> bytes:
    """Return `report` as a .docx file, with its tables and figures numbered."""
    document = _create_document(report.title)
    table_numbers = count(1)
    figure_numbers = count(1)
    document.add_heading(strip_control_codes(report.title), 0)
    for section in report.sections:
        document.add_heading(strip_control_codes(section.title))
        for block in section.blocks:
            if isinstance(block, Table):
                title = block.title or section.title
                caption = _add_labeled_paragraph(
                    document, f"Table {next(table_numbers)}.", title, "Caption"
                )
                caption.paragraph_format.keep_with_next = True
                _add_table(document, block)
            elif isinstance(block, Figure):
                _add_picture(document, block)
                _add_labeled_paragraph(
                    document, f"Figure {next(figure_numbers)}.", block.caption, "Caption"
                )
            elif isinstance(block, Caution):
                _add_labeled_paragraph(
                    document, f"Caution ({block.code}).", block.message, CAUTION_STYLE
                )
            elif isinstance(block, str):
                document.add_paragraph(strip_control_codes(block))
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _create_document(title: str) -> Any:
    document: Any = docx.Document()
    properties = document.core_properties
    properties.title = strip_control_codes(title)[:255]
    properties.author = ""
    properties.comments = ""
    properties.created = properties.modified = datetime.now(UTC)
    page = document.sections[0]
    page.page_width, page.page_height = map(Mm, PAGE_MM)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(MARGIN_MM)
    styles = document.styles
    for name, (size, before, after) in PARAGRAPH_STYLES.items():
        if name not in styles:
            styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
        font = styles[name].font
        spacing = styles[name].paragraph_format
        styles[name].element.get_or_add_rPr().clear()  # the theme's font would override ours
        font.name = "Arial"
        font.size = Pt(size)
        font.color.rgb = RGBColor(0, 0, 0)
        font.bold = name in ("Title", "Heading 1") or None
        spacing.space_before = Pt(before)
        spacing.space_after = Pt(after)
        spacing.line_spacing = 1.15 if size == 10 else 1
    styles[NUMBER_STYLE].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    styles[CAUTION_STYLE].paragraph_format.left_indent = Mm(6)
    styles.element.append(parse_xml(TABLE_STYLE))
    footer = page.footer.paragraphs[0]
    footer.text = f"Made by diabetes {__version__}. For research; not a medical device. Page "
    footer._p.append(parse_xml(f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r/></w:fldSimple>'))
    return document


def _add_labeled_paragraph(document: Any, label: str, text: str, style: str) -> Any:
    """Add and return a paragraph of `text` that starts with `label` in bold."""
    paragraph = document.add_paragraph(style=style)
    paragraph.add_run(label).bold = True
    paragraph.add_run(f" {strip_control_codes(text)}")
    return paragraph


def _add_picture(document: Any, figure: Figure) -> None:
    drawing = figure.picture.drawing
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True
    png = io.BytesIO(render_drawing(drawing, "png") if drawing else figure.png)
    picture = paragraph.add_run().add_picture(png)
    scale = min(
        FIGURE_SCALE, TEXT_WIDTH_MM / picture.width.mm, MAX_FIGURE_HEIGHT_MM / picture.height.mm
    )
    picture.width = round(scale * picture.width)
    picture.height = round(scale * picture.height)
    picture._inline.docPr.set("descr", strip_control_codes(figure.caption))  # for screen readers


def _add_table(document: Any, block: Table) -> None:
    rows = _format_rows(block)
    table = document.add_table(0, len(rows[0]), "Journal")
    table.autofit = False
    for column, width in zip(
        table.columns, _fit_column_widths(rows, block.text_columns), strict=True
    ):
        column.width = Mm(width)
    # Assigning a style by id is much faster than by name.
    text_style_id = document.styles[TEXT_STYLE].style_id
    number_style_id = document.styles[NUMBER_STYLE].style_id
    for row_index, cells in enumerate(rows):
        row = table.add_row()
        for row_property in ("cantSplit", "tblHeader") if row_index == 0 else ("cantSplit",):
            row._tr.get_or_add_trPr().append(parse_xml(f"<w:{row_property} {nsdecls('w')}/>"))
        is_near_edge = min(row_index, len(block.rows) - row_index) < 3
        if row_index == len(block.rows):
            keep_with_next = bool(block.note)
        else:
            keep_with_next = is_near_edge or len(rows) <= MAX_UNSPLIT_ROWS
        for column_index, (cell, text) in enumerate(zip(row.cells, cells, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = (
                text_style_id if column_index < block.text_columns else number_style_id
            )
            paragraph.paragraph_format.keep_with_next = keep_with_next
            paragraph.add_run(strip_control_codes(text))
    # Even an empty note is added, because Word merges adjacent tables.
    document.add_paragraph(strip_control_codes(block.note), NOTE_STYLE)


def _format_rows(table: Table) -> list[list[str]]:
    """Return the header and rows. If they are too wide, intervals go below their estimates."""
    text_column_count = table.text_columns

    def break_intervals(cells: list[str]) -> list[str]:
        return cells[:text_column_count] + [
            text.replace(" (", "\n(", 1) for text in cells[text_column_count:]
        ]

    rows = [break_intervals(list(table.rows[0])), *(list(row.values()) for row in table.rows)]
    if (
        sum(_estimate_column_widths(rows)[text_column_count:])
        + text_column_count * MIN_TEXT_COLUMN_MM
        > TEXT_WIDTH_MM
    ):
        rows[1:] = map(break_intervals, rows[1:])
    return rows


def _estimate_column_widths(rows: list[list[str]]) -> list[float]:
    columns = ("\n".join(column).split("\n") for column in zip(*rows, strict=True))
    return [CELL_PADDING_MM + CHARACTER_WIDTH_MM * max(map(len, column)) for column in columns]


def _fit_column_widths(rows: list[list[str]], text_columns: int) -> list[float]:
    """Return each column's width in mm. Text columns shrink first, starting with the widest."""
    widths = _estimate_column_widths(rows)
    while sum(widths) > TEXT_WIDTH_MM:
        wrappable_widths = [width for width in widths[:text_columns] if width > MIN_TEXT_COLUMN_MM]
        widths[widths.index(max(wrappable_widths or widths))] *= 0.98
    return [width * min(TEXT_WIDTH_MM / sum(widths), 1.6) for width in widths]
