"""Assigning rows to patients and to fold groups, from ids and duplicates, with a note on each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Literal

import numpy as np

from diabetes.caution import Caution
from diabetes.cohort.dates import is_date
from diabetes.cohort.duplicates.clustering import RowGroups, merge_labels
from diabetes.cohort.duplicates.exact_duplicates import (
    MAX_PATIENT_PROPORTION,
    ExactDuplicates,
    find_exact_duplicates,
)
from diabetes.cohort.duplicates.identifiers import IdentifierDetector
from diabetes.cohort.duplicates.near_duplicates import find_near_duplicates
from diabetes.cohort.duplicates.similarity import RankTransformedTable
from diabetes.cohort.load_log import LoadLog
from diabetes.cohort.type_inference import require_column
from diabetes.inference.cells import Array, Cells
from diabetes.inference.schema import Schema, find_column
from diabetes.outcomes.base import OutcomeType
from diabetes.outcomes.registry import get_outcome_type
from diabetes.settings.data import Source


def find_row_groups(
    identifiers: IdentifierDetector,
    X: Array,
    y: Array,
    schema: Schema,
    source: Source,
    load_log: LoadLog,
    role_columns: Collection[str] = (),
) -> RowGroups:
    """Return each row's patient and fold group, and record every decision in `account`.

    The whole table is searched first, so that runs with different predictors share their folds,
    and then the predictors `X` alone. `role_columns`, such as the site, are never treated as ids.
    """
    table = identifiers.table
    patients = np.arange(len(y))
    group_column = require_column(table.rows, source.group, "group") if source.group else None
    if group_column:
        patients = _group_by_named_id(group_column, table.cells[group_column], load_log)
    predictors = {
        find_column(table.rows.columns, column.name): values
        for column, values in zip(schema.columns, X.T, strict=True)
    }
    names = [name for name in table.values if name not in (table.target, group_column)]
    ids = {name: table.cells[name] for name in names if identifiers(name, table.cells[name])}
    grouping_ids = {
        name: cells
        for name, cells in ids.items()
        if name not in (*predictors, *role_columns)
        # Sorted dates resemble a counter.
        and (not is_date(name, cells) or identifiers.is_patient_id(name, cells))
    }
    is_opted_out = False
    if source.group is False:
        # Similarity must not join the rows that the user has chosen to separate.
        is_opted_out = any(starmap(identifiers.is_patient_id, grouping_ids.items()))
    else:
        patients = _group_by_repeating_ids(identifiers, grouping_ids, patients, load_log)
    groups = RowGroups.from_patients(patients)
    search = _DuplicateSearch(
        y,
        get_outcome_type(schema.outcome),
        source.copies,
        includes_near=source.copies is not False and not is_opted_out,
        has_named_id=bool(group_column),
    )
    compared = [name for name in names if name not in ids and not _is_free_text(table.cells[name])]
    if compared:
        # Adding zero times a predictor copies its NaNs, which include detected missing-value codes.
        columns = [table.values[name] + 0 * predictors.get(name, 0) for name in compared]
        is_text = [bool(table.cells[name].is_text.any()) for name in compared]
        groups = search.merge_duplicates(columns, is_text, groups, load_log)
    if set(compared) == set(predictors):
        return groups
    return _search_predictors(X, schema, groups, search, load_log)


def _search_predictors(
    X: Array, schema: Schema, groups: RowGroups, search: _DuplicateSearch, load_log: LoadLog
) -> RowGroups:
    """Merge the duplicates that columns other than the predictors concealed."""
    log = LoadLog()
    is_category = [column.kind == "category" for column in schema.columns]
    # Many patients match in a few predictors, so data.copies=true does not apply to them.
    search = replace(search, setting=search.setting and "auto")
    merged = search.merge_duplicates(list(X.T), is_category, groups, log)
    if merged.fold_group_count == groups.fold_group_count:
        return groups
    load_log.notes += [f"In the predictors alone, {note}" for note in log.notes]
    load_log.notes.append(
        "Columns that are not predictors hid some related rows. The folds have changed to "
        "keep those together, so runs with other predictors may not pair with this one."
    )
    if log.cautions:  # its counts supersede the earlier ones
        load_log.cautions[:] = [c for c in load_log.cautions if c.code != "near_copies"]
        load_log.cautions += log.cautions
    return merged


def _is_free_text(cells: Cells) -> bool:
    return bool(cells.is_text.any() and cells.counts.max() == 1)


def _label_by_id(cells: Cells) -> Array:
    """Return one label for each id, and a label of its own for each row without one."""
    indices = cells.encode_labels(dict.fromkeys(cells.keys))
    return merge_labels(np.where(np.isnan(indices), -1 - np.arange(len(indices)), indices))


def _group_by_named_id(name: str, cells: Cells, load_log: LoadLog) -> Array:
    patients = _label_by_id(cells)
    note = f"Rows with the same '{name}' are kept together ({patients.max() + 1:,} groups)."
    if blank_count := np.sum(cells.codes < 0):
        note += f" {blank_count:,} row(s) with no '{name}' each count as a patient of their own."
    load_log.notes.append(note)
    return patients


def _group_by_repeating_ids(
    identifiers: IdentifierDetector, ids: dict[str, Cells], named_patients: Array, load_log: LoadLog
) -> Array:
    """Merge the rows of each id that repeats across `named_patients`, unless it may be a site."""
    patients = named_patients
    for name, cells in ids.items():
        if cells.counts.max() == 1 and len(set(cells.keys)) == len(cells.keys):
            continue
        labels = _label_by_id(cells)
        if not (repeat_count := named_patients.max() - merge_labels(named_patients, labels).max()):
            continue
        merged = merge_labels(patients, labels)
        max_size = np.bincount(merged).max()
        if max_size <= max(MAX_PATIENT_PROPORTION * len(patients), 10) or (
            max_size == cells.counts.max() and identifiers.is_patient_id(name, cells)
        ):
            patients = merged
            action = "They are kept together; data.group=false parts them."
        else:
            action = "If they are one patient's, name it there, or they will count as many."
        finding = f"{repeat_count:,} row(s) repeat an earlier '{name}', which is not data.group."
        load_log.cautions.append(Caution("repeating_id", f"{finding} {action}"))
    return patients


@dataclass(frozen=True)
class _DuplicateSearch:
    y: Array
    outcome_type: OutcomeType
    setting: Literal["auto"] | bool  # data.copies
    includes_near: bool
    has_named_id: bool

    def merge_duplicates(
        self,
        columns: Sequence[Array],
        is_category: Sequence[bool],
        groups: RowGroups,
        load_log: LoadLog,
    ) -> RowGroups:
        """Merge exact duplicates into `groups`, and then near duplicates."""
        exact = find_exact_duplicates(columns, self.y, groups.patients, self.has_named_id)
        if exact.repeat_count:
            groups = self._merge_exact(exact, groups, load_log)
        if not self.includes_near:
            return groups
        # Identical rows have been judged already, so the first of each set represents it.
        first_rows = np.unique(exact.labels, return_index=True)[1]
        table = RankTransformedTable.from_columns([c[first_rows] for c in columns], is_category)
        known_groups = merge_labels(groups.fold_groups[first_rows])
        for y in self.outcome_type.encode_one_vs_rest(self.y):
            if near := find_near_duplicates(table, y[first_rows], known_groups, self.has_named_id):
                patients = -1 - np.arange(len(y))
                patients[first_rows] = near.patients
                merged = groups.merge(RowGroups(patients, near.fold_groups[exact.labels]))
                load_log.cautions.append(_describe_near_duplicates(groups, merged))
                return merged
        return groups

    def _merge_exact(
        self, exact: ExactDuplicates, groups: RowGroups, load_log: LoadLog
    ) -> RowGroups:
        is_detected = bool(exact.is_copy.any())
        are_copies = is_detected if self.setting == "auto" else self.setting
        verdict = "copies, and are kept together" if are_copies else "different patients"
        if self.setting == "auto":
            override = "false parts them" if are_copies else "true keeps them together"
            verdict += f"; data.copies={override}"
        elif are_copies != is_detected:
            verdict += f", because data.copies={str(are_copies).lower()}"
        load_log.notes.append(
            f"{exact.repeat_count:,} row(s) repeat another row's values, {exact.evidence}. "
            f"They count as {verdict}."
        )
        if not are_copies:
            return groups
        patients = exact.labels if self.setting is True else exact.patients
        return groups.merge(RowGroups.from_patients(patients))


def _describe_near_duplicates(before: RowGroups, after: RowGroups) -> Caution:
    if after.fold_group_count < before.fold_group_count:
        action = (
            f"Similar rows share a fold, in {after.fold_group_count:,} groups, and the table "
            f"counts as about {after.patient_count:,} patients; data.copies=false parts them."
        )
    else:
        action = "They lie in groups that are too large to join, so the scores may be too high."
    return Caution(
        "near_copies",
        "Some rows are so alike that they seem to be near-copies, or visits of one patient. "
        f"{action} If a column names the patient, give it as data.group.",
    )
