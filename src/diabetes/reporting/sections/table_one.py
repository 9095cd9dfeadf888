"""Tables that describe cohorts: Table 1, development against validation, and the flow of rows.

They are built from summary statistics, which a run can store without storing any patient's row.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from diabetes.cohort import privacy
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dataset import Dataset
from diabetes.inference.cells import Array
from diabetes.inference.codings import YES
from diabetes.inference.formatting import format_number, format_percent
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.model import FORMAT
from diabetes.inference.schema import RARE, Column, Schema
from diabetes.reporting.blocks import Block, Section, Table

TITLE = "Development and validation cohorts"
MAX_LEVELS = 8


class Moments(NamedTuple):
    mean: float
    variance: float

    def compute_standardised_difference(self, other: Moments) -> float:
        """Return the difference in means over the root mean variance (Austin 2009)."""
        variance = (self.variance + other.variance) / 2
        return float((self.mean - other.mean) / np.sqrt(variance)) if variance else np.nan


def _format_quartiles(values: Array, patient_ids: Array) -> str:
    """Format the median and quartiles, omitting any that top-coding would alter."""
    probabilities = [0.5, 0.25, 0.75]
    quantiles = np.quantile(values, probabilities)
    is_safe = quantiles == np.quantile(privacy.clip_extremes(values, patient_ids), probabilities)
    median, low, high = (
        np.format_float_positional(quantile, 4, fractional=False, trim="-")
        for quantile in quantiles
    )
    if is_safe.all():
        return f"{median} ({low} to {high})"
    return median if is_safe[0] else "–"


@dataclass(frozen=True)
class ColumnSummary:
    """The summary statistics of one predictor in one group of rows."""

    non_missing_count: int
    labels: dict[str, int]  # the row count of each label in the model's schema
    mean: float | None = None  # mean, variance and quartiles are for numeric columns
    variance: float | None = None
    quartiles: str = "–"

    @classmethod
    def from_values(cls, column: Column, values: Array, patient_ids: Array) -> Self:
        has_value = ~np.isnan(values)
        observed = values[has_value]
        if column.kind != "number":
            labels = enumerate(column.levels.values())
            return cls(
                len(observed),
                {label: int(np.sum(observed == code)) for code, label in labels if label != RARE},
            )
        if not privacy.describes_enough_patients(has_value, patient_ids):
            return cls(len(observed), {})
        quartiles = _format_quartiles(observed, patient_ids[has_value])
        return cls(len(observed), {}, observed.mean(), observed.var(), quartiles)


@dataclass(frozen=True)
class CohortSummary:
    """The summary statistics of a group of rows, as stored in cohort.json."""

    rows: int
    cases: int | list[int]  # the case count or, for a multiclass outcome, each class's count
    columns: dict[str, ColumnSummary]  # empty if the run stored none

    @classmethod
    def from_cohort(cls, cohort: Cohort, row_mask: Array | slice = slice(None)) -> Self:
        """Summarise the rows of `cohort` that `row_mask` selects."""
        patient_ids = privacy.get_patient_ids(cohort)[row_mask]
        summaries = {
            column.name: ColumnSummary.from_values(column, values[row_mask], patient_ids)
            for column, values in zip(cohort.schema.columns, cohort.X.T, strict=True)
        }
        cases = [int(binary_cohort.y[row_mask].sum()) for binary_cohort in cohort.one_vs_rest]
        return cls(len(patient_ids), cases if len(cases) > 1 else cases[0], summaries)

    def to_json(self) -> bytes:
        """Return the content of cohort.json, as docs/formats.md specifies it."""
        columns = {
            name: {
                "non_missing_count": column.non_missing_count,
                "level_counts": column.labels,
                "mean": column.mean,
                "variance": column.variance,
                "quartiles": column.quartiles,
            }
            for name, column in self.columns.items()
        }
        document = {
            "format": FORMAT,
            "row_count": self.rows,
            "event_count": self.cases,
            "columns": columns,
        }
        return json.dumps(document, indent=1).encode()

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        columns = {
            name: ColumnSummary(
                non_missing_count=column["non_missing_count"],
                labels=column["level_counts"],
                mean=column["mean"],
                variance=column["variance"],
                quartiles=column["quartiles"],
            )
            for name, column in document["columns"].items()
        }
        return cls(document["row_count"], document["event_count"], columns)


class _Cell(NamedTuple):
    text: str = "–"
    moments: Moments = Moments(np.nan, np.nan)


type _Line = tuple[str, list[_Cell]]  # a title, and one cell for each group


def _build_proportion_cell(count: int, total: int) -> _Cell:
    proportion = count / max(total, 1)
    moments = Moments(proportion, proportion * (1 - proportion))
    text = f"{count:,} ({format_percent(proportion)})" if total else "–"
    return _Cell(text, moments) if total >= MIN_PATIENTS else _Cell(text)


def _build_numeric_cell(summary: ColumnSummary) -> _Cell:
    if summary.mean is None or summary.variance is None:
        return _Cell()
    return _Cell(summary.quartiles, Moments(summary.mean, summary.variance))


def iter_label_counts(
    column: Column, summaries: Sequence[ColumnSummary]
) -> Iterator[tuple[str, list[int]]]:
    """Yield the most frequent stored labels and then "(other)", with each group's row count."""
    counts = {
        name: [summary.labels.get(name, 0) for summary in summaries] for name in column.labels
    }
    frequent = sorted(counts, key=lambda name: -max(counts[name]))[:MAX_LEVELS]
    displayed = {
        name: row_counts
        for name, row_counts in counts.items()
        if name in frequent and sum(row_counts) >= MIN_PATIENTS
    }
    yield from displayed.items()
    other_counts = [
        summary.non_missing_count - sum(row_counts[index] for row_counts in displayed.values())
        for index, summary in enumerate(summaries)
    ]
    if any(other_counts):
        yield "(other)", other_counts


def _iter_label_lines(
    column: Column, summaries: Sequence[ColumnSummary]
) -> Iterator[tuple[str, list[int]]]:
    """Yield each line's title and row counts. A yes/no column has one line, for yes."""
    if column.kind == "binary" and list(column.levels)[1] in YES:
        yield column.title, [summary.labels.get(column.labels[-1], 0) for summary in summaries]
    else:
        for label, row_counts in iter_label_counts(column, summaries):
            yield f"{column.title}: {label}", row_counts


def _iter_outcome_lines(schema: Schema, cohorts: Sequence[CohortSummary]) -> Iterator[_Line]:
    names = schema.outcome.class_names[-len(schema.outcome.one_vs_rest) :]
    for index, name in enumerate(names):
        yield (
            f"Cases ({name})",
            [
                _build_proportion_cell(np.atleast_1d(cohort.cases)[index], cohort.rows)
                for cohort in cohorts
            ],
        )


def _iter_predictor_lines(schema: Schema, cohorts: Sequence[CohortSummary]) -> Iterator[_Line]:
    for column in schema.columns:
        summaries = [cohort.columns.get(column.name, ColumnSummary(0, {})) for cohort in cohorts]
        if column.kind == "number":
            yield column.title, [_build_numeric_cell(summary) for summary in summaries]
        else:
            for title, counts in _iter_label_lines(column, summaries):
                yield (
                    title,
                    [
                        _build_proportion_cell(count, summary.non_missing_count)
                        for count, summary in zip(counts, summaries, strict=True)
                    ],
                )
        totals = [cohort.rows if cohort.columns else 0 for cohort in cohorts]
        missing_counts = [
            total - summary.non_missing_count
            for total, summary in zip(totals, summaries, strict=True)
        ]
        if any(missing_counts):
            yield (
                f"{column.title}: missing",
                list(map(_build_proportion_cell, missing_counts, totals, strict=True)),
            )


def build_characteristics_table(
    schema: Schema,
    groups: Mapping[str, CohortSummary],
    reference_index: int,
    contrast: str,
    with_outcome: bool = False,
) -> Table:
    """Build a table with a row for each characteristic and a column for each group.

    Args:
        schema: The columns to describe.
        groups: Each group's summary, by its name.
        reference_index: The group that is subtracted from the last one to give the SMD.
        contrast: That subtraction in words, for the table's note.
        with_outcome: Whether to begin with the groups' numbers of cases.
    """
    summaries = list(groups.values())
    headers = [f"{name} (n = {summary.rows:,})" for name, summary in groups.items()]
    lines = list(_iter_outcome_lines(schema, summaries)) if with_outcome else []
    lines += _iter_predictor_lines(schema, summaries)
    rows = []
    for title, cells in lines:
        smd = cells[-1].moments.compute_standardised_difference(cells[reference_index].moments)
        texts = {header: cell.text for header, cell in zip(headers, cells, strict=True)}
        rows.append({"Characteristic": title, **texts, "SMD": format_number(smd, "+.2f")})
    note = (
        "Median (quartiles) for numbers, left out where too few patients lie beyond them. For "
        "labels, rows (% of those with a value); for missing values, rows (% of all). SMD "
        f"is the standardised mean difference, {contrast}; under 0.1 is negligible."
    )
    return Table(rows, note)


def build_cohorts_section(schema: Schema, cohorts: Mapping[str, CohortSummary]) -> Section:
    """Show the named cohorts, and how the last differs from the first."""
    if len(cohorts) < 2:
        return Section(TITLE, [])
    first, *_, last = cohorts
    contrast = f"{last.lower()} minus {first.lower()}"
    blocks: list[Block] = [
        build_characteristics_table(schema, cohorts, 0, contrast, with_outcome=True)
    ]
    if not cohorts[first].columns:
        blocks.append(
            "The training run logged only its numbers of rows and "
            "cases. Its own report describes its patients. Train again to compare the predictors."
        )
    return Section(TITLE, blocks)


def build_cohort_table(cohort: Cohort) -> Table:
    """Build Table 1, with a column for all rows and one for each class."""
    names = cohort.schema.outcome.class_names
    groups = {"All rows": CohortSummary.from_cohort(cohort)}
    for label, name in enumerate(names):
        title = f"{name[:1].upper()}{name[1:]}"
        groups[f"'{name}'" if title in groups else title] = CohortSummary.from_cohort(
            cohort, cohort.y == label
        )
    contrast = "cases minus the others" if len(names) == 2 else f"{names[-1]} minus {names[0]}"
    table = build_characteristics_table(cohort.schema, groups, 1, contrast)
    return replace(table, title="Characteristics by outcome")


def build_flow_table(dataset: Dataset) -> Table:
    """Build the table of row counts from the file, through exclusions, to the analysis."""
    cohort = dataset.cohort
    excluded = {reason: count for reason, count in dataset.excluded.items() if count}
    steps = {"In the table": len(cohort) + sum(excluded.values())}
    steps |= {f"Left out: {reason}": count for reason, count in excluded.items()}
    steps["Analysed"] = len(cohort)
    outcome = cohort.schema.outcome
    case_names = ("cases",) if outcome.has_single_risk else outcome.class_names
    for name, binary_cohort in zip(case_names, cohort.one_vs_rest, strict=True):
        steps[f"Of those, {name}"] = int(binary_cohort.y.sum())
    if cohort.is_grouped:
        steps["Patients or sets of related rows"] = len(np.unique(cohort.patients))
    rows = [{"Rows": step, "Number": f"{count:,}"} for step, count in steps.items()]
    return Table(rows, title="Flow of rows")


def build_cohort_section(dataset: Dataset) -> Section:
    return Section(
        "Cohort", [build_flow_table(dataset), *dataset.notes, build_cohort_table(dataset.cohort)]
    )
