"""Weka's ARFF files."""

from pathlib import Path

import pandas as pd

from tests.unit.io.helpers import LONG_IDS, read_file, to_list


def test_arff_types_dates_weights_and_sparse_rows_are_read():
    Path("t.arff").write_text(
        "@relation r\n@attribute\tid numeric\n@ATTRIBUTE 'uric acid' INTEGER\n"
        '@attribute race {1,2,3}\n@attribute seen date "dd MM yyyy"\n@data\n'
        "123456789012345678,5.5,3,'02 01 2020', {2.5}\n?,4,1,?\n{0 123456789012345679,2 2,3 ?}\n"
    )
    table = read_file("t.arff")
    assert to_list(table.cells.id) == [None if item is None else str(item) for item in LONG_IDS]
    assert table.cells["uric acid"].astype(float).tolist() == [5.5, 4, 0]
    assert table.cells.race.dtype == "category"
    assert table.cells.seen[0] == pd.Timestamp("2020-01-02")
    assert "1 row(s) have a weight" in table.notes[0]
