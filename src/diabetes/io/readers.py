"""Choosing the reader for a file's format, and translating its failures into `DataError`."""

import lzma
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from functools import partial
from pathlib import Path

import pyarrow as pa

from diabetes.errors import DataError, summarize_error
from diabetes.inference.schema import find_column
from diabetes.io import arff, compression, delimited, excel, parquet, r_data, spss_stata_sas
from diabetes.io.table import Table, from_frame
from diabetes.settings.data import Source

__all__ = ["Table", "from_frame", "read_table"]

READERS: dict[str, Callable[[bytes, Source], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data"), delimited.read_table),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), excel.read_table),
    **dict.fromkeys((".parquet", ".pq"), parquet.read_table),
    **dict.fromkeys((".rds", ".rda", ".rdata"), r_data.read_table),
    **{suffix: partial(spss_stata_sas.read_table, suffix) for suffix in spss_stata_sas.FORMATS},
    ".arff": arff.read_table,
}
UNSUPPORTED_SUFFIXES = {
    *(".json", ".pdf", ".docx", ".numbers", ".accdb", ".mdb"),
    *(".7z", ".rar", ".tar"),
}
READ_ERRORS = (
    *(OSError, EOFError, pa.ArrowException, SyntaxError),  # lxml raises SyntaxError
    *(zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile),
)


def read_table(source: Source, expected: str | None = None) -> Table:
    """Read the table at `source.path`. A file with an unknown suffix is parsed as delimited text.

    Args:
        source: The path, and the options for its sheet, encoding and header.
        expected: A column name that identifies the header row; `source.target` by default.

    Raises:
        DataError: If the file is missing, corrupt, ambiguous or too large.
    """
    source = source.model_copy(update={"target": expected or source.target})
    if source.path is None:
        raise DataError("Name the table with data.path=FILE.")
    try:
        table = _read_path(source.path, source)
    except MemoryError:
        raise DataError(
            f"{source.path} does not fit in memory. Save only the rows and columns that you need."
        ) from None
    except READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or summarize_error(error)
        raise DataError(f"Cannot read {source.path}: {reason}.") from error
    _check_code_page(table, source.target)
    return table


def _read_path(path: Path, source: Source) -> Table:
    if path.is_dir():
        return parquet.read_directory(path)
    if (suffix := compression.get_format_suffix(path)) in UNSUPPORTED_SUFFIXES:
        raise DataError(f"Cannot read {suffix} files. Save the table as CSV or xlsx.")
    with path.open("rb") as file:
        content = compression.read_decompressed(file)
    if suffix == ".zip":
        suffix, content = compression.extract_single_table(content, READERS)
    if not content:
        raise DataError(f"{path} is empty.")
    return READERS.get(suffix, delimited.read_table)(content, source)


def _check_code_page(table: Table, expected: str | None) -> None:
    """Raise if the assumed code page is the likely reason that column `expected` is absent."""
    if expected is None or compression.CODE_PAGE_NOTE not in table.notes:
        return
    is_encodable = expected.encode("cp1252", "ignore").decode("cp1252") == expected
    if not is_encodable and find_column(table.cells.columns, expected) is None:
        raise DataError(f"There is no column '{expected}'. {compression.CODE_PAGE_NOTE}")
