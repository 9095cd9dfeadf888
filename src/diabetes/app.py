"""Serve a page that gives one patient's risk from a logged model, on this machine only.

examples:
  python -m diabetes.app
  python -m diabetes.app run=best port=8051
  python -m diabetes.app run=models:/screening/1
"""

from diabetes import cli
from diabetes.settings.commands import App
lazy from diabetes.publishing import risk_server
lazy from diabetes.reporting.renderers.terminal import Terminal


def main(command: cli.Command) -> None:
    settings = command.load_settings(App)
    risk_server.serve_risk_page(settings, Terminal())


if __name__ == "__main__":
    cli.run_command("app", __doc__, main)
