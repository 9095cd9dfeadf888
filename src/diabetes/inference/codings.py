"""Resolving a column's cells to a model's labels, when they can be coded in several ways.

A cell such as 1 has no meaning by itself: it is "yes" in a 0/1 column and "no" in a column coded
1=no, 2=yes. The coding is therefore chosen from the whole column.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np

from .cells import NUMBER, Array, Cells

YES = ("1", "yes", "true", "y")
NO = ("0", "no", "false", "n")
UNKNOWN = -1
# A coding is rejected if it leaves more than this multiple of the best coding's rows unmatched.
MAX_UNMATCHED_RATIO = 10

type Coding = dict[str, int]  # cell key to label index


@dataclass(frozen=True)
class ResolvedLabels:
    """The label that each distinct value of a column resolves to."""

    indices: Array  # the label's index; UNKNOWN if it is unknown or ambiguous
    is_ambiguous: Array  # the codings that fit the column disagree on the value
    is_assumed: Array  # read as a label, although the column also fits the training file's codes


def resolve_labels(
    cells: Cells, label_keys: Iterable[str], aliases: Mapping[str, str], has_hidden_labels: bool
) -> ResolvedLabels:
    """Match each distinct value of `cells` to a label, under the codings that fit the column.

    Args:
        cells: The whole column.
        label_keys: The model's label keys, in index order.
        aliases: The training file's codes, each with its label key.
        has_hidden_labels: Whether training had labels that the model does not store.
    """
    labels = {key: index for index, key in enumerate(label_keys)}
    label_coding = labels | _get_yes_no_synonyms(labels)
    codings = [label_coding]
    if aliases:
        codings.append(_build_alias_coding(label_coding, labels, aliases))
    label_indices = _apply_codings(cells, codings)
    is_known = (label_indices != UNKNOWN).any(axis=0)
    is_assumed = np.zeros(len(is_known), dtype=bool)

    if aliases and all(key in labels for key in compress(cells.keys, is_known)):
        if (label_indices[1] != UNKNOWN)[is_known].all() and not cells.is_categorical:
            is_assumed = label_indices[0] != label_indices[1]
        return ResolvedLabels(label_indices[0], np.zeros_like(is_known), is_assumed)

    if not (aliases or has_hidden_labels):
        label_indices = np.vstack(
            [label_indices, _apply_codings(cells, _shift_coding(label_coding))]
        )
    is_matched = label_indices != UNKNOWN
    unmatched_counts = (is_matched.any(axis=0) & ~is_matched) @ cells.counts
    is_plausible = unmatched_counts <= MAX_UNMATCHED_RATIO * unmatched_counts.min()
    is_plausible[len(codings) :] &= unmatched_counts[len(codings) :] < unmatched_counts[0]
    # A shifted coding is only evidence against the label coding, and is never used for scoring.
    reference = label_indices[is_plausible[: len(codings)].argmax()]
    is_ambiguous = is_known & (label_indices[is_plausible] != reference).any(axis=0)
    return ResolvedLabels(np.where(is_ambiguous, UNKNOWN, reference), is_ambiguous, is_assumed)


def _get_yes_no_synonyms(labels: Coding) -> Coding:
    """Return every spelling of no and yes if those are the two labels, and otherwise nothing."""
    if len(labels) == 2 and next(iter(labels)) in NO and labels.keys() & YES:
        return dict.fromkeys(NO, 0) | dict.fromkeys(YES, 1)
    return {}


def _build_alias_coding(label_coding: Coding, labels: Coding, aliases: Mapping[str, str]) -> Coding:
    """Return the training file's codes, with the label keys that cannot be mistaken for codes."""
    keys_without_code = labels.keys() - aliases.values()
    return {
        key: index
        for key, index in label_coding.items()
        if key in keys_without_code or not NUMBER.fullmatch(key)
    } | {code: labels[key] for code, key in aliases.items()}


def _shift_coding(coding: Coding) -> list[Coding]:
    """Return `coding` with its integer keys off by one, as in 1/2 for 0/1. None goes below 0."""
    return [
        {str(int(key) + offset) if key.isdecimal() else key: index for key, index in coding.items()}
        for offset in ((1,) if "0" in coding else (-1, 1))
    ]


def _apply_codings(cells: Cells, codings: list[Coding]) -> Array:
    """Return the label indices, with a row for each coding and a column for each distinct value."""
    return np.array([[coding.get(key, UNKNOWN) for key in cells.keys] for coding in codings], int)
