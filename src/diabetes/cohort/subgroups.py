"""Assignment of rows to the subgroups in which performance is reported."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from diabetes.cohort.duplicates.identifiers import FEW_VALUES
from diabetes.cohort.privacy import clip_extremes, count_patients_by_code
from diabetes.errors import DataError
from diabetes.inference.cells import Array, Cells
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.schema import RARE, Schema, find_column

MAX_LEVELS = 30


def parse_subgroup_settings(
    entries: Sequence[str | dict[str, list[float]]],
) -> dict[str, list[float]]:
    """Return the cut points of each column in `data.subgroups`; empty where none are set."""
    cut_points_by_column: dict[str, list[float]] = {}
    for entry in entries:
        cut_points_by_column |= {entry: []} if isinstance(entry, str) else entry
    return cut_points_by_column


def label_subgroups(
    rows: pd.DataFrame,
    cut_points_by_column: dict[str, list[float]],
    schema: Schema,
    patient_ids: Array | None = None,
) -> pd.DataFrame:
    """Return a categorical column of subgroup levels for each key of `cut_points_by_column`.

    Levels with fewer than `MIN_PATIENTS` distinct `patient_ids` are pooled. By default, each row is
    one patient. A predictor is parsed as `schema` specifies.
    """
    if patient_ids is None:
        patient_ids = np.arange(len(rows))
    levels = {
        name: _assign_levels(name, _read_cells(rows, name, schema), cut_points, patient_ids)
        for name, cut_points in cut_points_by_column.items()
    }
    return pd.DataFrame(levels, index=rows.index)


def _read_cells(rows: pd.DataFrame, name: str, schema: Schema) -> Cells:
    """Return the cells of column `name`, parsed as the model parses them if it is a predictor."""
    for column in schema.columns:
        if find_column(rows.columns, column.name) == name:
            cells = Cells.from_series(rows[name], (*schema.missing, *column.missing))
            cells = cells.mask_values(column.zero_is_missing & (cells.numbers == 0))
            return (
                cells.parse_detection_limits()
                if column.limits
                else replace(cells, exact=column.exact)
            )
    return Cells.from_series(rows[name], schema.missing)


def _assign_levels(
    name: str, cells: Cells, cut_points: list[float], patient_ids: Array
) -> pd.Categorical:
    """Return each row's category or numeric bin. Without `cut_points`, the bins are tertiles."""
    if cells.is_text.any() and cut_points:
        raise DataError(f"data.subgroups gives cut points for '{name}', which is not numeric.")
    if cut_points or (not cells.is_text.any() and len(cells.distinct) > FEW_VALUES):
        values = cells.expand_to_rows(cells.numbers)
        clipped = clip_extremes(values, patient_ids)
        edges = np.unique(cut_points or np.nanquantile(clipped, [1 / 3, 2 / 3], method="nearest"))
        middle_names = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
        names = [f"under {edges[0]:g}", *middle_names, f"{edges[-1]:g} and over"]
        codes = np.where(np.isnan(values), np.nan, np.digitize(values, edges))
        counts = count_patients_by_code(codes, patient_ids, len(names))
        if len(sparse_codes := np.flatnonzero((counts > 0) & (counts < MIN_PATIENTS))):
            codes[np.isin(codes, sparse_codes)] = len(names)
            names.append(RARE)
    else:
        labels = cells.get_spellings()
        counts = count_patients_by_code(cells.encode_labels(labels), patient_ids, len(labels))
        common_labels = dict(compress(labels.items(), counts >= MIN_PATIENTS))
        names = list(common_labels.values())
        codes = cells.encode_labels(common_labels)
        if len(common_labels) < len(labels):
            codes[codes < 0] = len(names)
            names.append(RARE)
    if len(names) > MAX_LEVELS:
        raise DataError(f"Subgroup '{name}' has {len(names)} levels; the limit is {MAX_LEVELS}.")
    codes = np.nan_to_num(codes, nan=len(names)).astype(int)
    return pd.Categorical.from_codes(codes, [*names, "(not recorded)"])
