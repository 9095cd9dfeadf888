"""Models of every format, in an environment that has only a model's requirements."""

import json
import os
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

from diabetes.tracking.models import BASE_REQUIREMENTS
from tests.support.environments import create_environment
from tests.support.helpers import (
    DATA_OVERRIDES,
    ROOT,
    SMALL_BUDGET,
    extract_fixture,
    find_free_port,
    get_artifact_path,
    is_listening,
    list_runs,
    make_patients,
    open_client,
    terminate_process_tree,
    wait_until,
)

pytestmark = pytest.mark.system
REQUIREMENTS = [f"{name}=={version(name)}" for name in BASE_REQUIREMENTS]
UPGRADE_AND_SCORE = """
import importlib.util, json, sys
from pathlib import Path
import pandas as pd
from diabetes.inference.model import RiskModel
from diabetes.tracking.migrations.models import upgrade_model

assert not any(map(importlib.util.find_spec, ["sklearn", "lightgbm", "imblearn", "skops"]))
rows = pd.read_csv(sys.argv[1], keep_default_na=False)
risks = {}
for directory in map(Path, sys.argv[2:]):
    upgrade_model(directory)
    risks[directory.name] = RiskModel.load(directory).assess(rows, "none").risk.tolist()
print(json.dumps(risks))
"""


@pytest.fixture(scope="session")
def serving_python(build_once):
    """The interpreter of an environment that has only `REQUIREMENTS`."""
    directory = build_once("serving", lambda path: create_environment(path / "venv", *REQUIREMENTS))
    return directory / "venv/bin/python"


def score_old_models(serving_python, table, directories):
    command = [serving_python, "-c", UPGRADE_AND_SCORE, table, *directories]
    env = os.environ | {"PYTHONPATH": str(ROOT / "src")}
    return json.loads(subprocess.check_output(command, env=env))


def test_default_model_is_served_with_only_its_requirements(serving_python, run_command):
    run_command("train", *DATA_OVERRIDES, *SMALL_BUDGET, "compute.n_jobs=1")
    rows = make_patients(60, seed=2).drop(columns="outcome")
    rows["age"] += 0.7  # An integer column in training must accept fractions.
    rows.to_csv("new.csv", index=False)
    run_command("predict", "data.path=new.csv")
    (run,) = list_runs()
    assert run.info.run_name == "none-auto"
    assert get_artifact_path(run, "model/requirements.txt").read_text().split() == REQUIREMENTS

    port = find_free_port()
    arguments = ["models", "serve", "-m", f"runs:/{run.info.run_id}/model", "--env-manager=local"]
    env = os.environ | {
        "PATH": f"{serving_python.parent}{os.pathsep}{os.defpath}",
        "PYTHONPATH": "",
        "MLFLOW_TRACKING_URI": open_client().tracking_uri,
    }
    server = subprocess.Popen(
        [serving_python.with_name("mlflow"), *arguments, "--host=127.0.0.1", f"--port={port}"],
        env=env,
    )
    try:
        wait_until(lambda: is_listening(port) or server.poll() is not None)
        body = {"dataframe_records": json.loads(rows.to_json(orient="records"))}
        response = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60)
    finally:
        terminate_process_tree(server)
    served = pd.DataFrame(response.json()["predictions"])
    expected = pd.read_csv("risks.csv")
    np.testing.assert_allclose(served.risk, expected.risk, rtol=1e-12)
    assert served.prediction.tolist() == expected.prediction.tolist()


def test_every_kind_of_format_2_model_converts_without_scikit_learn(serving_python):
    extract_fixture("format2_models")
    directories = [path.parent for path in Path("models").glob("*/model.json")]
    risks = score_old_models(serving_python, "models/new.csv", directories)
    assert len(risks) == 15
    for directory in directories:
        expected = np.load(directory / "expected_risks.npy")
        np.testing.assert_allclose(risks[directory.name], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("fixture", "model_id", "expected_file"),
    [
        ("format1", "m-92d177edcf6a469aba0161d2753e6aaa", "expected_risks.csv"),
        ("format2", "m-d1acf7c4309e4626a3661cdbc4af3c3c", "expected_blend.csv"),
    ],
)
def test_released_stores_model_converts_without_scikit_learn(
    serving_python, fixture, model_id, expected_file
):
    extract_fixture(fixture)
    directory = Path("study/mlruns/models", model_id, "artifacts/data/model")
    assert list(directory.rglob("*.pkl"))
    risks = np.array(score_old_models(serving_python, "study/new.csv", [directory])["model"])
    expected = pd.read_csv(Path("study", expected_file)).risk
    is_scored = expected.notna()
    np.testing.assert_allclose(risks[is_scored], expected[is_scored], rtol=0, atol=1e-9)
