"""The table of performance by subgroup, and the summary sentences on disparities."""

from collections.abc import Mapping, Sequence

from diabetes.inference.formatting import format_number
from diabetes.reporting.blocks import Section, Table, format_interval
from diabetes.stats.estimate import Estimates
from diabetes.stats.performance import Performance
from diabetes.stats.subgroups import MIN_ROWS_PER_CLASS, Disparity, Subgroup, find_disparities

TITLES = {
    "roc_auc": "ROC AUC",
    "recall": "Sensitivity",
    "specificity": "Specificity",
    "observed_expected": "Observed/expected",
}

MAX_NAMED_GROUPS = 3  # for each measure
Templates = Mapping[str, tuple[str, str]]  # by measure: a sentence's opening, and a format spec
MODEL_HEADING = "The model does clearly worse in some subgroups."
MODEL_TEMPLATES = {
    "roc_auc": ("Its ROC AUC is {} overall, but", ".2f"),
    "observed_expected": ("Observed/expected is {} overall, but", ".2f"),
}
THRESHOLD_HEADING = (
    "One threshold for everyone finds fewer cases in a subgroup at low risk, and clears fewer "
    "non-cases in one at high risk, even if every risk is right."
)
THRESHOLD_TEMPLATES = {
    "recall": ("This one finds {} of cases overall, but", ".0%"),
    "specificity": ("This one clears {} of non-cases overall, but", ".0%"),
}


def build_subgroups_section(subgroups: Sequence[Subgroup]) -> Section:
    if not subgroups:
        return Section("Subgroups", [])
    rows = [
        {
            "Subgroup": f"{group.column}: {group.level}{' †' if group.is_too_small else ''}",
            "Rows": f"{group.rows:,}",
            "Events": f"{group.events:,}",
        }
        | {title: format_interval(group.scores[name], ".2f") for name, title in TITLES.items()}
        for group in subgroups
    ]
    note = "With 95% intervals, not adjusted for the number of groups."
    if any(group.is_too_small for group in subgroups):
        note += (
            f" † Too small to judge: under {MIN_ROWS_PER_CLASS} of one class, observed or expected."
        )
    return Section("Subgroups", [Table(rows, note)])


def describe_disparities(performance: Performance) -> list[str]:
    """Return a paragraph on discrimination and calibration, and one on the threshold, if needed."""
    disparities = find_disparities(performance.subgroups, performance.estimates)
    topics = (MODEL_HEADING, MODEL_TEMPLATES), (THRESHOLD_HEADING, THRESHOLD_TEMPLATES)
    return [
        " ".join([heading, *sentences])
        for heading, templates in topics
        if (sentences := _format_disparities(disparities, performance.estimates, templates))
    ]


def _format_disparities(
    disparities: Sequence[Disparity], overall: Estimates, templates: Templates
) -> list[str]:
    sentences = []
    for measure, (template, spec) in templates.items():
        groups = [disparity.group for disparity in disparities if disparity.measure == measure]
        clauses = [
            f"{format_interval(group.scores[measure], spec)} where {group.column} is {group.level}"
            for group in groups[:MAX_NAMED_GROUPS]
        ]
        if len(groups) > MAX_NAMED_GROUPS:
            clauses.append(f"and likewise in {len(groups) - MAX_NAMED_GROUPS} more group(s)")
        if clauses:
            overall_value = format_number(overall[measure].value, spec)
            sentences.append(f"{template.format(overall_value)} {'; '.join(clauses)}.")
    return sentences
