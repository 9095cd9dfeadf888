"""Formatting values as Hydra overrides, for the Python API and for the advice in messages."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Any

KEYWORDS = {"null", "true", "false", "inf", "nan"}
UNQUOTED_KEY = re.compile(r"[A-Za-z_/][\w./-]*", re.ASCII)
UNQUOTED_TEXT = re.compile(r"[A-Za-z_/][\w./:-]*", re.ASCII)
# Hydra parses these as numbers, which the settings convert back to the same text.
CANONICAL_NUMBER = re.compile(r"0|-?[1-9]\d*|-?(?:0|[1-9]\d{0,7})\.\d{0,3}[1-9]", re.ASCII)


def format_override(key: str, value: Any) -> str:
    """Return `key=value` as one shell argument that sets `key` to exactly `value`.

    Use it in every message that advises a setting with a column name, label or path.

    Args:
        key: The dotted config key.
        value: A scalar, or nested lists and dicts. Text is never treated as an interpolation.
    """
    argument = f"{key}={_format_value(value, _format_verbatim_text)}"
    if shlex.quote(argument) == argument:
        return argument
    if re.search(r'["$`\\!]', argument):
        return shlex.quote(argument)
    return f'"{argument}"'  # double quotes also work in Windows shells


def format_literal(value: Any) -> str:
    """Return `value` in Hydra's override grammar, keeping its types and any `${...}` references."""
    return _format_value(value, quote_text)


def quote_text(text: str) -> str:
    """Return `text` as a Hydra string, in which backslashes are special only before a quote."""
    escaped = re.sub(r"(\\*)('|\Z)", lambda match: match[1] * 2 + (match[2] and r"\'"), text)
    return f"'{escaped}'"


def _format_value(value: Any, format_text: Callable[[str], str]) -> str:
    if isinstance(value, Mapping):
        items = (
            f"{_format_key(key)}:{_format_value(item, format_text)}" for key, item in value.items()
        )
        return "{" + ",".join(items) + "}"
    if isinstance(value, str | PurePath):
        return format_text(str(value))
    if isinstance(value, Iterable):
        return "[" + ",".join(_format_value(item, format_text) for item in value) + "]"
    return "null" if value is None else str(value)


def _format_key(key: object) -> str:
    if not isinstance(key, str) or (UNQUOTED_KEY.fullmatch(key) and key.lower() not in KEYWORDS):
        return str(key)
    return quote_text(key)


def _format_verbatim_text(text: str) -> str:
    is_safe_unquoted = UNQUOTED_TEXT.fullmatch(text) and text.lower() not in KEYWORDS
    if is_safe_unquoted or CANONICAL_NUMBER.fullmatch(text):
        return text
    return quote_text(re.sub(r"(\\*)\$\{", r"\1\1\\${", text))
