"""Numbers stored as text or as categories."""

import numpy as np
import pandas as pd
import pytest

from diabetes.io.table import from_frame
from tests.support.helpers import load_test_dataset, make_patients
from tests.unit.io.helpers import load_text, read_text

DECIMALS = [f"{5 + index / 10:.1f}" for index in range(40)]
INTEGERS = [str(index) for index in range(20, 60)]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x;outcome\n1.234,5;1\n2.000;0\n3,25;1\n", [1234.5, 2000, 3.25]),
        ('x,outcome\n"1,234.5",1\n"2,000",0\n3,1\n', [1234.5, 2000, 3]),
        ("x;z;outcome\n1,234;0,5;1\n2,000;1;0\n3;2;1\n", [1.234, 2, 3]),
        ("x,outcome\n1e-300,1\n+2.,0\n 3 ,1\n", [1e-300, 2, 3]),
        ("x,outcome\n1.234,1\n2.000,0\n3,1\n", [1.234, 2, 3]),
        ("x;outcome\n1\u00a0234;1\n\u22122,5;0\n1E+2;1\n", [1234, -2.5, 100]),
        ("x,outcome\n1.5,1\nx,outcome\n2.5,0\n4,1\n", [1.5, 2.5, 4]),
    ],
)
def test_decimal_marks_and_thousands_separators_are_parsed(text, values):
    assert load_text(text).cohort.X[:, 0].tolist() == values


def test_detection_limit_with_a_decimal_comma_is_normalized():
    assert read_text("crp;y\n<0,5;1\n2,5;0\n> 60;1\n").cells.crp.tolist() == ["<0.5", "2.5", ">60"]


@pytest.mark.slow_after(2)
@pytest.mark.parametrize(
    "levels",
    [
        DECIMALS,
        [*DECIMALS, "."],
        [*DECIMALS, "<5"],
        [level.replace(".", ",") for level in DECIMALS],
        list(map(float, DECIMALS)),
        [*INTEGERS, "."],
        [str(index * 7 % 401) for index in range(150)],
    ],
)
def test_measurement_stored_as_a_category_reads_as_in_csv(levels):
    frame = make_patients(400).assign(crp=np.random.default_rng(0).choice(levels, 400))
    frame.to_csv("t.csv", index=False, sep="\t")
    frame.astype({"crp": "category"}).to_parquet("t.parquet")
    cohort = load_test_dataset(path="t.parquet").cohort
    assert cohort.schema.columns[-1].kind == "number"
    np.testing.assert_array_equal(cohort.X, load_test_dataset(path="t.csv").cohort.X)


@pytest.mark.parametrize(
    "levels",
    [
        INTEGERS,
        [*INTEGERS, "Other"],
        [*DECIMALS, "V57", "?"],
        [f"{index:03}" for index in range(40)] + ["."],
        ["0.5", "1.5", "2.5", "."],
    ],
)
def test_numbered_labels_stay_a_category(levels):
    frame = pd.DataFrame({"code": pd.Categorical(levels * 10), "y": 1})
    assert from_frame(frame).cells.code.dtype == "category"
