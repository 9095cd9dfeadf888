"""External data for a fitted model: schema alignment, input cautions and validation datasets."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from diabetes.caution import Caution
from diabetes.cohort import cautions, pima, subgroups
from diabetes.cohort.code_matching import should_score_codes
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dataset import Dataset
from diabetes.cohort.duplicates import grouping
from diabetes.cohort.duplicates.id_forward_fill import fill_continued_ids
from diabetes.cohort.duplicates.identifiers import IdentifierDetector
from diabetes.cohort.load_log import LoadLog
from diabetes.cohort.target import select_rows_with_outcome
from diabetes.cohort.type_inference import require_column
from diabetes.errors import DataError, suggest_names
from diabetes.inference.cells import Cells, normalize_label, normalize_name, unquote_label
from diabetes.inference.input_validation import CellState, InputValidationResult
from diabetes.inference.schema import BaseOutcome, Column, ColumnKind, Schema, find_column
from diabetes.io.table import Table
from diabetes.outcomes.base import Feature
from diabetes.outcomes.binary import split_labels
from diabetes.outcomes.registry import get_outcome_type
from diabetes.settings.data import NewTable, Subgroups
from diabetes.stats.sampling import select_sampling_design

MAX_OUTSIDE_PROPORTION = 0.1  # a few values outside the training range are expected


def align_to_schema(table: Table, schema: Schema, source: NewTable) -> pd.DataFrame:
    """Return the rows of `table` with the column names and labels that `schema` expects.

    This applies `source.rename` and `source.recode`. Value labels are replaced by their codes if
    the model was trained on the codes.
    """
    rows = table.cells
    renamed = {require_column(rows, old, "rename"): new for old, new in source.rename.items()}
    expected_names = [schema.outcome.name, *(column.name for column in schema.columns)]
    for new in renamed.values():
        if find_column(expected_names, new) is None:
            raise DataError(
                f"data.rename: the model has no column '{new}'. "
                f"{suggest_names(new, expected_names)}"
            )
    # Drop any column whose name collides with a new name.
    displaced = {find_column(rows.columns, new) for new in renamed.values()} - {None, *renamed}
    rows = rows.drop(columns=list(displaced))
    table_names = {new: old for old, new in renamed.items()}
    recodings: dict[str, Mapping[str, str | None]] = {
        require_column(rows, table_names.get(name, name), "recode"): recoding
        for name, recoding in source.recode.items()
    }
    for name, value_labels in table.value_labels.items():
        if name in rows and name not in recodings:
            column = _find_model_column(schema, renamed.get(name, name))
            if column and should_score_codes(name, rows[name], value_labels, column):
                recodings[name] = {label: code for code, label in value_labels.items()}
    rows = rows.assign(
        **{name: _recode_column(rows[name], recoding) for name, recoding in recodings.items()}
    )
    rows = rows.rename(columns=renamed)
    return pima.rename_columns(rows) if expected_names[1:] == list(pima.SPELLINGS)[:-1] else rows


def _find_model_column(schema: Schema, name: str) -> Column | None:
    """Return the predictor called `name`, or the outcome as a column of labels."""
    target = schema.outcome
    labels = target.levels
    kind: ColumnKind = "binary" if len(labels) == 2 else "category"
    columns = {column.name: column for column in schema.columns}
    columns[target.name] = Column(target.name, kind, labels, aliases=target.aliases)
    return columns.get(find_column(columns, name))


def _recode_column(column: pd.Series, labels: Mapping[str, str | None]) -> pd.Series:
    """Map `column` through `labels`, ignoring case. An exact match takes precedence."""
    normalized_labels = {normalize_label(old): new for old, new in labels.items()}
    codes, distinct = pd.factorize(column)
    new = [
        labels.get(unquote_label(old), normalized_labels.get(normalize_label(old), str(old)))
        for old in distinct
    ]
    values = np.array([*new, None], dtype=object)[codes]
    return pd.Series(values, index=column.index, dtype="category")  # not parsed as numbers


def summarize_input_flags(validation: InputValidationResult) -> Iterator[Caution]:
    """Yield cautions that aggregate the cell states of `validation` by column."""
    row_count = len(validation.states)
    for column, states in zip(validation.schema.columns, validation.states.T, strict=True):
        state_counts = np.bincount(states, minlength=len(CellState))
        outside_count = state_counts[CellState.FAR] + state_counts[CellState.OUTSIDE]
        of_column = f"of {row_count:,} values of '{column.name}'"
        if state_counts[CellState.FAR] or outside_count > MAX_OUTSIDE_PROPORTION * row_count:
            yield Caution(
                "out_of_range",
                f"{outside_count:,} {of_column} are outside its training range, {column.low:g} to "
                f"{column.high:g}, and {state_counts[CellState.FAR]:,} far outside. Are the units "
                "the same?",
            )
        if unseen_count := state_counts[CellState.UNKNOWN] + state_counts[CellState.RARE]:
            status = "rare or unseen" if column.rare_proportion else "unseen"
            yield Caution(
                "unseen_category",
                f"{unseen_count:,} {of_column} were {status} in "
                "training. If they are other names for its labels, use data.recode.",
            )
        if (
            ambiguous_count := state_counts[CellState.AMBIGUOUS]
            + state_counts[CellState.ASSUMED_LABEL]
        ):
            yield Caution(
                "ambiguous_coding",
                f"{ambiguous_count:,} {of_column} can be matched to its labels in more than one "
                "way. Say what each value means with data.recode.",
            )
        if text_count := state_counts[CellState.NOT_A_NUMBER]:
            yield Caution("not_a_number", f"{text_count:,} {of_column} are not numbers.")
        if state_counts[CellState.MISSING] == row_count:
            yield Caution("empty_column", f"'{column.name}' is empty in every row.")


def build_validation_dataset(
    rows: pd.DataFrame, validation: InputValidationResult, source: NewTable, inherited: Subgroups
) -> Dataset | Caution | None:
    """Build an external validation dataset from the rows that have an outcome and a risk.

    Args:
        rows: The table, aligned to the model's schema.
        validation: The result of input validation on `rows`.
        source: The `data` settings of the external table.
        inherited: The training run's subgroups, used unless `source.subgroups` is set.

    Returns:
        The dataset; a `not_validated` caution if validation is impossible; or None if the table has
        no outcomes and no setting asks for validation.
    """
    schema = validation.schema
    load_log = LoadLog()
    name = find_column(rows.columns, schema.outcome.name)
    name = require_column(rows, source.target, "target") if source.target else name
    if name is None or not len((labels := Cells.from_series(rows[name], schema.missing)).distinct):
        message = f"Nothing was validated: the table has no outcomes in '{schema.outcome.name}'."
        caution = Caution("not_validated", f"{message} Name their column with data.target.")
        return caution if source.subgroups or source.prevalence else None
    outcome_type = get_outcome_type(schema.outcome)
    classes: BaseOutcome
    if source.prevalence:
        outcome_type.require(Feature.PREVALENCE, "data.prevalence", "Leave it out.")
    if source.positive:
        outcome_type.require(
            Feature.POSITIVE_LABELS, "data.positive", "To rename labels, use data.recode."
        )
        classes = split_labels(name, labels, source.positive)
    else:
        try:
            classes = outcome_type.match_target(name, labels)
        except DataError as error:
            return Caution("not_validated", f"Nothing was validated. {error}")
    unknown = set(labels.keys).difference(classes.levels)
    if unknown and not source.positive:
        load_log.notes.append(
            f"{len(unknown)} label(s) that training did not have count as no outcome."
        )
        labels = labels.mask_values(np.isin(labels.keys, list(unknown)))
    rows = fill_continued_ids(rows, source, schema.missing, load_log)
    rows, y = select_rows_with_outcome(rows, classes, labels, load_log)
    load_log.cautions += cautions.check_balanced_sample(outcome_type, y, source.prevalence)
    withheld = validation.withheld[rows.index]
    withheld_counts = np.bincount(y[withheld], minlength=len(classes.labels)).tolist()
    if withheld.any():
        class_counts = zip(withheld_counts, np.bincount(y), classes.class_descriptions, strict=True)
        descriptions = [
            f"{count:,} of {total:,} {class_name} rows" for count, total, class_name in class_counts
        ]
        message = f"{' and '.join(reversed(descriptions))} got no risk."
        rows = rows[~withheld]
        y = y[~withheld]
        if len(np.unique(y)) < len(withheld_counts):
            return Caution("not_validated", f"Nothing was validated: {message}")
        load_log.cautions.append(
            Caution("risks_withheld", f"{message} The figures leave them out.")
        )
    X = validation.X[rows.index]
    groups = grouping.find_row_groups(
        IdentifierDetector(rows, name, schema.missing), X, y, schema, source, load_log
    )
    cohort = Cohort(
        X,
        y,
        groups.patients,
        rows.index.to_numpy(),
        schema,
        sampling=select_sampling_design(source.prevalence),
    )
    subgroup_labels = subgroups.label_subgroups(
        rows, _select_subgroups(rows, source, inherited), schema
    )
    all_cautions = (*load_log.cautions, *cautions.check_event_count(y))
    excluded = {"no outcome": len(validation.X) - len(withheld), "no risk": int(withheld.sum())}
    return Dataset(
        cohort,
        subgroup_labels,
        tuple(load_log.notes),
        all_cautions,
        excluded=excluded,
        withheld=tuple(withheld_counts),
    )


def _select_subgroups(
    rows: pd.DataFrame, source: NewTable, inherited: Subgroups
) -> dict[str, list[float]]:
    """Return the cut points of `source.subgroups`, or else of the `inherited` columns in `rows`."""
    if source.subgroups:
        table_names = {normalize_name(old_name): name for old_name, name in source.rename.items()}
        return {
            require_column(
                rows, table_names.get(normalize_name(name), name), "subgroups"
            ): cut_points
            for name, cut_points in subgroups.parse_subgroup_settings(source.subgroups).items()
        }
    inherited_items = subgroups.parse_subgroup_settings(inherited).items()
    return {
        column_name: cut_points
        for name, cut_points in inherited_items
        if (column_name := find_column(rows.columns, name))
    }
