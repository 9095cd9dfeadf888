"""Data frames in R's .rds and .rda files, with factors, dates and haven's labels."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
lazy import rdata

from diabetes.errors import DataError
from diabetes.io import limits
from diabetes.io.table import Table, describe_nested_columns, select_member
from diabetes.io.value_labels import Variable, from_variables
from diabetes.settings.data import Source

type Converter = Callable[[Any], Any]  # from rdata's parsed node to a Python value

DAYS_PER_UNIT = {"secs": 1 / 86_400, "mins": 1 / 1_440, "hours": 1 / 24, "days": 1, "weeks": 7}
ATOMIC_TYPES = ("STR", "LGL", "INT", "REAL")


def read_table(content: bytes, source: Source) -> Table:
    """Read the file's only data frame, or the one that `source.sheet` names."""
    with warnings.catch_warnings():
        # rdata warns of every class that it does not convert, and of the missing file suffix.
        warnings.filterwarnings("ignore", "Missing constructor|Unknown file type|Wrong extension")
        try:
            parsed = rdata.parser.parse_data(content)
        except MemoryError:
            raise
        except Exception as error:  # the parser raises many exception types on a corrupt file
            raise DataError(f"Cannot read {source.path}: it is not a valid R data file.") from error
        encoding = source.encoding or parsed.extra.encoding or "utf-8"
        convert = rdata.conversion.SimpleConverter({}, default_encoding=encoding).convert
        frames = dict(_iter_frames(parsed.object, convert))
        if not frames:
            raise DataError(
                "The R file holds no data frame. Save one with saveRDS(frame, 'file.rds')."
            )
        return _convert_frame(frames[select_member(frames, source.sheet, "data frame")], convert)


def _iter_pairlist(node: Any, convert: Converter) -> Iterator[tuple[str, Any]]:
    """Yield the name and parsed node of each item in an R pairlist."""
    while node is not None and node.info.type.name == "LIST":
        yield str(convert(node.tag)), node.value[0]
        node = node.value[1]


def _get_attribute(node: Any, name: str, convert: Converter) -> list[Any]:
    attribute = dict(_iter_pairlist(node.attributes, convert)).get(name)
    return [] if attribute is None else list(np.ravel(convert(attribute)).tolist())


def _iter_frames(root: Any, convert: Converter) -> Iterator[tuple[str, Any]]:
    for name, node in list(_iter_pairlist(root, convert)) or [("", root)]:
        if "data.frame" in _get_attribute(node, "class", convert):
            yield name, node


def _convert_frame(frame: Any, convert: Converter) -> Table:
    variables = []
    nested_names = []
    row_names = _get_attribute(frame, "row.names", convert)
    if row_names and isinstance(row_names[0], str):  # often the patient id
        variables.append(Variable("", pd.Series(row_names)))
    for name, node in zip(_get_attribute(frame, "names", convert), frame.value, strict=True):
        is_matrix = _get_attribute(node, "dim", convert)[1:] not in ([], [1])
        if is_matrix or node.info.type.name not in ATOMIC_TYPES:
            nested_names.append(name)
            variables.append(Variable(name, pd.Series(dtype=float)))
        else:
            limits.check_shape(len(node.value), len(frame.value))
            variables.append(_build_variable(name, node, convert))
    return from_variables(variables, describe_nested_columns(nested_names))


def _build_variable(name: str, node: Any, convert: Converter) -> Variable:
    value_labels = {}
    if labels_node := dict(_iter_pairlist(node.attributes, convert)).get("labels"):
        codes = np.ravel(convert(labels_node)).tolist()
        labels = _get_attribute(labels_node, "names", convert)
        pairs = zip(codes, labels, strict=False)
        value_labels = {code: label for code, label in pairs if pd.notna(code)}
    label = next(iter(_get_attribute(node, "label", convert)), None)
    return Variable(name, _convert_values(node, convert), label, value_labels)


def _convert_values(node: Any, convert: Converter) -> pd.Series:
    """Convert an atomic vector according to its R class."""
    classes = _get_attribute(node, "class", convert)
    if "integer64" in classes:  # stored in the bits of doubles
        integers = np.asarray(node.value, dtype="f8").view("i8")
        return pd.Series(pd.arrays.IntegerArray(integers, integers == np.iinfo("i8").min))
    if node.info.type.name == "STR":
        values = pd.Series([convert(text) for text in node.value], dtype="str")
    elif node.info.type.name == "LGL":
        values = pd.Series(np.ma.getdata(node.value), dtype="boolean")
        values = values.mask(np.ma.getmaskarray(node.value))
    else:
        values = pd.Series(np.ma.filled(node.value.astype("f8"), np.nan))
    if "factor" in classes:
        levels = dict(enumerate(_get_attribute(node, "levels", convert), start=1))
        return values.map(levels).astype("category")
    if "Date" in classes or "POSIXct" in classes:
        unit = "D" if "Date" in classes else "s"
        return pd.to_datetime(values.where(np.isfinite(values)), unit=unit, errors="coerce")
    if "difftime" in classes:
        return values * DAYS_PER_UNIT[_get_attribute(node, "units", convert)[0]]
    if missing_range := _get_attribute(node, "na_range", convert):
        values = values.mask(values.between(*missing_range))
    return values.mask(values.isin(_get_attribute(node, "na_values", convert)))
