"""SPSS, Stata and SAS files, with their labels, missing-value codes and date formats."""

import io
import re
from typing import Any, NamedTuple

import pandas as pd
lazy import pyreadstat

from diabetes.errors import DataError, summarize_error
from diabetes.io import date_formats, limits
from diabetes.io.table import Table, select_member
from diabetes.io.value_labels import Variable, from_variables
from diabetes.settings.data import Source


class FileFormat(NamedTuple):
    function_name: str  # in pyreadstat
    date_formats: dict[str, date_formats.Converter]


FORMATS = {
    ".sav": FileFormat("read_sav", date_formats.SPSS_FORMATS),
    ".zsav": FileFormat("read_sav", date_formats.SPSS_FORMATS),
    ".dta": FileFormat("read_dta", date_formats.STATA_FORMATS),
    ".sas7bdat": FileFormat("read_sas7bdat", date_formats.SAS_FORMATS),
    ".xpt": FileFormat("read_xport", date_formats.SAS_FORMATS),
}

XPORT_RECORD_SIZE = 80

XPORT_MEMBER_HEADER = re.compile(rb"HEADER RECORD\*{7}(MEMBER|MEMBV8)  HEADER RECORD!{7}")

XPORT_NAME_OFFSET = 2 * XPORT_RECORD_SIZE + 8  # from the member header

XPORT_NAME_SIZES = {b"MEMBER": 8, b"MEMBV8": 32}


def read_table(suffix: str, content: bytes, source: Source) -> Table:
    """Read `content` in the format that `suffix`, a key of `FORMATS`, names."""
    if suffix == ".xpt":
        content = _extract_xport_member(content, source)
    frame, metadata = _read_frame(FORMATS[suffix].function_name, content, source)
    variables = [_build_variable(frame[name], metadata, suffix) for name in frame]
    notes = [
        f"'{name}' holds dates in a Stata business calendar, which is not in the file, so it is "
        "read as a number. Convert it with dofb(), or name it in data.drop."
        for name, display_format in metadata.original_variable_types.items()
        if re.match("%-?tb", display_format or "")
    ]
    return from_variables(variables, notes)


def _extract_xport_member(content: bytes, source: Source) -> bytes:
    """Return a transport file with one data set: ReadStat parses any later ones as rows."""
    if len(content) % XPORT_RECORD_SIZE:  # the format's only evidence of truncation
        raise DataError(f"Cannot read {source.path}: it is truncated, or is not a SAS file.")
    headers = [
        match
        for match in XPORT_MEMBER_HEADER.finditer(content)
        if match.start() % XPORT_RECORD_SIZE == 0
    ]
    if len(headers) < 2:
        return content
    ends = [*(match.start() for match in headers[1:]), len(content)]
    spans = {}
    for match, end in zip(headers, ends, strict=True):
        name_start = match.start() + XPORT_NAME_OFFSET
        name = content[name_start : name_start + XPORT_NAME_SIZES[match[1]]]
        name_text = name.decode("latin-1").strip(" \0")
        if name_text in spans:
            raise DataError(f"Cannot read {source.path}: two data sets are named {name_text}.")
        spans[name_text] = slice(match.start(), end)
    library_header = content[: headers[0].start()]
    return library_header + content[spans[select_member(spans, source.sheet, "data set")]]


def _read_frame(function_name: str, content: bytes, source: Source) -> tuple[pd.DataFrame, Any]:
    read_file = getattr(pyreadstat, function_name)
    # pyreadstat converts only some date formats, and wraps durations at 24 hours.
    options: dict[str, Any] = {"encoding": source.encoding, "disable_datetime_conversion": True}
    if function_name == "read_sav":
        options["user_missing"] = True
    try:
        _, metadata = read_file(io.BytesIO(content), metadataonly=True, **options)
        limits.check_shape(metadata.number_rows or 0, metadata.number_columns)
        # Some files do not state their row count. One row over the limit suffices to reject them.
        row_limit = min(limits.ROWS, limits.CELLS // max(1, metadata.number_columns)) + 1
        frame, metadata = read_file(io.BytesIO(content), row_limit=row_limit, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise DataError(
            f"Cannot read {source.path}: {summarize_error(error)}. If the file is intact, name the "
            "encoding of its text, as in data.encoding=cp1252."
        ) from error
    return frame, metadata


def _build_variable(values: pd.Series, metadata: Any, suffix: str) -> Variable:
    name = str(values.name)
    label = metadata.column_names_to_labels.get(name)
    storage_type = metadata.readstat_variable_types[name]
    value_labels = metadata.variable_value_labels.get(name, {})
    missing_codes = []
    if suffix == ".dta":  # pyreadstat returns the missing values .a to .z as bare letters
        value_labels = {
            f".{code}" if isinstance(code, str) else code: text
            for code, text in value_labels.items()
        }
        missing_codes = [code for code in value_labels if isinstance(code, str)]
    for bounds in metadata.missing_ranges.get(name, ()):
        low, high = bounds["lo"], bounds["hi"]
        candidates = {low, high, *value_labels, *values.dropna().unique().tolist()}
        missing_codes += sorted(code for code in candidates if low <= code <= high)
    display_format = metadata.original_variable_types.get(name)
    convert = date_formats.find_converter(FORMATS[suffix].date_formats, display_format)
    if convert and storage_type != "string":
        numbers = values.mask(values.isin(missing_codes)).astype(float)
        return Variable(name, convert(numbers), label)
    if storage_type == "float" and values.dtype.kind == "f":
        values = values.astype("float32")  # otherwise 33.6 is printed as 33.599998
    return Variable(name, values, label, value_labels, missing_codes)
