"""Synthetic tables, settings, store queries and process control for the tests."""

import gc
import os
import runpy
import signal
import socket
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
from mlflow import MlflowClient
from scipy.special import expit

from diabetes.cohort.dataset import load_dataset
from diabetes.config import Composer, validate_settings
from diabetes.evaluation.plan import make_plan
from diabetes.evaluation.results import evaluate_in_process
from diabetes.settings.commands import Train
from diabetes.settings.data import Data

ROOT = Path(__file__).parents[2]
SMALL_BUDGET = ("tuning.trials=2", "cv.outer_folds=3", "cv.inner_folds=2")
DATA_OVERRIDES = ("data.path=patients.csv", "data.target=outcome")
FAST_TRAIN_ARGS = (*DATA_OVERRIDES, *SMALL_BUDGET, "model=gb", "compute.n_jobs=1")
FAST_LOGREG = ("model=logreg", "tuning=none", "cv.outer_folds=3", "cv.inner_folds=2")
FAST_API_OVERRIDES = {
    "tuning": "none",
    "cv.outer_folds": 3,
    "cv.inner_folds": 2,
    "compute.n_jobs": 1,
}
# The method of the `trained_run` fixture.
SHARED_RUN_METHOD = (
    "model=logreg",
    "sampler=smote",
    "threshold=sensitivity",
    "data.zero_is_missing=[glucose]",
)
SITECUSTOMIZE_ENV = {"PYTHONPATH": str(ROOT / "tests" / "site")}
BLOCKING_MODEL = ("model=logreg", "model._target_=fault_models.BlockingModel")


def list_options(group):
    return sorted(path.stem for path in (ROOT / "conf" / group).glob("*.yaml"))


def make_patients(row_count=240, seed=0):
    """Return a synthetic table with numeric, binary and categorical columns and missing values."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "glucose": rng.normal(110, 25, row_count).round(1),
            "bmi": rng.normal(29, 5, row_count).round(2),
            "age": rng.integers(20, 80, row_count),
            "smoker": rng.choice(["no", "yes"], row_count),
            "site": rng.choice(["North", "Süd", "None"], row_count),
        }
    )
    is_smoker = frame.smoker == "yes"
    log_odds = (frame.glucose - 110) / 20 + (frame.bmi - 29) / 8 + 0.6 * is_smoker - 1.7
    frame["outcome"] = np.where(rng.random(row_count) < expit(log_odds), "Yes", "No")
    frame.loc[rng.random(row_count) < 0.05, "bmi"] = np.nan
    return frame


def make_numeric_patients(row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 4))
    y = rng.random(row_count) < expit(1.3 * X[:, 0] - 0.8 * X[:, 1] - 1.1)
    return pd.DataFrame(X, columns=list("abcd")).assign(outcome=y.astype(int))


@cache
def compose_settings(*overrides):
    arguments = ["data=file", "data.target=outcome", "model=gb", "compute.n_jobs=1", *overrides]
    return validate_settings(Train, Composer("train").compose_config(arguments))


def load_test_dataset(frame=None, **keys):
    return load_dataset(Data(**{"name": "file", "target": "outcome", **keys}), frame)


def run_evaluation(frame, *overrides):
    settings = compose_settings(*overrides)
    dataset = load_dataset(settings.data, frame)
    return evaluate_in_process(dataset, make_plan(dataset.cohort, settings))


def get_caution_codes(result):
    return {caution.code for caution in result.cautions}


def get_logged_caution_codes(run):
    prefix = "diabetes.caution."
    return {key.removeprefix(prefix) for key in run.data.tags if key.startswith(prefix)}


def normalize_whitespace(text):
    """Undo the terminal's line wrapping."""
    return " ".join(text.split())


def extract_fixture(name):
    """Extract `tests/fixtures/NAME.tar.xz` into the current directory."""
    with tarfile.open(ROOT / "tests" / "fixtures" / f"{name}.tar.xz") as archive:
        archive.extractall(filter="data")


def open_client(directory="."):
    uri = f"sqlite:///{Path(directory).absolute()}/mlflow.db"
    return MlflowClient(uri, uri)


def list_runs(directory=".", store=None):
    """Return all runs of `store`, or of the store in `directory`, oldest first."""
    store = store or open_client(directory)
    experiment = store.get_experiment_by_name("diabetes")
    return store.search_runs([experiment.experiment_id])[::-1] if experiment else []


def get_artifact_path(run, name):
    """Return the path of artifact `name`. As in `runs:/` URIs, `model` is the logged model."""
    directory, _, relative_path = name.partition("/")
    if directory == "model":
        model_id = run.outputs.model_outputs[-1].model_id
        return (
            Path(run.info.artifact_uri).parents[1]
            / "models"
            / model_id
            / "artifacts"
            / relative_path
        )
    return Path(run.info.artifact_uri) / name


def run_main(name, *args):
    """Run `python -m diabetes.NAME` in this process, and return its exit status."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with patch.object(sys, "argv", [name, *map(str, args)]):
            runpy.run_module(f"diabetes.{name}", run_name="__main__")
    except SystemExit as system_exit:
        return system_exit.code
    finally:
        gc.unfreeze()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 0


def spawn_module(module, *args, env=None, **options):
    command = [sys.executable, "-m", module, *map(str, args)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, env=os.environ | (env or {}), **pipes | options)


def wait_for_exit(process, expected_status=0):
    output = process.communicate(timeout=400)[0]
    assert process.returncode == expected_status, output
    assert "Traceback" not in output, output
    return output


def run_subprocess(name, *args, expected_status=0, **options):
    """Run `python -m diabetes.NAME` in a subprocess, and return its output."""
    return wait_for_exit(spawn_module(f"diabetes.{name}", *args, **options), expected_status)


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} s"
        time.sleep(0.1)
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def terminate_process_tree(process):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for member in (*parent.children(recursive=True), parent):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextmanager
def run_service(module, *args, port=None, env=None):
    with Path(f"{module}-{find_free_port()}.log").open("w") as log:
        process = spawn_module(module, *args, env=env, stdout=log)
    try:
        if port:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, Path(log.name).read_text()
        yield process
    finally:
        terminate_process_tree(process)


def list_fitting_processes():
    """Return the IDs of the processes in which `BLOCKING_MODEL` has entered `fit`."""
    return [int(path.name.removeprefix("fitting-")) for path in Path().glob("fitting-*")]


def run_mlflow_server(port, *extra_options):
    options = ("--host=127.0.0.1", f"--port={port}", "--workers=1", *extra_options)
    env = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return run_service("mlflow", "server", *options, port=port, env=env)
