"""The TRIPOD+AI checklist."""

from diabetes.reporting.blocks import Section
from diabetes.reporting.sections.tripod import build_tripod_section


def test_checklist_cites_only_sections_that_exist():
    report = [
        Section("Performance", ["text"]),
        Section("Subgroups", []),
        Section("Cohort", ["text"]),
    ]
    rows = {row["Item"]: row for row in build_tripod_section(report, "development").blocks[0].rows}
    assert rows["23a"]["In this report"] == "Performance"
    assert rows["22"]["Left to the authors"] == "all of it"
    assert rows["20b"]["Left to the authors"] == "dates and treatments"
    validation_rows = build_tripod_section(report, "validation").blocks[0].rows
    assert "12f, 24" in {row["Item"] for row in validation_rows} - rows.keys()
