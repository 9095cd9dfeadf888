"""Selection of the predictor columns from a table and the `data` settings."""

from collections import defaultdict
from dataclasses import replace

import pandas as pd

from diabetes.cohort import type_inference
from diabetes.cohort.duplicates.identifiers import IdentifierDetector
from diabetes.cohort.load_log import LoadLog
from diabetes.cohort.type_inference import ColumnOptions, Feature, require_column
from diabetes.errors import DataError, format_list
from diabetes.inference.cells import Cells, normalize_label
from diabetes.io.table import Table
from diabetes.settings.data import Data

COLUMN_LIST_KEYS = (
    "predictors",
    "drop",
    "keep",
    "categorical",
    "zero_is_missing",
    "as_written",
    "ignore_case",
)
ONLY_WITHOUT_OUTCOME = "filled only on the dropped rows, which have no outcome"
REPEATING_ROWS_ADVICE = (
    "A patient seems to be spread over several rows, as in a REDCap export with repeating "
    "instruments or events. To use those columns, make one row for each patient, with the values "
    "known at the time of prediction."
)


def choose_predictors(
    rows: pd.DataFrame,
    data: Data,
    is_identifier: IdentifierDetector,
    load_log: LoadLog,
    table: Table,
) -> list[Feature]:
    """Return the predictors with their encoded values, and log each excluded column.

    Args:
        rows: The rows that have an outcome.
        data: The settings that select columns and override their types.
        is_identifier: The detector of id columns.
        load_log: Receives the notes and cautions.
        table: The table as read, with its metadata and the rows without an outcome.

    Raises:
        DataError: If a setting names an unknown column, `data.predictors` includes the outcome, or
            no predictor remains.
    """
    target = is_identifier.table.target
    missing = is_identifier.table.missing
    names_by_key = {
        key: {require_column(rows, name, key) for name in getattr(data, key)}
        for key in COLUMN_LIST_KEYS
    }
    if target in names_by_key["predictors"]:
        raise DataError(f"data.predictors names the outcome, '{target}'. Take it out of the list.")
    selected_names = (names_by_key["predictors"] or set(rows.columns)) - names_by_key["drop"]
    missing_codes_by_column = type_inference.get_column_missing_codes(rows, data)
    reserved_names = {target, data.group and require_column(rows, data.group, "group")}
    features = []
    excluded_by_reason = defaultdict(list)
    for name in (
        name for name in rows.columns if name in selected_names and name not in reserved_names
    ):
        codes = (
            *missing_codes_by_column.get(name, ()),
            *map(normalize_label, table.missing_codes.get(name, ())),
        )
        cells = Cells.from_series(rows[name], (*missing, *codes))
        options = ColumnOptions(
            category=name in names_by_key["categorical"],
            declared_category=isinstance(rows[name].dtype, pd.CategoricalDtype),
            keep=name in names_by_key["keep"],
            zero_is_missing=name in names_by_key["zero_is_missing"],
            as_written=name in names_by_key["as_written"],
            ignore_case=name in names_by_key["ignore_case"],
            value_labels=table.value_labels.get(name, {}),
        )
        inferred = type_inference.infer_column(name, cells, options, is_identifier, load_log)
        if isinstance(inferred, Feature):
            title = table.labels.get(name, name)
            codes = (*codes, *inferred.column.missing)
            features.append(
                Feature(replace(inferred.column, title=title, missing=codes), inferred.values)
            )
            continue
        if not len(cells.distinct) and _has_values(table, name, missing):
            inferred = ONLY_WITHOUT_OUTCOME
        excluded_by_reason[inferred].append(name)
    notes = [
        f"Left out as {reason}: {format_list(names, 50)}."
        for reason, names in excluded_by_reason.items()
    ]
    if features and excluded_by_reason.keys() & {type_inference.IDENTIFIER, type_inference.DATES}:
        notes.append("To use a column that was taken for an id or a date, name it in data.keep.")
    if ONLY_WITHOUT_OUTCOME in excluded_by_reason:
        notes.append(REPEATING_ROWS_ADVICE)
    if not features:
        raise DataError(" ".join(["No column is left to learn from.", *notes, "See data.keep."]))
    load_log.notes += notes
    return features


def _has_values(table: Table, name: str, missing: tuple[str, ...]) -> bool:
    return name in table.cells and len(Cells.from_series(table.cells[name], missing).distinct) > 0
