"""Rank logged runs with paired differences, and say whether resampling helped.

By default: the latest run of each configuration on the newest run's data and folds.

examples:
  python -m diabetes.compare
  python -m diabetes.compare metric=average_precision output=results/precision
  python -m diabetes.compare margin=0.02
  python -m diabetes.compare runs=[RUN_ID,RUN_ID]
  python -m diabetes.compare "filter=params.model = 'gb'"
"""

from diabetes import cli
from diabetes.settings.commands import Compare
lazy from diabetes.commands import compare
lazy from diabetes.reporting.renderers.terminal import Terminal


def main(command: cli.Command) -> None:
    settings = command.load_settings(Compare)
    compare.compare_runs(settings, Terminal())


if __name__ == "__main__":
    cli.run_command("compare", __doc__, main)
