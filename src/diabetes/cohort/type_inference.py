"""Inference of each column's type: numeric, binary, categorical, or unusable as a predictor."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from diabetes.caution import Caution
from diabetes.cohort import categories
from diabetes.cohort.dates import is_date
from diabetes.cohort.duplicates.identifiers import FEW_VALUES, IdentifierDetector, split_words
from diabetes.cohort.load_log import LoadLog
from diabetes.cohort.sentinel_values import MIN_OUTLIER_RATIO, SuspectValues, find_suspect_values
from diabetes.errors import DataError, format_list, suggest_names
from diabetes.inference.cells import Array, Cells, normalize_label
from diabetes.inference.codings import NO
from diabetes.inference.schema import Column, Limits, find_column
from diabetes.io import limits
from diabetes.outcomes.labels import get_label_keys_by_code
from diabetes.overrides import format_override
from diabetes.settings.data import Data

CODE_PATTERN = re.compile(r"[a-z]\d+(?:\.\d+)?")  # such as ICD-9's V57 and E909
QUANTITY_PATTERN = re.compile(  # 70 kg, <5, 120/80, 3 days 04:00:00
    r"[<>≤≥=~$€£( ]*-?\d[\d.,/:]* ?(?:[a-zμ%°$€£][a-zμ/°\d]{0,8}|[-)*])?(?: [\d:.]+)?"
)

IDENTIFIER = "an id or a row counter"
DATES = "dates"
CONSTANT = "constant or empty"


@dataclass(frozen=True)
class ColumnOptions:
    """The options for one column, from the `data` settings and the file's metadata."""

    category: bool = False
    declared_category: bool = False  # by the file; the column may still be an id or a date
    keep: bool = False
    zero_is_missing: bool = False
    as_written: bool = False
    ignore_case: bool = False
    value_labels: Mapping[str, str] = field(default_factory=dict)


class Feature(NamedTuple):
    """A predictor, with its value in each training row."""

    column: Column
    values: Array


def infer_column(
    name: str,
    cells: Cells,
    options: ColumnOptions,
    is_identifier: IdentifierDetector,
    load_log: LoadLog,
) -> Feature | str:
    """Infer the type of column `name` from its `cells` and `options`, and encode it.

    Returns:
        The predictor, or the reason for excluding it: `CONSTANT`, `DATES` or `IDENTIFIER`.

    Raises:
        DataError: If the column is numeric except for some malformed cells.
    """
    if options.zero_is_missing:
        cells = cells.mask_values(cells.numbers == 0)
    prefers_labels = (
        options.category or options.declared_category or split_words(name)[-1] in ("id", "code")
    )
    if (prefers_labels or cells.is_text.any()) and not options.ignore_case:
        cells = replace(
            cells, exact=options.as_written or categories.is_spelling_significant(cells)
        )
    distinct_count = _count_distinct_values(cells)
    if distinct_count < 2:
        if distinct_count and (cells.codes < 0).any() and cells.keys[0] not in NO:
            load_log.notes.append(
                f"'{name}' has one value where it is filled; if empty means no, fill those cells."
            )
        return CONSTANT
    if not (options.keep or options.category):
        if is_date(name, cells):
            return DATES
        if is_identifier(name, cells):
            return IDENTIFIER
    if not (options.category or options.declared_category):
        parsed = (
            _parse_detection_limits(name, cells, load_log) if distinct_count > FEW_VALUES else cells
        )
        if parsed.is_text.any():
            _reject_malformed_numbers(name, parsed, distinct_count)
        elif distinct_count == 2 or not prefers_labels:
            return _build_numeric_feature(name, replace(parsed, exact=False), options, load_log)
        if distinct_count > 2 and not cells.is_text.all():
            reason = "mixes numbers with text" if cells.is_text.any() else "is named like a code"
            load_log.notes.append(f"'{name}' {reason}, and is used as {distinct_count} categories.")
    is_mostly_unique = cells.is_text.any() and distinct_count > max(20, cells.counts.sum() / 2)
    if is_mostly_unique and not (options.keep or options.category):
        return IDENTIFIER
    return _build_categorical_feature(name, cells, options, load_log)


def _count_distinct_values(cells: Cells) -> int:
    by_label = cells.exact or cells.is_text.any()
    return len(set(cells.keys)) if by_label else len(np.unique(cells.numbers))


def _parse_detection_limits(name: str, cells: Cells, load_log: LoadLog) -> Cells:
    """Parse cells such as `<5` as 5, unless they are so many that the column holds ranges."""
    parsed = cells.parse_detection_limits()
    is_limit = cells.is_text & ~parsed.is_text
    if not 0 < is_limit.sum() < np.sum(~cells.is_text):
        return cells
    if not parsed.is_text.any():
        subject = f"In '{name}', {cells.counts[is_limit].sum():,} cell(s)"
        example_index = np.argmax(cells.counts * is_limit)
        load_log.notes.append(
            load_log.register_quotation(
                f"{subject} such as '{cells.distinct[example_index]}' are read as their limit.",
                f"{subject} that start with < or > are read as their limit.",
                cells.codes == example_index,
            )
        )
    return parsed


def _build_numeric_feature(
    name: str, cells: Cells, options: ColumnOptions, load_log: LoadLog
) -> Feature:
    codes: list[float] = []
    if not options.as_written:
        suspects = find_suspect_values(cells)
        _report_suspect_values(name, cells, suspects, load_log)
        codes = list(suspects.codes)
        cells = cells.mask_values(np.isin(cells.numbers, [*codes, *suspects.outliers]))
    values = set(cells.numbers.tolist())
    if len(values) == 2 and values <= {0, 1, 2}:  # other pairs, such as two doses, stay numeric
        column, numbers = _build_categorical_feature(name, cells, options, load_log)
    else:
        numbers = cells.expand_to_rows(cells.numbers)
        low = min(values)
        high = max(values)
        plausible_limits = Limits.from_values(numbers)
        aliases = categories.map_labels_to_numbers(options.value_labels)
        column = Column(
            name,
            "number",
            {},
            options.zero_is_missing,
            low,
            high,
            limits=plausible_limits,
            aliases=aliases,
        )
    return Feature(replace(column, missing=tuple(map(normalize_label, codes))), numbers)


def _report_suspect_values(
    name: str, cells: Cells, suspects: SuspectValues, load_log: LoadLog
) -> None:
    keep_override = format_override("data.as_written", [name])
    if suspects.codes:
        load_log.notes.append(
            f"In '{name}', {_format_row_counts(suspects.codes)} stands far from the other values, "
            f"and is read as missing. If it is a true value, add {keep_override}."
        )
    if suspects.outliers:  # each may be one patient's value, so none is quoted
        sides = sorted({"highest" if value > 0 else "lowest" for value in suspects.outliers})
        load_log.notes.append(
            f"In '{name}', the {sum(suspects.outliers.values()):,} {' and '.join(sides)} cell(s) "
            f"are at least {MIN_OUTLIER_RATIO} times as large as any other, and are read as "
            f"missing. Correct them or, if they are true values, add {keep_override}."
        )
    if possible_codes := suspects.possible_codes:
        override = format_override(
            "data.missing", [{name: list(map(normalize_label, possible_codes))}]
        )
        rarest_value = min(possible_codes, key=possible_codes.__getitem__)
        message = load_log.register_quotation(
            f"In '{name}', {_format_row_counts(possible_codes)} stands apart from the other "
            f"values. If it means 'missing', say so with {override}.",
            f"In '{name}', a repeated value stands apart from the other values. If it means "
            "'missing', list it in data.missing.",
            cells.expand_to_rows(cells.numbers) == rarest_value,
        )
        load_log.cautions.append(Caution("far_pile_up", message))


def _format_row_counts(values: dict[float, int]) -> str:
    return " or ".join(
        f"{normalize_label(value)} ({count:,} {'row' if count == 1 else 'rows'})"
        for value, count in values.items()
    )


def _build_categorical_feature(
    name: str, cells: Cells, options: ColumnOptions, load_log: LoadLog
) -> Feature:
    labels = cells.get_spellings()
    limits.check_limit(len(labels), limits.CATEGORIES, f"categories in '{name}'")
    if not (options.as_written or options.ignore_case):
        categories.add_spelling_note(name, cells, load_log)
    column = Column(
        name,
        "binary" if len(labels) == 2 else "category",
        labels,
        options.zero_is_missing,
        aliases=get_label_keys_by_code(options.value_labels, labels, cells.exact),
        exact=cells.exact,
    )
    return Feature(column, column.read(cells).values)


def _reject_malformed_numbers(name: str, cells: Cells, distinct_count: int) -> None:
    """Raise `DataError` if a column with text cells appears to be numeric."""
    texts = sorted({key for key, text in zip(cells.keys, cells.is_text, strict=True) if text})
    if distinct_count <= FEW_VALUES or (
        len(texts) >= 3 and all(map(CODE_PATTERN.fullmatch, texts))
    ):
        return
    text_row_count = cells.counts[cells.is_text].sum()
    is_mostly_numeric = len(texts) < distinct_count / 2 or text_row_count < cells.counts.sum() / 2
    if (
        is_mostly_numeric
        or np.mean([bool(QUANTITY_PATTERN.fullmatch(text)) for text in texts]) > 0.9
    ):
        examples = format_list(f"'{text[:20]}'" for text in texts[:3])
        raise DataError(
            f"Column '{name}' looks numeric, but {text_row_count:,} of its cells hold no usable "
            f"number, such as {examples}. Correct them, list them in data.missing, or name "
            "the column in data.categorical or data.drop."
        )


def get_column_missing_codes(rows: pd.DataFrame, data: Data) -> dict[str, tuple[str, ...]]:
    """Return the column-specific codes of `data.missing`, by column name."""
    return {
        require_column(rows, name, "missing"): tuple(map(normalize_label, codes))
        for entry in data.missing
        if isinstance(entry, dict)
        for name, codes in entry.items()
    }


def require_column(rows: pd.DataFrame, name: str, key: str) -> str:
    """Return the column of `rows` that matches `name`, or raise a `DataError` for `data.<key>`."""
    column_name = find_column(rows.columns, name)
    if column_name is None:
        raise DataError(
            f"data.{key}: there is no column '{name}'. {suggest_names(name, rows.columns)}"
        )
    return str(column_name)
