"""SPSS, Stata and SAS files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from diabetes.errors import DataError
from tests.support.helpers import compose_settings, make_patients
from tests.unit.io.helpers import read_file, to_list


def test_spss_labels_and_declared_missing_values_are_read():
    pyreadstat.write_sav(
        pd.DataFrame(
            {"id": [13.0, 14, 15], "sex": [1, 2, 9], "pain": [0, 4, 10], "arm": [1, 2, 1]}
        ),
        "t.sav",
        column_labels={"pain": "Pain (0 to 10)", "sex": "Sex"},
        variable_value_labels={
            "sex": {1: "Male", 2: "Female"},
            "pain": {0: "None", 10: "Worst"},
            "arm": {1: "Drug", 2: "Drug"},
        },
        missing_ranges={"sex": [9]},
    )
    table = read_file("t.sav")
    assert table.as_written.id.astype(str).tolist() == ["13", "14", "15"]
    assert (table.cells.sex.dtype, to_list(table.cells.sex)) == (
        "category",
        ["Male", "Female", None],
    )
    assert table.value_labels["sex"] == {"1": "Male", "2": "Female"}
    assert (table.cells.pain.dtype, to_list(table.cells.pain)) == ("Int64", [0, 4, 10])
    assert to_list(table.cells.arm) == ["Drug (1)", "Drug (2)", "Drug (1)"]
    relabelled = table.with_labels(compose_settings("data.labels={SEX:'Sex at birth'}").data.labels)
    assert relabelled.labels == {"pain": "Pain (0 to 10)", "sex": "Sex at birth"}
    with pytest.raises(DataError, match=r"data.labels: there is no column 'pian'. Did you mean"):
        table.with_labels({"pian": "Pain"})


def test_stata_extended_missing_values_and_float32_are_read():
    pyreadstat.write_dta(
        pd.DataFrame({"sex": [1, "a", 2], "bmi": [20.5, 31.0, "b"]}),
        "t.dta",
        missing_user_values={"sex": ["a"], "bmi": ["b"]},
        variable_value_labels={"sex": {1: "Male", 2: "Female", "a": "Refused"}},
    )
    cells = read_file("t.dta").cells
    assert (to_list(cells.sex), to_list(cells.bmi)) == (["Male", None, "Female"], [20.5, 31, None])
    pd.DataFrame({"bmi": np.float32([33.6, 20])}).to_stata("t.dta", write_index=False)
    assert read_file("t.dta").cells.bmi.astype(str)[0] == "33.6"


def test_truncated_transport_file_is_rejected():
    pyreadstat.write_xport(make_patients()[["age", "bmi"]], "t.xpt")
    Path("t.xpt").write_bytes(Path("t.xpt").read_bytes()[:-1001])
    with pytest.raises(DataError, match="truncated"):
        read_file("t.xpt")


@pytest.mark.parametrize("version", [5, 8])
def test_one_data_set_of_a_transport_file_must_be_selected(version):
    frames = {
        "DM": make_patients(30)[["age", "bmi"]],
        "LB": make_patients(40)[["glucose", "age", "bmi"]],
    }
    for name, frame in frames.items():
        pyreadstat.write_xport(frame, name, table_name=name, file_format_version=version)
    library_header_size = 240
    Path("t.xpt").write_bytes(
        Path("DM").read_bytes() + Path("LB").read_bytes()[library_header_size:]
    )
    with pytest.raises(DataError, match=r"DM, LB. Choose with data.sheet"):
        read_file("t.xpt")
    for name, frame in frames.items():
        cells = read_file("t.xpt", sheet=name.lower()).cells
        pd.testing.assert_frame_equal(cells, frame, check_dtype=False)
