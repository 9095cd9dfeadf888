"""Measure what each common leak would add to the score, on your data and with your method.

It takes the settings of diabetes.train, and output. It reports ROC AUC, or the tuning.metric that
you set. Its default model is gb.

examples:
  python -m diabetes.audit sampler=smote_enn model=rf
  python -m diabetes.audit data.path=clinic.csv data.target=Outcome sampler=smote model=logreg
"""

from diabetes import cli
from diabetes.settings.commands import Audit
lazy from diabetes.execution.executors import start_executor
lazy from diabetes.reporting.renderers.terminal import Terminal
lazy from diabetes.reproductions.audit import audit_method


def main(command: cli.Command) -> None:
    settings = command.load_settings(Audit)
    with start_executor(settings.compute) as executor, Terminal() as reporter:
        audit_method(settings, executor, reporter)


if __name__ == "__main__":
    cli.run_command("audit", __doc__, main)
