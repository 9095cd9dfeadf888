"""Parquet files, and the partitioned directories that Spark and Arrow write."""

import base64
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
lazy import pyarrow.dataset as ds

from diabetes.errors import DataError
from diabetes.inference.cells import normalize_label
from diabetes.io import limits
from diabetes.io.table import Table, describe_nested_columns, from_frame
from diabetes.settings.data import Source

# By default pandas converts integers with missing values to floats, which merges long ids.
NULLABLE_DTYPES = {
    pa.type_for_alias(f"{sign}int{bits}".lower()): pd.api.types.pandas_dtype(f"{sign}Int{bits}")
    for sign in ("", "U")
    for bits in (8, 16, 32, 64)
}
# These formats keep the files of deleted and updated rows. Only their log says which are current.
TRANSACTION_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
}
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_table(content: bytes, source: Source) -> Table:
    """Read one Parquet file."""
    return _read_files([pa.BufferReader(content)], {})


def read_directory(directory: Path) -> Table:
    """Read a directory's files as one table. A subdirectory such as `site=A` adds that column."""
    _reject_transactional_table(directory)
    try:
        fragments = list(ds.dataset(directory, format="parquet").get_fragments())
        for fragment in fragments:
            fragment.ensure_complete_metadata()
    except pa.ArrowInvalid:
        fragments = []
    if not fragments:
        raise DataError(
            f"{directory} is a directory, but not one of Parquet files alone. "
            "Name a file in data.path."
        )
    paths = [Path(fragment.path) for fragment in fragments]
    return _read_files(paths, _parse_partitions([path.relative_to(directory) for path in paths]))


def _reject_transactional_table(directory: Path) -> None:
    root = directory
    while "=" in root.name or root.name == "data":  # a partition, or Iceberg's data directory
        root = root.parent
    for pattern, description in TRANSACTION_LOGS.items():
        if any(root.glob(pattern)) or any(directory.rglob(pattern)):
            raise DataError(
                f"{directory} holds {description}, whose files include deleted and outdated rows. "
                "Export its current rows to Parquet or CSV, and name that in data.path."
            )


def _parse_partitions(paths: list[Path]) -> dict[str, pa.Array]:
    """Return each partition column's value for each of `paths`. Codes such as 007 stay text."""
    columns: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(paths))
    for index, path in enumerate(paths):
        for segment in path.parent.parts:
            key, equals, value = map(unquote, segment.partition("="))
            if equals:
                columns[key][index] = None if value == NULL_PARTITION else value
    arrays = {}
    for key, values in columns.items():
        distinct_values = sorted({value for value in values if value is not None})
        numbers: dict[str, str] = {}
        for value in filter(str.isdecimal, distinct_values):
            if (other := numbers.setdefault(normalize_label(value), value)) != value:
                raise DataError(
                    f"The partitions {key}={other} and {key}={value} are the same number. Merge "
                    "the two directories, or rename one if they are different values."
                )
        arrays[key] = pa.array(values, pa.string())
        if all(map(CANONICAL_INTEGER.fullmatch, distinct_values)):
            arrays[key] = arrays[key].cast(pa.int64())
    return arrays


def _read_files(files: list[Any], partitions: dict[str, pa.Array]) -> Table:
    """Concatenate `files`, checking their size before they are decompressed."""
    metadata = [pq.read_metadata(file) for file in files]
    schemas = [item.schema.to_arrow_schema() for item in metadata]
    limits.check_shape(sum(item.num_rows for item in metadata), max(map(len, schemas)))
    limits.check_bytes(sum(map(_get_stated_size, metadata)))
    nested_names = list(
        dict.fromkeys(
            field.name for schema in schemas for field in schema if pa.types.is_nested(field.type)
        )
    )
    tables = []
    text_size = 0
    for index, (file, schema) in enumerate(zip(files, schemas, strict=True)):
        fields = [field for field in schema if field.name not in nested_names]
        reader = pq.ParquetFile(file, read_dictionary=_list_dictionary_columns(metadata[index]))
        table = reader.read(
            [field.name for field in fields] if nested_names else None, use_threads=False
        )
        text_size += sum(map(_compute_decoded_size, table.columns))
        limits.check_bytes(text_size)
        table = table.cast(pa.schema(map(_replace_string_view, fields), schema.metadata))
        for name, values in partitions.items():
            if name not in schema.names:
                table = table.append_column(name, pa.repeat(values[index], len(table)))
        tables.append(table.replace_schema_metadata(schemas[0].metadata))
    combined = pa.concat_tables(tables, promote_options="permissive")
    frame = combined.to_pandas(types_mapper=NULLABLE_DTYPES.get, use_threads=False)
    for name in nested_names:
        frame[name] = float("nan")
    categories = [name for name in _list_declared_categories(metadata[0]) if name in frame]
    result = from_frame(frame.astype(dict.fromkeys(categories, "category")))
    return replace(result, notes=describe_nested_columns(nested_names) + result.notes)


def _get_stated_size(metadata: pq.FileMetaData) -> int:
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    return sum(row_group.total_byte_size for row_group in row_groups)


def _list_dictionary_columns(metadata: pq.FileMetaData) -> list[str]:
    """List the dictionary-encoded text columns, whose stated size excludes repeated values."""
    if not metadata.num_row_groups:
        return []
    columns = map(metadata.row_group(0).column, range(metadata.num_columns))
    return [
        column.path_in_schema
        for column in columns
        if column.physical_type == "BYTE_ARRAY"
        and column.has_dictionary_page
        and not any(encoding.startswith("DELTA") for encoding in column.encodings)
    ]


def _replace_string_view(field: pa.Field) -> pa.Field:
    """Arrow cannot cast a dictionary to the `string_view` type that Polars writes."""
    return field.with_type(pa.large_string()) if pa.types.is_string_view(field.type) else field


def _compute_decoded_size(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type):
        return 0
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(chunk_lengths).as_py() or 0 for chunk_lengths in lengths)


def _list_declared_categories(metadata: pq.FileMetaData) -> list[str]:
    """List the columns saved with a dictionary type. Arrow restores that type only for text."""
    if not (encoded_schema := (metadata.metadata or {}).get(b"ARROW:schema")):
        return []
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded_schema)))
    return [field.name for field in schema if pa.types.is_dictionary(field.type)]
