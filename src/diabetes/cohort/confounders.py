"""Detection of site and date columns that `data.site` and `data.date` do not declare."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from diabetes.caution import Caution
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dates import FIRST_YEAR, LAST_YEAR, is_date, read_dates
from diabetes.cohort.duplicates.identifiers import FEW_ROWS
from diabetes.cohort.duplicates.ranked_table import WholeTable
from diabetes.errors import DataError
from diabetes.inference.cells import Array, Cells
from diabetes.overrides import format_override
from diabetes.settings.data import Role

MAX_SITES = 200
MAX_NUMBERED_SITES = 20  # for a numeric column
MAX_COLUMNS = 100
PERIOD_COUNT = 6
MAX_STUDY_DAYS = 25 * 365
MAX_SITE_LIKE_GROUPS = 20


@dataclass(frozen=True)
class ConfounderCandidate:
    """A column that may hold each row's site or date."""

    name: str
    role: Role
    levels: Array  # each row's site or period code, in cohort order
    evidence: str  # empty if nothing distinguishes the column from an ordinary category


def find_confounder_candidates(table: WholeTable) -> tuple[ConfounderCandidate, ...]:
    """Return up to `MAX_COLUMNS` columns of `table` that may be sites or dates.

    All columns are searched, because date columns are never predictors.
    """
    names = [name for name in table.values if name != table.target]
    missing_masks = [
        cells.codes < 0 for cells in table.cells.values() if (cells.codes < 0).mean() > 0.02
    ]
    candidates: list[ConfounderCandidate] = []
    for name in names:
        cells = table.cells[name]
        if len(candidates) < MAX_COLUMNS and (
            candidate := _detect_date_column(name, cells)
            or _detect_site_column(name, cells, missing_masks[:MAX_COLUMNS])
        ):
            candidates.append(candidate)
    return tuple(candidates)


def has_few_large_groups(cohort: Cohort) -> bool:
    """Return whether the patient groups of `cohort` are as few and as large as sites are."""
    return len(np.unique(cohort.patients)) <= min(MAX_SITE_LIKE_GROUPS, len(cohort) / FEW_ROWS)


def check_site_like_groups(cohort: Cohort, group: str | bool | None) -> Iterator[Caution]:
    """Yield `group_like_site` if `group`, the value of `data.group`, defines a few large groups."""
    if group and has_few_large_groups(cohort):
        count = len(np.unique(cohort.patients))
        yield Caution(
            "group_like_site",
            f"data.group makes {count} groups of about {len(cohort) // count:,} rows, and each "
            f"counts as one patient. If they are sites, use cv=site "
            f"{format_override('data.site', group)} data.group=null instead.",
        )


def _detect_date_column(name: str, cells: Cells) -> ConfounderCandidate | None:
    """Return a date column binned into `PERIOD_COUNT` periods, or None for other columns."""
    numbers = cells.numbers
    are_years = np.all((numbers % 1 == 0) & (numbers > FIRST_YEAR) & (numbers < LAST_YEAR))
    if not (are_years or is_date(name, cells)):
        return None
    for order in (None, "dmy"):  # the year is correct in either day-month order
        try:
            days = read_dates(name, cells, order)
        except DataError:
            continue
        first, last = pd.Series(days).quantile([0.05, 0.95])
        if np.isnat(days).mean() > 0.2 or (last - first).days > MAX_STUDY_DAYS:
            return None  # event dates or birth dates
        ranks = pd.Series(days).rank(pct=True).fillna(0).to_numpy()
        return ConfounderCandidate(
            name, "date", np.ceil(ranks * PERIOD_COUNT).astype(np.uint8), "it holds dates"
        )
    return None


def _detect_site_column(
    name: str, cells: Cells, missing_masks: list[Array]
) -> ConfounderCandidate | None:
    """Return a low-cardinality column as a possible site, or None for other columns.

    The evidence is that the rows are sorted by it, or that it determines at least two of
    `missing_masks`, the other columns' missingness indicators.
    """
    is_text = cells.is_text.any()
    max_level_count = min(MAX_SITES if is_text else MAX_NUMBERED_SITES, len(cells.codes) / FEW_ROWS)
    if len(cells.distinct) > max_level_count:
        return None
    level_codes = cells.expand_to_rows(pd.factorize(np.array(cells.keys))[0] + 1)
    levels = np.nan_to_num(level_codes).astype(np.uint8)
    sizes = np.bincount(levels)
    has_several_levels = np.count_nonzero(sizes[1:]) > 2
    if np.count_nonzero(np.diff(levels)) < 0.05 * len(levels) * (1 - sizes.max() / len(levels)):
        return ConfounderCandidate(name, "site", levels, "the table is arranged by it")
    large_levels = np.flatnonzero(sizes[1:] >= FEW_ROWS) + 1
    # A dominant level suggests a questionnaire's skip logic instead.
    if has_several_levels and len(large_levels) and sizes.max() < 0.7 * len(levels):
        missing_rates = (
            np.bincount(levels, is_missing)[large_levels] / sizes[large_levels]
            for is_missing in missing_masks
        )
        if sum(np.ptp(rates) > 0.8 for rates in missing_rates) >= 2:
            return ConfounderCandidate(
                name, "site", levels, "it decides which other columns are filled"
            )
    return ConfounderCandidate(name, "site", levels, "") if has_several_levels and is_text else None
