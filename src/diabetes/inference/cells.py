"""Parsing and normalisation of table cells as missing values, numbers or labels."""

import re
import string
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]

SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
STATA_MISSING_CODES = {f".{letter}" for letter in string.ascii_lowercase}
MISSING = frozenset(
    {"", "na", "n/a", "?", ".", "nan", "null", "<na>", *SPREADSHEET_ERRORS, *STATA_MISSING_CODES}
)
NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE](?:\+?[0-9]{1,2}|-[0-9]{1,3}))?")

DETECTION_LIMIT = re.compile(rf"(?:[<>]=?|[≤≥]) ?({NUMBER.pattern})")  # a laboratory's <5 or >60
SAS_ZERO = 5.4e-79  # as pandas reads a zero in a SAS transport file
FLOAT32_DIGITS = 6  # every decimal of this many significant digits survives a float32
MAX_MAGNITUDE = 1e30  # no measurement is larger, and arithmetic on one would overflow


def normalize_text(text: object) -> str:
    """Return `text` in Unicode form NFKC, with ASCII minus signs and collapsed whitespace."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).replace("−", "-").split())


def normalize_name(name: object) -> str:
    """Return the comparison key of a column `name`, ignoring case, whitespace and underscores."""
    return re.sub(r"[\s_]+", "", normalize_text(name)).casefold()


def unquote_label(value: object) -> str:
    """Return `value` as normalised text, without enclosing quotes."""
    text = normalize_text(value)
    is_quoted = len(text) > 1 and text[0] == text[-1] in "'\"" and text[0] not in text[1:-1]
    return text[1:-1].strip() if is_quoted else text


def normalize_label(value: object) -> str:
    """Return the comparison key of `value`, ignoring case, padding and quotes; 1 matches 1.0."""
    text = unquote_label(value).casefold()
    if not NUMBER.fullmatch(text):
        return text
    if text.isdigit():  # a float would merge long ids that differ in their last digits
        return text.lstrip("0") or "0"
    return "0" if _is_zero(float(text)) else repr(float(text)).removesuffix(".0")


def convert_durations_to_days(column: pd.Series) -> pd.Series:
    """Return `column` in days if it holds durations, and otherwise unchanged."""
    if column.dtype.kind == "m" or pd.api.types.infer_dtype(column) == "timedelta":
        return column.astype("timedelta64[us]") / pd.Timedelta(days=1)
    return column


def _is_zero(number: Any) -> Any:
    return (number == 0) | (abs(abs(number) - SAS_ZERO) < SAS_ZERO / 100)


def _undo_float32_rounding(numbers: Array) -> Array:
    """Restore short decimals that were stored in 32 bits and then exported: 5.6999998 is 5.7.

    A number changes only if it equals the float32 of a decimal of at most `FLOAT32_DIGITS`
    significant digits, printed to 8 digits or more. Integers never change. A few numbers of
    any precise column do so by chance, so most of the column's long numbers must.
    """
    magnitudes = np.abs(numbers)
    indices = np.flatnonzero((magnitudes > 1e-7) & (magnitudes < 1e6))
    decimals = _round_significant(numbers[indices], FLOAT32_DIGITS)
    is_long = decimals != numbers[indices]
    indices = indices[is_long]
    decimals = decimals[is_long]
    if not len(indices):
        return numbers
    exported = numbers[indices]
    float32_values = decimals.astype(np.float32).astype(float)
    is_artifact = np.abs(exported - float32_values) <= 1e-12 * np.abs(
        float32_values
    )  # 13 digits or more
    for digit_count in range(8, 13):
        is_artifact |= exported == _round_significant(float32_values, digit_count)
    if is_artifact.mean() < 0.5:
        return numbers
    restored = numbers.copy()
    restored[indices[is_artifact]] = decimals[is_artifact]
    return restored


def _round_significant(numbers: Array, digit_count: int) -> Array:
    scale = 10.0 ** (digit_count - 1 - np.floor(np.log10(np.abs(numbers))))
    return np.asarray(np.rint(numbers * scale) / scale)


@dataclass(frozen=True)
class Cells:
    """A factorised column, so that each distinct value is parsed once."""

    codes: Array  # per row: an index into `distinct`, or -1 if missing
    distinct: Array
    numbers: Array  # per distinct value: its number, or NaN for text
    exact: bool = False  # labels are case-sensitive, so that BB is not bb
    is_categorical: bool = False  # the values were declared to be labels, and so are not codes

    @classmethod
    def from_series(cls, column: pd.Series, missing: Collection[str] = ()) -> Cells:
        """Parse `column`. The label keys in `missing` and in `MISSING` count as missing."""
        codes, distinct = pd.factorize(convert_durations_to_days(column))
        values = np.asarray(distinct)
        if values.dtype.kind in "iu" or values.dtype == "f8":
            numbers = values.astype(float)
            is_present = np.ones(len(values), dtype=bool)
        else:  # parsed as text, so that a float32 33.6 stays 33.6 rather than 33.599998
            values = values.astype(str) if values.dtype == "f4" else np.asarray(distinct, object)
            numbers, is_present = _parse_texts(pd.Series(values, dtype=object).astype(str), missing)
        numbers = _undo_float32_rounding(numbers)
        is_present &= ~np.isin(numbers, pd.to_numeric(list(missing), errors="coerce"))
        numbers[_is_zero(numbers)] = 0
        numbers[np.abs(numbers) > MAX_MAGNITUDE] = np.nan
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        cells = cls(codes, values, numbers, is_categorical=is_categorical)
        return cells.mask_values(~is_present)

    def mask_values(self, mask: Array) -> Cells:
        """Return a copy in which the distinct values selected by `mask` are missing."""
        is_retained = ~mask
        new_codes = np.append(np.where(is_retained, np.cumsum(is_retained) - 1, -1), -1)
        return replace(
            self,
            codes=new_codes[self.codes],
            distinct=self.distinct[is_retained],
            numbers=self.numbers[is_retained],
        )

    def parse_detection_limits(self) -> Cells:
        """Return a copy with detection limits parsed as numbers: `<5` as 5, and `>60` as 60."""
        numbers = self.numbers.copy()
        for index in np.flatnonzero(self.is_text):
            match = DETECTION_LIMIT.fullmatch(unquote_label(self.distinct[index]))
            if match and abs(float(match[1])) <= MAX_MAGNITUDE:
                numbers[index] = float(match[1])
        return replace(self, numbers=numbers)

    @cached_property
    def keys(self) -> list[str]:
        """The label key of each distinct value."""
        return list(map(unquote_label if self.exact else normalize_label, self.distinct))

    @cached_property
    def counts(self) -> Array:
        """The row count of each distinct value."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.distinct))

    @property
    def is_text(self) -> Array:
        return np.asarray(np.isnan(self.numbers))

    def get_spellings(self) -> dict[str, str]:
        """Return the first spelling of each label by its key, in sorted key order."""
        first_spellings = dict(zip(self.keys[::-1], self.distinct[::-1], strict=True))
        return {
            key: key if NUMBER.fullmatch(key) else unquote_label(first_spellings[key])
            for key in sorted(first_spellings, key=_get_sort_key)
        }

    def expand_to_rows(self, per_value: Any) -> Array:
        """Map `per_value`, one number per distinct value, to the rows. Missing rows get NaN."""
        return np.asarray(np.append(np.asarray(per_value, dtype=float), np.nan)[self.codes])

    def encode_labels(self, keys: Collection[str]) -> Array:
        """Return each row's label index in `keys`: -1 if it is not there, NaN if it is missing."""
        indices_by_key = {key: index for index, key in enumerate(keys)}
        return self.expand_to_rows([indices_by_key.get(key, -1) for key in self.keys])


def _parse_texts(texts: pd.Series, missing: Collection[str]) -> tuple[Array, Array]:
    """Return the number in each of `texts` (NaN for a label), and a mask of non-missing texts.

    Texts that are already numeric are converted in one vectorised step.
    """
    is_numeric = texts.str.fullmatch(NUMBER.pattern).to_numpy(dtype=bool)
    numbers = np.full(len(texts), np.nan)
    is_present = np.ones(len(texts), dtype=bool)
    numbers[is_numeric] = texts[is_numeric].to_numpy(dtype=object).astype(float)
    keys = [normalize_label(text) for text in texts[~is_numeric]]
    numbers[~is_numeric] = [float(key) if NUMBER.fullmatch(key) else np.nan for key in keys]
    is_present[~is_numeric] = [key not in MISSING and key not in missing for key in keys]
    return numbers, is_present


def _get_sort_key(key: str) -> tuple[float, str]:
    return (float(key) if NUMBER.fullmatch(key) else np.inf, key)
