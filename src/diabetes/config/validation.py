"""Validating a composed config into frozen settings."""

from typing import Any

from pydantic import ValidationError

from diabetes.errors import ConfigError, format_list, suggest_names
from diabetes.settings.base import Settings
from diabetes.tracking.migrations.configs import upgrade_config


def validate_settings[S: Settings](settings_class: type[S], values: dict[str, Any]) -> S:
    """Return `values`, a config of any released format, as an instance of `settings_class`.

    Raises:
        ConfigError: For the first invalid key, with its value and the reason.
    """
    try:
        return settings_class.model_validate(upgrade_config(values))
    except ValidationError as error:
        details = error.errors()[0]
        key = ".".join(map(str, details["loc"][:4]))
        value = details["input"]
        if details["type"] == "extra_forbidden":
            suggestion = _suggest_fields(settings_class, details["loc"])
            raise ConfigError(f"There is no key {key}. {suggestion}") from None
        if details["type"] == "missing" or value is None:
            raise ConfigError(f"{key} needs a value.") from None
        reason = details["ctx"]["error"] if details["type"] == "value_error" else details["msg"]
        setting = key if isinstance(value, dict) else f"{key}={format_list([value])}"
        raise ConfigError(f"{setting}: {reason}.") from None


def _suggest_fields(settings_class: Any, location: tuple[int | str, ...]) -> str:
    """Suggest valid names for the last key in `location`, a path into `settings_class`."""
    for key in location[:-1]:
        field = getattr(settings_class, "model_fields", {}).get(key)
        settings_class = field.annotation if field else None
    fields = getattr(settings_class, "model_fields", {})
    names = [field.alias or name for name, field in fields.items() if not field.exclude]
    return suggest_names(str(location[-1]), names) if names else ""
