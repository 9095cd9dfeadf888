"""A text file reads the same in every dialect, or the error names the cause."""

import gzip
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from diabetes.errors import DataError
from tests.support.helpers import load_test_dataset, make_patients, run_evaluation
from tests.unit.io.helpers import ROWS, load_text, read_text

DIALECT = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|.", ",,"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "missing_text": st.sampled_from(["", "NA", "N/A", "?", "."]),
        "suffix": st.sampled_from([".csv", ".tsv", ".txt", ".csv.gz", ".CSV"]),
        "title": st.sampled_from(["", "Clinic export, 2026; draft\n\n", "Études{0}{0}{0}\n"]),
        **dict.fromkeys(
            ["upper_case", "pad", "empty_rows", "row_numbers", "header"], st.booleans()
        ),
    }
)


def save_and_load(
    frame,
    marks,
    encoding,
    newline,
    missing_text,
    suffix,
    title,
    upper_case,
    pad,
    empty_rows,
    row_numbers,
    header,
):
    frame = frame.copy()
    for name in ("smoker", "site", "outcome"):
        frame.loc[::2, name] = frame[name].str.upper() if upper_case else frame[name]
        frame.loc[::3, name] = " " + frame[name] + " " if pad else frame[name]
    frame.columns = [f" {name.upper()} " if upper_case else name for name in frame]
    separator, decimal = marks
    text = frame.to_csv(
        sep=separator, decimal=decimal, na_rep=missing_text, index=row_numbers, header=header
    )
    lines = text.splitlines()
    if empty_rows:
        lines[7:7] = ["", separator * lines[-1].count(separator), "  "]
    content = (
        (title.format(separator) + "\n".join(lines) + "\n").replace("\n", newline).encode(encoding)
    )
    path = Path(f"saved{suffix}")
    path.write_bytes(gzip.compress(content) if suffix.endswith("gz") else content)
    return load_test_dataset(path=path, target="outcome" if header else f"column_{6 + row_numbers}")


@cache
def get_clean_fingerprint(seed):
    return load_test_dataset(make_patients(60, seed)).cohort.fingerprint


@pytest.fixture(scope="module")
def model():
    return run_evaluation(make_patients(), "model=logreg", "tuning=none").model


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=120)
@given(dialect=DIALECT, seed=st.integers(0, 5))
def test_dialect_changes_neither_fingerprint_nor_predictions(model, dialect, seed):
    frame = make_patients(60, seed)
    saved = save_and_load(frame, **dialect).cohort
    assert saved.fingerprint == get_clean_fingerprint(seed)
    assert saved.rows.tolist() == list(range(60))
    assert (model.score(saved.X)[1] == model.predict_proba(frame)[:, 1]).all()


def test_named_encoding_is_used():
    table = read_text(("płeć,z,y\n" + ROWS).encode("cp1250"), encoding="cp1250")
    assert (table.cells.columns[0], table.notes) == ("płeć", ())


@pytest.mark.parametrize("cell", ["seen\n1,2,3,4,5,6", "a;b;c;d;a", "1;2;3;4;5", 'a|b\t"c"'])
@pytest.mark.parametrize("column_index", [0, 2])
def test_line_breaks_and_separators_inside_cells_are_kept(cell, column_index):
    frame = pd.DataFrame({"x": [f"{n}.5" for n in range(120)], "y": ["0", "1"] * 60})
    frame.insert(column_index, "note", cell)
    pd.testing.assert_frame_equal(read_text(frame.to_csv(index=False)).cells, frame)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n\n", "no rows with two or more columns"),
        ("x,z,outcome\n", "header but no rows"),
        ("x,x ,outcome\n" + ROWS, "share a name: x. .*data.header"),
        ("x,z,outcome\n" + ROWS + "987.25,1\n", "Line 32 has 2 cells, but the table has 3"),
        ("x,z,outcome\n987.25,1,1,1\n" + ROWS, "has 4 cells"),
        ("x,z,outcome\n987.25,1\n" + ROWS, "Line 2 has 2 cells"),
        ("x,z,outcome\n" + ROWS + '987.25,1,"1\n' + ROWS, "unclosed quote"),
        ("x,z,outcome\n" + ROWS + '987.25,"1,1\n' + ROWS + '3,"1,1\n', "Line 32 has an unclosed"),
        ("x,z,outcome\n" + ROWS + '987.25,",1\n4,5,0\n3,",1\n', "Line 32 has an unclosed"),
        ("x,z,result\n7,,outcome\n" + ROWS, "is in row 2.*set data.header=2"),
        ("x,z,outcome\n" + ROWS + "5?,1,1\n", r"'x' looks numeric, but 1 of .* '5\?'"),
        ("x,z,outcome\n" + ROWS + "inf,1,1\n", "'x' looks numeric"),
        ("x;outcome\n1,234;1\n2,000;0\n987;1\n", "1,234 could hold a decimal mark or a thousands"),
        ("x,z,outcome\n" + ROWS.replace("\n", ",\n") + "987.25,1,1,recheck\n", "line 32 has 4"),
        ("x,z,result\n" + ROWS, "no column 'outcome'. Choose from: x, z, result"),
        (bytes(range(256)) * 9, "is not UTF-8"),
    ],
)
def test_invalid_files_are_rejected_without_quoting_a_row(text, message):
    with pytest.raises(DataError, match=message) as caught:
        load_text(text)
    assert "987" not in str(caught.value)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    notes=st.lists(st.text('a ,;|\t"\n\r', max_size=8), min_size=1, max_size=4),
    separator=st.sampled_from([",", ";", "\t", "|", " ", ", ", "   "]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
@example(notes=['said, "no"', "a  b", "a\r\nb", "a \n b"], separator=", ", newline="\r\n")
@example(notes=['said, "no"', "a  b", "a\r\nb", "a \n b"], separator=" ", newline="\n")
def test_quoted_cells_keep_their_text(notes, separator, newline):
    expected = [f"x{note}x".replace("\r\r", "\r") for note in notes] * 30
    lines = [
        separator.join([f"{index}.5", '"' + note.replace('"', '""') + '"', str(index % 2)])
        for index, note in enumerate(expected)
    ]
    table = read_text(newline.join([separator.join(["x", "note", "y"]), *lines, ""]))
    assert table.as_written.note.tolist() == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
def test_errors_count_lines_with_any_line_ending(newline):
    text = "Title\n\nx,z,outcome\n" + ROWS + "9,1\n"
    with pytest.raises(DataError, match="Line 34 has 2 cells"):
        read_text(text.replace("\n", newline))
