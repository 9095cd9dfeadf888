"""Simulate the speedup of fitting with more workers than the machine has cores.

python -m benchmarks.replay                  # the default run
python -m benchmarks.replay sampler=smote_enn model=gb --workers 8 16

The real scheduler runs the real tasks, on a simulated clock. Each task is run and timed with
the clock stopped, and its result is replayed when the first free worker would have finished it, so
every task waits for those that it depends on. The scheduler's own work and its pickling count in
full. Unlike real workers, these do not compete for memory or caches.
"""

import argparse
import asyncio
import gc
import heapq
import pickle
import selectors
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from diabetes.cohort.dataset import load_dataset
from diabetes.config import Composer, validate_settings
from diabetes.evaluation.plan import Plan, make_plan
from diabetes.execution.workers import Dispatcher
from diabetes.settings.commands import Train


class _SimulatedClock(selectors.SelectSelector):
    """A selector that advances the clock by `timeout` instead of sleeping."""

    offset = 0.0

    def select(self, timeout: float | None = None) -> Any:
        self.offset += timeout or 0
        return super().select(0)

    def get_time(self) -> float:
        return time.perf_counter() + self.offset


class _SimulatedPool(asyncio.SelectorEventLoop):
    """An event loop that runs tasks serially and completes them as `worker_count` workers would."""

    def __init__(self, worker_count: int) -> None:
        self.clock = _SimulatedClock()
        super().__init__(self.clock)
        self.worker_free_times = [0.0] * worker_count
        self.task_seconds: list[float] = []

    def time(self) -> float:
        return self.clock.get_time()

    def submit(self, *task: Any) -> Future[Any]:
        payload = pickle.dumps(task)
        future = Future[Any]()
        started = time.perf_counter()
        function: Callable[..., Any]
        function, *arguments = pickle.loads(payload)
        result = pickle.dumps(function(*arguments))
        self.task_seconds.append(time.perf_counter() - started)
        self.clock.offset -= self.task_seconds[-1]
        end = max(self.time(), heapq.heappop(self.worker_free_times)) + self.task_seconds[-1]
        heapq.heappush(self.worker_free_times, end)
        self.call_at(end, lambda: future.set_result(pickle.loads(result)))
        return future


def replay_plan(plan: Plan, worker_count: int) -> tuple[list[float], float]:
    """Return each task's duration and the simulated total duration, in seconds."""
    pool = _SimulatedPool(worker_count)
    dispatcher = Dispatcher(pool.submit, worker_count)
    started = pool.time()
    training_jobs = (plan.final_job, *plan.fold_jobs)
    tasks = [pool.create_task(dispatcher._run_job(job.run_async)) for job in training_jobs]
    pool.run_until_complete(asyncio.gather(*tasks))
    pool.close()
    return pool.task_seconds, pool.time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--workers", nargs="+", type=int, default=[8, 16, 64])
    arguments = parser.parse_args()
    settings = validate_settings(Train, Composer("train").compose_config(arguments.overrides))
    plan = make_plan(load_dataset(settings.data).cohort, settings)
    gc.freeze()  # as the command does
    print("| workers | tasks | one worker, s | simulated, s | sooner |")
    for worker_count in arguments.workers:
        task_seconds, seconds = replay_plan(plan, worker_count)
        times = f"{sum(task_seconds):.1f} | {seconds:.1f} | {sum(task_seconds) / seconds:.1f}×"
        print(f"| {worker_count} | {len(task_seconds)} | {times} |", flush=True)


if __name__ == "__main__":
    main()
