"""The pool of local worker processes."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from diabetes.execution import executors
from diabetes.settings.commands import Compute
from tests.support.helpers import wait_until

pytestmark = pytest.mark.system


def test_a_kept_pool_is_reused_and_stops_after_the_idle_timeout(monkeypatch):
    def get_worker_pids():
        with executors.start_executor(Compute(name="local", n_jobs=2), keep=True) as executor:
            job = executor.start(lambda workers: workers.call(lambda: os.getpid()))
            return executor.wait(job), {child.pid for child in psutil.Process().children()}

    _, first_children = get_worker_pids()
    monkeypatch.setattr(executors, "IDLE_TIMEOUT_SECONDS", 0.1)
    worker_pid, _ = get_worker_pids()
    assert worker_pid in first_children
    wait_until(lambda: not psutil.pid_exists(worker_pid))


def test_terminating_workers_that_are_sending_results_does_not_hang():
    Path("script.py").write_text(
        "from diabetes.execution.process_pool import ProcessPool\n"
        "pool = ProcessPool(2)\n"
        "futures = [pool.submit(bytes, 30_000_000) for _ in range(12)]\n"
        "futures[2].result()\n"
        "import time; time.sleep(0.02)\n"
        "pool.terminate()\n"
    )
    process = subprocess.run([sys.executable, "script.py"], capture_output=True, timeout=60)
    assert (process.returncode, process.stderr) == (0, b"")
