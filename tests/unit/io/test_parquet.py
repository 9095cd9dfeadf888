"""Parquet files and partitioned directories."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from diabetes.errors import DataError
from tests.support.helpers import load_test_dataset, make_patients
from tests.unit.io.helpers import LONG_IDS, read_file, to_list


def write_partitions(*names):
    for index, name in enumerate(names):
        Path("export", name).mkdir(parents=True)
        pd.DataFrame({"x": [index], "y": [1]}).to_parquet(f"export/{name}/part.parquet")


def test_parquet_keeps_categories_long_ids_and_durations():
    columns = {
        "id": pa.array(LONG_IDS),
        "race": pa.array([1, 5, 3]).dictionary_encode(),
        "code": pa.array(["007", "7", "7.0"], pa.string_view()),
        "stay": [timedelta(hours=36), None, timedelta(days=2)],
    }
    pq.write_table(pa.table(columns), "t.parquet")
    cells = read_file("t.parquet").cells
    assert to_list(cells.id) == LONG_IDS
    assert (cells.race.dtype, to_list(cells.race)) == ("category", [1, 5, 3])
    assert (cells.code.dtype, to_list(cells.code)) == ("str", ["007", "7", "7.0"])
    assert to_list(cells.stay) == [1.5, None, 2]


def test_parquet_directory_is_one_table():
    frame = make_patients(60).sort_values("site", kind="stable", ignore_index=True)
    frame.to_parquet("export", partition_cols=["site"])
    Path("export/_SUCCESS").touch()
    cells = read_file("export").cells.sort_values("site", kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(cells[frame.columns], frame, check_dtype=False)
    with pytest.raises(DataError, match="not one of Parquet files"):
        read_file(".")


@pytest.mark.parametrize("declared", [True, False])
def test_size_limit_counts_decoded_dictionaries(declared):
    notes = pa.DictionaryArray.from_arrays(np.zeros(20_000, "i4"), ["x" * 400_000])  # 8 GB
    pq.write_table(pa.table({"note": notes}), "t.parquet", store_schema=declared)
    with pytest.raises(DataError, match="bytes when unpacked"):
        read_file("t.parquet")


def test_partition_values_keep_their_text():
    write_partitions(
        "site=007/year=2019", "site=08/year=2020", "site=A%2FB/year=__HIVE_DEFAULT_PARTITION__"
    )
    cells = read_file("export").cells
    assert to_list(cells.site) == ["007", "08", "A/B"]
    assert to_list(cells.year) == [2019, 2020, None]


def test_partitions_that_are_the_same_number_are_rejected():
    write_partitions("site=01", "site=1")
    with pytest.raises(DataError, match="site=01 and site=1"):
        read_file("export")


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/0", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("path", ["export", "export/site=A", "."])
def test_table_with_a_transaction_log_is_rejected(log, path):
    write_partitions("site=A")
    Path("export", log).parent.mkdir()
    Path("export", log).touch()
    with pytest.raises(DataError, match="deleted and outdated rows"):
        read_file(path)


def test_nested_columns_are_empty_and_named():
    frame = make_patients(60).assign(codes=[["a", "b"]] * 60, visit=[{"n": 1}] * 60)
    frame.to_parquet("t.parquet")
    expected = load_test_dataset(make_patients(60)).cohort.fingerprint
    for dataset in (load_test_dataset(path="t.parquet", drop="codes"), load_test_dataset(frame)):
        assert dataset.cohort.fingerprint == expected
        assert "several values: codes, visit" in dataset.notes[0]
