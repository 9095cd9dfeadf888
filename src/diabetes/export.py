"""Write a run's report for Word, its tables for Excel, its figures, and an offline calculator.

examples:
  python -m diabetes.export
  python -m diabetes.export run=best output=manuscript
  python -m diabetes.export run=VALIDATION_RUN_ID output=manuscript/validation
"""

from diabetes import cli
from diabetes.settings.commands import Export
lazy from diabetes.publishing import export
lazy from diabetes.reporting.renderers.terminal import Terminal


def main(command: cli.Command) -> None:
    settings = command.load_settings(Export)
    export.export_run(settings, Terminal())


if __name__ == "__main__":
    cli.run_command("export", __doc__, main)
