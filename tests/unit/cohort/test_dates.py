"""Recognizing date columns, and repairing days and months that a spreadsheet swapped."""

from datetime import datetime

import pandas as pd
import pytest

from diabetes.cohort.dates import is_date, read_dates
from diabetes.errors import ConfigError, DataError
from diabetes.inference.cells import Cells
from tests.support.cohorts import make_dated_visits
from tests.support.helpers import load_test_dataset

DATES = pd.date_range("2021-01-01", "2021-06-30", freq="2D")


def to_cells(values):
    return Cells.from_series(pd.Series(list(values)))


SAMPLE_DATES = pd.Series(pd.to_datetime(["2019-03-04", "2019-12-25", "2021-01-02", "2020-11-13"]))


def parse_to_iso(values, order=None):
    return read_dates("seen", Cells.from_series(pd.Series(values)), order).astype(str).tolist()


@pytest.mark.parametrize(
    "date_format",
    [
        *(
            "%Y-%m-%d",
            "%Y%m%d",
            "%d.%m.%y",
            "%m/%d/%Y %H:%M",
            "%d%b%Y",
            "%Y-%b-%d",
            "%Y년 %m월 %d일",
        ),
        *("%a %b %d %H:%M:%S %Y", "%dth of %B, %Y", "%A, %B %d, %Y", "%a %d/%m/%Y"),
    ],
)
def test_recognized_date_is_also_parsed(date_format):
    cells = to_cells(day.strftime(date_format) for day in DATES)
    assert is_date("x", cells)
    assert (read_dates("x", cells) == DATES.to_numpy()).all()


@pytest.mark.parametrize("text", ["5. März 2020", "5 de marzo de 2020", "5 mars 2020", "05-mrt-20"])
def test_month_names_in_other_languages_are_parsed(text):
    assert is_date("x", to_cells([text]))
    assert str(read_dates("x", to_cells([text]))[0]) == "2020-03-05"


@pytest.mark.parametrize(
    "text", ["Mar-20", "2020-03", "3/2020", "2020Q1", "5-Jan", "5 stycznia 2020", "1895-02-03"]
)
def test_periods_and_incomplete_dates_are_recognized(text):
    assert is_date("x", to_cells([text]))


@pytest.mark.parametrize(
    "template",
    [
        *("marker{}", "decile {}", "Mayo{}", "OCT{}", "set {}", "gen-{}", "junction-{}", "1,2,{}"),
        *("120/{}", "20{}", "2019.{}", "435{}", "4.5.6.{}", "{} mg", "40-50-{}0", "ward {}"),
    ],
)
def test_labels_and_numbers_are_not_dates(template):
    assert not is_date("x", to_cells(template.format(number) for number in range(10, 16)))


def test_serial_numbers_are_dates_only_under_a_date_name():
    assert is_date("VisitDate", to_cells([43528, 43600]))
    assert not is_date("income", to_cells([43528, 43600]))


@pytest.mark.parametrize(("order", "date_format"), [("dmy", "%d/%m/%Y"), ("mdy", "%m/%d/%Y")])
def test_swapped_days_and_months_are_rejected_then_restored(order, date_format):
    cells = to_cells(
        datetime(day.year, day.day, day.month) if day.day <= 12 else day.strftime(date_format)
        for day in DATES
    )
    with pytest.raises(DataError, match=f"swapped .* data.date_order={order}"):
        read_dates("x", cells)
    assert (read_dates("x", cells, order) == DATES.to_numpy()).all()


@pytest.mark.parametrize("order", [None, "dmy"])
def test_correct_dates_mixed_with_text_are_not_swapped(order):
    mixed = [day.strftime("%d/%m/%Y") if index % 2 else day for index, day in enumerate(DATES)]
    assert (read_dates("x", to_cells(mixed), order) == DATES.to_numpy()).all()
    month_starts = pd.date_range("2021-01-01", periods=12, freq="MS")
    days = read_dates("x", to_cells([*month_starts, "25/03/2021", "14/08/2021"]), order)
    assert (days[:12] == month_starts.to_numpy()).all()


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y.%m.%d.", "%Y年%m月%d日", "%d/%m/%Y", "%m/%d/%Y"),
        *("%d.%m.%Y", "%d. %m. %Y", "%m/%d/%y", "%d/%m/%y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y"),
        *("%A, %B %d, %Y", "%d%b%Y", "%d%b%Y:23:59:00", "%m/%d/%Y 11:30 PM", "%d.%m.%Y 08:15"),
        *("%Y-%m-%dT23:30:00-05:00", "%Y-%m-%d 00:10:00.123Z", "%Y-%m-%d 10:00:00 UTC"),
    ],
)
def test_every_format_gives_the_same_dates(date_format):
    assert (
        parse_to_iso([day.strftime(date_format) for day in SAMPLE_DATES])
        == SAMPLE_DATES.astype(str).tolist()
    )


@pytest.mark.parametrize(
    ("values", "days"),
    [
        (SAMPLE_DATES[:2], ["2019-03-04", "2019-12-25"]),
        (SAMPLE_DATES[:2].dt.tz_localize("Asia/Tokyo"), ["2019-03-04", "2019-12-25"]),
        ([43528, 43824.75, None], ["2019-03-04", "2019-12-25", "NaT"]),
        (["43528", "25/12/2019", "2021-01-02"], ["2019-03-04", "2019-12-25", "2021-01-02"]),
        ([2009.0, 2011.0], ["2009-01-01", "2011-01-01"]),
        (["2009_10", "2011_12"], ["2009-01-01", "2011-01-01"]),
        (["2009-2010", "2013–2014"], ["2009-01-01", "2013-01-01"]),
        (["2009-10", "2011-03"], ["2009-10-01", "2011-03-01"]),
        (["Mar-20", "03/2021", "April 2021"], ["2020-03-01", "2021-03-01", "2021-04-01"]),
        ([202003, 202112], ["2020-03-01", "2021-12-01"]),
        (["2020Q2", "2020-Q4", "Q1 2021"], ["2020-04-01", "2020-10-01", "2021-01-01"]),
    ],
)
def test_serials_years_and_periods_are_parsed(values, days):
    assert parse_to_iso(values) == days


def test_ambiguous_order_requires_date_order():
    ambiguous = ["01/02/2020", "03/04/2020"]
    with pytest.raises(DataError, match=r"2020-02-01 or 2020-01-02.*data\.date_order=dmy"):
        parse_to_iso(ambiguous)
    assert parse_to_iso(ambiguous, "dmy") == ["2020-02-01", "2020-04-03"]
    assert parse_to_iso(ambiguous, "mdy") == ["2020-01-02", "2020-03-04"]
    assert parse_to_iso(["19-03-04", "19-12-25", "21-01-30"]) == [
        "2019-03-04",
        "2019-12-25",
        "2021-01-30",
    ]
    with pytest.raises(ConfigError, match=r"without data\.date"):
        load_test_dataset(make_dated_visits(), date_order="dmy")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["2020-01-05", "2020-02-30"], "'2020-02-30'"),
        (["2020-01-05", "unknown", "today"], "2 cell.*'unknown', 'today'"),
        (["25/12/2019", "12/25/2019", "26/12/2019"], "'12/25/2019'"),
        (["2020-01-05", "2020"], "bare years"),
        (["March 4", "4 March"], "2 cell"),
        ([1, 2, 3], "hold no date"),
    ],
)
def test_unparsable_cells_are_named(values, message):
    with pytest.raises(DataError, match=message):
        parse_to_iso(values)
