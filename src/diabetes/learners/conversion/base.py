"""Shared by the converters: identifying an estimator's class, and rejecting unsupported options."""

from typing import Any


class UnsupportedEstimatorError(Exception):
    """The estimator's class, or one of its parameters, has no equivalent in `inference/`."""


def get_class_key(estimator: Any) -> str:
    """Return `package.ClassName`. A subclass has its own key, as it may predict differently."""
    estimator_class = type(estimator)
    return f"{estimator_class.__module__.partition('.')[0]}.{estimator_class.__name__}"


def require_supported(estimator: Any, parameter: str, is_supported: object) -> None:
    """Raise `UnsupportedEstimatorError`, naming `parameter`, unless `is_supported` is truthy."""
    if not is_supported:
        raise UnsupportedEstimatorError(f"{type(estimator).__name__} with this {parameter}")


def require_parameters(estimator: Any, **supported_values: tuple[Any, ...]) -> None:
    """Raise UnsupportedEstimatorError unless each parameter has one of its supported values."""
    for parameter, values in supported_values.items():
        require_supported(estimator, parameter, getattr(estimator, parameter) in values)
