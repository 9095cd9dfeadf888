"""Read a run's JSON files in the current format, and identify what older runs lack or expose."""

import json
from collections.abc import Iterator
from typing import Any

import lxml.html

from diabetes.tracking.record import Run
from diabetes.tracking.store import Store

Document = dict[str, Any]

UNKEYED_DIGESTS_FILTER = "tags.`diabetes.format` = '1'"
MODEL_COPY_DIRECTORY = "model"  # a run of format 2 has a second copy of its model here


def has_unkeyed_digests(run: Run) -> bool:
    """Return whether the run's row digests were hashed without a secret key."""
    return run.tags["format"] == "1"


def describe_export_limits(run: Run) -> str | None:
    """Return what the run's format prevents `export` from writing, if anything."""
    if run.tags["format"] != "1":
        return None
    return (
        "Version 0.1.0 made this run, and stored its figures only as PNG, some with the run's name "
        "on them. It stored no terms for a calculator, and its report lacks the later sections. "
        "Train again to have these."
    )


def read_cohort_document(store: Store, run: Run) -> Document:
    """Return the run's cohort.json. Format 1 logged only the row and event counts, as params."""
    if run.tags["format"] == "1":
        row_count, event_count = int(run.params["data.rows"]), int(run.params["data.events"])
        return {"format": 3, "row_count": row_count, "event_count": event_count, "columns": {}}
    document: Document = json.loads(store.read_artifact(run.id, "cohort.json"))
    return _upgrade_cohort(document) if run.tags["format"] == "2" else document


def _upgrade_cohort(document: Document) -> Document:
    columns = {
        name: {
            "non_missing_count": column["known"],
            "level_counts": column["labels"],
            "mean": column["mean"],
            "variance": column["variance"],
            "quartiles": column["quartiles"],
        }
        for name, column in document["columns"].items()
    }
    return {
        "format": 3,
        "row_count": document["rows"],
        "event_count": document["cases"],
        "columns": columns,
    }


def read_report_document(store: Store, run: Run) -> Document:
    """Return the run's report.json. Format 1 logged only the HTML page."""
    if run.tags["format"] == "1":
        return _parse_report_page(store.read_artifact(run.id, "report.html").decode())
    document: Document = json.loads(store.read_artifact(run.id, "report.json"))
    return _upgrade_report(document) if run.tags["format"] == "2" else document


def _upgrade_report(document: Document) -> Document:
    sections = [
        {"title": section["title"], "blocks": [_upgrade_block(b) for b in section["blocks"]]}
        for section in document["sections"]
    ]
    return {"format": 3, "title": document["title"], "sections": sections}


def _upgrade_block(block: Document | str) -> Document:
    if isinstance(block, str):
        return {"type": "paragraph", "text": block}
    fields = dict(block)
    block_type = fields.pop("kind").lower()
    if block_type == "table":
        fields["text_column_count"] = fields.pop("text_columns")
    elif block_type == "figure":
        picture = fields.pop("picture")
        fields["file_name"] = fields.pop("file")
        fields["png"] = picture["png"]
        if drawing := picture["drawing"]:
            drawing["elements"] = [_upgrade_mark(mark) for mark in drawing.pop("marks")]
        fields["drawing"] = drawing
    return {"type": block_type, **fields}


def _upgrade_mark(mark: Document) -> Document:
    new_keys = {"colour": "color", "size": "font_size", "width": "stroke_width"}
    fields = {new_keys.get(key, key): value for key, value in mark.items()}
    return {"type": "text" if "text" in mark else "path", **fields}


def _parse_report_page(page: str) -> Document:
    root = lxml.html.fromstring(page, parser=lxml.html.HTMLParser(huge_tree=True))
    sections = [
        {"title": section.findtext("h2"), "blocks": list(_parse_blocks(section))}
        for section in root.iter("section")
    ]
    return {"format": 3, "title": root.findtext(".//h1"), "sections": sections}


def _parse_blocks(section: Any) -> Iterator[Document]:
    for element in section.xpath("div/*[not(@class = 'note')]"):
        if element.tag == "figure":
            yield {
                "type": "figure",
                "caption": element.findtext("figcaption"),
                "wide": "wide" in element.classes,
                "file_name": "",
                "png": element.find("img").get("src").partition(",")[2],
                "drawing": None,
            }
        elif element.tag == "div":
            yield _parse_table(element)
        elif (code := element.find("code")) is not None:
            yield {"type": "caution", "code": code.text, "message": code.tail.strip()}
        else:
            yield {"type": "paragraph", "text": element.text or ""}


def _parse_table(element: Any) -> Document:
    headers = [cell.text or "" for cell in element.iter("th")]
    rows = ([cell.text or "" for cell in row] for row in element.iterfind(".//tbody/tr"))
    return {
        "type": "table",
        "title": "",
        "rows": [dict(zip(headers, row, strict=True)) for row in rows],
        "note": str(element.xpath("string(following-sibling::*[1][@class = 'note'])")),
        "text_column_count": len(element.xpath(".//th[not(@class)]")),
    }
