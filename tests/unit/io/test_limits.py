"""Limits on a table's size."""

from pathlib import Path

import pytest

from diabetes.errors import DataError
from diabetes.io import limits
from diabetes.preprocessing.encoding import make_encoder
from tests.support.helpers import load_test_dataset, make_patients


@pytest.mark.parametrize(
    ("limit", "value", "name", "unit"),
    [
        ("ROWS", 100, "t.csv", "rows"),
        ("ROWS", 100, "t.parquet", "rows"),
        ("COLUMNS", 3, "t.csv", "columns"),
        ("CATEGORIES", 2, "t.csv", "categories in 'site'"),
        ("BYTES", 5000, "t.csv.gz", "bytes when unpacked"),
        ("BYTES", 20_000, "t.xlsx", "bytes when unpacked"),
    ],
)
def test_table_beyond_a_limit_is_rejected(monkeypatch, limit, value, name, unit):
    writer = {".parquet": "to_parquet", ".xlsx": "to_excel"}.get(Path(name).suffix, "to_csv")
    getattr(make_patients(), writer)(name, index=False)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(DataError, match=f"more than {value:,} {unit}"):
        load_test_dataset(path=name)


def test_cell_limit_counts_one_hot_columns(monkeypatch):
    frame = make_patients(400).assign(ward=[f"ward {n % 20}x" for n in range(400)])
    cohort = load_test_dataset(frame).cohort
    cells = make_encoder(cohort.schema, None).fit_transform(cohort.X).size
    monkeypatch.setattr(limits, "CELLS", cells // 2)
    load_test_dataset(frame)
    monkeypatch.setattr(limits, "CELLS", cells // 2 - 1)
    with pytest.raises(DataError, match="cells once each label has a column"):
        load_test_dataset(frame)
