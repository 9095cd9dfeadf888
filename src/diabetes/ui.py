"""Open MLflow on the store, on loopback, and print the link to the training runs.

examples:
  python -m diabetes.ui
  python -m diabetes.ui port=5001 tracking.experiment=clinic
  python -m diabetes.ui sweep=SWEEP_ID
"""

from diabetes import cli
from diabetes.settings.commands import Ui
lazy from diabetes.commands import ui
lazy from diabetes.reporting.renderers.terminal import Terminal


def main(command: cli.Command) -> None:
    settings = command.load_settings(Ui)
    ui.serve_ui(settings, Terminal())


if __name__ == "__main__":
    cli.run_command("ui", __doc__, main)
