"""An isolated Hydra instance, and the checks that reject unsupported `hydra.*` settings."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.version import VersionBase, setbase
from omegaconf import DictConfig, OmegaConf

from diabetes.errors import ConfigError
from diabetes.settings.base import flatten_settings

_global_state_lock = threading.RLock()

SUPPORTED_KEYS = (
    *("mode", "searchpath", "sweeper.params", "launcher.n_jobs", "job.config.override_dirname"),
    *("runtime", "overrides", "job.config_name", "job.override_dirname"),  # Hydra fills these in
)
# Values that ask for what the commands do anyway: no job directory, and no chdir.
NO_OP_VALUES = {"run.dir": ".", "sweep.dir": ".", "output_subdir": None, "job.chdir": False}
NO_JOB_DIRECTORY = (
    "results go to MLflow, and no directory is created for a job. Set tracking.uri or output"
)
UNSUPPORTED_KEY_REASONS = {
    ("run", "sweep", "output_subdir", "job.chdir"): NO_JOB_DIRECTORY,
    ("job.env_set", "job.env_copy"): "all jobs share one set of workers. Export it in the shell",
    ("launcher",): "all jobs share one pool of workers. Use compute.n_jobs, or compute=dask",
    ("sweeper",): "a sweep is a grid, and Optuna tunes inside each fold. See the tuning group",
    ("verbose", "job_logging", "hydra_logging"): "the commands write no log. Remove it",
}
RESOLVABLE_KEYS = (
    *("runtime.cwd", "runtime.choices"),
    *("job.name", "job.config_name", "job.override_dirname"),
)


class _UserConfigDirectories(SearchPathPlugin):
    """Prepends `directories` to the search path, so that their files shadow the packaged ones."""

    directories: Sequence[Path] = ()

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for directory in self.directories:
            search_path.prepend("user", f"file://{directory}", SearchPathQuery(provider="main"))


class HydraSession:
    """A Hydra instance that searches `directories`, and then the packaged configs."""

    def __init__(self, job_name: str, directories: Sequence[Path]) -> None:
        for directory in directories:
            if not Path(directory).is_dir():
                raise ConfigError(f"The config directory {directory} does not exist.")
        self.job_name = job_name
        self._hydra = None
        with self.activate():
            Plugins.instance().register(_UserConfigDirectories)
            _UserConfigDirectories.directories = [
                Path(directory).absolute() for directory in directories
            ]
            try:
                hydra.initialize_config_module("diabetes.conf", version_base="1.3")
            finally:
                _UserConfigDirectories.directories = ()
            self._hydra = GlobalHydra.instance().hydra
            self.loader = GlobalHydra.instance().config_loader()

    @contextmanager
    def activate(self, config: DictConfig | None = None) -> Iterator[None]:
        """Replace Hydra's global state during the block. `${hydra:…}` then reads `config`."""
        with _global_state_lock:
            global_hydra = GlobalHydra.instance()
            hydra_config = HydraConfig.instance()
            job = JobRuntime()
            version = VersionBase.instance()
            saved_state = (
                global_hydra.hydra,
                hydra_config.cfg,
                job.conf.copy(),
                version.version_base,
            )
            try:
                global_hydra.hydra = self._hydra
                setbase("1.3")
                job.set("name", self.job_name)
                if config is not None:
                    hydra_config.set_config(config)
                yield
            finally:
                global_hydra.hydra, hydra_config.cfg, job.conf, version.version_base = saved_state


def get_hydra_settings(config: DictConfig) -> dict[str, Any]:
    """Return the unresolved values under `config.hydra`, by dotted key."""
    values: Any = OmegaConf.to_container(config.hydra, enum_to_str=True)
    return flatten_settings(values)


def check_settings(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    """Raise `ConfigError` if one of Hydra's `settings` differs from `defaults` to no effect."""
    for key, value in settings.items():
        allowed_values = [values[key] for values in (defaults, NO_OP_VALUES) if key in values]
        if value not in allowed_values and not _has_key_prefix(key, SUPPORTED_KEYS):
            reasons = (
                reason
                for keys, reason in UNSUPPORTED_KEY_REASONS.items()
                if _has_key_prefix(key, keys)
            )
            reason = next(reasons, "the commands run their own jobs. Remove it")
            raise ConfigError(f"hydra.{key} would have no effect: {reason}.")


def check_references(unresolved: object) -> None:
    """Raise `ConfigError` for a `${hydra:…}` in `unresolved` that Hydra would resolve to None."""
    for key in re.findall(r"(?<!\\)\$\{hydra:\s*([\w.]+)", str(unresolved)):
        if not _has_key_prefix(key, RESOLVABLE_KEYS):
            raise ConfigError(
                f"${{hydra:{key}}} has no value here. Use {', '.join(RESOLVABLE_KEYS)}."
            )


def _has_key_prefix(key: str, prefixes: tuple[str, ...]) -> bool:
    return f"{key}.".startswith(tuple(f"{prefix}." for prefix in prefixes))
