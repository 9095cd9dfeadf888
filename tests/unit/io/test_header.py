"""Header detection."""

import pytest

from diabetes.errors import DataError
from tests.unit.io.helpers import ROWS, load_text, read_text

NAMES = "bmi,waist,age,sex,y"


PATIENT_ROWS = "".join(
    f"{20 + i / 2},{80 + i},{40 + i % 9},{'FM'[i % 2]},{i % 3 // 2}\n" for i in range(30)
)


QUESTION_ROW = ",".join(f"What is the patient's {name}?" for name in NAMES.split(","))


def test_trailing_commas_totals_numeric_names_and_multiple_answers_are_read():
    clean = load_text("x,z,outcome\n" + ROWS).cohort.fingerprint
    for text in (
        "x,z,outcome\n" + ROWS.replace("\n", ",\n"),
        "x,z,outcome\n" + ROWS + "Total,85,15\n",
        "30,60,outcome\n" + ROWS,
    ):
        assert load_text(text).cohort.fingerprint == clean
    answers = load_text("x,z,outcome\n" + ROWS + '0.5,"1,2",1\n').cohort.schema.columns[1]
    assert (answers.kind, answers.rare_proportion > 0) == ("category", True)


@pytest.mark.parametrize(
    ("preamble", "names"),
    [
        (f"1,2,3,4,5\n{NAMES}", NAMES),
        (f"{NAMES}\n1,2,3,4,5", NAMES),
        (f"{NAMES}\n101,102,103,104,105", NAMES),
        (f"Export, ward 3, March, draft, not final, private\n{NAMES}", NAMES),
        (f"101,205,7,8,30\n{NAMES}", NAMES),
        (f"{NAMES}\nkg/m2,cm,years,,0/1", NAMES),
        (f"{NAMES}\n,(cm),,,", NAMES),
        (f"kg/m2,cm,years,,\n{NAMES}", NAMES),
        (f"{NAMES}\n{QUESTION_ROW}", NAMES),
        (f"{QUESTION_ROW}\n{NAMES}", NAMES),
        (f"Clinic export\n\n{NAMES}\n{QUESTION_ROW}\nkg/m2,cm,years,,", NAMES),
        ("Body,,Person,,y\nbmi,waist,age,sex,", NAMES),
        ("Body,,age,sex,y\nbmi,waist,,,", NAMES),
        ("Before,,After,,y\na,b,a,b,", "Before a,Before b,After a,After b,y"),
        ("b,B,age,sex,y", "b,B,age,sex,y"),
        ("0,1,2,3,4", "0,1,2,3,4"),
    ],
)
def test_rows_adjacent_to_the_header_are_skipped(preamble, names):
    table = read_text(f"{preamble}\n{PATIENT_ROWS}").cells
    assert ",".join(table) == names
    assert table.to_csv(index=False, header=False, lineterminator="\n") == PATIENT_ROWS


@pytest.mark.parametrize(
    "first_row",
    ["refused,refused,refused,F,", "<15,>150,,,", "?,?,?,X,1", "1,2,3,F,0", "NA,NA,NA,,"],
)
def test_unusual_first_row_is_kept(first_row):
    assert len(read_text(f"{NAMES}\n{first_row}\n{PATIENT_ROWS}").cells) == 31


@pytest.mark.parametrize("first_row", ["P0,pending,pending,,,", "Smith,pending,,,,"])
def test_first_row_with_only_an_id_is_kept(first_row):
    rows = "".join(f"P{n + 1},{line}\n" for n, line in enumerate(PATIENT_ROWS.split()))
    assert len(read_text(f"id,{NAMES}\n{first_row}\n{rows}").cells) == 31


@pytest.mark.parametrize("other", ["A,B,C,D,E", "kg/m2,cm,years,F/M,0/1"])
def test_header_candidate_with_the_target_is_preferred(other):
    for preamble in (f"{other}\n{NAMES}", f"{NAMES}\n{other}"):
        table = read_text(f"{preamble}\n{PATIENT_ROWS}", target="y").cells
        assert (",".join(table), len(table)) == (NAMES, 30)


def test_question_row_is_skipped_in_a_table_without_numbers():
    answers = "yes,no,F\nno,no,M\nno,yes,M\n" * 9
    assert len(read_text(f"a,b,sex\nThirsty?,Tired?,Your sex?\n{answers}").cells) == 27


def test_data_header_selects_the_header_row():
    text = f"Export\n\n{NAMES}\nq1,q2,q3,q4,q5\n{PATIENT_ROWS}"
    for row, names in ((3, NAMES), (4, "q1,q2,q3,q4,q5")):
        table = read_text(text, header=row).cells
        assert (",".join(table), len(table)) == (names, 30)
    assert len(read_text(f"{NAMES}\n2019,2020,1,,\n{PATIENT_ROWS}", header=[1, 2]).cells) == 30
    years = read_text(
        f"2019,2020,2021,2022,y\n{PATIENT_ROWS.replace('F', '1').replace('M', '2')}", header=1
    )
    assert years.cells.columns[0] == "2019"
    assert read_text(f"{NAMES}\n{PATIENT_ROWS}", header=False).cells.column_1.tolist()[:2] == [
        "bmi",
        "20.0",
    ]
    with pytest.raises(DataError, match=r"data.header=2, but that row is empty"):
        read_text(text, header=2)
    with pytest.raises(ValueError, match="counting from 1"):
        read_text(text, header=0)
