"""The TRIPOD+AI checklist, with the sections of a report that address each item."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from diabetes.reporting.blocks import Section, Table

Study = Literal["development", "validation"]


class ChecklistItem(NamedTuple):
    number: str
    topic: str
    sections: tuple[str, ...] = ()  # the titles of the sections that address the item
    author_task: str = ""  # what the authors must still add
    study_type: Study | None = None


# Item numbers follow Collins et al., BMJ 2024;385:e078378. The words are ours.
ITEMS = (
    ChecklistItem("1–4", "Title, abstract, background, known health inequalities (3c) and aims"),
    ChecklistItem("5, 6", "Source and dates of the data, setting, eligibility and treatments (6c)"),
    ChecklistItem(
        "7", "Preparing the data", ("Cohort",), "whether it was alike across groups", "development"
    ),
    ChecklistItem(
        "8, 9", "How outcome and predictors were chosen (9a), defined, timed and blinded"
    ),
    ChecklistItem("10", "Sample size", ("Sample size",), "how the size was arrived at"),
    ChecklistItem("11", "Missing values", ("Cohort", "Methods"), "why data were left out"),
    ChecklistItem(
        "12a, b", "How rows were divided, and predictors handled", ("Methods",), "", "development"
    ),
    ChecklistItem(
        "12c", "The model and its tuning", ("Methods",), "why it was chosen", "development"
    ),
    ChecklistItem("12d, 23b", "Differences between sites or other clusters, if any", ("Sites",)),
    ChecklistItem("12e", "Measures of performance", ("Methods",), "why they were chosen"),
    ChecklistItem("12f, 24", "Any updating of the model", ("Update",), "", "validation"),
    ChecklistItem("12g", "How the predictions were calculated", ("Methods",), "", "validation"),
    ChecklistItem(
        "13", "Class imbalance and recalibration", ("Resampling", "Methods"), "why", "development"
    ),
    ChecklistItem("14", "How fairness was addressed"),
    ChecklistItem(
        "15", "The output and its threshold", ("Summary",), "why that threshold", "development"
    ),
    ChecklistItem(
        "16, 20c",
        "Development against validation data",
        ("Development and validation cohorts",),
        "differences in setting, eligibility and definitions",
        "validation",
    ),
    ChecklistItem(
        "17–19", "Ethics, funding, conflicts (18b), registration (18d), sharing and involvement"
    ),
    ChecklistItem(
        "20a, 21",
        "The flow of rows, and the numbers of events",
        ("Cohort",),
        "any earlier exclusions",
    ),
    ChecklistItem("20b", "The patients' characteristics", ("Cohort",), "dates and treatments"),
    ChecklistItem("22", "The model in full", ("Equation",), "any limits on access", "development"),
    ChecklistItem("23a", "Performance with intervals", ("Performance", "Subgroups")),
    ChecklistItem(
        "25–27", "Interpretation, limitations and use, also with poor or missing inputs (27a)"
    ),
)


def build_tripod_section(report: Sequence[Section], study: Study) -> Section:
    """Build the checklist for a `study` type, citing only the non-empty sections of `report`."""
    present_titles = {section.title for section in report if section.blocks}
    rows = []
    for item in (item for item in ITEMS if item.study_type in (None, study)):
        titles = [title for title in item.sections if title in present_titles]
        rows.append(
            {
                "Item": item.number,
                "Asks for": item.topic,
                "In this report": "; ".join(titles) or "–",
                "Left to the authors": (item.author_task or "nothing") if titles else "all of it",
            }
        )
    note = "Numbers follow TRIPOD+AI (Collins et al., BMJ 2024;385:e078378)."
    return Section("TRIPOD+AI", [Table(rows, note, 4)])
