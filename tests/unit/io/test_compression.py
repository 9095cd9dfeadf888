"""Compression, archives and text encodings."""

import bz2
import gzip
import lzma
import zipfile
from compression import zstd
from pathlib import Path

import pandas as pd
import pytest

from diabetes.errors import DataError
from diabetes.inference.cells import normalize_text
from diabetes.io import limits
from tests.support.helpers import make_patients
from tests.unit.io.helpers import ROWS, read_file, read_text


def test_zip_must_contain_exactly_one_table():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.write("patients.csv", "study/patients.csv")
        archive.writestr("__MACOSX/study/._patients.csv", "x")
        archive.writestr("README.txt", "About the study")
    pd.testing.assert_frame_equal(read_file("t.zip").cells, read_file("patients.csv").cells)
    with zipfile.ZipFile("t.zip", "a") as archive:
        archive.write("patients.csv", "visits.csv")
    with pytest.raises(DataError, match=r"one table, but has study/patients.csv, visits.csv"):
        read_file("t.zip")


@pytest.mark.parametrize("name", ["t.zip", "t.rds", "t.csv.gz"])
def test_decompression_stops_at_the_byte_limit(monkeypatch, name):
    monkeypatch.setattr(limits, "BYTES", 5_000)
    content = b"1,2\n" * 5_000
    if name == "t.zip":
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("t.csv", content)
    else:
        Path(name).write_bytes((lzma if name == "t.rds" else gzip).compress(content))
    with pytest.raises(DataError, match="more than 5,000 bytes when unpacked"):
        read_file(name)


@pytest.mark.parametrize(
    ("suffix", "module"), [("bz2", bz2), ("xz", lzma), ("GZ", gzip), ("gzip", gzip), ("zst", zstd)]
)
def test_format_is_the_suffix_before_the_compression_suffix(suffix, module):
    frame = make_patients(30)
    Path(f"t.parquet.{suffix}").write_bytes(module.compress(frame.to_parquet()))
    pd.testing.assert_frame_equal(read_file(f"t.parquet.{suffix}").cells, frame, check_dtype=False)


@pytest.mark.parametrize(
    "names", ["âge;Größe;Süd", "avaliação;à jeun;päivää", "kg/m²;µmol/L;°C", "ÉTÉ;£;patient\u2019s"]
)
def test_cp1252_is_decoded_with_a_note(names):
    table = read_text((names + "\n" + ROWS.replace(",", ";")).encode("cp1252"))
    assert list(table.cells) == list(map(normalize_text, names.split(";")))
    assert "data.encoding" in table.notes[0]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1251", "возраст;имт;исход"), ("cp1253", "ηλικία;βάρος;φύλο"), ("gbk", "年龄;体重;性别")],
)
def test_other_code_pages_require_data_encoding(encoding, names):
    content = (names + "\n" + ROWS.replace(",", ";")).encode(encoding)
    target = names.split(";")[-1]
    with pytest.raises(DataError, match=r"data\.encoding"):
        read_text(content, target=target)
    assert ";".join(read_text(content, target=target, encoding=encoding).cells) == names
