"""Conversion of the inputs that Python callers and MLflow's server pass to a data frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .schema import Schema, SchemaError


def as_frame(rows: Any, schema: Schema) -> pd.DataFrame:
    """Return `rows` as a data frame. Unnamed values must be in the column order of `schema`.

    Raises:
        SchemaError: `rows` are not tabular, or have the wrong number of unnamed values.
    """
    if isinstance(rows, pd.DataFrame):
        return rows
    names = [column.name for column in schema.columns]
    try:
        frame = _build_frame(_unwrap_scalars(rows), names)
    except TypeError, ValueError:
        frame = None
    if frame is None or any(
        np.any(column.map(np.ndim)) for _, column in frame.items() if column.dtype == object
    ):
        raise SchemaError(
            "Give the model a table with column names, records, or rows of exactly "
            f"{len(names)} values in this order: {', '.join(names)}."
        )
    return frame


def _build_frame(rows: Any, names: list[str]) -> pd.DataFrame:
    if isinstance(rows, pd.Series):
        if names == [rows.name]:
            return rows.to_frame()
        rows = rows.tolist() if pd.api.types.is_integer_dtype(rows.index) else rows.to_dict()
    if isinstance(rows, Mapping):
        return pd.DataFrame(rows if any(map(np.ndim, rows.values())) else [rows])
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return pd.DataFrame(rows)
    if len(rows) and all(isinstance(row, Mapping | pd.Series) for row in rows):
        return pd.DataFrame(list(rows))
    values = rows if isinstance(rows, np.ndarray) else np.array(rows, dtype=object)
    is_one_row = values.ndim == 1 and len(names) > 1
    return pd.DataFrame(values[None] if is_one_row else values, columns=names)


def _unwrap_scalars(value: Any) -> Any:
    """Return `value` with its 0-dimensional arrays, which MLflow's server creates, as scalars."""
    if isinstance(value, Mapping):
        return {key: _unwrap_scalars(item) for key, item in value.items()}
    if isinstance(value, list) or (
        isinstance(value, np.ndarray) and value.dtype == "O" and value.ndim
    ):
        return [_unwrap_scalars(item) for item in value]
    return value.item() if isinstance(value, np.ndarray) and not value.ndim else value
