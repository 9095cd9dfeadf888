"""Fixtures and settings that all tests share."""

import contextlib
import gc
import shutil
from collections import Counter

import pytest
from filelock import FileLock
from hypothesis import settings
from threadpoolctl import threadpool_limits

from tests.support.helpers import make_patients, open_client, run_main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "slow_after(case_count): the cases after the first `case_count` are slow"
    )


@pytest.hookimpl(tryfirst=True)  # before `-m` deselects tests
def pytest_collection_modifyitems(items):
    case_counts = Counter()
    for item in items:
        if marker := item.get_closest_marker("slow_after"):
            case_counts[item.function] += 1
            if case_counts[item.function] > marker.args[0]:
                item.add_marker("slow")


def pytest_runtest_setup(item):
    if "lightgbm" in repr(getattr(item, "callspec", "")):
        try:
            import lightgbm  # noqa: F401
        except OSError:
            pytest.skip("LightGBM needs the system's OpenMP library")


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory, request):
    """A temporary directory that all xdist workers of this session share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if hasattr(request.config, "workerinput") else base


@pytest.fixture(scope="session")
def build_once(shared_directory):
    """A function that returns the shared directory `name`, after one worker has filled it.

    That worker calls `build(directory)`, with `directory` as its current directory.
    """

    def get_directory(name, build):
        directory = shared_directory / name
        completion_marker = shared_directory / f"{name}.done"
        with FileLock(shared_directory / f"{name}.lock"):
            if not completion_marker.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                with contextlib.chdir(directory):
                    build(directory)
                completion_marker.touch()
        return directory

    return get_directory


@pytest.fixture(scope="session", autouse=True)
def isolate_environment(shared_directory):
    """Keep the row digest key and all runs out of the developer's home directory and store."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(shared_directory / "config"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def limit_cpu_overhead():
    """Use one native thread, since xdist occupies every core, and collect garbage less often."""
    gc.set_threshold(50_000, 30)
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def patients_csv():
    """The content of `patients.csv`."""
    return make_patients().to_csv(index=False).encode()


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, patients_csv):
    """The test's current directory, which contains only `patients.csv`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    (tmp_path / "patients.csv").write_bytes(patients_csv)
    return tmp_path


@pytest.fixture(scope="session")
def empty_store(build_once):
    """The path of a database without runs. Creating one takes seconds, so tests copy it."""
    directory = build_once("empty_store", lambda path: open_client(path).search_experiments())
    return directory / "mlflow.db"


@pytest.fixture
def store(working_directory, empty_store):
    """An MLflow client for an empty store in `working_directory`."""
    shutil.copyfile(empty_store, working_directory / "mlflow.db")
    return open_client(working_directory)


@pytest.fixture
def run_command(store, capsys):
    """A function that runs `python -m diabetes.NAME` in this process, and checks its exit status.

    It returns the captured output, as `out` and `err`.
    """

    def run_and_capture(name, *args, expected_status=0):
        status = run_main(name, *args)
        captured = capsys.readouterr()
        assert status == expected_status, captured.out + captured.err
        return captured

    return run_and_capture
