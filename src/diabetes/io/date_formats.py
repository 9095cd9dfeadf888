"""Converting the numbers that Stata, SAS and SPSS display as dates, times and durations."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

type Converter = Callable[[pd.Series], pd.Series]

SECONDS_PER_DAY = 86_400
STATA_SAS_EPOCH = np.datetime64("1960-01-01", "ms")
SPSS_EPOCH = np.datetime64("1582-10-14", "ms")
MIN_DATE = np.datetime64("0001-01-01", "ms")
MAX_DATE = np.datetime64("9999-12-31T23:59:59", "ms")
MAX_CLOCK_DAYS = 366  # a larger value that is displayed as a time of day is a timestamp
# The months that followed a leap second. Stata's %tC counts leap seconds; %tc does not.
LEAP_SECOND_MONTHS = np.array(
    [
        *(f"{year}-01" for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999)),
        *(f"{year}-01" for year in (2006, 2009, 2017)),
        *(f"{year}-07" for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997)),
        *(f"{year}-07" for year in (2012, 2015)),
    ],
    dtype="datetime64[ms]",
)


def _to_timestamps(seconds: pd.Series, epoch: np.datetime64 = STATA_SAS_EPOCH) -> pd.Series:
    milliseconds = (seconds * 1000).round()
    low, high = ((bound - epoch).astype(float) for bound in (MIN_DATE, MAX_DATE))
    offsets = milliseconds.where(milliseconds.between(low, high)).to_numpy()
    return pd.Series(epoch + offsets.astype("timedelta64[ms]"), seconds.index)


def _to_dates(seconds: pd.Series, epoch: np.datetime64 = STATA_SAS_EPOCH) -> pd.Series:
    return _to_timestamps(seconds, epoch).dt.date


def _convert_days(days: pd.Series) -> pd.Series:
    return _to_dates(days * SECONDS_PER_DAY)


def _convert_duration(seconds: pd.Series) -> pd.Series:
    return seconds / SECONDS_PER_DAY


def _convert_clock_time(seconds: pd.Series) -> pd.Series:
    days = _convert_duration(seconds)
    return _to_timestamps(seconds) if days.abs().median() > MAX_CLOCK_DAYS else days


def _convert_months(
    periods: pd.Series, period_length: int, extra_days: pd.Series | int = 0
) -> pd.Series:
    """Return the first day of each `period_length`-month period since 1960, plus `extra_days`."""
    months = (periods // 1 * period_length).to_numpy().astype("timedelta64[M]")
    starts = STATA_SAS_EPOCH.astype("datetime64[M]") + months
    days = (starts - STATA_SAS_EPOCH) / np.timedelta64(1, "D")
    return _convert_days(pd.Series(days, periods.index) + extra_days)


def _convert_stata_weeks(weeks: pd.Series) -> pd.Series:
    """Return each week's first day. Stata's years have 52 weeks, which start on 1 January."""
    return _convert_months(weeks // 52, 12, weeks // 1 % 52 * 7)


def _convert_stata_utc(milliseconds: pd.Series) -> pd.Series:
    boundaries = (np.sort(LEAP_SECOND_MONTHS) - STATA_SAS_EPOCH) / np.timedelta64(1, "s")
    seconds = milliseconds / 1000
    leap_seconds = np.searchsorted(boundaries + np.arange(len(boundaries)), seconds, side="right")
    return _to_timestamps(seconds - leap_seconds)


# Each table maps a regular expression for a whole format to its converter. The first match wins.
STATA_FORMATS: dict[str, Converter] = {
    r"%-?t[cC](?:HH|Hh|hH|hh|MM|mm|SS|ss|[aApP]\.?[mM]\.?|s|[.:_+]|!.)+": (
        lambda milliseconds: _convert_clock_time(milliseconds / 1000)
    ),
    r"%-?tc.*": lambda milliseconds: _to_timestamps(milliseconds / 1000),
    r"%-?tC.*": _convert_stata_utc,
    r"%-?t?d.*": _convert_days,
    r"%-?tw.*": _convert_stata_weeks,
    r"%-?tm.*": partial(_convert_months, period_length=1),
    r"%-?tq.*": partial(_convert_months, period_length=3),
    r"%-?th.*": partial(_convert_months, period_length=6),
}

_WIDTH = r"\d*\.?\d*"

_ISO = "(?:B|E|IS|ND)8601"

SAS_FORMATS: dict[str, Converter] = {
    rf"(?i)(?:DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|NLDATM[A-Z]*"
    rf"|[A-Z]{{3}}DFDT|{_ISO}(?:DT|DN|DX|DZ|LX)){_WIDTH}": _to_timestamps,
    rf"(?i)(?:DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|YYMON|QTRR?|YEAR"
    rf"|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|WEEKDAY|(?:WEEK|WORD)DAT[EX]"
    rf"|(?:YY)?WEEK[UVW]|MINGUO|NENGO|HDATE|HEBDATE|NLDATE[A-Z]*|{_ISO}DA"
    rf"|[A-Z]{{3}}DF(?:DD|DE|DN|DWN|MN|MY|WDX|WKX)){_WIDTH}": _convert_days,
    rf"(?i)(?:TIME|HHMM|HOUR|MMSS){_WIDTH}": _convert_duration,
    rf"(?i)(?:TOD|TIMEAMPM|NLTIME|NLTIMAP|{_ISO}(?:TM|TX|TZ|LZ)){_WIDTH}": _convert_clock_time,
}

SPSS_FORMATS: dict[str, Converter] = {
    rf"(?:DATETIME|YMDHMS){_WIDTH}": partial(_to_timestamps, epoch=SPSS_EPOCH),
    rf"(?:[AEJS]?DATE|QYR|MOYR|WKYR){_WIDTH}": partial(_to_dates, epoch=SPSS_EPOCH),
    rf"[DM]?TIME{_WIDTH}": _convert_duration,
}


def find_converter(formats: dict[str, Converter], display_format: str | None) -> Converter | None:
    """Return the function that turns a float column in `display_format` into dates or days.

    Returns None for any other format. Years (Stata's %ty) and SPSS's MONTH and WKDAY are stored as
    the numbers that they display, so they need no converter.
    """
    for pattern, converter in formats.items():
        if re.fullmatch(pattern, display_format or ""):
            return converter
    return None
