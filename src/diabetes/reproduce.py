"""Rerun a paper as published, beside the leak-free result.

The published figures are shown only on the Pima table, which is not included.

examples:
  python -m diabetes.reproduce paper=toleva2025
  python -m diabetes.reproduce paper=purta2025 data=pima data.path=diabetes.csv splits=20
"""

from diabetes import cli
from diabetes.config import Composer, validate_settings
from diabetes.settings.commands import Reproduce, Train
from diabetes.settings.method import Method
lazy from diabetes.execution.executors import start_executor
lazy from diabetes.reporting.renderers.terminal import Terminal
lazy from diabetes.reproductions.reproduction import reproduce_paper


def main(command: cli.Command) -> None:
    settings = command.load_settings(Reproduce)
    composer = Composer("train")

    def compose_method(*overrides: str) -> Method:
        config = composer.compose_config([f"seed={settings.seed}", *overrides])
        tuning = {} if "tuning=none" in overrides else {"tuning": settings.tuning}
        return validate_settings(Train, config | tuning)

    with start_executor(settings.compute) as executor, Terminal() as reporter:
        reproduce_paper(settings, compose_method, executor, reporter)


if __name__ == "__main__":
    cli.run_command("reproduce", __doc__, main)
