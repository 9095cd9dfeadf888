"""Counting and describing a column's labels, for outcomes and for categorical predictors."""

from collections import Counter
from collections.abc import Collection, Mapping

from diabetes.errors import format_list
from diabetes.inference.cells import Cells, normalize_label, unquote_label
from diabetes.inference.codings import NO, YES

MAX_CLASSES = 12
MAX_LISTED_LABELS = 50  # with more it is probably the wrong column, whose values may name patients


def count_rows_by_key(cells: Cells) -> Counter[str]:
    """Return the row count of each label key in `cells`."""
    row_counts: Counter[str] = Counter()
    for key, count in zip(cells.keys, cells.counts.tolist(), strict=True):
        row_counts[key] += count
    return row_counts


def get_label_keys_by_code(
    value_labels: Mapping[str, str], keys: Collection[str], exact: bool = False
) -> dict[str, str]:
    """Return each declared code with its label's key, for the labels that are among `keys`."""
    to_key = unquote_label if exact else normalize_label
    declared = {normalize_label(code): to_key(label) for code, label in value_labels.items()}
    return {code: key for code, key in declared.items() if key in keys}


def build_code_aliases(value_labels: Mapping[str, str], keys: Collection[str]) -> dict[str, str]:
    """Return an outcome's label keys by code; nothing if a code equals another label's key."""
    for code, label in value_labels.items():
        if normalize_label(code) in keys and normalize_label(code) != normalize_label(label):
            return {}
    return get_label_keys_by_code(value_labels, keys)


def is_potentially_private(key: str) -> bool:
    """Return whether `key` is anything but one character or a standard yes/no label."""
    return len(key) > 1 and key not in (*YES, *NO, "-1", "positive", "negative")


def format_label_counts(cells: Cells) -> str:
    """Format each label of `cells` with its row count, for an error message."""
    counts = count_rows_by_key(cells)
    if len(counts) > MAX_LISTED_LABELS:
        return f"{len(counts):,} different values"
    labels = cells.get_spellings().items()
    return format_list((f"{label[:25]} ({counts[key]:,} rows)" for key, label in labels), 12)
