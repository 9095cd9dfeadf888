"""Encoding the target column, and naming the class that a one-vs-rest message is about."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from diabetes.caution import Caution
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.load_log import LoadLog
from diabetes.errors import FitError
from diabetes.inference.cells import Array, Cells
from diabetes.inference.schema import BaseOutcome
from diabetes.outcomes.registry import get_outcome_type


def select_rows_with_outcome(
    rows: pd.DataFrame, outcome: BaseOutcome, cells: Cells, load_log: LoadLog
) -> tuple[pd.DataFrame, Array]:
    """Drop the `rows` whose outcome is missing, and note the class sizes in `load_log`.

    Args:
        rows: The table.
        outcome: The coding of the target. A label that it lacks, having been masked, is class 0.
        cells: The target column of `rows`.
        load_log: Receives the notes.

    Returns:
        The remaining rows, and the class index of each.
    """
    codes = outcome.codes
    y = cells.expand_to_rows([codes.get(key, 0) for key in cells.keys])
    has_outcome = ~np.isnan(y)
    y = y[has_outcome].astype(int)
    load_log.notes.append(get_outcome_type(outcome).describe_target(y))
    if not has_outcome.all():
        load_log.notes.append(f"Dropped {np.sum(~has_outcome):,} row(s) with no outcome.")
    return rows[has_outcome], y


def format_class_prefixes(cohort: Cohort) -> list[str]:
    """Return the text that begins a message about each of `cohort.one_vs_rest`."""
    return cohort.outcome_type.format_message_prefixes(cohort.y)


def merge_class_cautions(
    cohort: Cohort, cautions_by_class: Iterable[Iterable[Caution]]
) -> Iterator[Caution]:
    """Yield the cautions about each of `cohort.one_vs_rest`, prefixed with their class."""
    for prefix, cautions in zip(format_class_prefixes(cohort), cautions_by_class, strict=True):
        yield from (replace(caution, message=prefix + caution.message) for caution in cautions)


@contextmanager
def add_class_to_errors(cohort: Cohort, class_index: int) -> Iterator[None]:
    """Prefix any `FitError` with the class and row count of `cohort.one_vs_rest[class_index]`."""
    try:
        yield
    except FitError as error:
        error.args = (format_class_prefixes(cohort)[class_index] + str(error),)
        raise
