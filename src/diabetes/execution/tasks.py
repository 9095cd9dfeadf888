"""The context of every fitting task: a thread limit, a log, and the wrapping of errors."""

import time
import warnings
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from traceback import walk_tb
from typing import Any

from sklearn import config_context
from threadpoolctl import ThreadpoolController

from diabetes.errors import DiabetesError, FitError, summarize_error
from diabetes.execution.workers import Work, Workers
from diabetes.inference.transformers import WORKING_MEMORY_MB


@dataclass
class TaskLog:
    """A task's duration, and its distinct warnings as `Category: message`."""

    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def track_fit(label: str) -> Iterator[TaskLog]:
    """Run the block on one thread, so that its results do not depend on the core count.

    Yields:
        A log that is filled in when the block ends.

    Raises:
        FitError: If an estimator raises. The message starts with `label`.
    """
    log = TaskLog()
    start_time = time.perf_counter()
    with (
        _get_threadpool_controller().limit(limits=1),
        # At the default of 1,024 MB, KNN imputation takes twice as long and gigabytes of memory.
        config_context(working_memory=WORKING_MEMORY_MB),
        warnings.catch_warnings(record=True) as records,
        wrap_estimator_errors(f"{label} could not be fitted."),
    ):
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", DeprecationWarning)  # these are for a library's authors
        yield log
    messages = {
        f"{record.category.__name__}: {summarize_error(Warning(record.message))}"
        for record in records
    }
    log.seconds = time.perf_counter() - start_time
    log.warnings = sorted(messages)


class FittingWorkers(Workers):
    """Wraps `workers` to run each task in `track_fit(label)`, and append its log to `logs`.

    It does not share the `cache` of `workers`.
    """

    def __init__(self, workers: Workers, label: str, logs: list[TaskLog]) -> None:
        super().__init__()
        self.workers = workers
        self.label = label
        self.logs = logs

    async def call[T](self, function: Callable[..., T], *args: Any) -> T:
        result: T
        result, log = await self.workers.call(_call_with_log, self.label, function, *args)
        self.logs.append(log)
        return result

    def start[T](self, work: Work[T]) -> Awaitable[T]:
        return self.workers.start(work)


def _call_with_log[T](label: str, function: Callable[..., T], *args: Any) -> tuple[T, TaskLog]:
    with track_fit(label) as log:
        return function(*args), log


@contextmanager
def wrap_estimator_errors(subject: str) -> Iterator[None]:
    """Convert an estimator's exception to a one-line `FitError` that starts with `subject`.

    An exception from this package's code is a bug, so it propagates with its traceback.
    """
    try:
        yield
    except DiabetesError:
        raise
    except Exception as error:  # any estimator can be plugged in, and raise anything
        if not (isinstance(error, MemoryError) or _is_estimator_error(error)):
            raise
        raise FitError(f"{subject} {type(error).__name__}: {summarize_error(error)}.") from error


def _is_estimator_error(error: Exception) -> bool:
    """Return whether the traceback enters an estimator's method after its last `diabetes` frame."""
    is_in_estimator = False
    for frame, _ in walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").startswith("diabetes."):
            is_in_estimator = False
        elif hasattr(frame.f_locals.get("self"), "get_params"):
            is_in_estimator = True
    return is_in_estimator
