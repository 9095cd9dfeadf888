"""The command line that all commands share: arguments, help, signals and one-line errors."""

import argparse
import gc
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import yaml

from diabetes import __version__
from diabetes.config import Composer, validate_settings
from diabetes.errors import ConfigError, DiabetesError, redact_credentials, strip_control_codes
from diabetes.settings.base import Settings
from diabetes.tracking import configure_mlflow

UNSUPPORTED_FLAGS = {
    ("-sc", "--shell-completion"): "Hydra cannot complete a python -m command. See --help",
    ("--hydra-help",): "see --help, and Hydra's section in docs/configuration.md",
    ("--experimental-rerun",): "to repeat a run, pass its config.yaml with --config-name",
    ("-m", "--multirun"): "only python -m diabetes.train runs a sweep",
}


@dataclass(frozen=True)
class Command:
    """A parsed command line."""

    composer: Composer
    overrides: list[str]
    multirun: bool
    cfg: str | None  # these three are Hydra's flags of the same names
    package: str | None
    info: str | None

    def load_job_settings[S: Settings](self, settings_type: type[S]) -> list[S]:
        """Return every job's validated settings. With `--cfg` or `--info`, print and exit."""
        if self.info:
            sources = self.composer.list_sources(self.overrides)
            _print_and_exit(
                [sources if self.info == "all" else _select_package(sources, self.info)]
            )
        job_overrides = (
            self.composer.expand_sweep(self.overrides) if self.multirun else [self.overrides]
        )
        configs = [
            self.composer.compose_config(overrides, self.multirun) for overrides in job_overrides
        ]
        if self.cfg:
            _print_and_exit(
                [_select_package(c, self.package) if self.package else c for c in configs]
            )
        return [validate_settings(settings_type, config) for config in configs]

    def remove_overrides(self, *overrides: str) -> Command:
        """Return a copy of the command without `overrides`."""
        return replace(self, overrides=[item for item in self.overrides if item not in overrides])

    def load_settings[S: Settings](self, settings_type: type[S]) -> S:
        """Return the validated settings of a command that has one job."""
        return self.load_job_settings(settings_type)[0]


def _select_package(config: Any, package: str) -> Any:
    for key in package.split("."):
        if not isinstance(config, dict) or key not in config:
            raise ConfigError(f"--package {package}: the settings have no such key.")
        config = config[key]
    return config


def _print_and_exit(documents: list[Any]) -> NoReturn:
    print(
        redact_credentials(yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True)),
        end="",
    )
    raise SystemExit(0)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. Settings are written key=value; see --help.")


def _parse_arguments(name: str, description: str | None) -> Command:
    parser = _Parser(
        prog=f"python -m diabetes.{name}",
        usage="%(prog)s [options] [key=value ...]",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_argument = parser.add_argument
    add_argument("overrides", nargs="*", help=argparse.SUPPRESS)
    if name == "train":
        add_argument("-m", "--multirun", action="store_true", help="sweep over a,b,c values")
    directory_options: dict[str, Any] = {
        "type": Path,
        "action": "append",
        "default": [],
        "metavar": "DIR",
    }
    directory_flags = ("-cd", "--config-dir", "-cp", "--config-path")
    add_argument(
        *directory_flags,
        dest="directories",
        help="a directory of your own YAML",
        **directory_options,
    )
    add_argument("-cn", "--config-name", default=name, metavar="NAME", help="a whole config")
    add_argument("-c", "--cfg", choices=["job"], help="print the resolved settings, and stop")
    add_argument("-p", "--package", metavar="KEY", help="with --cfg, print only this part")
    add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)  # --cfg always resolves
    info_options: dict[str, Any] = {"choices": ["all", "defaults", "searchpath"], "const": "all"}
    add_argument(
        "-i",
        "--info",
        nargs="?",
        help="print where the settings come from, and stop",
        **info_options,
    )
    add_argument("--version", action="version", version=f"diabetes {__version__}")
    arguments, unrecognized = parser.parse_known_intermixed_args()
    for flags, reason in UNSUPPORTED_FLAGS.items():
        if unsupported := set(flags) & set(unrecognized):
            raise ConfigError(f"{min(unsupported)} is not supported: {reason}.")
    if unrecognized:
        parser.error(f"unrecognized arguments: {' '.join(unrecognized)}")
    if (arguments.resolve or arguments.package) and not arguments.cfg:
        raise ConfigError("--resolve and --package only change what --cfg job prints. Add it.")
    composer = Composer(arguments.config_name, arguments.directories)
    multirun = name == "train" and composer.is_sweep(arguments.overrides, arguments.multirun)
    return Command(
        composer, arguments.overrides, multirun, arguments.cfg, arguments.package, arguments.info
    )


def run_command(name: str, description: str | None, main: Callable[[Command], None]) -> None:
    """Parse `sys.argv` for the command `name`, and call `main`. `description` is its help text.

    The exit status is 2 for an invalid setting, 1 for another error, and 128 + N for signal N.
    """
    exit_signal = signal.SIGINT

    def handle_signal(signal_number: int, _: object) -> None:
        nonlocal exit_signal
        exit_signal = signal.Signals(signal_number)
        # A second signal terminates the process, even during cleanup.
        for handled_signal in (signal.SIGINT, signal.SIGTERM):
            signal.signal(handled_signal, signal.SIG_DFL)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle_signal)
    signal.signal(signal.SIGTERM, handle_signal)
    gc.set_threshold(50_000, 30)  # imported libraries hold a million long-lived objects
    try:
        with configure_mlflow():
            main(_parse_arguments(name, description))
    except DiabetesError as error:
        print(f"Error: {strip_control_codes(str(error))}", file=sys.stderr)
        raise SystemExit(2 if isinstance(error, ConfigError) else 1) from None
    except MemoryError:
        advice = "Use fewer rows or columns, or fewer workers, as with compute.n_jobs=1."
        print(f"Error: The job does not fit in memory. {advice}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        raise SystemExit(128 + exit_signal) from None
    finally:
        gc.freeze()  # saves a second of garbage collection at exit
