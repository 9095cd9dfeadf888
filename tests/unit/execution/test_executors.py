"""Scheduling of tasks that finish in any order."""

import pickle
import random
import threading
from concurrent.futures import Future
from itertools import accumulate

import pandas as pd
import pytest

from diabetes.errors import FitError
from diabetes.evaluation.plan import make_plan
from diabetes.evaluation.results import RunningEvaluation, evaluate_in_process
from diabetes.execution.batch import NoProgress
from diabetes.execution.executors import Executor
from diabetes.execution.workers import Dispatcher, Workers, run_sync
from tests.support.helpers import compose_settings, load_test_dataset, make_patients


class RandomDelayExecutor(Executor):
    """Simulates 16 workers, and delivers each result after a random delay."""

    def __init__(self):
        self.rng = random.Random(0)
        self.dispatcher = Dispatcher(self.submit, 16)

    def start(self, job):
        return self.dispatcher.start(job)

    def submit(self, *task):
        (function, *arguments) = pickle.loads(pickle.dumps(task))
        future = Future()
        try:
            completion = future.set_result, [pickle.loads(pickle.dumps(function(*arguments)))]
        except FitError as error:
            completion = future.set_exception, [error]
        threading.Timer(self.rng.random() / 20, *completion).start()
        return future


def make_dataset_and_plan(*overrides):
    dataset = load_test_dataset(make_patients(300))
    method = compose_settings("cv.outer_folds=2", "cv.inner_folds=3", *overrides)
    return dataset, make_plan(dataset.cohort, method)


def raise_fit_error(number):
    raise FitError(str(number))


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    "overrides",
    [
        ("model=rf", "model.params.n_estimators=5", "tuning.trials=12"),
        ("model=logreg", "sampler=smote", "sampler.params.k_neighbors=tune", "tuning.trials=12"),
        ("model=logreg", "model.space.C={low:-1.0,high:1.0,log:false}", "tuning.trials=8"),
        ("model=gb", "sampler=class_weight", "tuning.trials=10"),
        ("model=auto", "sampler=smote"),
    ],
)
def test_task_completion_order_does_not_affect_results(overrides):
    job = make_dataset_and_plan(*overrides)
    sequential = evaluate_in_process(*job)
    shuffled = RunningEvaluation(*job, RandomDelayExecutor(), NoProgress()).collect_result()
    pd.testing.assert_frame_equal(sequential.predictions, shuffled.predictions, check_exact=True)
    pd.testing.assert_frame_equal(sequential.trials, shuffled.trials, check_exact=True)
    assert sequential.cautions == shuffled.cautions


def test_progress_advances_in_small_steps_to_its_total():
    class RecordingProgress:
        total = 0
        steps = ()

        def add_tasks(self, task_count):
            self.total += task_count

        def complete_tasks(self, task_count):
            self.steps += (task_count,)

    progress = RecordingProgress()
    RunningEvaluation(
        *make_dataset_and_plan("model=logreg", "tuning.trials=20"), Executor(), progress
    ).collect_result()
    fractions = [completed / progress.total for completed in accumulate(progress.steps)]
    assert len(set(fractions)) > 50
    assert fractions[-2] < fractions[-1] == 1


def test_job_raises_the_error_of_its_first_submitted_task():
    def run_failing_tasks(workers):
        return workers.gather(workers.call(raise_fit_error, number) for number in range(20))

    for run in (
        lambda: RandomDelayExecutor().start(run_failing_tasks).result(),
        lambda: run_sync(run_failing_tasks(Workers())),
    ):
        with pytest.raises(FitError, match=r"^0$"):
            run()
