"""Weka's ARFF files."""

import io
import re
from dataclasses import replace

import arff
import pandas as pd

from diabetes.errors import DataError
from diabetes.io import compression, limits
from diabetes.io.table import Table, from_frame
from diabetes.settings.data import Source

ATTRIBUTE = re.compile(
    r"""(?im)^[ \t]*@attribute[ \t]+("[^"\n]*"|'(?:\\.|[^'\n])*'|[^\s{]+)[ \t]*(.*?)[ \t]*$"""
)
ROW_WEIGHT = re.compile(r"(?m),[ \t]*\{[ \t]*[\d.eE+-]+[ \t]*\}[ \t]*$")
JAVA_TO_STRFTIME = {
    "yyyy": "%Y",
    "MM": "%m",
    "dd": "%d",
    "HH": "%H",
    "mm": "%M",
    "ss": "%S",
    "'": "",
}


def read_table(content: bytes, source: Source) -> Table:
    """Read a dense or sparse ARFF file. Row weights are ignored, with a note."""
    text, notes = compression.decode_text(content, source.encoding)
    text, weight_count = ROW_WEIGHT.subn("", re.sub(r"\r\n?", "\n", text))
    if weight_count:
        notes += (f"{weight_count:,} row(s) have a weight, which is not used: each counts once.",)
    declared_types = [declared_type for _, declared_type in ATTRIBUTE.findall(text)]
    limits.check_shape(text.count("\n") - limits.COLUMNS, len(declared_types))
    try:
        parsed = arff.load(io.StringIO(ATTRIBUTE.sub(_declare_as_string, text)))
    except arff.ArffException as error:  # the library's message would quote patient data
        raise DataError(f"Line {error.line} is not valid ARFF ({type(error).__name__}).") from None
    names = [name for name, _ in parsed["attributes"]]
    frame = pd.DataFrame(parsed["data"], columns=names, dtype="str")
    for name, declared_type in zip(names, declared_types, strict=True):
        if declared_type.startswith("{"):
            frame[name] = frame[name].astype("category")
        elif declared_type.lower().startswith("date"):
            frame[name] = _parse_dates(frame[name], declared_type[len("date") :].strip())
    table = from_frame(frame)
    return replace(table, notes=notes + table.notes)


def _declare_as_string(attribute: re.Match[str]) -> str:
    """Redeclare numbers and dates as strings: liac-arff truncates integers, and rejects dates."""
    name, declared_type = attribute.groups()
    if re.match(r"(?i)(integer|real|numeric|date)\b", declared_type):
        declared_type = "string"
    return f"@attribute {name} {declared_type}"


def _parse_dates(texts: pd.Series, java_pattern: str) -> pd.Series:
    """Parse `texts` with a Java date pattern, or return them unchanged if that fails."""
    fields = "|".join(JAVA_TO_STRFTIME)
    date_format = re.sub(fields, lambda match: JAVA_TO_STRFTIME[match[0]], java_pattern.strip('"'))
    try:
        return pd.to_datetime(texts, format=date_format or "ISO8601")
    except ValueError:
        return texts
