"""Composing the YAML files and overrides with Hydra, for one job or a sweep."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import ConfigCompositionException, HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from diabetes.config import hydra_session
from diabetes.config.grammar import decode_keys, normalize_override
from diabetes.config.hydra_session import HydraSession
from diabetes.errors import ConfigError, suggest_names, summarize_error
from diabetes.settings.base import flatten_settings
from diabetes.settings.method import describe_invalid_blend_key

MAX_JOBS = 1_000
MAX_MESSAGE_LENGTH = 400
COMPOSITION_ERRORS = (
    *(HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError),
    *(AssertionError, AttributeError),  # OmegaConf raises these for a key added under a null
)
NO_LOGGING_OPTIONS = ("none", "disabled")  # in Hydra's logging groups
_shared_defaults_cache: dict[tuple[str, ...], dict[str, Any]] = {}


class Composer:
    """Composes one command's config, without changing the calling program's Hydra state.

    Methods take `arguments`, the command line's `key=value` strings, and raise `ConfigError` if
    these or the YAML files are invalid.

    Args:
        name: The name of the primary config.
        directories: The user's config directories, which are searched before the packaged one.
    """

    def __init__(self, name: str, directories: Sequence[Path] = ()) -> None:
        self.name = name
        self.session = HydraSession(name, directories)
        self.parser = OverridesParser.create(self.session.loader)
        self._compose_cached = lru_cache(2)(self._compose_overrides)
        # A user's directory may shadow Hydra's own config files.
        self._defaults_cache = {} if directories else _shared_defaults_cache
        # Shared by all jobs of a sweep, so that `${now:…}` has the same value in each.
        self._resolver_cache: dict[str, Any] = defaultdict(dict)

    def is_sweep(self, arguments: Sequence[str], multirun_flag: bool = False) -> bool:
        """Return whether `multirun_flag` (`-m`) or `hydra.mode` requests a multirun."""
        mode = self._compose_first_job(arguments).hydra.mode
        if multirun_flag and mode == RunMode.RUN:
            raise ConfigError("-m contradicts hydra.mode=RUN. Remove one of them.")
        return multirun_flag or mode == RunMode.MULTIRUN

    def expand_sweep(self, arguments: Sequence[str]) -> list[list[str]]:
        """Return the overrides of each job. `arguments` override `hydra.sweeper.params`."""
        sweeper_params = self._compose_first_job(arguments).hydra.sweeper.params or {}
        presets = [f"{key}={values}" for key, values in sweeper_params.items()]
        axes = dict(self._expand_argument(argument) for argument in [*presets, *arguments])
        jobs = list(itertools.islice(itertools.product(*axes.values()), MAX_JOBS + 1))
        if not 0 < len(jobs) <= MAX_JOBS:
            raise ConfigError(f"A sweep needs between 1 and {MAX_JOBS:,} jobs.")
        return [list(job) for job in jobs]

    def compose_config(self, arguments: Sequence[str], in_sweep: bool = False) -> dict[str, Any]:
        """Return one job's resolved config, with each group's selected option as its `name`.

        `hydra.mode=MULTIRUN` is an error unless `in_sweep` is true.
        """
        config = self._compose_cached(self._normalize_arguments(arguments))
        if not in_sweep and config.hydra.mode == RunMode.MULTIRUN:
            raise ConfigError("hydra.mode=MULTIRUN: only python -m diabetes.train runs a sweep.")
        self._check_hydra_keys(config)
        values: dict[str, Any] = decode_keys(self._resolve_config(config))
        choices = config.hydra.runtime.choices
        for group, option in choices.items():
            if isinstance(values.get(group), dict):
                values[group].setdefault("name", option)
        if choices["hydra/launcher"] == "joblib" and values.get("compute", {}).get("n_jobs") == -1:
            # One pool runs every job's folds. A pool for each job would oversubscribe the cores.
            values["compute"]["n_jobs"] = config.hydra.launcher.n_jobs
        return values

    def list_sources(self, arguments: Sequence[str]) -> dict[str, list[str]]:
        """Return the searched directories (`searchpath`) and the merged files (`defaults`)."""
        overrides = self._normalize_arguments(self._select_first_job(arguments))
        sources = self._compose_cached(overrides).hydra.runtime.config_sources
        with self._wrap_hydra_errors(overrides):
            loader = self.session.loader
            defaults_list = loader.compute_defaults_list(self.name, [*overrides], RunMode.RUN)
        files = [default.config_path or "" for default in defaults_list.defaults]
        return {
            "searchpath": [f"{source.schema}://{source.path}" for source in sources],
            "defaults": [file for file in files if not file.startswith("hydra/")],
        }

    def _normalize_arguments(self, arguments: Sequence[str]) -> tuple[str, ...]:
        """Return `arguments` in Hydra's grammar. Setting `data.path` implies `data=file`."""
        overrides = tuple(normalize_override(self.parser, argument) for argument in arguments)
        if any(override.startswith("data.path=") for override in overrides):
            data_option = self._compose_cached(overrides).hydra.runtime.choices.get("data")
            if data_option == "nhanes" and "data=nhanes" not in overrides:
                return ("data=file", *overrides)
        return overrides

    def _expand_argument(self, argument: str) -> tuple[str, list[str]]:
        """Return the key of `argument`, and one override for each of its swept values."""
        argument = normalize_override(self.parser, argument, allow_sweep=True)
        override = self.parser.parse_override(argument)
        key = override.get_key_element()
        if not override.is_sweep_override():
            return key, [argument]
        if override.is_hydra_override():
            raise ConfigError(f"{argument}: Hydra's own settings cannot be swept.")
        if not override.is_discrete_sweep():
            raise ConfigError(f"{argument}: list the values, or let tuning search a range.")
        # Only `parse_overrides` attaches the config loader, which `glob()` needs.
        (override,) = self.parser.parse_overrides([argument])
        with self._wrap_hydra_errors(()):
            values = itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1)
            return key, [f"{key}={value}" for value in values]

    def _select_first_job(self, arguments: Sequence[str]) -> list[str]:
        axes = [self._expand_argument(argument) for argument in arguments]
        return [overrides[0] for _, overrides in axes if overrides]

    def _compose_first_job(self, arguments: Sequence[str]) -> DictConfig:
        """Return the first job's unresolved config, which holds the settings of the sweep."""
        overrides = tuple(self._select_first_job(arguments))
        try:
            return self._compose_cached(overrides)
        except ConfigError:
            # `hydra.compose` rejects a group that is left as ??? for hydra.sweeper.params to set.
            with self._wrap_hydra_errors(overrides):
                loader = self.session.loader
                return loader.load_configuration(self.name, [*overrides], RunMode.MULTIRUN)

    def _compose_overrides(self, overrides: tuple[str, ...]) -> DictConfig:
        with self._wrap_hydra_errors(overrides):
            return hydra.compose(self.name, [*overrides], return_hydra_config=True)

    def _resolve_config(self, config: DictConfig) -> dict[str, Any]:
        keys = [str(key) for key in config if key != "hydra"]
        hydra_session.check_references(OmegaConf.masked_copy(config, keys))
        OmegaConf.set_cache(config, self._resolver_cache)
        values: dict[str, Any] = {}
        try:
            with self.session.activate(config):
                for key in keys:
                    node = config[key]
                    if OmegaConf.is_config(node):
                        node = OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
                    values[key] = node
        except OmegaConfBaseException as error:
            raise ConfigError(f"{summarize_error(error)}.") from error
        self._resolver_cache = OmegaConf.get_cache(config)
        return values

    def _check_hydra_keys(self, config: DictConfig) -> None:
        choices = config.hydra.runtime.choices
        if (launcher := choices["hydra/launcher"]) not in ("basic", "joblib"):
            raise ConfigError(f"hydra/launcher={launcher} is not supported. Use compute=dask.")
        logging_overrides = [
            f"{group}={choices[group]}"
            for group in ("hydra/job_logging", "hydra/hydra_logging")
            if choices.get(group) in NO_LOGGING_OPTIONS
        ]
        defaults = self._get_hydra_defaults(f"hydra/launcher={launcher}", *logging_overrides)
        hydra_session.check_settings(hydra_session.get_hydra_settings(config), defaults)

    def _get_hydra_defaults(self, *overrides: str) -> dict[str, Any]:
        """Return the settings under `hydra` for an empty config with `overrides`."""
        cache_key = (self.name, *overrides)
        if cache_key not in self._defaults_cache:
            with self.session.activate():
                config = hydra.compose(None, [*overrides], return_hydra_config=True)
                self._defaults_cache[cache_key] = hydra_session.get_hydra_settings(config)
        return self._defaults_cache[cache_key]

    @contextmanager
    def _wrap_hydra_errors(self, overrides: Sequence[str]) -> Iterator[None]:
        """Activate the session, and convert a failure to apply `overrides` to a `ConfigError`."""
        try:
            with self.session.activate():
                yield
        except COMPOSITION_ERRORS as error:
            raise ConfigError(self._describe_error(error, overrides)) from error

    def _describe_error(self, error: Exception, overrides: Sequence[str]) -> str:
        cause = error.__cause__
        if isinstance(error, MissingConfigException) and error.options is not None:
            group, _, option = str(error.missing_cfg_file).rpartition("/")
            options = self.session.loader.get_group_options(group)
            return f"There is no {group}={option}. {suggest_names(option, options)}"
        if isinstance(error, ConfigCompositionException):
            if isinstance(cause, ConfigAttributeError | ConfigKeyError):
                return self._describe_unknown_key(str(cause.full_key), overrides)
            if group := self._find_unused_group(overrides):
                return f"This command has no {group} to replace. To add one, write +{group}=NAME."
        message = str(error) or str(cause)
        return " ".join(message.split())[:MAX_MESSAGE_LENGTH]

    def _find_unused_group(self, overrides: Sequence[str]) -> str:
        """Return a config group that `overrides` replace but the config lacks, or else ''."""
        all_groups = self.session.loader.list_groups("")
        groups = [key for key in map(_get_key, overrides) if key in all_groups]
        if not groups:
            return ""
        added_groups = [
            override
            for override in overrides
            if override.startswith("+") and _get_key(override)[1:] in all_groups
        ]
        config = self._compose_first_job(added_groups)
        used_groups = {*config.hydra.runtime.choices, *config}
        return next((group for group in groups if group not in used_groups), "")

    def _describe_unknown_key(self, missing_key: str, overrides: Sequence[str]) -> str:
        """Describe the override of `missing_key`, or of a key below it, and suggest valid keys."""
        keys = map(_get_key, overrides)
        key = next((key for key in keys if f"{key}.".startswith(f"{missing_key}.")), missing_key)
        if key.startswith("hydra."):
            return f"There is no key {key}. See docs/configuration.md for Hydra's own settings."
        config = self._compose_first_job(
            [override for override in overrides if _defines_keys(override, key)]
        )
        if key.startswith(("model.params", "model.space")) and "members" in config.get("model", {}):
            return f"{describe_invalid_blend_key(key)}."
        leaf_keys = flatten_settings(yaml.safe_load(OmegaConf.to_yaml(config)))
        names = {name for name in [*leaf_keys, *map(str, config)] if name.split(".")[0] != "hydra"}
        parent = key.rpartition(".")[0]
        siblings = {name for name in names if name.startswith(f"{parent}.")}
        message = f"There is no key {key}. {suggest_names(key, sorted(siblings or names))}"
        if parent.endswith(".params"):
            message += f" To add a parameter, write +{key}=VALUE."
        return message


def _defines_keys(override: str, unknown_key: str) -> bool:
    """Return whether `override` may select or add valid keys, and cannot contain `unknown_key`."""
    key, _, value = override.partition("=")
    is_merged_dict = value.startswith("{") and not key.startswith("+")
    return "." not in key and key != unknown_key and not is_merged_dict


def _get_key(override: str) -> str:
    return override.partition("=")[0]
