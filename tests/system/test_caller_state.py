"""The Python API, called from a script that has no `__main__` guard."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.helpers import SITECUSTOMIZE_ENV

pytestmark = pytest.mark.system

SCRIPT = """
import json, os, sys
import optuna, pandas as pd
from sklearn.linear_model import LogisticRegression

class ScriptModel(LogisticRegression):
    pass

def import_mlflow():
    # A mock collects the telemetry events in place of sending them.
    import mlflow.telemetry.client
    def add_record(self, record):
        events.append(record.event_name)
    mlflow.telemetry.client.TelemetryClient.add_record = add_record
    return mlflow

events = []
if {imports_mlflow_first}:
    import_mlflow()
optuna.logging.set_verbosity(optuna.logging.INFO)
before = dict(os.environ)

from diabetes import compare_results, evaluate
# Otherwise MLflow would now have a telemetry client that is not mocked.
assert {imports_mlflow_first} or "mlflow" not in sys.modules
frame = pd.read_csv("patients.csv")
overrides = {{"tuning.trials": 2, "cv.outer_folds": 2, "cv.inner_folds": 2, "compute.n_jobs": 2}}
tracked = evaluate(frame, "outcome", model="logreg", overrides=overrides)
custom = evaluate(frame, "outcome", model=ScriptModel(), overrides=overrides, track=False)
compare_results(tracked, custom)

mlflow = import_mlflow()
state = {{
    "changed_variables": sorted(before.items() ^ os.environ.items()),
    "verbosity": optuna.logging.get_verbosity(),
    "events_during_calls": list(events),
    "has_telemetry_client": mlflow.telemetry.get_telemetry_client() is not None,
}}
mlflow.MlflowClient().create_experiment("the caller's")
print(json.dumps(state | {{"events_afterwards": events}}))
"""


@pytest.mark.parametrize("imports_mlflow_first", [True, False])
def test_telemetry_is_off_and_the_callers_state_is_restored(store, imports_mlflow_first):
    # MLflow disables telemetry by itself if it detects CI, so pass on only the basic variables.
    basic = {
        name: value
        for name, value in os.environ.items()
        if re.fullmatch("PATH|LANG|TMPDIR|XDG_CONFIG_HOME", name)
    }
    environment = basic | SITECUSTOMIZE_ENV | {"HOME": str(Path.cwd()), "REFUSED_LOG": "refused"}
    script = SCRIPT.format(imports_mlflow_first=imports_mlflow_first)
    Path("script.py").write_text(script)
    process = subprocess.run(
        [sys.executable, "script.py"], env=environment, capture_output=True, text=True, timeout=300
    )
    assert (process.returncode, process.stderr) == (0, "")
    assert json.loads(process.stdout) == {
        "changed_variables": [],
        "verbosity": 20,
        "events_during_calls": [],
        "has_telemetry_client": imports_mlflow_first,
        # The caller's own telemetry continues, which shows that the mock receives events.
        "events_afterwards": ["create_experiment"] if imports_mlflow_first else [],
    }
    assert not Path("refused").exists()
