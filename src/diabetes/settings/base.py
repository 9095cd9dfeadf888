"""The types that all settings are built from."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from diabetes.errors import ConfigError, suggest_names, summarize_error
from diabetes.settings.builtins import get_builtins, get_stable_name


def _convert_to_text(value: Any) -> Any:
    """Hydra reads `1` and `true` as a number and a boolean, but they can be names or labels."""
    return str(value) if isinstance(value, bool | int | float) else value


def convert_to_list(value: Any) -> Any:
    """Return a list or tuple unchanged, None as an empty list, and a scalar as a list of one."""
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(_convert_to_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(convert_to_list)]
File = Annotated[
    Path,
    BeforeValidator(_convert_to_text),
    AfterValidator(lambda path: path.expanduser().absolute()),
]
Proportion = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Settings(BaseModel):
    """The base of all settings: they are immutable, and reject unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", populate_by_name=True, serialize_by_alias=True
    )


class Option(Settings):
    """The selected option of a config group."""

    name: str


def import_target(target: str, key: str) -> Any:
    """Return the class or function that the setting `key` names: a built-in or an import path."""
    builtins = get_builtins(key)
    if target.isidentifier() and target not in builtins:
        raise ConfigError(
            f"Cannot load {key} {target}: it is neither a built-in name nor an import path such as "
            f"module.Class. {suggest_names(target, sorted(builtins))}"
        )
    try:
        return resolve_name(builtins.get(target, target))
    except (ImportError, AttributeError, ValueError, OSError) as error:
        hint = " LightGBM needs OpenMP (libgomp or libomp)." if "lightgbm" in target else ""
        raise ConfigError(f"Cannot load {key} {target}: {summarize_error(error)}.{hint}") from error


def get_import_path(value: object) -> str:
    """Return the stable name of a built-in object's class, or else its import path."""
    return get_stable_name(f"{type(value).__module__}.{type(value).__qualname__}")


def flatten_settings(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the nested `values` as one dict, with dotted keys that start with `prefix`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= flatten_settings(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
