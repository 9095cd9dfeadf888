"""Disclosure control: every stored label, bin and limit describes at least `MIN_PATIENTS` patients.

Patients are counted, not rows, so these functions run after related rows have been grouped.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import cast

import numpy as np
import pandas as pd

from diabetes.cohort import categories
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.confounders import has_few_large_groups
from diabetes.cohort.load_log import LoadLog
from diabetes.errors import format_list
from diabetes.inference.cells import Array, Cells
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.schema import RARE, Column, Limits, Outcome
from diabetes.outcomes.labels import is_potentially_private


def get_patient_ids(cohort: Cohort) -> Array:
    """Return each row's patient. A few large groups are sites, whose rows count separately."""
    return np.arange(len(cohort)) if has_few_large_groups(cohort) else cohort.patients


def describes_enough_patients(row_mask: Array, patient_ids: Array) -> bool:
    """Return whether the selected rows belong to at least `MIN_PATIENTS` patients."""
    return len(pd.unique(patient_ids[row_mask])) >= MIN_PATIENTS


def count_patients_by_code(codes: Array, patient_ids: Array, code_count: int) -> Array:
    """Count the patients of each code in `range(code_count)`, ignoring NaN and negative codes."""
    is_known = codes >= 0
    pairs = patient_ids[is_known].astype(np.int64) * code_count + codes[is_known].astype(np.int64)
    return np.bincount(pd.unique(pairs) % code_count, minlength=code_count)


def compute_clip_bounds(X: Array, patient_ids: Array) -> Array:
    """Return each column's `MIN_PATIENTS`-th lowest and highest patient values, as two rows.

    Where those overlap, or too few patients have a value, both bounds are the column's mean.
    """
    order = np.argsort(patient_ids, kind="stable")
    starts = np.flatnonzero(np.diff(patient_ids[order], prepend=-1))
    minima = maxima = X
    if len(starts) < len(X):
        minima = np.fmin.reduceat(X[order], starts)
        maxima = np.fmax.reduceat(X[order], starts)
    bounds = np.full((2, X.shape[1]), np.nan)
    if len(starts) >= MIN_PATIENTS:  # np.partition sorts NaN last
        bounds[0] = np.partition(minima, MIN_PATIENTS - 1, axis=0)[MIN_PATIENTS - 1]
        bounds[1] = -np.partition(-maxima, MIN_PATIENTS - 1, axis=0)[MIN_PATIENTS - 1]
    is_invalid = ~(bounds[0] <= bounds[1]) & ~np.isnan(X).all(axis=0)
    bounds[:, is_invalid] = np.nanmean(X[:, is_invalid], axis=0)
    return bounds


def clip_extremes(values: Array, patient_ids: Array) -> Array:
    """Top- and bottom-code one column at its `compute_clip_bounds`. NaN is preserved."""
    return np.asarray(np.clip(values, *compute_clip_bounds(values[:, None], patient_ids)))


def microaggregate(values: Array, patient_ids: Array) -> Array:
    """Replace each run of consecutive values that spans `MIN_PATIENTS` patients by its mean."""
    distinct, ranks = np.unique(values, return_inverse=True)
    is_run_end = np.zeros(len(distinct), dtype=bool)
    run_patients: set[int] = set()
    for rank, patient_id in sorted(zip(ranks.tolist(), patient_ids.tolist(), strict=True)):
        if not is_run_end[rank]:  # equal values stay in one run
            run_patients.add(patient_id)
        if len(run_patients) == MIN_PATIENTS:
            is_run_end[rank] = True
            run_patients.clear()
    # The values after the last complete run join it.
    runs = np.minimum(np.cumsum(is_run_end) - is_run_end, max(int(is_run_end.sum()) - 1, 0))[ranks]
    return np.asarray((np.bincount(runs, values) / np.bincount(runs))[runs])


def protect_cohort(cohort: Cohort, load_log: LoadLog) -> Cohort:
    """Remove the labels and extreme values of fewer than `MIN_PATIENTS` patients from the schema.

    The notes and cautions in `account` are redacted in place.
    """
    patient_ids = get_patient_ids(cohort)
    columns = tuple(
        _clip_range(column, values, patient_ids)
        if column.kind == "number"
        else categories.mask_rare_labels(
            column, values, count_patients_by_code(values, patient_ids, len(column.levels))
        )
        for column, values in zip(cohort.schema.columns, cohort.X.T, strict=True)
    )
    for quotation in load_log.quotations:
        if not describes_enough_patients(quotation.row_mask, patient_ids):
            load_log.redact(quotation)
    schema = replace(cohort.schema, columns=columns)
    # The encoder pools by rows. With repeated visits it would learn a hidden label, which no new
    # row can have, so those labels get the code of an unseen label.
    X = (
        schema.mask_rare_codes(cohort.X)
        if _has_frequent_hidden_label(cohort, columns)
        else cohort.X
    )
    return replace(cohort, X=X, schema=schema)


def hide_rare_outcome_labels(cohort: Cohort, outcome_cells: Cells, load_log: LoadLog) -> Cohort:
    """Remove the negative labels of too few patients, such as a note in place of an answer.

    `outcome_cells` is the outcome column of the whole table.
    """
    labels = cohort.outcome_type.get_negative_labels()
    if len(labels) <= 1:
        return cohort
    codes = outcome_cells.encode_labels(labels)[cohort.rows]
    counts = count_patients_by_code(codes, get_patient_ids(cohort), len(labels))
    rare_keys = set(filter(is_potentially_private, compress(labels, counts < MIN_PATIENTS)))
    if not rare_keys:
        return cohort
    outcome = cast(Outcome, cohort.schema.outcome)  # no other outcome has negative labels
    negative = {key: label for key, label in labels.items() if key not in rare_keys}
    aliases = {code: key for code, key in outcome.aliases.items() if key not in rare_keys}
    hidden = replace(outcome, negative=negative | {" ": RARE}, aliases=aliases)
    load_log.notes[:] = [
        note.replace(outcome.labels[0], hidden.labels[0]) for note in load_log.notes
    ]
    return replace(cohort, schema=replace(cohort.schema, outcome=hidden))


def _has_frequent_hidden_label(cohort: Cohort, columns: tuple[Column, ...]) -> bool:
    return any(
        np.sum(cohort.X[:, index] == code) >= MIN_PATIENTS
        for index in cohort.schema.get_indices("category")
        for code, label in enumerate(columns[index].levels.values())
        if label == RARE
    )


def _clip_range(column: Column, values: Array, patient_ids: Array) -> Column:
    clipped = clip_extremes(values, patient_ids)
    return replace(
        column.set_typical_value(clipped),
        low=float(np.nanmin(clipped)),
        high=float(np.nanmax(clipped)),
        limits=_coarsen_limits(Limits.from_values(values), clipped),
    )


def _coarsen_limits(exact_limits: Limits, clipped: Array) -> Limits:
    """Return the limits of the `clipped` values, with each margin doubled until it is wide enough.

    The exact floor and ceiling can be inverted to the most extreme patients' values. These
    contain them, so no further row loses its risk, and reveal only the number of doublings.
    """
    limits = Limits.from_values(clipped)
    low = float(np.nanmin(clipped))
    high = float(np.nanmax(clipped))
    floor = limits.floor
    ceiling = limits.ceiling
    default_margin = abs(low) or 1.0  # for a column that clipping has made constant
    while ceiling < exact_limits.ceiling:
        ceiling += (ceiling - high) or default_margin
    while floor > exact_limits.floor:
        doubled = floor - ((low - floor) or default_margin)
        floor = max(doubled, floor / 2) if exact_limits.floor > 0 else doubled
    return replace(limits, floor=floor, ceiling=ceiling)


def check_patient_counts(cohort: Cohort) -> Iterator[str]:
    """Yield each reason why this cohort's stored statistics may describe too few patients."""
    if has_few_large_groups(cohort):
        yield (
            f"The table has only {len(np.unique(cohort.patients))} groups, so rows were counted "
            "in place of patients."
        )
    patient_ids = get_patient_ids(cohort)
    if cohort.sites is not None:
        site_counts = count_patients_by_code(cohort.sites, patient_ids, len(cohort.site_names))
        if small_site_count := np.sum(site_counts < MIN_PATIENTS):
            yield f"{small_site_count} site(s) have fewer than {MIN_PATIENTS} patients."
    sparse_names = [
        column.name
        for column, values in zip(cohort.schema.columns, cohort.X.T, strict=True)
        if column.kind == "number" and not describes_enough_patients(~np.isnan(values), patient_ids)
    ]
    if sparse_names:
        yield f"Fewer than {MIN_PATIENTS} patients have a value of {format_list(sparse_names)}."
