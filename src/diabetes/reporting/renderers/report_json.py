"""report.json, as docs/formats.md specifies it. A run logs it, to be exported without its data.

Every stored key is a literal, so renaming a class or a field does not change the format.
"""

import base64
import json
from collections.abc import Sequence
from typing import Any

from diabetes.caution import Caution
from diabetes.inference.model import FORMAT
from diabetes.reporting.blocks import (
    Block,
    Figure,
    Histogram,
    Report,
    Section,
    Table,
    collect_figure_files,
)
from diabetes.reporting.drawing import Drawing, PathElement, Picture, TextElement
from diabetes.reporting.renderers import html

Document = dict[str, Any]


def render_report_artifacts(title: str, sections: Sequence[Section]) -> dict[str, bytes]:
    """Return the report's HTML page, JSON document and figures, by artifact name."""
    report = Report(title, [section for section in sections if section.blocks])
    return collect_figure_files(sections) | {
        "report.html": html.render_page(title, sections),
        "report.json": json.dumps(encode_report(report), separators=(",", ":")).encode(),
    }


def encode_report(report: Report) -> Document:
    sections = [
        {"title": section.title, "blocks": [_encode_block(block) for block in section.blocks]}
        for section in report.sections
    ]
    return {"format": FORMAT, "title": report.title, "sections": sections}


def decode_report(document: Document) -> Report:
    sections = [
        Section(section["title"], [_decode_block(block) for block in section["blocks"]])
        for section in document["sections"]
    ]
    return Report(document["title"], sections)


def _encode_block(block: Block) -> Document:
    match block:
        case str():
            return {"type": "paragraph", "text": block}
        case Caution():
            return {"type": "caution", "code": block.code, "message": block.message}
        case Table():
            return {
                "type": "table",
                "title": block.title,
                "rows": block.rows,
                "note": block.note,
                "text_column_count": block.text_columns,
            }
        case Figure():
            drawing = block.picture.drawing
            return {
                "type": "figure",
                "caption": block.caption,
                "wide": block.wide,
                "file_name": block.file,
                "png": "" if drawing else base64.b64encode(block.png).decode(),
                "drawing": _encode_drawing(drawing) if drawing else None,
            }
        case Histogram():
            return {
                "type": "histogram",
                "title": block.title,
                "labels": block.labels,
                "negative": block.negative,
                "positive": block.positive,
                "axis": block.axis,
            }


def _decode_block(block: Document) -> Block:
    match block["type"]:
        case "paragraph":
            return str(block["text"])
        case "caution":
            return Caution(block["code"], block["message"])
        case "table":
            return Table(block["rows"], block["note"], block["text_column_count"], block["title"])
        case "figure":
            drawing = _decode_drawing(block["drawing"]) if block["drawing"] else None
            picture = Picture(base64.b64decode(block["png"]), drawing)
            return Figure(picture, block["caption"], block["wide"], block["file_name"])
        case "histogram":
            axis = tuple(block["axis"]) if block["axis"] else None
            return Histogram(
                block["title"], block["labels"], block["negative"], block["positive"], axis
            )
    raise ValueError(f"report.json has a block of the unknown type {block['type']!r}")


def _encode_drawing(drawing: Drawing) -> Document:
    elements = [_encode_element(element) for element in drawing.marks]
    return {"width": drawing.width, "height": drawing.height, "elements": elements}


def _decode_drawing(drawing: Document) -> Drawing:
    elements = [_decode_element(element) for element in drawing["elements"]]
    return Drawing(drawing["width"], drawing["height"], elements)


def _encode_element(element: PathElement | TextElement) -> Document:
    if isinstance(element, TextElement):
        return {
            "type": "text",
            "text": element.text,
            "x": element.x,
            "y": element.y,
            "angle": element.angle,
            "font_size": element.size,
            "bold": element.bold,
            "color": element.colour,
            "align": element.align,
        }
    return {
        "type": "path",
        "points": element.points,
        "codes": element.codes,
        "fill": element.fill,
        "stroke": element.stroke,
        "stroke_width": element.width,
        "dashes": element.dashes,
        "cap": element.cap,
        "join": element.join,
        "clip": element.clip,
    }


def _decode_element(element: Document) -> PathElement | TextElement:
    if element["type"] == "text":
        return TextElement(
            text=element["text"],
            x=element["x"],
            y=element["y"],
            angle=element["angle"],
            size=element["font_size"],
            bold=element["bold"],
            colour=element["color"],
            align=element["align"],
        )
    return PathElement(
        points=element["points"],
        codes=element["codes"],
        fill=element["fill"],
        stroke=element["stroke"],
        width=element["stroke_width"],
        dashes=element["dashes"],
        cap=element["cap"],
        join=element["join"],
        clip=element["clip"],
    )
