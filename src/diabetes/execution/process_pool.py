"""A pool of local worker processes, and the code that runs inside each worker.

The pool is the standard library's `ProcessPoolExecutor`. Tasks and results are serialized with
cloudpickle, so an estimator may contain a lambda or a class defined in a notebook.

Workers are forked if this process has a single thread, so the libraries are imported only once.
Otherwise they use loky's start method: `spawn` and `forkserver` would run the caller's script
again in each worker, unless it has a `__main__` guard.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import Any

import cloudpickle
import psutil
lazy from joblib.externals.loky.backend import get_context as get_loky_context

from diabetes.environment import override_environment

# These stop OpenBLAS and PyArrow's allocator from starting threads when they are imported.
NO_IMPORT_THREADS = {
    "OPENBLAS_NUM_THREADS": "1",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}
SINGLE_THREAD_VARIABLES = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
PARENT_POLL_SECONDS = 0.5

_termination_requested = False  # in a worker: SIGTERM arrived between two tasks


class ProcessPool:
    """`worker_count` processes, which start at once."""

    def __init__(self, worker_count: int) -> None:
        use_fork = _prepare_fork()
        context = multiprocessing.get_context("fork") if use_fork else get_loky_context("loky")
        self._executor = ProcessPoolExecutor(
            worker_count, context, initializer=_initialize_worker, initargs=(os.getpid(),)
        )
        with override_environment(SINGLE_THREAD_VARIABLES):
            for _ in range(worker_count):  # the executor starts its processes on demand
                with suppress(BrokenExecutor):  # the first job reports it
                    self._executor.submit(int)

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        """Schedule `function(*args)` on a worker."""
        task: Any = _Cloudpickled((function, args))  # the worker receives the tuple
        return self._executor.submit(_run_task, task)

    def is_broken(self) -> bool:
        """Return whether a worker has died, after which the pool accepts no tasks."""
        try:
            self._executor.submit(int)
        except BrokenExecutor:
            return True
        return False

    def terminate(self) -> None:
        """Stop the workers, including those that are running a task."""
        self._executor.terminate_workers()


class _Cloudpickled:
    """A wrapper that `pickle` serializes with cloudpickle, and loads as the bare `value`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Callable[[bytes], Any], tuple[bytes]]:
        return pickle.loads, (cloudpickle.dumps(self.value),)


def _prepare_fork() -> bool:
    """Import the learners if forking may be safe, and return whether it is.

    It is safe on Linux, in a process that has one thread and cannot have used OpenMP yet.
    """
    if sys.platform != "linux" or "sklearn" in sys.modules or _has_other_threads():
        return False
    with override_environment(NO_IMPORT_THREADS):
        _import_learners()
    return not _has_other_threads()


def _has_other_threads() -> bool:
    """Unlike `threading.active_count`, this counts the threads of native libraries."""
    return bool(psutil.Process().num_threads() > 1)


def _import_learners() -> None:
    gc.disable()  # imports create no garbage, and collection takes a sixth of their time
    import_module("diabetes.evaluation.fold_training")
    import_module("diabetes.learners.estimator")
    gc.freeze()
    gc.enable()


def _initialize_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    _import_learners()


def _exit_with_parent(parent_pid: int) -> None:
    """End this worker when its parent has died, or shortly after a deferred SIGTERM."""
    while os.getppid() == parent_pid and not _termination_requested:
        time.sleep(PARENT_POLL_SECONDS)
    if _termination_requested:
        time.sleep(PARENT_POLL_SECONDS)
    os._exit(1)


def _run_task(task: tuple[Callable[..., Any], tuple[Any, ...]]) -> _Cloudpickled:
    """Run `task` in a worker. SIGTERM ends the worker at once only during the call.

    After the call the worker writes its result to a pipe. If it died in the middle of that write,
    the executor would wait forever for the remaining bytes, and the parent could not exit.
    """
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if _termination_requested:
        os._exit(1)
    function, args = task
    try:
        return _Cloudpickled(function(*args))
    finally:
        signal.signal(signal.SIGTERM, _defer_termination)


def _defer_termination(signal_number: int, frame: object) -> None:
    global _termination_requested
    _termination_requested = True
