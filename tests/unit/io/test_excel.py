"""Excel workbooks."""

import re
import zipfile
from datetime import timedelta

import openpyxl
import pandas as pd
import pytest

from diabetes.errors import DataError
from diabetes.io import limits
from tests.support.helpers import load_test_dataset, make_patients
from tests.unit.io.helpers import read_file


def make_workbook(rows, merged=(), corner="A1"):
    book = openpyxl.Workbook()
    start = book.active[corner]
    for row_offset, row in enumerate(rows):
        for column_offset, value in enumerate(row):
            book.active.cell(start.row + row_offset, start.column + column_offset, value)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


def write_with_percent_cells(values, percent_indices, number_format="0.0%"):
    rows = [["Export"], ["age", "hba1c"], *([50 + index, v] for index, v in enumerate(values))]
    book = make_workbook(rows, corner="B2")
    for index in percent_indices:
        book.active.cell(index + 4, 3).number_format = number_format
    book.save("t.xlsx")


def write_with_formulas(stored_value):
    """Write a formula column whose cells hold `stored_value`, with ROW as the row number."""
    frame = make_patients(60).assign(ratio="=A2/B2")
    frame.to_excel("source.xlsx", index=False)
    with zipfile.ZipFile("source.xlsx") as source, zipfile.ZipFile("t.xlsx", "w") as output:
        for name in source.namelist():
            content = re.sub(
                r'(<c r="G(\d+)"[^>]*><f>A2/B2</f>)(?:<v ?/>|<v></v>)',
                lambda match: match[1] + stored_value.replace("ROW", match[2]),
                source.read(name).decode(),
            )
            output.writestr(name, content)


def test_merged_cells_are_filled_and_hidden_sheets_ignored():
    rows = [
        ["Clinic export"],
        ["id", "Blood", None, "Person", "stay"],
        [None, "hdl", "urate", "age", None],
        [7, 50, 5.5, 61, timedelta(hours=36)],
        [None, 52, 5.1, 62, timedelta(days=2)],
        [8, 40, 6.5, 45, timedelta(days=1)],
    ]
    book = make_workbook(rows, ["B3:F3", "B4:B5", "C4:D4", "F4:F5", "B6:B7"], corner="B3")
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.save("t.xlsx")
    for keys in ({}, {"header": 5}, {"sheet": "Sheet Copy"}):
        cells = read_file("t.xlsx", **keys).cells
        assert list(cells) == ["id", "hdl", "urate", "age", "stay"]
        assert (cells.id.tolist(), cells.stay.tolist()) == (["7", "7", "8"], ["1.5", "2", "1"])


def test_outlying_cell_does_not_expand_the_grid(monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 100)  # the empty rows between are never kept
    book = make_workbook([["x", "y"], [1, 0], [2, 1]])
    book.active["B100000"] = " "
    book.save("t.xlsx")
    assert read_file("t.xlsx").cells.shape == (2, 2)
    book.active["XFD1048576"] = "x"
    book.save("t.xlsx")
    with pytest.raises(DataError, match="a cell far outside its table"):
        read_file("t.xlsx")


def test_one_of_several_sheets_must_be_selected():
    with pd.ExcelWriter("t.xlsx") as book:
        for rows in (50, 60):
            make_patients(rows).to_excel(book, sheet_name=f"Year {rows}", index=False)
    with pytest.raises(DataError, match=r"Year 50, Year 60. Choose with data.sheet"):
        load_test_dataset(path="t.xlsx")
    assert len(load_test_dataset(path="t.xlsx", sheet="year 60").cohort) == 60


@pytest.mark.parametrize("number_format", ["0%", "0.00%", "0.0%", "0.0\\ %"])
def test_percent_cells_take_the_scale_of_unformatted_cells(number_format):
    write_with_percent_cells([5.5, 0.061, 7, 0.057, None], [1, 3, 4], number_format)
    table = read_file("t.xlsx")
    assert table.cells.hba1c.tolist() == ["5.5", "6.1", "7", "5.7", ""]
    assert "2 cell(s) have a percent format" in table.notes[-1]


@pytest.mark.parametrize(
    ("values", "percent_indices", "number_format"),
    [
        ([0.055, 0.061, 0.07], [0, 1, 2], "0.0%"),
        ([0.055, 0.061, 0.07], [1], "0.0%"),
        ([55, 0.5, 70], [1], '0.0"%"'),
    ],
)
def test_cells_on_one_scale_are_unchanged(values, percent_indices, number_format):
    write_with_percent_cells(values, percent_indices, number_format)
    assert read_file("t.xlsx").cells.hba1c.astype(float).tolist() == values


def test_percent_cells_on_an_unclear_scale_are_rejected():
    write_with_percent_cells([3, 0.4, 4], [1])
    with pytest.raises(DataError, match=r"'hba1c' mixes .* row 5"):
        read_file("t.xlsx")


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("stored_value", ["", "<v/>", "<v>0</v>"])
def test_formulas_without_a_value_are_rejected_unless_unused(stored_value):
    write_with_formulas(stored_value)
    with pytest.raises(DataError, match=r"'ratio' has 60 formula.* row 2"):
        load_test_dataset(path="t.xlsx")
    assert len(load_test_dataset(path="t.xlsx", drop="Ratio").cohort) == 60
    assert len(load_test_dataset(path="t.xlsx", predictors=["age", "bmi"]).cohort) == 60


def test_formulas_with_a_value_are_read():
    write_with_formulas("<v>ROW</v>")
    assert read_file("t.xlsx").cells.ratio.tolist() == [str(row) for row in range(2, 62)]


def test_formulas_in_a_totals_row_are_ignored():
    rows = [["id", "x"], *([f"P{index}", index] for index in range(20)), ["Total", "=SUM(B2:B21)"]]
    make_workbook(rows).save("t.xlsx")
    assert read_file("t.xlsx").cells.shape == (20, 2)
