"""Score a table with a logged model. If the table has the outcome, validate the model on it.

examples:
  python -m diabetes.predict run=latest data.path=new_patients.csv output=risks.csv
  python -m diabetes.predict data.path=new_patients.csv explain=true
  python -m diabetes.predict run=RUN_ID data.path=other_clinic.xlsx data.target=Diagnosis
  python -m diabetes.predict run=models:/screening/1 data.path=new_patients.csv
  python -m diabetes.predict data.path=other.csv "data.recode={sex:{M:Male,F:Female}}"
"""

from diabetes import cli
from diabetes.settings.commands import Predict
lazy from diabetes.commands import predict
lazy from diabetes.reporting.renderers.terminal import Terminal


def main(command: cli.Command) -> None:
    # Accept `data=` as `train` does, and ignore it: the model's schema defines the cleaning.
    settings = command.remove_overrides("data=file", "data=pima").load_settings(Predict)
    predict.predict_file(settings, Terminal())


if __name__ == "__main__":
    cli.run_command("predict", __doc__, main)
