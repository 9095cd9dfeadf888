"""Loading a dataset: from a table and the `data` settings to a cohort, notes and cautions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from diabetes.caution import Caution
from diabetes.cohort import cautions, pima, privacy, subgroups
from diabetes.cohort.bundled import BUNDLED_TABLES, read_bundled
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.confounders import (
    ConfounderCandidate,
    check_site_like_groups,
    find_confounder_candidates,
)
from diabetes.cohort.duplicates import grouping
from diabetes.cohort.duplicates.id_forward_fill import fill_continued_ids
from diabetes.cohort.duplicates.identifiers import IdentifierDetector
from diabetes.cohort.leakage.oversampling import check_oversampling
from diabetes.cohort.load_log import LoadLog
from diabetes.cohort.predictors import choose_predictors
from diabetes.cohort.roles import RoleColumns
from diabetes.cohort.target import select_rows_with_outcome
from diabetes.cohort.type_inference import get_column_missing_codes, require_column
from diabetes.errors import DataError, format_list
from diabetes.inference.cells import Cells, normalize_label
from diabetes.inference.input_validation import compute_max_missing
from diabetes.inference.schema import Schema
from diabetes.io import limits, readers
from diabetes.io.table import Table, from_frame
from diabetes.outcomes.registry import read_outcome
from diabetes.settings.data import Data
from diabetes.stats.sampling import select_sampling_design


@dataclass(frozen=True)
class Dataset:
    """A cohort with its subgroups, and the notes and cautions from loading it."""

    cohort: Cohort
    subgroups: pd.DataFrame  # labels, indexed like `cohort.rows`
    notes: tuple[str, ...]
    cautions: tuple[Caution, ...]
    table_fingerprint: str = ""  # of every column, used or not, and the outcome
    # Columns that may be sites or dates; empty if `data.site` or `data.date` is set.
    confounder_candidates: tuple[ConfounderCandidate, ...] = ()
    excluded: Mapping[str, int] = field(default_factory=dict)  # excluded row counts, by reason
    withheld: tuple[int, ...] = (0, 0)  # the number of rows without a risk, by class

    @property
    def is_leaky(self) -> bool:
        """Whether the table is oversampled, and was loaded with `data.allow_oversampled`."""
        return any(caution.code == "oversampled" for caution in self.cautions)


def load_dataset(data: Data, frame: pd.DataFrame | None = None) -> Dataset:
    """Build the cohort that `data` describes, and run the data checks on it.

    Args:
        data: The `data` settings.
        frame: A table to use instead of the file or bundled table that `data` names.

    Raises:
        DataError: If the table cannot be read, does not match `data`, or fails a check.
    """
    table = _read_table(data) if frame is None else from_frame(frame)
    table = table.with_labels(data.labels)
    load_log = LoadLog(list(table.notes))
    rows = table.cells
    if data.name == "pima":
        rows = pima.standardize_columns(rows)
        load_log.notes.append(pima.STATUS)
    if data.target is None:
        raise DataError(
            f"Name the outcome with data.target. Columns: {format_list(rows.columns, 60)}."
        )
    target = require_column(rows, data.target, "target")
    missing = tuple(normalize_label(code) for code in data.missing if isinstance(code, str))
    labels = Cells.from_series(
        rows[target], (*missing, *get_column_missing_codes(rows, data).get(target, ()))
    )
    classes = read_outcome(target, labels, data, table.value_labels.get(target))
    rows = fill_continued_ids(rows, data, missing, load_log)
    rows, y = select_rows_with_outcome(rows, classes, labels, load_log)
    roles = RoleColumns.from_settings(rows, data)
    rows, y, unassigned_counts = roles.drop_unassigned_rows(rows, y, classes, load_log)
    is_identifier = IdentifierDetector(rows, target, missing)
    features = choose_predictors(rows, roles.settings_without_roles, is_identifier, load_log, table)
    limits.check_encoded(len(rows), [column for column, _ in features])
    X = np.column_stack([values for _, values in features])
    columns = tuple(column.set_typical_value(values) for column, values in features)
    schema = Schema(columns, classes, missing, compute_max_missing(X))
    load_log.cautions += check_oversampling(X, y, schema, is_identifier.table, data)
    groups = grouping.find_row_groups(
        is_identifier, X, y, schema, data, load_log, roles.names.values()
    )
    cohort = roles.assign(
        Cohort(
            X,
            y,
            groups.patients,
            rows.index.to_numpy(),
            schema,
            groups.wider_fold_groups,
            sampling=select_sampling_design(data.prevalence),
        ),
        rows,
        load_log,
    )
    cohort = privacy.protect_cohort(cohort, load_log)
    cohort = privacy.hide_rare_outcome_labels(cohort, labels, load_log)
    load_log.cautions += check_site_like_groups(cohort, data.group)
    cut_points_by_column = {
        require_column(rows, name, "subgroups"): cut_points
        for name, cut_points in subgroups.parse_subgroup_settings(data.subgroups).items()
    }
    allowed_proxies = [require_column(rows, name, "allow_proxies") for name in data.allow_proxies]
    return Dataset(
        cohort,
        subgroups.label_subgroups(
            rows, cut_points_by_column, cohort.schema, privacy.get_patient_ids(cohort)
        ),
        tuple(load_log.notes),
        (*load_log.cautions, *cautions.check_cohort(cohort, allowed_proxies)),
        is_identifier.table.compute_fingerprint(y),
        () if roles.names else find_confounder_candidates(is_identifier.table),
        {
            "no outcome": len(table.cells) - len(y) - sum(unassigned_counts.values()),
            **unassigned_counts,
        },
    )


def _read_table(data: Data) -> Table:
    if data.path is None and data.name in BUNDLED_TABLES:
        return read_bundled(data)
    if data.path is None and data.name == "pima":
        raise DataError(
            f"{pima.STATUS} So they are not included. If you hold a copy, add data.path=FILE; "
            "otherwise use the bundled data=nhanes."
        )
    return readers.read_table(data)
