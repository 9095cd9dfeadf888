"""Detection of sentinel values, such as 999 or -9 for "missing", and of gross outliers.

benchmarks/missing_codes.py measures the false positives and false negatives of these rules.
"""

import re
from dataclasses import dataclass

import numpy as np

from diabetes.inference.cells import Array, Cells, normalize_label

NINES = re.compile(r"9+|9{2,}\.9+|9\.9{2,}")  # excludes 9.9, a common measurement
MAX_CODES = 4  # as in 777, 888, 998 and 999
NEIGHBOUR_COUNT = 5  # the number of distinct values that define the local spacing
MAX_SCALE_VALUES = 2 * NEIGHBOUR_COUNT  # distinct values of a score, a dose or a small count
MIN_SCALE_VALUE = -6  # signed scales reach -5 (RASS); surveys' codes are mostly -7 or lower
MIN_OUTLIER_RATIO = 5  # to the next largest magnitude; a misplaced decimal point gives up to 10
MIN_ROWS_FOR_OUTLIERS = 30

type RowCounts = dict[float, int]


@dataclass(frozen=True)
class SuspectValues:
    """The isolated extreme values of a column, each with its row count."""

    codes: RowCounts  # missing, in training and in prediction
    outliers: RowCounts  # missing in training; out of range in prediction
    possible_codes: RowCounts  # kept, with a caution


def find_suspect_values(cells: Cells) -> SuspectValues:
    """Classify the extreme values in numeric `cells`, without using the outcome."""
    values, value_indices = np.unique(cells.numbers, return_inverse=True)
    counts = np.bincount(value_indices, cells.counts).astype(int)
    row_counts = dict(zip(values.tolist(), counts.tolist(), strict=True))
    min_spike_rows = max(5, counts.sum() / 100)

    codes = _find_isolated_negatives(values, row_counts)
    possible_codes = []
    if codes and _fits_signed_scale(values):
        possible_codes = codes
        codes = []
    other_values = values[~np.isin(values, codes)]
    above = _find_isolated_maxima(other_values)
    below = [-value for value in _find_isolated_maxima(-other_values[::-1])]
    codes += _find_nines(above, row_counts)
    codes += [value for value in below if _is_repeated_nines(-value, row_counts[value])]

    # Short scales are unevenly spaced.
    if len(other_values) - len(above) - len(below) > MAX_SCALE_VALUES:
        possible_codes += [value for value in (*below, *above) if value and value not in codes]
        if other_values[0] == -1 and other_values[1] >= 0:  # not isolated, but a common code
            possible_codes.append(-1)
    possible_codes = [value for value in possible_codes if row_counts[value] >= min_spike_rows]
    is_valid = ~np.isin(values, codes)
    outliers = _find_outliers(values[is_valid], counts[is_valid], min_spike_rows)
    codes += [value for value in outliers if _is_nines(abs(value))]
    outliers = [value for value in outliers if value not in codes]
    return SuspectValues(
        *(
            {value: row_counts[value] for value in sorted(group)}
            for group in (codes, outliers, possible_codes)
        )
    )


def _find_isolated_maxima(sorted_values: Array) -> list[float]:
    """Return up to `MAX_CODES` highest values that are far from the rest for the local spacing."""
    for size in range(min(MAX_CODES, len(sorted_values) - 2), 0, -1):
        neighbours = sorted_values[:-size][-NEIGHBOUR_COUNT:]
        distance = sorted_values[-size] - neighbours[-1]
        span = np.ptp(neighbours)
        if (
            distance >= span
            and distance > 3 * span / (len(neighbours) - 1)
            and distance > abs(neighbours[-1]) / 5
        ):
            return [float(value) for value in sorted_values[-size:]]
    return []


def _is_nines(value: float) -> bool:
    return bool(NINES.fullmatch(normalize_label(value)))


def _is_repeated_nines(value: float, row_count: int) -> bool:
    return row_count > 1 and _is_nines(value)


def _find_nines(isolated_values: list[float], row_counts: RowCounts) -> list[float]:
    """Return the all-nines `isolated_values` that repeat or are at least twice any other value."""
    if not isolated_values:
        return []
    max_other_value = max(value for value in row_counts if value < isolated_values[0])
    nines = [
        value
        for value in isolated_values
        if _is_nines(value) and (row_counts[value] > 1 or value >= max(99, 2 * max_other_value))
    ]
    if 9 in nines:  # a count variable can reach or exceed 9 in its tail
        is_exceeded = any(value > 9 and value not in nines for value in isolated_values)
        if row_counts[9] + row_counts[max_other_value] < 10 or is_exceeded:
            nines.remove(9)
    return nines


def _find_isolated_negatives(values: Array, row_counts: RowCounts) -> list[float]:
    """Return a few negative integers that lie well below a column with no other negative value."""
    negative = values[values < 0].tolist()
    other_values = values[values >= 0]
    if not 0 < len(negative) <= MAX_CODES + 1 or len(other_values) < 2:
        return []
    step = np.median(np.diff(other_values[:MAX_SCALE_VALUES]))
    isolated = [value for value in negative if other_values[0] - value > 3 * step]
    repeated = [value for value in isolated if row_counts[value] > 1]
    # Negative values that are not isolated, or mostly unique, indicate a signed variable.
    is_signed = any(value % 1 or (value not in isolated and value != -1) for value in negative)
    is_usual_code = len(negative) == 1 and (negative[0] == -1 or _is_nines(-negative[0]))
    return (
        isolated if not is_signed and (is_usual_code or 2 * len(repeated) >= len(isolated)) else []
    )


def _fits_signed_scale(values: Array) -> bool:
    """Return whether the sorted `values` could be small integers on both sides of zero."""
    other_values = values[values >= 0]
    is_short = other_values[-1] <= MAX_SCALE_VALUES and not (other_values % 1).any()
    return bool(is_short and other_values[0] == 0 and values[0] >= MIN_SCALE_VALUE)


def _find_outliers(values: Array, counts: Array, max_rows: float) -> list[float]:
    """Return the values, of under `max_rows` rows in all, that are many times as large as the rest.

    The jump in magnitude must also exceed the ratio of the rest's maximum to its median, so that
    the tail of a log-normal measurement, such as troponin, is kept.
    """
    is_nonzero = values != 0
    magnitudes = np.sort(np.repeat(np.abs(values[is_nonzero]), counts[is_nonzero]))
    if len(magnitudes) < MIN_ROWS_FOR_OUTLIERS:
        return []
    median = np.median(magnitudes)
    tail = magnitudes[-int(np.ceil(max_rows)) :]
    min_ratio = MIN_OUTLIER_RATIO * (1 if len(values) > MAX_SCALE_VALUES else 2)
    jump_indices = np.flatnonzero(tail[1:] / tail[:-1] >= np.maximum(min_ratio, tail[:-1] / median))
    if not len(jump_indices):
        return []
    is_outlier = np.abs(values) > tail[jump_indices[0]]
    return values[is_outlier].tolist() if np.sum(~is_outlier) > 1 else []
