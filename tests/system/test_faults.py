"""Concurrency, signals, killed processes, unavailable servers and full disks."""

import os
import re
import shlex
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
import requests

from tests.support.helpers import (
    BLOCKING_MODEL,
    DATA_OVERRIDES,
    FAST_TRAIN_ARGS,
    SITECUSTOMIZE_ENV,
    SMALL_BUDGET,
    find_free_port,
    get_artifact_path,
    list_fitting_processes,
    list_runs,
    run_main,
    run_mlflow_server,
    run_subprocess,
    spawn_module,
    terminate_process_tree,
    wait_for_exit,
    wait_until,
)

pytestmark = pytest.mark.system
PARALLEL_ARGS = (*DATA_OVERRIDES, *SMALL_BUDGET, "compute.n_jobs=2")


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def spawn_blocked_training(*overrides, **options):
    """Start `train` with a model whose `fit` blocks until the file `hold` is removed."""
    Path("hold").touch()
    arguments = (*PARALLEL_ARGS, *BLOCKING_MODEL, *overrides)
    return spawn_module("diabetes.train", *arguments, env=SITECUSTOMIZE_ENV, **options)


def read_finished_predictions(directory):
    return sorted(
        (run.info.run_name, get_artifact_path(run, "predictions.csv").read_text())
        for run in list_runs(directory)
        if run.info.status == "FINISHED"
    )


def test_eight_concurrent_runs_create_and_share_one_store():
    processes = [
        spawn_module("diabetes.train", *FAST_TRAIN_ARGS, "model=nb", f"seed={seed}")
        for seed in range(8)
    ]
    for process in processes:
        wait_for_exit(process)
    assert [run.info.status for run in list_runs()] == ["FINISHED"] * 8
    assert all(get_artifact_path(run, "report.html").exists() for run in list_runs())
    with closing(sqlite3.connect("mlflow.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_stops_the_run_and_its_workers(store, signal_number):
    process = spawn_blocked_training(start_new_session=True)
    wait_until(lambda: len(list_fitting_processes()) == 2 and list_runs(store=store))
    time.sleep(0.5)
    descendants = psutil.Process(process.pid).children(recursive=True)
    # A terminal sends Ctrl-C to the whole process group.
    send_signal = os.killpg if signal_number == signal.SIGINT else os.kill
    send_signal(process.pid, signal_number)
    wait_until(
        lambda: process.poll() is not None and not any(map(is_running, descendants)), timeout=10
    )
    if signal_number == signal.SIGKILL:
        wait_for_exit(process, -signal_number)
    else:
        assert wait_for_exit(process, 128 + signal_number).endswith("Stopped.\n")
        assert list_runs()[0].info.status == "KILLED"


def test_command_forks_its_workers(store):
    process = spawn_blocked_training()
    wait_until(lambda: len(list_fitting_processes()) == 2)
    parent = psutil.Process(process.pid)
    forks = [child for child in parent.children() if child.cmdline() == parent.cmdline()]
    Path("hold").unlink()
    wait_for_exit(process)
    assert len(forks) == 2


def test_sweep_resumes_after_sigkill_at_any_stage(working_directory):
    sweep = ("-m", *PARALLEL_ARGS, "sampler=none,smote", "model=logreg,tree")
    kill_conditions = [
        lambda: Path("mlruns/.lock").exists(),  # while the store is being created
        lambda: list(Path("mlruns").glob("*/artifacts/*.png")),  # while a run is being logged
        lambda: len(list(Path("mlruns").glob("models/*/artifacts/MLmodel"))) >= 3,
    ]
    for should_kill in kill_conditions:
        process = spawn_module("diabetes.train", *sweep)
        while not should_kill():
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
        process.communicate()
    assert "skipped" in run_subprocess("train", *sweep)
    reference_store = f"tracking.uri=sqlite:///{working_directory}/reference/mlflow.db"
    assert run_main("train", *sweep, "compute.n_jobs=1", reference_store) == 0

    predictions = read_finished_predictions(".")
    assert len(predictions) == 4
    assert predictions == read_finished_predictions("reference")
    assert {run.info.status for run in list_runs()} == {"FINISHED", "KILLED"}
    assert "Comparing 4 run(s)" in run_subprocess("compare")


def test_crashed_worker_fails_only_its_own_job(store):
    sweep = ("model=logreg", "model._target_=fault_models.CrashingModel", "model.params.C=1,13,2")
    output = run_subprocess(
        "train", "-m", *PARALLEL_ARGS, *sweep, env=SITECUSTOMIZE_ENV, expected_status=1
    )
    assert "C=13: FAILED. A worker process died" in output
    assert [run.info.status for run in list_runs()] == ["FINISHED", "FAILED", "FINISHED"]


@pytest.mark.parametrize(
    ("scheme", "accepts_connections"), [("http", False), ("postgresql", False), ("http", True)]
)
def test_unavailable_server_is_reported_before_fitting(scheme, accepts_connections):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if accepts_connections:
            server.listen()
        uri = f"{scheme}://ann:s3cret@127.0.0.1:{server.getsockname()[1]}/x"
        arguments = (*PARALLEL_ARGS, *BLOCKING_MODEL, f"tracking.uri={uri}")
        output = run_subprocess("train", *arguments, env=SITECUSTOMIZE_ENV, expected_status=1)
    assert "does not answer" in output
    assert "s3cret" not in output
    assert not list_fitting_processes()


def test_results_survive_a_server_outage_and_credentials_are_never_written(store):
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "remote", "add", "origin", "https://a:s3cret@localhost/x"], check=True)
    port = find_free_port()
    tracking_uri = f"tracking.uri=http://ann:s3cret@127.0.0.1:{port}"
    with run_mlflow_server(port):
        process = spawn_blocked_training(tracking_uri)
        wait_until(lambda: list_fitting_processes() and list_runs(store=store))
        time.sleep(0.5)
    Path("hold").unlink()
    output = wait_for_exit(process, 1)
    with run_mlflow_server(port):
        _, _, module, *arguments = shlex.split(output.partition("To log them, run: ")[2])
        output += wait_for_exit(spawn_module(module, *arguments))
        output += run_subprocess(
            "predict", "data.path=patients.csv", tracking_uri, env=SITECUSTOMIZE_ENV
        )
    run = list_runs()[0]
    assert run.info.status == "FINISHED"
    assert run.data.metrics["test/roc_auc"] > 0.6
    assert "s3cret" not in output
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert [str(path) for path in files if b"s3cret" in path.read_bytes()] == [".git/config"]


@pytest.mark.parametrize(
    ("mount_options", "message"),
    [
        ("ro", "Read-only file system"),
        ("size=64k", "No space left"),
        ("size=1600k", "No space left"),
    ],
)
def test_read_only_or_full_disk_is_a_one_line_error(working_directory, mount_options, message):
    Path("disk").mkdir()
    data_path = f"data.path={working_directory}/patients.csv"
    train = shlex.join([sys.executable, "-m", "diabetes.train", *FAST_TRAIN_ARGS, data_path])
    script = f"mount -t tmpfs -o {mount_options} tmpfs disk && cd disk && exec {train}"
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script]
    env = os.environ | {"TMPDIR": str(working_directory)}
    process = subprocess.run(command, capture_output=True, text=True, env=env)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1), process.stderr
    assert message in process.stderr
    if mount_options == "size=1600k":  # The store fits but the run does not, so training finished.
        run_subprocess("upload", re.search(r"path=\S+", process.stderr)[0])
        assert list_runs()[0].info.status == "FINISHED"


def test_no_command_connects_beyond_loopback(working_directory, monkeypatch):
    # MLflow disables its telemetry when these variables are set, which would hide it.
    for name in list(os.environ):
        if re.search("^MLFLOW|^CI$|^PYTEST|DO_NOT_TRACK", name):
            monkeypatch.delenv(name)
    log = working_directory / "refused.log"
    env = SITECUSTOMIZE_ENV | {"REFUSED_LOG": str(log)}
    sweep = ("-m", *PARALLEL_ARGS, "sampler=none,smote", "model=logreg", "register=m")
    run_subprocess("train", *sweep, env=env)
    run_subprocess("compare", env=env)
    run_subprocess("predict", "run=models:/m/1", "data.path=patients.csv", env=env)
    run_subprocess("audit", *PARALLEL_ARGS, "model=nb", env=env)
    run_subprocess("reproduce", "paper=toleva2025", *DATA_OVERRIDES, "tuning=none", env=env)
    run_subprocess("upload", "path=absent", env=env, expected_status=1)
    port = find_free_port()
    ui = spawn_module("diabetes.ui", f"port={port}", env=env)
    try:
        assert f"http://127.0.0.1:{port}/#/experiments/1/runs?" in ui.stdout.readline()
        assert requests.get(f"http://127.0.0.1:{port}", timeout=30).ok
        descendants = psutil.Process(ui.pid).children(recursive=True)
        ui.terminate()
        wait_for_exit(ui)
        wait_until(lambda: not any(map(is_running, descendants)), timeout=15)
    finally:
        terminate_process_tree(ui)
    assert not log.exists(), log.read_text()
    # Positive control for the audit hook. It raises the audit event only, and opens no socket.
    script = "import sys; sys.audit('socket.getaddrinfo', 'placeholder')"
    subprocess.run([sys.executable, "-c", script], env=os.environ | env, capture_output=True)
    assert "placeholder" in log.read_text()
