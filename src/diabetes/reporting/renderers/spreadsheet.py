"""CSV output that is safe from formula injection when a spreadsheet opens it."""

import pandas as pd

from diabetes.io.number_formats import WITH_COMMA, WITH_POINT

FORMULA_PATTERN = r"\s*[=+\-@].|[\t\r]"


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with an apostrophe before each cell or header that starts like a formula.

    Text that is a signed number is left unchanged.
    """
    escaped = table.copy(deep=False)
    for name in table.select_dtypes(["object", "str", "string", "category"]):
        escaped[name] = _escape_series(table[name].astype("str"))
    return escaped.set_axis(_escape_series(pd.Series(table.columns, dtype="str")), axis=1)


def _escape_series(text: pd.Series) -> pd.Series:
    candidates = text[text.str.match(f"(?s){FORMULA_PATTERN}")]
    formulas = candidates[~candidates.str.strip().str.fullmatch(f"{WITH_POINT}|{WITH_COMMA}")]
    if formulas.empty:
        return text
    return text.mask(text.index.isin(formulas.index), "'" + formulas)


def render_csv(table: pd.DataFrame, separator: str = ",") -> bytes:
    """Return `table` as UTF-8 CSV, without its index and with formulas escaped."""
    text: str = escape_formulas(table).to_csv(index=False, sep=separator, lineterminator="\n")
    return text.encode()
