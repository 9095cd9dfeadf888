"""Distinguishing ids and row counters from measurements, by name, by values and by behaviour."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from diabetes.cohort.duplicates.ranked_table import WholeTable
from diabetes.inference.cells import Array, Cells

FEW_VALUES = 10
FEW_ROWS = 25  # for each value, on average; a ward or a site has more
MAX_PAIRS = 1500
MAX_REFERENCE_COLUMNS = 100

# An id that never repeats and is no counter has no measurable behaviour, so its name must decide.
ID_WORDS = {"id", "uid", "uuid", "pid", "mrn", "seqn", "ssn", "identifier", "eid", "usubjid"}
NUMBER_WORDS = {"no", "nr", "nbr", "key", "#", "ref"}
SUFFIX = r"(?:id|no|nr|nbr|num|number|nummer|code|key|name|ref|#)"
PERSON_NAME = re.compile(
    rf"(?:patient(?:en|e)?|subject|subj|person|participant|pat|record|member){SUFFIX}?"
    rf"|pt{SUFFIX}|(?:first|last|full|sur)?name"
)
REGISTER_NAME = re.compile(
    rf"(?:hospital|study|case|nhs|chart|file|folder|sample|)(?!name){SUFFIX}"
    r"|(?:file|image|recording|sample)(?:name|path)"
)
INDEX_NAME = re.compile(r"unnamed\d*|index|level\d|row(?:names?|num|number)?")


def split_words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+|#", spaced.casefold()) or [""]


class IdentifierDetector:
    """Decides which columns of one table are ids."""

    def __init__(self, rows: pd.DataFrame, target: str, missing: tuple[str, ...] = ()) -> None:
        self.table = WholeTable(rows, target, missing)

    def __call__(self, name: str, cells: Cells) -> bool:
        """Whether the column `name` is an id or a row counter."""
        value_count = len(cells.distinct)
        row_count = len(cells.codes)
        if np.any(cells.numbers[~cells.is_text] % 1):
            return False
        if value_count <= FEW_VALUES:
            return value_count == row_count and bool(ID_WORDS & set(split_words(name)))
        if _has_id_name(name, value_count, row_count):
            return True
        if not cells.is_text.any() and _has_serial_numbers(cells.numbers):
            return True
        return self._is_counter(cells) or self.is_patient_id(name, cells)

    def is_patient_id(self, name: str, cells: Cells) -> bool:
        """Whether rows of one value agree in other columns, while rows of adjacent values do not.

        Cigarettes a day determine "smoker", but 19 agrees with 20 as well as 20 does.
        """
        value_count = len(cells.distinct)
        filled_count = cells.counts.sum()
        if value_count <= FEW_VALUES or filled_count - value_count < 8:
            return False
        is_text = cells.is_text.any()
        if cells.counts.max() > filled_count / 8 or (not is_text and _is_measured(cells.numbers)):
            return False
        references = [other for other in self._reference_columns if other != name]
        if (
            not references
            or (agreement := self._compute_agreement_masks(cells, references)) is None
        ):
            return False
        is_determined, is_correlated = agreement
        if is_correlated.mean() > 0.5 and is_correlated.sum() >= 2:
            return True
        # A drug's name determines its class and dose too, so less agreement needs a serial number.
        digit_count = sum(bool(re.search(r"\d{3}|\D\D\d", str(v))) for v in cells.distinct[:200])
        if filled_count / value_count > FEW_ROWS or (
            is_text and digit_count < min(value_count, 200)
        ):
            return False
        if references[0] == self.table.target and is_determined[0]:
            return True
        return bool(is_correlated.sum() >= 2 and value_count >= min(50, filled_count / 8))

    @cached_property
    def _reference_columns(self) -> list[str]:
        """The outcome, and then the other columns."""
        names = sorted(self.table.values, key=lambda name: name != self.table.target)
        return names[:MAX_REFERENCE_COLUMNS]

    @cached_property
    def _distinct_rows(self) -> Array:
        """The indices of the rows that equal no earlier row, in random order."""
        rows = np.flatnonzero(~self.table.rows.duplicated())
        return np.random.default_rng(0).permutation(rows)

    def _compute_agreement_masks(
        self, cells: Cells, references: list[str]
    ) -> tuple[Array, Array] | None:
        """Return masks of the `references` that are constant, and correlated, within a value.

        The control is pairs of rows with adjacent values. Return None if too few values repeat.
        """
        order = pd.factorize(np.array(cells.keys), sort=True)[0] if cells.is_text.any() else None
        values = cells.expand_to_rows(cells.numbers if order is None else order)
        rows = self._distinct_rows[~np.isnan(values[self._distinct_rows])]
        rows = rows[np.argsort(values[rows], kind="stable")]
        is_repeat = np.diff(values[rows]) == 0
        rng = np.random.default_rng(0)
        equal = rng.permutation(np.flatnonzero(is_repeat))[:MAX_PAIRS]
        adjacent = rng.permutation(np.flatnonzero(~is_repeat))[:MAX_PAIRS]
        if len(equal) < 8:
            return None
        left = np.concatenate([equal, adjacent, adjacent])
        right = np.concatenate([equal + 1, adjacent + 1, rng.permutation(adjacent)])
        ranks = self.table.rank_columns(references, rows[np.concatenate([left, right])])
        pairs = np.arange(len(left))
        all_distances = ranks.compute_distances(pairs, pairs + len(left))
        end = len(equal) + len(adjacent)
        distances = all_distances[: len(equal)], all_distances[len(equal) : end]
        within, between = (subset.mean(axis=0).filled(np.nan) for subset in distances)
        overall = all_distances[end:].mean(axis=0).filled(np.nan)
        standard_error = all_distances[:end].std(axis=0).filled(np.nan)
        standard_error *= np.sqrt(sum(1 / subset.count(axis=0).clip(1) for subset in distances))
        is_significant = (between > 0.5 * overall) & (between - within > 3 * standard_error)
        is_determined = is_significant & (within <= 0.04 * between)
        return is_determined, is_significant & (within < 0.65 * between)

    def _is_counter(self, cells: Cells) -> bool:
        """Whether the values are sorted, avoid ties, or fill their range too evenly for chance."""
        value_count = len(cells.distinct)
        if cells.is_text.any() or value_count < max(20, len(cells.codes) / 4):
            return False
        values: Array = cells.expand_to_rows(cells.numbers)[self._distinct_rows]
        values = values[~np.isnan(values)]
        span = np.ptp(values) + 1
        steps = np.diff(cells.numbers)
        is_sorted = (np.all(steps > 0) or np.all(steps < 0)) and value_count >= 0.9 * len(values)
        # A table can be sorted by a measurement too.
        if is_sorted and not _has_sparse_tails(cells.numbers, min_log_ratio=0.5):
            return True
        if value_count == len(values) and value_count**2 / span > 14:  # p < 0.001
            return True
        if span > 2 * value_count:
            return False
        counts = np.bincount((values - values.min()).astype(int))
        return bool(np.mean(np.diff(counts) ** 2) < 0.25 * counts.mean())  # Poisson counts give 2


def _is_measured(numbers: Array) -> bool:
    """Whether the distinct values are distributed as a measurement's are.

    A baseline measurement is constant within a patient, as an id is. A short scale with unused
    values, such as the ages of a few patients, counts as a measurement.
    """
    values = np.unique(numbers).astype(float)
    is_short_scale = 10 < values[0] < values[-1] < 500 and len(values) < 0.8 * np.ptp(values)
    if np.any(values % 1) or is_short_scale:
        return True
    return _has_sparse_tails(values, min_log_ratio=0.15) and not _has_serial_numbers(values)


def _has_sparse_tails(numbers: Array, min_log_ratio: float) -> bool:
    """Whether the values are bell-shaped, with spacings `min_log_ratio` wider in a tail."""
    values = np.unique(numbers).astype(float)
    tail_size = max(len(values) // 7, 2)
    # The width of the uniform distribution that fits as well as a normal or a log-normal does.
    logs = np.log1p(values - min(values[0], 0))
    deviation = min(values.std(), logs.std() * np.exp(logs.mean()))
    equivalent_width = np.sqrt(2 * np.pi * np.e) * deviation
    spacings = np.log(np.diff(values))
    tail_spacing = max(spacings[:tail_size].mean(), spacings[-tail_size:].mean())
    log_ratio = tail_spacing - spacings[tail_size:-tail_size].mean()
    return bool(equivalent_width < 1.1 * np.ptp(values) and log_ratio > min_log_ratio)


def _has_serial_numbers(numbers: Array) -> bool:
    """Whether long, unrounded integers have an abrupt change in density, as issued ranges do."""
    values = np.unique(numbers)
    if len(values) < 75 or values[0] < 1e4 or np.median(values) < 1e5:
        return False
    if np.mean(values % 10 == 0) > 0.5:
        return False
    edges = np.quantile(np.log(values), np.linspace(0.05, 0.95, min(len(values) // 15, 18) + 1))
    widths = np.diff(edges).clip(1e-300)
    return bool(np.abs(np.diff(np.log(widths))).max() > np.log(5))


def _has_id_name(name: str, value_count: int, row_count: int) -> bool:
    tokens = split_words(name)
    joined = "".join(tokens)
    if PERSON_NAME.fullmatch(joined) or INDEX_NAME.fullmatch(joined) or joined in ID_WORDS:
        return True
    if REGISTER_NAME.fullmatch(joined):
        return value_count >= row_count / FEW_ROWS
    if ID_WORDS & set(tokens):
        return value_count > min(50, row_count / 2)
    is_numbered = bool(NUMBER_WORDS & {tokens[0], tokens[-1]}) and "of" not in tokens
    return is_numbered and value_count > row_count / 2
