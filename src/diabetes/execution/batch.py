"""Batches of jobs that start together, and the reporting of their progress."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol

from diabetes.execution.executors import Executor
from diabetes.execution.workers import Job, Work, Workers


class Progress(Protocol):
    """Receives the numbers of expected and of completed tasks, as increments."""

    def add_tasks(self, task_count: int, /) -> None: ...

    def complete_tasks(self, task_count: int, /) -> None: ...


class NoProgress:
    """A `Progress` that displays nothing."""

    def add_tasks(self, task_count: int) -> None:
        pass

    def complete_tasks(self, task_count: int) -> None:
        pass


class Batch[T]:
    """Starts `jobs` on `executor`. `tasks_per_job` is an estimate, used only for `progress`."""

    def __init__(
        self, executor: Executor, progress: Progress, jobs: Sequence[Job[T]], tasks_per_job: int
    ) -> None:
        self.executor = executor
        progress.add_tasks(len(jobs) * tasks_per_job)
        self.futures = [
            executor.start(partial(_run_with_progress, job, progress, tasks_per_job))
            for job in jobs
        ]

    def collect_results(self) -> list[T]:
        """Wait for the results, in the order of the jobs. A failure cancels the other jobs."""
        try:
            return [self.executor.wait(future) for future in self.futures]
        except Exception:
            for future in self.futures:
                future.cancel()
            raise


def submit_calls[T](
    executor: Executor,
    progress: Progress,
    function: Callable[..., T],
    arguments: Iterable[tuple[Any, ...]],
) -> Batch[T]:
    """Start a batch with one task `function(*args)` for each tuple in `arguments`."""

    def make_job(args: tuple[Any, ...]) -> Job[T]:
        return lambda workers: workers.call(function, *args)

    return Batch(executor, progress, [make_job(args) for args in arguments], tasks_per_job=1)


async def _run_with_progress[T](
    job: Job[T], progress: Progress, task_count: int, workers: Workers
) -> T:
    progress_workers = _ProgressWorkers(workers, progress, task_count)
    try:
        return await job(progress_workers)
    finally:
        remaining_count = progress_workers.remaining_count
        progress_workers.remaining_count = 0
        progress.complete_tasks(remaining_count)


class _ProgressWorkers(Workers):
    """Wraps `workers` to report each task to `progress`, except the last of `task_count`.

    That one is reported when the job ends, since `task_count` may be an underestimate.
    """

    def __init__(self, workers: Workers, progress: Progress, task_count: int) -> None:
        super().__init__()
        self.workers = workers
        self.progress = progress
        self.remaining_count = task_count

    async def call[T](self, function: Callable[..., T], *args: Any) -> T:
        result = await self.workers.call(function, *args)
        if self.remaining_count > 1:
            self.remaining_count -= 1
            self.progress.complete_tasks(1)
        return result

    def start[T](self, work: Work[T]) -> Awaitable[T]:
        return self.workers.start(work)
