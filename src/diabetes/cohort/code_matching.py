"""Choosing between the codes and the value labels of a column in a file to be scored.

The labels carry the meaning, so they are the default. The codes are used for a model that
was trained on them, as from a CSV export of the same file.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from diabetes.errors import DataError
from diabetes.inference.cells import Array, Cells, normalize_label
from diabetes.inference.schema import Column
from diabetes.overrides import format_override


def should_score_codes(
    name: str, values: pd.Series, value_labels: Mapping[str, str], column: Column
) -> bool:
    """Return whether the model's `column` takes the file's codes in place of its labels.

    Args:
        name: The column's name in the file.
        values: Its cells, which hold labels if the reader replaced the codes.
        value_labels: The file's label for each code.
        column: The model's column.

    Raises:
        DataError: If the codes and the labels both fit the model, with different meanings.
    """
    keys = set(Cells.from_series(values).keys)
    used_labels = {
        code: label for code, label in value_labels.items() if normalize_label(label) in keys
    }
    if column.aliases or not used_labels:  # a model with aliases was trained on labels
        return False
    if column.kind == "number":
        use_codes = _compare_with_range(used_labels, value_labels, column)
    else:
        use_codes = _compare_with_levels(used_labels, value_labels, column)
    if use_codes is None:
        by_label = format_override(
            "data.recode", {name: {text: text for text in used_labels.values()}}
        )
        by_code = format_override(
            "data.recode", {name: {text: code for code, text in used_labels.items()}}
        )
        raise DataError(
            f"Column '{name}' has codes and value labels that differ, and the model could have "
            f"been trained on either. To score the labels, add {by_label}. To score the codes, "
            f"add {by_code}."
        )
    return use_codes


def _compare_with_levels(
    used_labels: Mapping[str, str], value_labels: Mapping[str, str], column: Column
) -> bool | None:
    """Return True if only the codes match the column's labels, and None if both do but differ."""
    by_label = column.read(_to_cells(list(used_labels.values())))
    by_code = column.read(_to_cells(list(used_labels)))
    model_keys = {key for key, label in column.levels.items() if label in column.labels}
    declared_codes = set(map(normalize_label, value_labels))
    # 1 and 2 for Yes and No are not the model's 0 and 1.
    if not (model_keys <= declared_codes or declared_codes <= model_keys):
        return False
    if by_label.unknown.sum() != by_code.unknown.sum():
        return bool(by_code.unknown.sum() < by_label.unknown.sum())
    return False if np.array_equal(by_label.values, by_code.values, equal_nan=True) else None


def _compare_with_range(
    used_labels: Mapping[str, str], value_labels: Mapping[str, str], column: Column
) -> bool | None:
    """Return whether the codes match the training range, or None if the range does not decide."""
    if _to_cells(list(used_labels.values())).parse_detection_limits().is_text.any():
        return True  # labels such as "mild" are not numeric
    if all(normalize_label(code) == normalize_label(label) for code, label in used_labels.items()):
        return False
    label_distance = _compute_range_distance(_to_cells(list(value_labels.values())).numbers, column)
    code_distance = _compute_range_distance(_to_cells(list(value_labels)).numbers, column)
    if label_distance < code_distance:
        return False
    return True if code_distance == 0 < label_distance else None


def _compute_range_distance(numbers: Array, column: Column) -> float:
    """Return how far the extremes of `numbers` are from those of the training values."""
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        return np.inf
    return float(abs(numbers.min() - column.low) + abs(numbers.max() - column.high))


def _to_cells(texts: list[str]) -> Cells:
    return Cells.from_series(pd.Series(texts, dtype="category"))
