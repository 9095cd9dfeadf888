"""The store under unusual paths, moves, retries, damaged files and abandoned runs."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from diabetes.errors import StoreError
from diabetes.settings.commands import Tracking
from diabetes.tracking import models, writer
from diabetes.tracking.location import Location
from diabetes.tracking.record import Header, Record
from diabetes.tracking.store import ARTIFACT_SIZES, Store
from tests.support.helpers import (
    FAST_LOGREG,
    FAST_TRAIN_ARGS,
    get_artifact_path,
    list_runs,
    make_numeric_patients,
    open_client,
    run_evaluation,
    wait_until,
)

CONTENT = b"row,risk\n0,0.25\n1,0.75\n"


@pytest.fixture(scope="module")
def model():
    return run_evaluation(make_numeric_patients(), *FAST_LOGREG).model


def open_store(directory, **options):
    return Store(Tracking(uri=f"sqlite:///{directory}/mlflow.db", **options))


def log_run(store, model=None, files=None):
    record = Record(Header("run", "audit"), {"score": 1.0}, files or {"a.csv": CONTENT}, model)
    return writer.log_record(store, record)


def create_project(directory, empty_store):
    directory.mkdir()
    shutil.copyfile(empty_store, directory / "mlflow.db")
    return directory


@pytest.mark.parametrize("name", ["My%20Study", "why? pilot", "a?b=c", "#1; 100%"])
def test_directory_name_may_contain_uri_characters(
    name, working_directory, empty_store, monkeypatch, model
):
    project = create_project(working_directory / name, empty_store)
    monkeypatch.chdir(project)
    store = Store(Tracking())
    run_id = log_run(store, model)
    assert {path.name for path in working_directory.iterdir()} == {name, "patients.csv"}
    assert (project / "mlruns" / run_id / "artifacts" / "a.csv").read_bytes() == CONTENT
    assert models.load_model(f"runs:/{run_id}/model", store.location)[1] == run_id
    assert open_store(project).location == store.location
    assert Location.from_settings(Tracking(uri=store.location.uri)) == store.location
    monkeypatch.chdir(working_directory)
    moved = project.rename(working_directory / f"moved {name}")
    assert open_store(moved).read_artifact(run_id, "a.csv") == CONTENT


def test_sqlite_uri_keeps_its_query(working_directory):
    location = Location.from_settings(Tracking(uri="sqlite:///mlflow.db?timeout=30"))
    assert location.database == working_directory / "mlflow.db"
    assert location.uri.endswith("/mlflow.db?timeout=30")


@pytest.mark.slow
def test_artifact_paths_follow_a_moved_directory(
    run_command, trained_project, working_directory, monkeypatch
):
    source = shutil.copytree(trained_project, working_directory / "old 100%")
    monkeypatch.chdir(source)
    Store(Tracking())  # Opening the store points its artifact paths at `source`.
    destination = source.rename(working_directory / "nöw")
    monkeypatch.chdir(destination)
    run_command("train", *FAST_TRAIN_ARGS, "model=nb")
    assert not source.exists()
    old_run, new_run = list_runs(destination)
    for run in (old_run, new_run):
        assert get_artifact_path(run, "roc_curve.png").is_relative_to(destination)
        assert get_artifact_path(run, "roc_curve.png").exists()
    model_path = Path(open_client(destination).get_model_version_download_uri("screen", "1"))
    assert model_path.is_relative_to(destination)
    assert (model_path / "MLmodel").exists()


def test_artifacts_stay_readable_when_the_database_moves_first(working_directory, empty_store):
    source = create_project(working_directory / "old", empty_store)
    run_id = log_run(open_store(source))
    destination = working_directory / "new"
    destination.mkdir()
    (source / "mlflow.db").rename(destination / "mlflow.db")
    log_run(open_store(destination, experiment="second"))
    assert open_store(destination).read_artifact(run_id, "a.csv") == CONTENT
    (source / "mlruns" / run_id).rename(destination / "mlruns" / run_id)
    assert open_store(destination).read_artifact(run_id, "a.csv") == CONTENT


@pytest.mark.parametrize("failing_call", ["log_model_artifacts", "log_batch", "set_terminated"])
def test_retried_upload_logs_one_run_and_one_model(failing_call, store, monkeypatch, model):
    def raise_disk_full(*args, **kwargs):
        raise OSError("disk full")

    run_store = Store(Tracking())
    with monkeypatch.context() as patch:
        patch.setattr(run_store.client, failing_call, raise_disk_full)
        with pytest.raises(StoreError, match="disk full"):
            log_run(run_store, model)
    (directory,) = Path("unlogged").iterdir()
    writer.upload_record(run_store, directory)
    (run,) = store.search_runs([run_store.experiment_id])
    (logged_model,) = store.search_logged_models([run_store.experiment_id])
    assert (run.info.status, logged_model.status) == ("FINISHED", "READY")
    assert [output.model_id for output in run.outputs.model_outputs] == [logged_model.model_id]


@pytest.mark.parametrize("has_sizes", [True, False])
def test_truncated_artifact_is_an_error_that_names_it(has_sizes, store):
    files = {
        "a.csv": CONTENT,
        "b.json": b'{"a": {"b": 1}, "c": 2}',
        "c.html": b"<html><p>text</p></html>\n",
        "d.bin": bytes(24),
        "e.yaml": b"data: {target: y}\n",
    }
    run_store = Store(Tracking())
    run_id = log_run(run_store, files=files)
    if not has_sizes:
        store.delete_tag(run_id, ARTIFACT_SIZES)
    for name, content in files.items():
        assert run_store.read_artifact(run_id, name) == content
        for length in (0, 14, 16) if has_sizes else (0, 14):
            Path("mlruns", run_id, "artifacts", name).write_bytes(content[:length])
            with pytest.raises(StoreError, match=f"{name} of run {run_id} is truncated"):
                run_store.read_artifact(run_id, name)


def test_run_on_another_host_is_marked_killed_only_if_its_heartbeat_is_stale(store, monkeypatch):
    run_store = Store(Tracking())
    header = Header("remote", "audit")
    stale_time = (datetime.now(UTC) - timedelta(hours=1)).isoformat()

    def mark_remote_and_stale(run_id):
        store.set_tag(run_id, "diabetes.process", "a-container:7")
        store.set_tag(run_id, "diabetes.heartbeat", stale_time)

    abandoned_id = writer.start_run(run_store, header)
    mark_remote_and_stale(abandoned_id)
    monkeypatch.setattr(writer, "HEARTBEAT_SECONDS", 0.05)
    with writer.track_run(run_store, header) as active_id:
        mark_remote_and_stale(active_id)
        wait_until(lambda: run_store.get_run(active_id).tags["heartbeat"] != stale_time, timeout=30)
        writer.close_abandoned(run_store)
    assert run_store.get_run(abandoned_id).status == "KILLED"
    assert run_store.get_run(active_id).status == "RUNNING"
