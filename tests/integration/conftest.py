"""A logged training run that many tests share."""

import shutil

import pytest

from diabetes.settings.commands import Tracking
from diabetes.tracking.store import Store
from tests.support.helpers import FAST_TRAIN_ARGS, SHARED_RUN_METHOD, list_runs, run_main


@pytest.fixture(scope="session")
def trained_project(build_once, empty_store, patients_csv):
    """A directory with `patients.csv` and one run, registered as `screen`. Do not modify it."""

    def train_model(directory):
        shutil.copyfile(empty_store, directory / "mlflow.db")
        (directory / "patients.csv").write_bytes(patients_csv)
        options = ("register=screen", "data.subgroups=[smoker,{age:[50]}]")
        assert run_main("train", *FAST_TRAIN_ARGS, *SHARED_RUN_METHOD, *options) == 0

    return build_once("trained_project", train_model)


@pytest.fixture
def trained_run(trained_project, working_directory, store):
    """The run of `trained_project`, after copying that project to `working_directory`."""
    shutil.copytree(trained_project, working_directory, dirs_exist_ok=True)
    Store(Tracking())  # Opening the store updates its artifact paths to the copy.
    (run,) = list_runs(store=store)
    return run
