"""Detection of tables that were oversampled by SMOTE or a similar method before they were saved.

Such a row lies on the line between two rows of its own class. Real rows can do so too: by
accident, through columns that are computed from others, or as one patient's visits. Each of these
is ruled out before a table is refused.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from diabetes.caution import Caution
from diabetes.cohort.duplicates.ranked_table import WholeTable
from diabetes.cohort.leakage.smote_detection import Segments, SegmentSearch
from diabetes.cohort.leakage.subset_search import hash_rows, subsample_evenly
from diabetes.errors import DataError
from diabetes.inference.cells import Array
from diabetes.inference.schema import Schema
from diabetes.settings.data import Data

MAX_TESTED_ROWS = 400  # of each class
MAX_TESTED_VERTICES = 100
MAX_COLUMNS = 24
MAX_COARSE_VALUES = 10  # a column with no more is uninformative once it is rounded
MIN_MATCHES = 8
EXACT_P_VALUE = 1e-4
P_VALUE_THRESHOLDS = (0.02, 0.005, 1e-3, EXACT_P_VALUE)  # many weak matches, or a few exact
MIN_WIDESPREAD_PROPORTION = 0.2  # of a class
MIN_CONTROL_RATIO = 4
MIN_DECOY_RATIO = 2


@dataclass(frozen=True)
class Interpolation:
    """The evidence that one class holds interpolated rows. The other classes are the control."""

    label: int
    match_count: int
    tested_count: int
    control_match_count: int
    control_tested_count: int


def check_oversampling(
    X: Array, y: Array, schema: Schema, table: WholeTable, data: Data
) -> Iterator[Caution]:
    """Raise `DataError` for an oversampled table, or yield `oversampled` if `data` allows one."""
    evidence = find_interpolation(X[:, schema.get_indices("number")], y)
    if evidence is None and (data.drop or data.predictors):  # the evidence may have been left out
        numeric = (cells for cells in table.cells.values() if not cells.is_text.any())
        numbers = [cells.expand_to_rows(cells.numbers) for cells in numeric]
        evidence = find_interpolation(np.column_stack(numbers), y) if numbers else None
    if evidence is None:
        return
    finding = (
        "The table was oversampled before it was saved, by SMOTE or the like: "
        f"{evidence.match_count} of {evidence.tested_count} rows examined with "
        f"{schema.outcome.name} = {schema.outcome.labels[evidence.label]} lie on a straight line "
        f"between two other such rows, against {evidence.control_match_count} of "
        f"{evidence.control_tested_count} with another outcome. Rows made from held-out patients "
        "would be trained on, so every score is inflated."
    )
    if not data.allow_oversampled:
        raise DataError(
            f"{finding} Use the original table; sampler=smote oversamples inside each training "
            "fold. To go on regardless, as a leaky run, set data.allow_oversampled=true."
        )
    yield Caution("oversampled", f"{finding} Do not report this run: use the original table.")


def find_interpolation(numbers: Array, y: Array) -> Interpolation | None:
    """Return the evidence that a class holds interpolated rows, if no other cause explains it."""
    return _find_collinear_rows(numbers, y) or _find_fractional_flags(numbers, y)


def _find_fractional_flags(numbers: Array, y: Array) -> Interpolation | None:
    """Detect rows with the same fraction in several columns that are binary in other classes."""
    for label in np.unique(y):
        others = numbers[y != label]
        low = others.min(axis=0)
        high = others.max(axis=0)
        is_binary = (low < high) & np.all((others == low) | (others == high), axis=0)
        fractions = (numbers[y == label][:, is_binary] - low[is_binary]) / (high - low)[is_binary]
        fractions = np.minimum(fractions, 1 - fractions)
        fractions = fractions[np.sum(fractions > 1e-6, axis=1) > 1]
        largest = fractions.max(axis=1, initial=0)
        matches = np.all((fractions <= 1e-6) | (largest[:, None] - fractions < 0.011), axis=1)
        if (
            len(np.unique(largest[matches].round(6))) >= MIN_MATCHES
            and matches.mean() > 0.9
            # A proportion and its complement give at most two patterns.
            and len(np.unique(fractions[matches] > 1e-6, axis=0)) > 2
        ):
            tested_count = len(y) - len(others)
            return Interpolation(int(label), int(matches.sum()), tested_count, 0, len(others))
    return None


def _find_collinear_rows(numbers: Array, y: Array) -> Interpolation | None:
    classes = {int(label): _select_informative(numbers[y == label]) for label in np.unique(y)}
    searches = {
        label: SegmentSearch(rows)
        for label, rows in classes.items()
        if len(rows) > MIN_MATCHES and rows.shape[1] >= 2
    }
    segments = {
        label: search.find_segments(subsample_evenly(np.arange(len(search.rows)), MAX_TESTED_ROWS))
        for label, search in searches.items()
    }
    for label, search in searches.items():
        p_values = segments[label].p_values
        control = np.concatenate([[], *(s.p_values for k, s in segments.items() if k != label)])
        # Rows fit by chance more often in a larger class, so a smaller one is no control for it.
        has_control = np.mean(y == label) <= 0.55
        for threshold in P_VALUE_THRESHOLDS if has_control else (EXACT_P_VALUE,):
            if _is_interpolated(search, segments[label], control, threshold):
                return Interpolation(
                    label,
                    int(np.sum(p_values < threshold)),
                    len(p_values),
                    int(np.sum(control < threshold)),
                    len(control),
                )
    return None


def _select_informative(numbers: Array) -> Array:
    """Return the distinct rows in hash order, with the non-redundant high-cardinality columns."""
    numbers = np.nan_to_num(numbers)  # a sampler takes no NaN, so these were zeros or came later
    counts = np.array([len(np.unique(column)) for column in numbers.T], dtype=int)
    column_indices = np.argsort(-counts, kind="stable")[:MAX_COLUMNS]
    numbers = numbers[:, column_indices[counts[column_indices] > MAX_COARSE_VALUES]]
    if not numbers.size:
        return numbers
    sample = numbers[subsample_evenly(_find_distinct_rows(numbers), 2000)]
    correlations = pd.DataFrame(sample).rank().corr().abs().to_numpy()
    is_redundant = np.triu(correlations > 0.99, 1).any(axis=0) | (np.ptp(sample, axis=0) == 0)
    numbers = numbers[:, ~is_redundant]
    return numbers[_find_distinct_rows(numbers)]


def _find_distinct_rows(rows: Array) -> Array:
    return np.unique(hash_rows(rows), return_index=True)[1]


def _is_interpolated(
    search: SegmentSearch, segments: Segments, control: Array, threshold: float
) -> bool:
    """Whether the rows with a p-value under `threshold` exceed chance, and are not visits."""
    is_match = segments.p_values < threshold
    ends = segments.ends[is_match]
    if len(ends) < MIN_MATCHES or bdtrc(len(ends) - 1, len(is_match), threshold) > 1e-6:
        return False
    control_count = np.sum(control < threshold)
    exceeds_control = is_match.mean() * len(control) > MIN_CONTROL_RATIO * control_count
    is_exact = threshold <= EXACT_P_VALUE
    is_widespread = is_exact and is_match.mean() > MIN_WIDESPREAD_PROPORTION
    if not (exceeds_control or is_widespread):  # every class may have been oversampled
        return False
    if _is_longitudinal(search.rows, ends):
        return False
    # Among dense segments many decoys fit too, so each is compared with its own row.
    decoy_p_values = search.compute_decoy_p_values(segments)
    row_wins = np.sum(is_match & (segments.p_values < decoy_p_values))
    decoy_wins = np.sum((decoy_p_values < threshold) & (decoy_p_values <= segments.p_values))
    if row_wins <= (MIN_CONTROL_RATIO if is_exact else MIN_DECOY_RATIO) * decoy_wins:
        return False
    is_unrounded = np.median(segments.p_values[is_match]) < EXACT_P_VALUE**2
    is_sparse = np.mean(segments.p_values < max(P_VALUE_THRESHOLDS)) <= MIN_WIDESPREAD_PROPORTION
    return bool(is_unrounded and is_sparse) or _has_shared_vertices(search, ends, threshold)


def _is_longitudinal(rows: Array, ends: Array) -> bool:
    """Whether the segments follow patients through time, rather than join different patients.

    Then a column such as height is constant, or all columns change in step, as age and year do.
    """
    signs = np.sign(rows[ends[:, 1]] - rows[ends[:, 0]])
    chance_tie_rates = np.mean(rows[1:] == rows[:-1], axis=0)
    is_constant = (np.mean(signs == 0, axis=0) > 0.8) & (chance_tie_rates < 0.25)
    discordant_counts = (np.abs(signs).T @ np.abs(signs) - np.abs(signs.T @ signs)) / 2
    return bool(is_constant.any() or discordant_counts.max() < 0.1 * len(ends))


def _has_shared_vertices(search: SegmentSearch, ends: Array, threshold: float) -> bool:
    """Whether rows often end two segments that differ in direction.

    A sampler joins each patient to several others. A patient's linear trend is a single segment.
    """
    vertices = subsample_evenly(np.unique(ends), MAX_TESTED_VERTICES)
    for _ in range(3):  # an end that is itself interpolated is replaced by its own ends
        segments = search.find_segments(vertices)
        is_interior = segments.p_values < threshold
        ends = np.concatenate([ends, segments.ends[is_interior]])
        vertices = np.union1d(vertices[~is_interior], segments.ends[is_interior])
        vertices = subsample_evenly(vertices, MAX_TESTED_VERTICES)
    nearby = search.find_segments(np.unique(search.find_neighbours(vertices, 6)))
    ends = np.concatenate([ends, nearby.ends[nearby.p_values < threshold]])
    rays = np.concatenate([ends, ends[:, ::-1]])
    rays = rays[np.argsort(rays[:, 0], kind="stable")]
    directions = search.compute_directions(rays)
    diverges = np.abs(np.sum(directions[1:] * directions[:-1], axis=1)) < 0.8
    shared = np.intersect1d(rays[1:, 0][diverges & (rays[1:, 0] == rays[:-1, 0])], vertices)
    return len(shared) >= max(3, len(vertices) / 10)
