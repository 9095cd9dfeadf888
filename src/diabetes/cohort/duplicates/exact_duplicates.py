"""Deciding whether identical rows are duplicates of one patient, or patients who match by chance.

Identical rows are copies if they are more numerous than chance allows, given the dependence
between columns, and also share their outcome more often than similar rows do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from diabetes.cohort.duplicates.clustering import merge_labels
from diabetes.inference.cells import Array

PERMUTATION_COUNT = 3
STRATUM_SIZE = 32  # similar rows among which each column is permuted
MIN_EXCESS_Z = 4.0
MIN_DECISIVE_RATIO = 5  # of observed to expected repeats
MIN_OUTCOME_Z = 3.0
MIN_OUTCOME_KAPPA = 0.3
MIN_PROPORTION = 0.02  # of the rows: fewer copies cannot move a score
MAX_PATIENT_PROPORTION = 0.05  # of the rows
MAX_CHANCE_MATCHES = 0.01  # expected in the whole table, among rows that count as distinctive
MAX_COARSE_VALUES = 10


@dataclass(frozen=True)
class ExactDuplicates:
    """The identical rows of a table, and which of them are copies."""

    labels: Array  # shared by identical rows, except those that are mostly missing
    is_copy: Array  # for each row, whether it is the same patient as the rows with its label
    repeat_count: int = 0  # rows that equal an earlier row of another known patient
    evidence: str = ""  # a clause that follows `repeat_count` in a note

    @property
    def patients(self) -> Array:
        return merge_labels(np.where(self.is_copy, self.labels, -1 - np.arange(len(self.labels))))


def find_exact_duplicates(
    columns: Sequence[Array], y: Array, patients: Array, has_named_id: bool
) -> ExactDuplicates:
    """Find the identical rows in `columns`, and judge those that span the known `patients`.

    With `has_named_id`, a few distinctive matches do not overrule the user's ids.
    """
    no_copies = np.zeros(len(y), dtype=bool)
    labels = label_identical_rows(columns)
    if not _count_repeats(labels):
        return ExactDuplicates(labels, no_copies)
    is_distinctive, is_mostly_missing = _classify_rows(columns)
    labels = merge_labels(np.where(is_mostly_missing, -1 - np.arange(len(y)), labels))
    # Identical rows of one known patient are no evidence about the others.
    rows = np.unique(label_identical_rows([patients, labels]), return_index=True)[1]
    rows = rows[~is_mostly_missing[rows]]
    if not (repeat_count := _count_repeats(labels[rows])):
        return ExactDuplicates(labels, no_copies)

    sizes = np.bincount(labels)[labels]
    codes = _encode_columns([column[rows] for column in columns])
    order = np.lexsort(codes[::-1])
    rows = rows[order]
    are_copies, evidence = _test_repeats(codes[:, order], labels[rows], y[rows])
    if are_copies:
        is_plausible = sizes <= max(MAX_PATIENT_PROPORTION * len(y), 10)
        return ExactDuplicates(labels, is_distinctive | is_plausible, repeat_count, evidence)
    distinctive_count = _count_repeats(labels[rows[is_distinctive[rows]]])
    if distinctive_count > (MIN_PROPORTION * len(y) if has_named_id else 0):
        evidence = f"{distinctive_count:,} of them in too many rare values for a coincidence"
        return ExactDuplicates(labels, is_distinctive, repeat_count, evidence)
    return ExactDuplicates(labels, no_copies, repeat_count, evidence)


def label_identical_rows(columns: Sequence[Array] | Array) -> Array:
    """Return one label for each set of identical rows, in order of appearance."""
    labels = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes = pd.factorize(column)[0] + 1
        labels = pd.factorize(labels * (codes.max() + 1) + codes)[0]
        if labels.max() + 1 == len(labels):
            break
    return labels


def _test_repeats(codes: Array, labels: Array, y: Array) -> tuple[bool, str]:
    """Return whether the repeats are copies, and the evidence. The rows must be sorted by `codes`.

    Each class is also tested alone, because oversampling copies one class only.
    """
    expected = _estimate_chance_repeats(codes)
    evidence = f"where chance would give about {expected:,.0f}"
    is_excess = _exceeds_chance(labels, expected)
    outcome_z = {label: _test_shared_outcome(labels, y == label) for label in np.unique(y)}
    if is_excess:
        # Where chance explains almost no repeat, the outcomes need only not contradict copying.
        min_z = (
            0 if _count_repeats(labels) > MIN_DECISIVE_RATIO * (expected + 0.5) else MIN_OUTCOME_Z
        )
        if max(outcome_z.values()) > min_z:
            return True, evidence
        return False, "but share its outcome no more clearly than similar rows do"
    for label in (label for label, z in outcome_z.items() if z > MIN_OUTCOME_Z):
        in_class = y == label
        expected = _estimate_chance_repeats(codes[:, in_class])
        if _exceeds_chance(labels[in_class], expected):
            count = _count_repeats(labels[in_class])
            return True, f"{count:,} of them in one class, where chance would give {expected:,.0f}"
    return False, evidence


def _exceeds_chance(labels: Array, expected: float) -> bool:
    excess = _count_repeats(labels) - expected
    deviation = np.sqrt(expected * (1 - expected / len(labels)) + 1)
    return bool(excess > max(MIN_EXCESS_Z * deviation, MIN_PROPORTION * len(labels)))


def _estimate_chance_repeats(codes: Array) -> float:
    """Count the repeats after permuting each column within strata of consecutive sorted rows.

    The rows of a stratum are similar, so the permutation keeps most of the dependence between
    columns, which is what makes independent patients match.
    """
    rng = np.random.default_rng(0)
    split = codes.shape[1] // STRATUM_SIZE * STRATUM_SIZE
    strata = codes[:, :split].reshape(len(codes), -1, STRATUM_SIZE)
    counts = []
    for _ in range(PERMUTATION_COUNT):
        full = rng.permuted(strata, axis=2).reshape(len(codes), split)
        permuted = np.hstack([full, rng.permuted(codes[:, split:], axis=1)])
        counts.append(_count_repeats(label_identical_rows(permuted)))
    return float(np.mean(counts))


def _test_shared_outcome(sorted_labels: Array, in_class: Array) -> float:
    """Return the z with which identical rows share a class more than adjacent distinct rows do.

    It is 0 if the effect is under `MIN_OUTCOME_KAPPA`.
    """
    sets = merge_labels(sorted_labels)
    sizes = np.bincount(sets)
    class_counts = np.bincount(sets, in_class)
    rates = class_counts / sizes
    expected = (rates[1:] @ rates[:-1] + 0.5) / (rates.sum() + 1)
    repeated = sizes > 1
    trials = rates[repeated].sum()
    if not trials:
        return 0.0
    observed = rates[repeated] @ ((class_counts[repeated] - 1) / (sizes[repeated] - 1)) / trials
    if observed - expected < MIN_OUTCOME_KAPPA * (1 - expected):
        return 0.0
    return float((observed - expected) / np.sqrt(expected * (1 - expected) / trials))


def _encode_columns(columns: Sequence[Array]) -> Array:
    """Return integer codes, one row a column: the missingness pattern, then the coarsest first.

    A linear combination of coarser columns, such as a total score, is omitted, since permuting it
    would separate rows that match by chance.
    """
    codes = np.array([pd.factorize(column, sort=True)[0] for column in columns], dtype=np.int32)
    order = np.argsort(codes.max(axis=1), kind="stable")
    step = codes.shape[1] // 2000 + 1
    sample = np.nan_to_num(np.column_stack([columns[index][::step] for index in order]))
    if len(sample) > 2 * len(columns):
        sample = sample - sample.mean(axis=0)
        residual_norms = np.abs(np.diag(np.linalg.qr(sample, mode="r")))
        order = order[residual_norms >= 1e-6 * np.linalg.norm(sample, axis=0)]
    return np.vstack([label_identical_rows(codes < 0), codes[order]], dtype=np.int32)


def _classify_rows(columns: Sequence[Array]) -> tuple[Array, Array]:
    """Return masks of the rows that are too distinctive to match by chance, and mostly missing.

    Only a column of many values makes a row distinctive, and only by its typical information:
    rare flags and extreme values tend to occur together.
    """
    row_count = len(columns[0])
    fine_information = np.zeros(row_count)
    filled_entropy = np.zeros(row_count)
    for column in columns:
        codes = pd.factorize(column)[0]
        is_filled = codes >= 0
        proportions = np.bincount(codes[is_filled]) / is_filled.sum()
        entropy = -proportions @ np.log(proportions)
        filled_entropy += is_filled * entropy
        if len(proportions) > MAX_COARSE_VALUES:
            information = np.minimum(-np.log(proportions), entropy)
            fine_information[is_filled] += information[codes[is_filled]]
    is_distinctive = fine_information > np.log(row_count**2 / 2 / MAX_CHANCE_MATCHES)
    return is_distinctive, ~is_distinctive & (filled_entropy < filled_entropy.mean() / 2)


def _count_repeats(labels: Array) -> int:
    return len(labels) - len(pd.unique(labels))
