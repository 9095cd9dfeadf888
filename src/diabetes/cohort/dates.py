"""Recognizing and parsing dates. `_parse_text` defines the accepted formats for both."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from diabetes.cohort.duplicates.identifiers import split_words
from diabetes.errors import DataError, format_list
from diabetes.inference.cells import Array, Cells
from diabetes.settings.data import DateOrder

FIRST_YEAR = 1900
LAST_YEAR = 2100
SAMPLE_SIZE = 200  # distinct values that `is_date` parses
DATE_NAME_WORDS = {"date", "dob", "birthdate", "datum"}
SERIAL_EPOCH = date(1899, 12, 30)  # of a spreadsheet's day numbers
SERIAL_RANGE = range(10_000, 73_001)  # 1927 to 2099
MIN_SWAPPED_DATES = 5  # by chance, so many dates all fall on days 1 to 12 once in 100 times
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

TIME = re.compile(
    r"(?i)[\sT,:]+\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[a-z.]{1,4})?\s*(?:[-+][\d:]{2,5})?"
    r"(?=$|(?<= )\d{4}$)"
)
# Weekdays, ordinal suffixes, prepositions, and the Chinese and Korean units.
FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)(?:s|r|rs|[a-z]*day)?\b\.?,? (?=\w)"
    r"|(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:of|de|del)\b|[年月日년월일]"
)
ALLOWED_CHARACTERS = re.compile(r"[^\W_][-–/.,'\w\s]*")
TOKEN = re.compile(r"[0-9]+|[^\W\d_]+")
QUARTER = re.compile(r"(?P<first>\d{4})?[-/ ]?q(?P<quarter>[1-4])[-/ ]?(?P<last>\d{4})?")
YEAR_SPAN = re.compile(r"(\d{4})[-–/._\s]+(\d\d|\d{4})")
# English, German, French, Spanish, Portuguese, Italian and Dutch. English is first in each row.
MONTH_NAMES = (
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février fevrier febrero fevereiro febbraio februari",
    "march märz maerz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août aout agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dezembro dicembre",
)


class ParsedDate(NamedTuple):
    """The result of parsing one cell's text."""

    day: date | None = None
    # Whether the text is recognizably a date. 43528 and 2019 are dates only under `data.date`,
    # and 5-Jan is a date although it has no `day`.
    is_recognizable: bool = False
    days_by_order: dict[DateOrder, date | None] | None = None  # for text such as 01/02/2020


def is_date(name: str, cells: Cells) -> bool:
    """Return whether most values are dates, or `name` says that spreadsheet day numbers are."""
    numbers = cells.numbers
    if np.all((numbers > 1_000) & (numbers < 80_000)):
        return bool(DATE_NAME_WORDS & set(split_words(name)))
    sample = slice(None, None, len(numbers) // SAMPLE_SIZE + 1)
    is_candidate = cells.is_text[sample] | ((numbers[sample] >= 1e7) & (numbers[sample] < 1e8))
    if is_candidate.mean() <= 0.5:  # 20190304 is the only recognizable kind of number
        return False
    texts = map(_to_text, cells.distinct[sample], numbers[sample], strict=True)
    return bool(np.mean([_parse_text(text).is_recognizable for text in texts]) > 0.5)


def read_dates(name: str, cells: Cells, order: DateOrder | None = None) -> Array:
    """Return each row's day, or NaT where it is missing. A longer period gives its first day.

    Args:
        name: The column's name, for error messages.
        cells: The column's cells.
        order: The value of `data.date_order`.

    Raises:
        DataError: If a cell is not a date, or the order of day and month is ambiguous.
    """
    indices, texts = pd.factorize(
        np.array(list(map(_to_text, cells.distinct, cells.numbers, strict=True)), dtype=object)
    )
    days = _parse_column(name, texts.tolist(), order)[indices]
    if (is_invalid := np.isnat(days)).any():
        examples = format_list(f"'{value}'" for value in cells.distinct[is_invalid][:3])
        raise DataError(
            f"data.date: {cells.counts[is_invalid].sum():,} cell(s) of '{name}' hold no date"
            f"{f' in the order {order}' if order else ''}, such as {examples}. Write them as "
            "2021-03-31, or give years, or list them in data.missing."
        )
    return np.append(days, np.datetime64("NaT", "D"))[cells.codes]


def format_date_span(days: Array, unit: str) -> str:
    """Return the range of `days` in the NumPy `unit`, as in "2015 to 2017"."""
    bounds = np.array([days.min(), days.max()]).astype(f"datetime64[{unit}]")
    return " to ".join(dict.fromkeys(map(str, bounds)))


def infer_date_unit(days: Array) -> str:
    """Return the coarsest NumPy unit that represents all `days` exactly."""
    return next(unit for unit in "YMD" if (days.astype(f"datetime64[{unit}]") == days).all())


def _to_text(value: object, number: float) -> str:
    """Return the cell in lower case without its time of day, which is a number's fraction."""
    if np.isnan(number):
        return TIME.sub(" ", str(value).strip()).strip().casefold()
    return f"{number // 1:.0f}"


def _parse_text(text: str) -> ParsedDate:
    if text.isascii() and text.isdecimal():
        return _parse_digits(text)
    if (match := QUARTER.fullmatch(text)) and bool(match["first"]) != bool(match["last"]):
        return _parse_month(match["first"] or match["last"], 3 * int(match["quarter"]) - 2, True)
    cleaned = FILLER.sub(" ", text).strip()
    if len(cleaned) > 40 or not ALLOWED_CHARACTERS.fullmatch(cleaned):
        return ParsedDate()
    tokens = TOKEN.findall(cleaned)
    numbers = [token for token in tokens if token.isdecimal()]
    if len(numbers) == len(tokens):
        return ParsedDate() if "," in cleaned else _parse_numbers(numbers, text)
    if len(numbers) == len(tokens) - 1:
        month_name = next(token for token in tokens if not token.isdecimal())
        return _parse_named_month(month_name, numbers, cleaned)
    return ParsedDate()


def _parse_digits(text: str) -> ParsedDate:
    """Parse 20190304, 201903, 2019, or a spreadsheet's day number."""
    if len(text) == 8 and _is_year(text[:4]):
        day = _make_date(text[:4], text[4:6], text[6:])
        return ParsedDate(day, day is not None)
    if len(text) in (4, 6):
        return _parse_month(text[:4], text[4:] or 1, False)
    if len(text) == 5 and int(text) in SERIAL_RANGE:
        return ParsedDate(SERIAL_EPOCH + timedelta(int(text)))
    return ParsedDate()


def _parse_numbers(numbers: Sequence[str], text: str) -> ParsedDate:
    """Parse a date or a month that has no month name."""
    match [len(number) for number in numbers]:
        case [4, 1 | 2, 1 | 2]:
            day = _make_date(*numbers)
            return ParsedDate(day, day is not None)
        case [1 | 2, 1 | 2, 2 | 4]:
            days = {
                order: _make_date(*(numbers[order.index(part)] for part in "ymd"))
                for order in ORDERS
            }
            has_date_syntax = len(numbers[2]) == 4 or re.search("[-/.]", text) is not None
            return ParsedDate(None, has_date_syntax and any(days.values()), days)
        case [4, 1 | 2] | [1 | 2, 4]:
            month, year = sorted(numbers, key=len)
            return _parse_month(year, month, re.search("[-/年년]", text) is not None)
        case [4]:  # 2019年
            return _parse_month(numbers[0], 1, False)
    return ParsedDate()


def _parse_named_month(name: str, numbers: Sequence[str], text: str) -> ParsedDate:
    month = _find_month(name)
    starts_with_name = text.startswith(name)
    if len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        if month is None:  # a month name in another language, as in 5 stycznia 2020
            has_date_syntax = re.fullmatch(r"\d\d?\.?[- ]+\w+\.?[- ]+\d{4}", text) is not None
            return ParsedDate(None, has_date_syntax and _is_year(year))
        parsed = _make_date(year, month, day)
        return ParsedDate(parsed, parsed is not None)
    if month is None or len(numbers) != 1:
        return ParsedDate()
    # Without a day, "set 12", "gen-10" and "oct10" are more likely to be labels.
    names = MONTH_NAMES[month - 1].split()
    is_unambiguous = name in names or names[0].startswith(name)
    number = numbers[0]
    if len(number) == 4:
        return _parse_month(number, month, is_unambiguous)
    if starts_with_name and len(number) == 2 and text != name + number:
        is_year = len(name) == 3 or "-" in text  # Excel's Mar-20, but not March 14
        return ParsedDate(_make_date(number, month, 1) if is_year else None, is_unambiguous)
    return ParsedDate(None, is_unambiguous and text == f"{number}-{name}")  # Excel's 5-Jan


def _parse_month(year: str, month: str | int, is_recognizable: bool) -> ParsedDate:
    day = _make_date(year, month, 1) if _is_year(year) else None
    return ParsedDate(day, is_recognizable and day is not None)


@lru_cache(maxsize=1024)
def _find_month(name: str) -> int | None:
    """Return the number of the only month that has `name` as its name or abbreviation."""
    months = [
        month
        for month, names in enumerate(MONTH_NAMES, start=1)
        if any(full_name.startswith(name) for full_name in names.split())
    ]
    return months[0] if len(name) >= 3 and len(months) == 1 else None


def _is_year(text: str) -> bool:
    return len(text) == 4 and text.isdecimal() and FIRST_YEAR <= int(text) <= LAST_YEAR


def _make_date(year: str, month: str | int, day: str | int) -> date | None:
    """Return the date if it exists. Two-digit years are 1969 to 2068, as in POSIX."""
    if len(year) not in (2, 4) or len(str(day)) > 2:
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


def _to_array(days: Sequence[date | None]) -> Array:
    """Return `days` as `datetime64`. Placeholders such as 9999-12-31 become NaT."""
    plausible = [day if day and FIRST_YEAR <= day.year <= LAST_YEAR else None for day in days]
    return np.array(plausible, dtype="datetime64[D]")


def _parse_column(name: str, texts: list[str], order: DateOrder | None) -> Array:
    """Parse distinct `texts`, resolving from all of them what one cell leaves ambiguous."""
    if all(first_years := [_parse_year_span(text) for text in texts]):
        return _to_array(first_years)
    parsed = [_parse_text(text) for text in texts]
    days = _to_array([item.day for item in parsed])
    is_unordered = np.array([item.days_by_order is not None for item in parsed])
    if is_unordered.any():
        options = [item.days_by_order for item in parsed if item.days_by_order]
        candidates = {
            key: _to_array([option[key] for option in options])
            for key in ([order] if order else ORDERS)
        }
        selected = _select_order(name, candidates, np.array(texts)[is_unordered])
        days[is_unordered] = candidates[selected]
        if (restored := _restore_swapped(days[~is_unordered], days[is_unordered])) is not None:
            if order is None:
                raise DataError(
                    f"data.date: a spreadsheet seems to have swapped day and month in '{name}'. "
                    "Its converted dates all fall on days 1 to 12, and the later days were left as "
                    f"text. To swap them back, set data.date_order={selected}."
                )
            days[~is_unordered] = restored
    is_year = np.array([_is_year(text) for text in texts])
    if is_year.any() and not np.isnat(days[~is_year]).all():
        raise DataError(
            f"data.date: '{name}' mixes dates with bare years, such as "
            f"'{texts[is_year.argmax()]}'. Give every row a date, or every row a year."
        )
    return days


def _parse_year_span(text: str) -> date | None:
    """Return the start of a span of years, such as 2009-2010 or 2009-10."""
    if not (match := YEAR_SPAN.fullmatch(text)):
        return None
    first = int(match[1])
    last = int(match[2])
    return _make_date(match[1], 1, 1) if last >= first or last == (first + 1) % 100 else None


def _select_order(name: str, candidates: dict[DateOrder, Array], texts: Array) -> DateOrder:
    """Return the only order that parses all `texts`, or else the one with the fewest failures."""
    valid = {order: days for order, days in candidates.items() if not np.isnat(days).any()}
    if not valid:
        return min(candidates, key=lambda order: np.isnat(candidates[order]).sum())
    # Parsing days as two-digit years spreads the dates over three decades.
    spans = {order: np.ptp(days).astype(int) for order, days in valid.items()}
    first, *others = (order for order, span in spans.items() if span <= min(spans.values()) + 3650)
    for other in others:
        if len(differences := np.flatnonzero(valid[first] != valid[other])):
            index = differences[0]
            raise DataError(
                f"data.date: '{texts[index]}' in '{name}' could be {valid[first][index]} or "
                f"{valid[other][index]}. Say which with data.date_order={first} or "
                f"data.date_order={other}."
            )
    return first


def _restore_swapped(converted: Array, from_text: Array) -> Array | None:
    """Return `converted` with day and month exchanged, if a spreadsheet evidently swapped them.

    A spreadsheet with the other locale converts 03/04/2021 wrongly, and leaves 13/04/2021 as text.

    Args:
        converted: The distinct days that were stored as dates.
        from_text: The distinct days that were stored as text such as 13/04/2021.
    """
    if len(converted) < MIN_SWAPPED_DATES or np.isnat(np.append(converted, from_text)).any():
        return None
    converted_days = converted.tolist()
    if any(day.day > 12 for day in converted_days) or any(d.day <= 12 for d in from_text.tolist()):
        return None
    restored = _to_array([date(day.year, day.day, day.month) for day in converted_days])

    def count_in_known_months(days: Array) -> int:
        return int(np.isin(days.astype("M8[M]"), from_text.astype("M8[M]")).sum())

    is_consistent = count_in_known_months(restored) >= count_in_known_months(converted)
    return restored if is_consistent else None
