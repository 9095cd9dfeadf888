"""Rewriting command-line arguments so that Hydra's override grammar keeps their meaning."""

import re
from typing import Any
from urllib.parse import quote, unquote

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException

from diabetes.errors import ConfigError
from diabetes.overrides import quote_text

TEXT_KEYS = (
    *("data.path", "data.target", "data.sheet", "data.group", "data.site", "data.date"),
    *("output", "path", "filter", "run", "sweep", "model.params.column"),
    *("tracking.uri", "tracking.experiment"),
)
SWEPT_KEY = re.compile(r"\+*hydra\.sweeper\.params\.(.+)")
# A quoted string, and the colon that follows it if it is a dict key.
QUOTED_STRING = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")(\s*:)?""", re.DOTALL)
# Hydra has no quoted dict keys, so they pass through it percent-encoded, after this prefix.
ENCODED_KEY_PREFIX = "%%"


def normalize_override(parser: OverridesParser, argument: str, allow_sweep: bool = False) -> str:
    """Quote a path or label that Hydra's grammar would reject, split or parse as a number.

    Quoted dict keys are encoded; `decode_keys` restores them in the composed config. An `argument`
    with several values raises `ConfigError`, unless `allow_sweep` is true.
    """
    key, equals, value = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise ConfigError(f"Expected key=value, but got '{argument}'. Quote any spaces.")
    if swept_key := SWEPT_KEY.match(key):  # Hydra itself fails on this unless a file sets one too
        if not allow_sweep:
            raise ConfigError(f"{key} has no effect on one job. Add -m to sweep.")
        values = re.sub(r"""^(['"])([^'"]*)\1$""", r"\2", value)
        return normalize_override(parser, f"{swept_key[1]}={values}", allow_sweep)
    try:
        if value.startswith(("[", "{")):
            argument = f"{key}={_encode_quoted_keys(parser, value)}"
        override = parser.parse_override(argument)
    except HydraException as error:
        if value.startswith(("[", "{", "'", '"')) or not re.fullmatch(r"[+~\w./@-]+", key):
            raise ConfigError(
                f"Cannot parse {key}={value}. Quote names with accents, brackets or commas, "
                "as in \"data.drop=['Größe (cm)',id]\"."
            ) from error
        return f"{key}={quote_text(value)}"
    is_sweep = override.is_sweep_override()
    if key in TEXT_KEYS and not (is_sweep and allow_sweep):
        parsed = override.value()
        is_disabled = parsed is None or (key == "data.group" and parsed is False)
        if not (is_disabled or isinstance(parsed, str | QuotedString)):
            return f"{key}={quote_text(value)}"
    elif is_sweep and not allow_sweep:
        raise ConfigError(f"{key}={value} has several values. Add -m to sweep, or write [a,b].")
    return argument


def decode_keys(value: Any) -> Any:
    """Return the config `value` with the dict keys that `normalize_override` encoded restored."""
    if isinstance(value, dict):
        return {_decode_key(key): decode_keys(item) for key, item in value.items()}
    if isinstance(value, list):
        return [decode_keys(item) for item in value]
    return value


def _decode_key(key: Any) -> Any:
    if isinstance(key, str) and key.startswith(ENCODED_KEY_PREFIX):
        return unquote(key.removeprefix(ENCODED_KEY_PREFIX))
    return key


def _encode_quoted_keys(parser: OverridesParser, value: str) -> str:
    def encode_match(match: re.Match[str]) -> str:
        if not match[2]:
            return match[0]
        text = str(parser.parse_override(f"key={match[1]}").value())
        return f"{ENCODED_KEY_PREFIX}{quote(text, safe='').replace('~', '%7E')}:"

    return QUOTED_STRING.sub(encode_match, value)
