"""The Hydra boundary: compose the YAML files, then validate once into frozen settings."""

from diabetes.config.composer import Composer
from diabetes.config.validation import validate_settings

__all__ = ["Composer", "validate_settings"]
