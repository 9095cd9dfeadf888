"""The `Table` type, and its construction from a typed frame or from a grid of text."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from diabetes.errors import DataError, format_list, suggest_names
from diabetes.inference.cells import convert_durations_to_days
from diabetes.inference.schema import find_column
from diabetes.io import header, limits, number_formats


@dataclass(frozen=True)
class Table:
    """A file's cells, and what the file declares about its columns.

    In `cells`, a declared category has pandas' `category` dtype, and holds its value labels.
    Declared text stays text, and integers with missing values have a nullable dtype.
    """

    cells: pd.DataFrame  # with numbers in Python's notation
    as_written: pd.DataFrame  # for writing the rows back
    notes: tuple[str, ...] = ()
    labels: dict[str, str] = field(default_factory=dict)  # a column's display name, with its unit
    # For each column with value labels, the label of each code, as in {"1": "Male"}.
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    # The missing-value codes and their labels, which a CSV export of the file would contain.
    missing_codes: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def with_labels(self, labels: Mapping[str, str]) -> Table:
        """Return the table with the display names in `labels`, which override the file's."""
        names = self.cells.columns
        for name in labels:
            if find_column(names, name) is None:
                raise DataError(
                    f"data.labels: there is no column '{name}'. {suggest_names(name, names)}"
                )
        overrides = {find_column(names, name): label for name, label in labels.items()}
        return replace(self, labels=self.labels | overrides)


def from_text(body: header.Body, separator: str = "") -> Table:
    """Build a table from text cells. `separator` is the column separator of a delimited file."""
    cells = number_formats.normalize_numbers(body.frame, separator)
    return Table(cells, body.frame, body.notes)


def from_frame(frame: pd.DataFrame) -> Table:
    """Build a table from a frame whose columns have names and types.

    Durations become days, a category that holds a measurement becomes text as in a CSV file, and a
    column of lists or records becomes empty.
    """
    limits.check_shape(*frame.shape)
    # A named index is often the patient id.
    index_names = [name for name in frame.index.names if name is not None and name not in frame]
    as_written = header.normalize_axes(frame.reset_index(index_names) if index_names else frame)
    cells = as_written.copy(deep=False)
    nested_names = []
    measurement_names = []
    for name, column in as_written.items():
        if column.dtype == object and not column.map(pd.api.types.is_scalar).all():
            nested_names.append(name)
            cells[name] = float("nan")
        elif column.dtype == "category" and number_formats.is_measurement(column):
            measurement_names.append(name)
            cells[name] = column.astype("str")
        else:
            cells[name] = convert_durations_to_days(column)
    notes = describe_nested_columns(nested_names)
    if measurement_names:
        notes += (
            f"Stored as categories, but read as numbers: {format_list(measurement_names, 50)}. "
            "If they are codes, name them in data.categorical.",
        )
    return Table(number_formats.normalize_numbers(cells, ""), as_written, notes)


def describe_nested_columns(names: Collection[str]) -> tuple[str, ...]:
    """Return the note for columns of lists, records or matrices, if `names` has any."""
    if not names:
        return ()
    return (
        f"Read as empty, because each cell holds several values: {format_list(names, 50)}. "
        "To use them, give each value its own column.",
    )


def select_member(names: Iterable[str], requested: str | None, noun: str) -> str:
    """Return the name of the table to read from a file that can hold several.

    Args:
        names: The file's tables; at least one.
        requested: The value of `data.sheet`.
        noun: The format's term for a table, such as "data frame".
    """
    names = list(names)
    if requested is None:
        if len(names) > 1:
            raise DataError(
                f"There are several {noun}s: {format_list(names)}. Choose with data.sheet."
            )
        return names[0]
    if (name := find_column(names, requested)) is None:
        raise DataError(f"There is no {noun} '{requested}'. {suggest_names(requested, names)}")
    return str(name)
