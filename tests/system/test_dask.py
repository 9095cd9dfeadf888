"""`compute=dask` on a real cluster, started with the Compose file's own commands."""

import os
import signal
from collections import defaultdict
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from diabetes.execution import executors
from diabetes.settings.commands import Compute
from tests.support.helpers import (
    BLOCKING_MODEL,
    DATA_OVERRIDES,
    SITECUSTOMIZE_ENV,
    SMALL_BUDGET,
    find_free_port,
    get_artifact_path,
    list_fitting_processes,
    list_runs,
    run_service,
    run_subprocess,
    spawn_module,
    wait_for_exit,
    wait_until,
)
from tests.support.servers import load_compose_services

pytestmark = pytest.mark.system
SWEEP_ARGS = ("-m", *DATA_OVERRIDES, *SMALL_BUDGET, "resume=false")


@contextmanager
def run_cluster():
    """Start a scheduler and two workers on loopback, and yield the scheduler's address."""
    services = load_compose_services()
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    scheduler = (*services["scheduler"]["command"], f"--port={port}", "--host=127.0.0.1")
    worker = [address if arg.startswith("tcp://") else arg for arg in services["worker"]["command"]]
    worker += ["--host=127.0.0.1", "--no-nanny"]
    with ExitStack() as stack:
        stack.enter_context(run_service(*scheduler, port=port, env=SITECUSTOMIZE_ENV))
        for _ in range(2):
            stack.enter_context(run_service(*worker, env=SITECUSTOMIZE_ENV))
        yield address


def test_predictions_equal_local_ones_even_when_a_worker_is_killed(store):
    blocking_sweep = (*SWEEP_ARGS, *BLOCKING_MODEL, "sampler=none,smote_enn")
    ensemble_sweep = (*SWEEP_ARGS, "sampler=smote_enn", "model=gb,rf")
    with run_cluster() as address:
        cluster = ("compute=dask", f"compute.address={address}")
        Path("hold").touch()
        process = spawn_module("diabetes.train", *blocking_sweep, *cluster, env=SITECUSTOMIZE_ENV)
        wait_until(lambda: len(list_fitting_processes()) == 2)
        os.kill(list_fitting_processes()[0], signal.SIGKILL)
        Path("hold").unlink()
        wait_for_exit(process)
        run_subprocess("train", *ensemble_sweep, *cluster)
    error = run_subprocess("train", *DATA_OVERRIDES, *cluster, expected_status=2)
    assert "No Dask scheduler" in error
    for n_jobs in (1, -1):
        run_subprocess("train", *blocking_sweep, f"compute.n_jobs={n_jobs}", env=SITECUSTOMIZE_ENV)
    run_subprocess("train", *ensemble_sweep)

    predictions = defaultdict(list)
    for run in list_runs():
        predictions[run.info.run_name].append(get_artifact_path(run, "predictions.csv").read_text())
    assert sorted(map(len, predictions.values())) == [2, 2, 3, 3]
    assert [name for name, files in predictions.items() if len(set(files)) > 1] == []


def test_workers_that_join_later_get_tasks(monkeypatch):
    import distributed  # `make test` does not install it

    futures = []

    def submit_task(*task):
        futures.append(Future())
        return futures[-1]

    monkeypatch.setattr(executors, "WORKER_POLL_SECONDS", 0.05)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster,
        executors.start_executor(
            Compute(name="dask", address=cluster.scheduler_address)
        ) as executor,
    ):
        cluster.scale(3)
        executor.dispatcher.submit = submit_task
        job = executor.start(lambda workers: workers.gather(workers.call(int) for _ in range(9)))
        # Nine tasks are in flight together only once the limit allows for three workers.
        wait_until(lambda: len(futures) == 9, timeout=20)
        for future in futures:
            future.set_result(0)
        assert list(executor.wait(job)) == [0] * 9
