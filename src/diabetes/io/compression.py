"""Decompressing a file's bytes, extracting them from a zip archive, and decoding them as text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Collection
from compression import zstd
from pathlib import PurePath
from typing import IO, Any

import chardet

from diabetes.errors import DataError, format_list
from diabetes.io import limits

DECOMPRESSORS_BY_SIGNATURE: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
COMPRESSION_SUFFIX = re.compile(r"\.(?:gz|gzip|bz2|xz|zst|zstd|snappy)$")
CHUNK_SIZE = 1 << 24
# A table has too few letters to identify a code page: with cp1251 as a further candidate, chardet
# decodes about a third of Western tables as Cyrillic.
CANDIDATE_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    "cp1252",
)
CODE_PAGE_NOTE = (
    "The text was read as Western Windows text (cp1252). If its letters look wrong, set "
    "data.encoding, as in data.encoding=cp1251 for Cyrillic."
)


def get_format_suffix(path: PurePath) -> str:
    """Return the lower-case suffix that names the file format: `.csv` for `a.CSV.gz`."""
    return PurePath(COMPRESSION_SUFFIX.sub("", path.name.lower())).suffix


def read_decompressed(file: IO[bytes]) -> bytes:
    """Return the decompressed content of `file`, raising as soon as it exceeds the size limit."""
    content = _read_within_limit(file)
    for signature, open_compressed in DECOMPRESSORS_BY_SIGNATURE.items():
        if re.match(signature, content):
            return _read_within_limit(open_compressed(io.BytesIO(content)))
    return content


def _read_within_limit(file: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(CHUNK_SIZE):
        content.write(chunk)
        limits.check_bytes(content.tell())
    return content.getvalue()


def extract_single_table(content: bytes, suffixes: Collection[str]) -> tuple[str, bytes]:
    """Return the format suffix and content of the only zip member with one of `suffixes`."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        formats = {
            name: get_format_suffix(PurePath(name))
            for name in archive.namelist()
            if not name.endswith("/") and not PurePath(name).name.startswith(".")
        }
        names = [name for name, suffix in formats.items() if suffix in suffixes]
        names = [name for name in names if formats[name] != ".txt"] or names  # skip a README
        if len(names) != 1:
            raise DataError(
                f"The archive must hold one table, but has {format_list(names) or 'none'}. "
                "Unzip it, and name the table with data.path."
            )
        try:
            member = archive.open(names[0])
        except RuntimeError:  # also the base of NotImplementedError
            raise DataError(
                "The archive has a password, or an unsupported compression. Unzip it first."
            ) from None
        return formats[names[0]], read_decompressed(member)


def decode_text(content: bytes, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    """Return the text, and a note if its code page was assumed.

    Args:
        content: The file's bytes.
        encoding: The value of `data.encoding`. If None, the encoding is detected.
    """
    codec = encoding or chardet.detect(
        content, max_bytes=len(content), include_encodings=CANDIDATE_ENCODINGS
    ).get("encoding")
    try:
        text = content.decode(codec or "undefined")
    except (UnicodeError, LookupError) as error:
        raise DataError(
            "The file is not UTF-8, UTF-16 or Western Windows text, or data.encoding is wrong. "
            "Name its encoding, as in data.encoding=cp1251, or save it as xlsx."
        ) from error
    is_assumed = not encoding and codec == "Windows-1252" and not content.isascii()
    return text, (CODE_PAGE_NOTE,) if is_assumed else ()
