"""Executors run jobs in this process, in a pool of local processes, or on a Dask cluster.

This module imports no numerical library, so that workers can start before the caller loads them.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import contextmanager, suppress
from typing import Any

lazy import dask
lazy import joblib

from diabetes.environment import override_environment
from diabetes.errors import ConfigError, FitError, summarize_error
from diabetes.execution.process_pool import NO_IMPORT_THREADS, ProcessPool
from diabetes.execution.workers import Dispatcher, Job, Workers, run_sync
from diabetes.settings.commands import Compute

IDLE_TIMEOUT_SECONDS = 120
WORKER_POLL_SECONDS = 2.0

# Pools that wait for another call, by worker count: a new worker spends two seconds on imports.
_idle_pools: dict[int, tuple[ProcessPool, threading.Timer]] = {}
_idle_pools_lock = threading.Lock()


class WorkerLostError(FitError):
    """A worker process died."""


class _DeferredFuture[T](Future[T]):
    """A future that calls `function` in this process when its result is first requested."""

    def __init__(self, function: Callable[[], T]) -> None:
        super().__init__()
        self.function = function

    def result(self, timeout: float | None = None) -> T:
        if not self.done():
            self.set_result(self.function())
        return super().result()


class Executor:
    """Runs jobs. This base class has a single worker: the calling process."""

    worker_count = 1

    def start[T](self, job: Job[T]) -> Future[T]:
        """Schedule `job`, and return a future to pass to `wait`."""
        return _DeferredFuture(lambda: run_sync(job(Workers())))

    def wait[T](self, future: Future[T]) -> T:
        """Return the result of `future`, or raise `WorkerLostError` if its worker died."""
        return future.result()

    def stop(self) -> None:
        """Stop the workers and their running tasks."""

    def release(self) -> None:
        """Finish with this executor, and keep its workers for a later one if that is possible."""
        self.stop()


class _PoolExecutor(Executor):
    """Runs jobs on local processes. If one dies, the running jobs fail and a new pool starts."""

    def __init__(self, worker_count: int) -> None:
        self.worker_count = worker_count
        self._use_pool(_take_idle_pool(worker_count) or ProcessPool(worker_count))

    def _use_pool(self, pool: ProcessPool) -> None:
        self.pool = pool
        self.dispatcher = Dispatcher(pool.submit, self.worker_count)

    def start[T](self, job: Job[T]) -> Future[T]:
        if self.pool.is_broken():
            self._use_pool(ProcessPool(self.worker_count))
        return self.dispatcher.start(job)

    def wait[T](self, future: Future[T]) -> T:
        try:
            return future.result()
        except BrokenExecutor as error:
            raise WorkerLostError(
                "A worker process died: it was killed, crashed or ran out of memory. "
                "A smaller compute.n_jobs needs less memory."
            ) from error

    def stop(self) -> None:
        self.pool.terminate()

    def release(self) -> None:
        timer = threading.Timer(IDLE_TIMEOUT_SECONDS, _stop_idle_pool, [self.worker_count])
        timer.daemon = True
        with _idle_pools_lock:
            if self.worker_count in _idle_pools:  # another thread has released one already
                self.stop()
            else:
                _idle_pools[self.worker_count] = (self.pool, timer)
                timer.start()


def _take_idle_pool(worker_count: int) -> ProcessPool | None:
    with _idle_pools_lock:
        if worker_count not in _idle_pools:
            return None
        pool, timer = _idle_pools.pop(worker_count)
    timer.cancel()
    return pool


def _stop_idle_pool(worker_count: int) -> None:
    if pool := _take_idle_pool(worker_count):
        pool.terminate()


class _DaskExecutor(Executor):
    """Runs jobs on the workers of the Dask scheduler at `address`."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise ConfigError("compute=dask needs the extra: pip install '.[dask]'") from error
        try:
            self.client = distributed.Client(address, timeout=8, set_as_default=False)
            self.client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            reason = summarize_error(error)
            raise ConfigError(f"No Dask scheduler with workers at {address}: {reason}.") from error
        self.worker_count = len(self.client.nthreads())
        self.executor = self.client.get_executor(pure=False)
        self.cluster_errors = (distributed.KilledWorker, CancelledError, OSError)
        self.dispatcher = Dispatcher(self._submit_task, self.worker_count)
        self.stopped = threading.Event()
        threading.Thread(target=self._poll_worker_count, daemon=True).start()

    def _poll_worker_count(self) -> None:
        """Use the workers that join later, as those of a batch queue do."""
        while not self.stopped.wait(WORKER_POLL_SECONDS):
            with suppress(*self.cluster_errors, RuntimeError):  # `wait` reports a lost scheduler
                self.worker_count = max(self.worker_count, len(self.client.nthreads()))
                self.dispatcher.increase_limits(self.worker_count)

    def start[T](self, job: Job[T]) -> Future[T]:
        return self.dispatcher.start(job)

    def _submit_task[T](self, function: Callable[..., T], *args: Any) -> Future[T]:
        # Each task carries its rows. With scattered data it could not rerun if its worker died.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}):
            future: Future[T] = self.executor.submit(function, *args)
        return future

    def wait[T](self, future: Future[T]) -> T:
        try:
            return future.result()
        except self.cluster_errors as error:
            raise WorkerLostError(
                f"The Dask cluster lost a task ({type(error).__name__}): its workers died "
                "repeatedly, or the scheduler disconnected."
            ) from error

    def stop(self) -> None:
        self.stopped.set()
        self.client.close()


@contextmanager
def start_executor(compute: Compute, keep: bool = False) -> Iterator[Executor]:
    """Yield the executor that `compute` selects, and stop its workers when the block ends.

    With `keep`, and unless the block raises, local workers stay available to the next call for
    `IDLE_TIMEOUT_SECONDS`.
    """
    executor = _create_executor(compute)
    try:
        yield executor
    except BaseException:
        executor.stop()
        raise
    if keep:
        executor.release()
    else:
        executor.stop()


def _create_executor(compute: Compute) -> Executor:
    if compute.address:
        return _DaskExecutor(compute.address)
    worker_count = compute.n_jobs
    if worker_count < 0:
        with override_environment(NO_IMPORT_THREADS):  # joblib imports NumPy
            worker_count += joblib.cpu_count() + 1
    return _PoolExecutor(worker_count) if worker_count > 1 else Executor()
