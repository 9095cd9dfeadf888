"""The date, time and duration formats of Stata, SAS and SPSS."""

from datetime import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.unit.io.helpers import read_file, to_list

WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}
TIMESTAMP = datetime(2019, 11, 20, 23, 59, 50)
DAYS = (TIMESTAMP - datetime(1960, 1, 1)).days
SECONDS = (TIMESTAMP - datetime(1960, 1, 1)).total_seconds()
SPSS_SECONDS = (TIMESTAMP - datetime(1582, 10, 14)).total_seconds()


def read_formatted(suffix, display_format, number, **options):
    frame = pd.DataFrame({"x": [number, np.nan], "y": [0.0, 1.0]})
    WRITERS[suffix](frame, f"t.{suffix}", variable_format={"x": display_format}, **options)
    value, missing = to_list(read_file(f"t.{suffix}").cells.x)
    assert missing is None
    return value


@pytest.mark.parametrize(
    ("suffix", "display_formats", "number", "expected"),
    [
        ("dta", "%td %tdDD/NN/CCYY %-tdMon_dd,_CCYY %d %dD_m_Y", DAYS, "2019-11-20"),
        ("dta", "%td", -1, "1959-12-31"),
        ("dta", "%tc %tcDDmonCCYY_HH:MM %tcHH:MM", SECONDS * 1000, str(TIMESTAMP)),
        ("dta", "%tC", (SECONDS + 27) * 1000, str(TIMESTAMP)),
        ("dta", "%tw", 59 * 52 + 2, "2019-01-15"),
        ("dta", "%tm %tmCCYY-NN", 59 * 12 + 10, "2019-11-01"),
        ("dta", "%tq", 59 * 4 + 3, "2019-10-01"),
        ("dta", "%th", -1, "1959-07-01"),
        ("xpt", "DATE9. DDMMYYS10. YYMMDD10. MONYY7. WORDDATE18. E8601DA10.", DAYS, "2019-11-20"),
        ("xpt", "YYQ6. JULIAN7. NLDATE20. EURDFDD10. YEAR4. WEEKDATX29.", DAYS, "2019-11-20"),
        ("xpt", "DATETIME20. E8601DT19. DTDATE9. DATEAMPM22. TOD8.", SECONDS, str(TIMESTAMP)),
        ("sav", "DATE11 ADATE10 EDATE10 SDATE10 JDATE7 QYR8 MOYR8", SPSS_SECONDS, "2019-11-20"),
        ("sav", "WKYR10", SPSS_SECONDS, "2019-11-20"),
        ("sav", "DATETIME20 YMDHMS19", SPSS_SECONDS, str(TIMESTAMP)),
    ],
)
def test_date_formats_are_converted(suffix, display_formats, number, expected):
    for display_format in display_formats.split():
        assert str(read_formatted(suffix, display_format, number)) == expected, display_format


@pytest.mark.parametrize(
    ("suffix", "display_formats", "units_per_day"),
    [
        ("sav", "DTIME11 TIME8 TIME11.2 MTIME8", 86_400),
        ("xpt", "TIME8. HHMM5. HOUR4. MMSS8. E8601TM8.", 86_400),
        ("dta", "%tcHH:MM:SS %tchh:MM_am", 86_400_000),
    ],
)
def test_durations_are_days_and_do_not_wrap(suffix, display_formats, units_per_day):
    for display_format in display_formats.split():
        assert read_formatted(suffix, display_format, 16.5 * units_per_day) == 16.5, display_format


@pytest.mark.parametrize(
    ("suffix", "display_format"),
    [("dta", "%ty"), ("dta", "%9.0g"), ("sav", "MONTH3"), ("sav", "F8.2"), ("xpt", "DAYGRP8.")],
)
def test_other_formats_stay_numbers(suffix, display_format):
    assert read_formatted(suffix, display_format, 7.0) == 7


def test_missing_codes_and_impossible_dates_are_missing():
    assert read_formatted("sav", "DATE11", 99.0, missing_ranges={"x": [99]}) is None
    assert read_formatted("dta", "%tm", 1e15) is None
