"""R data frames."""

import numpy as np
import pandas as pd
import pytest
import rdata

from diabetes.errors import DataError
from tests.support.helpers import load_test_dataset, make_patients
from tests.unit.io.helpers import LONG_IDS, read_file, to_list


def make_r_vector(items, **attributes):
    """Return an R vector with `attributes`, as R packages set them."""
    convert = rdata.conversion.convert_python_to_r_object
    vector = convert(items)
    vector.attributes = rdata.conversion.to_r.build_r_list(
        [
            (
                rdata.conversion.ConverterFromPythonToR().convert_to_r_sym(name.removeprefix("R_")),
                value if hasattr(value, "info") else convert(np.array(value, ndmin=1)),
            )
            for name, value in attributes.items()
        ]
    )
    vector.info.attributes = True
    vector.info.object = "R_class" in attributes
    return vector


def convert_for_r(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes("str"), "string[python]"))


def test_r_classes_and_labels_are_read():
    columns = {
        "id": make_r_vector(
            np.array([LONG_IDS[0], -(2**63), LONG_IDS[2]]).view("f8"), R_class="integer64"
        ),
        "seen": make_r_vector(np.array([18263.0, np.nan, 0]), R_class="Date"),
        "stay": make_r_vector(np.array([36.0, 12, 0]), R_class="difftime", units="hours"),
        "bmi": make_r_vector(np.array([20.5, 31, 25]), label="BMI (kg/m²)"),
        "sex": make_r_vector(
            np.array([1.0, 2, 9]),
            R_class=["haven_labelled_spss", "haven_labelled"],
            labels=make_r_vector(np.array([1.0, 2]), names=["Male", "Female"]),
            na_values=9.0,
        ),
    }
    saved = rdata.conversion.convert_python_to_r_data(pd.DataFrame(0, range(3), list(columns)))
    saved.object.value = list(columns.values())
    rdata.unparser.unparse_file("t.rds", saved)
    table = read_file("t.rds")
    assert to_list(table.cells.id) == LONG_IDS
    assert to_list(table.cells.seen)[:2] == [pd.Timestamp("2020-01-02"), None]
    assert to_list(table.cells.stay) == [1.5, 0.5, 0]
    assert to_list(table.cells.sex) == ["Male", "Female", None]
    assert table.labels == {"bmi": "BMI (kg/m²)"}


def test_workspace_with_several_frames_requires_data_sheet():
    frames = {
        "old": convert_for_r(make_patients(30)),
        "new": convert_for_r(make_patients(40)),
        "seed": 1,
    }
    rdata.write_rda("t.RData", frames, compression="xz")
    with pytest.raises(DataError, match=r"old, new. Choose with data.sheet"):
        read_file("t.RData")
    assert read_file("t.RData", sheet="new").cells.shape == (40, 6)


@pytest.mark.parametrize("drop", [(), "surv"])
def test_matrix_column_is_excluded(drop):
    frame = make_patients(60)[["glucose", "age", "outcome"]]
    saved = rdata.conversion.convert_python_to_r_data(convert_for_r(frame).assign(surv=0.0))
    saved.object.value[-1] = rdata.conversion.convert_python_to_r_object(np.eye(60, 2))
    rdata.unparser.unparse_file("t.rds", saved)
    dataset = load_test_dataset(path="t.rds", drop=drop)
    assert dataset.cohort.fingerprint == load_test_dataset(frame).cohort.fingerprint
    assert "several values: surv" in dataset.notes[0]
