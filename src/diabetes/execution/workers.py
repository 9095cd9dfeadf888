"""The interface through which a job runs its tasks, and the dispatcher for remote workers.

A job is a coroutine function that takes `Workers`. A task is one function call that the job
submits. With remote workers, jobs run on an event loop in a thread of this process, and only their
tasks go to the workers.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from concurrent.futures import Future
from functools import cache
from typing import Any

type Work[T] = Coroutine[Any, Any, T]
type Job[T] = Callable[[Workers], Work[T]]

JOBS_PER_WORKER = 2  # each running job holds its rows in memory
TASKS_PER_WORKER = 4


class Workers:
    """Runs each task synchronously in this process. Subclasses distribute the tasks.

    A job's next task may depend on earlier results, but never on the order in which they arrived.

    Attributes:
        cache: Intermediate results that all searches on the same rows can share.
    """

    def __init__(self) -> None:
        self.cache: dict[str, Any] = {}

    async def call[T](self, function: Callable[..., T], *args: Any) -> T:
        """Run the task `function(*args)`. The function, arguments and result may be pickled."""
        return function(*args)

    def start[T](self, work: Work[T]) -> Awaitable[T]:
        """Start the coroutine `work`. Its result can be awaited any number of times."""
        return CompletedAwaitable(run_sync(work))

    async def gather[T](self, works: Iterable[Work[T]]) -> list[T]:
        """Run `works` concurrently. If several fail, raise the error with the lowest index."""
        awaitables = [self.start(work) for work in works]
        return [await awaitable for awaitable in awaitables]


class CompletedAwaitable[T]:
    """An awaitable that returns `result` without suspending."""

    def __init__(self, result: T) -> None:
        self.result = result

    def __await__(self) -> Generator[Any, None, T]:
        yield from ()
        return self.result


def run_sync[T](work: Work[T]) -> T:
    """Return the result of `work`, which uses the base `Workers` and so never suspends.

    `asyncio.run` would fail in a notebook, where an event loop is already running.
    """
    try:
        work.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("A search may await nothing but its workers.")


class Dispatcher:
    """Runs jobs, and passes their tasks to `submit`, first in, first out.

    The numbers of running jobs and of submitted tasks are limited in proportion to `worker_count`.
    """

    def __init__(self, submit: Callable[..., Future[Any]], worker_count: int) -> None:
        self.submit = submit
        self.worker_count = worker_count
        self.job_slots = asyncio.Semaphore(JOBS_PER_WORKER * (worker_count + 1))
        self.task_slots = asyncio.Semaphore(TASKS_PER_WORKER * worker_count)

    def increase_limits(self, worker_count: int) -> None:
        """Raise the limits to those for `worker_count` workers. They are never lowered."""
        for _ in range(self.worker_count, worker_count):
            self.worker_count += 1
            for _ in range(JOBS_PER_WORKER):
                _get_event_loop().call_soon_threadsafe(self.job_slots.release)
            for _ in range(TASKS_PER_WORKER):
                _get_event_loop().call_soon_threadsafe(self.task_slots.release)

    def start[T](self, job: Job[T]) -> Future[T]:
        """Schedule `job` on the dispatcher's thread, and return the future of its result."""
        return asyncio.run_coroutine_threadsafe(self._run_job(job), _get_event_loop())

    async def _run_job[T](self, job: Job[T]) -> T:
        async with self.job_slots:
            workers = _RemoteWorkers(self)
            try:
                return await job(workers)
            finally:
                for task in workers.pending_tasks:
                    task.cancel()


class _RemoteWorkers(Workers):
    """Sends the tasks of one job through `dispatcher`."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self.dispatcher = dispatcher
        self.pending_tasks: set[asyncio.Task[Any]] = set()

    async def call[T](self, function: Callable[..., T], *args: Any) -> T:
        async with self.dispatcher.task_slots:
            future: asyncio.Future[T] = asyncio.wrap_future(self.dispatcher.submit(function, *args))
            future.add_done_callback(_consume_exception)
            # Unlike `await future`, this never cancels it, so the slot is held until the task ends.
            await asyncio.wait([future])
        return future.result()

    def start[T](self, work: Work[T]) -> Awaitable[T]:
        task = asyncio.create_task(work)
        self.pending_tasks.add(task)
        task.add_done_callback(self.pending_tasks.discard)
        task.add_done_callback(_consume_exception)
        return task


@cache
def _get_event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="dispatcher", daemon=True).start()
    return loop


def _consume_exception(future: asyncio.Future[Any]) -> None:
    """Stop asyncio from logging the exception of `future`: a job reports only its first one."""
    if not future.cancelled():
        future.exception()
