"""Recalibrate a logged model on another table, and log the result as a new model.

examples:
  python -m diabetes.update run=latest data.path=other_clinic.csv register=screening_north
  python -m diabetes.update run=RUN_ID data.path=other.csv "data.recode={sex:{M:Male,F:Female}}"
  python -m diabetes.update run=models:/screening/1 data.path=other.csv threshold=sensitivity
"""

from diabetes import cli
from diabetes.settings.commands import Update
lazy from diabetes.commands import update
lazy from diabetes.reporting.renderers.terminal import Terminal


def main(command: cli.Command) -> None:
    settings = command.remove_overrides("data=file", "data=pima").load_settings(Update)
    update.update_model(settings, Terminal())


if __name__ == "__main__":
    cli.run_command("update", __doc__, main)
