"""Errors that a user can act on. Commands print these in one line; bugs keep their traceback."""

import difflib
import re
from collections.abc import Iterable


class DiabetesError(Exception):
    """The base of every expected failure. Its message never holds credentials."""

    def __init__(self, message: str) -> None:
        super().__init__(redact_credentials(message))


class ConfigError(DiabetesError):
    """A key, option or value is not valid."""


class DataError(DiabetesError):
    """The table cannot be read, or is invalid."""


class FitError(DiabetesError):
    """The method cannot work on this data, or a worker was lost."""


class StoreError(DiabetesError):
    """A read or write failed, in MLflow or on disk."""


def redact_credentials(text: str) -> str:
    """Return `text` without the user names, passwords and tokens in its URIs."""
    text = re.sub(r"(?<=://)[^\s/]\S*@", "", text)
    return re.sub(r"(?i)([?&;]\w*(?:password|pwd|token|secret|key))=[^\s&;]+", r"\1=***", text)


def summarize_error(error: BaseException) -> str:
    """Return the first line of the message of `error`. Later lines can contain patient data."""
    lines = redact_credentials(str(error)).strip().splitlines() or [type(error).__name__]
    return lines[0].split("array(")[0][:300].rstrip(".: ")


def suggest_names(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence with the `valid_names` closest to `name`, or with all if none is close."""
    by_casefold = {option.casefold(): option for option in valid_names}
    matches = difflib.get_close_matches(name.casefold(), by_casefold, n=3)
    if matches:
        return f"Did you mean {' or '.join(by_casefold[match] for match in matches)}?"
    return f"Choose from: {format_list(by_casefold.values(), 30)}."


def format_list(items: Iterable[object], max_items: int = 8) -> str:
    """Return the first `max_items` of `items`, comma-separated, with a count of the rest."""
    names = [str(item)[:60] for item in items]
    suffix = f" and {len(names) - max_items} more" if len(names) > max_items else ""
    return ", ".join(names[:max_items]) + suffix


def strip_control_codes(text: str) -> str:
    """Replace control codes, which a terminal would obey, and other characters that XML forbids."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)
