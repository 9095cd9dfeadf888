"""Training jobs: the searches and the fit of one outer fold, or of the final model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.target import add_class_to_errors
from diabetes.designs.base import Split, make_design
from diabetes.evaluation.importance import compute_permutation_importance
from diabetes.evaluation.model_fitting import fit_risk_model, get_class_methods
from diabetes.execution.batch import Batch, Progress
from diabetes.execution.executors import Executor
from diabetes.execution.tasks import FittingWorkers, TaskLog, track_fit
from diabetes.execution.workers import Workers, run_sync
from diabetes.inference.blend import BlendPredictor
from diabetes.inference.cells import Array
from diabetes.inference.input_validation import compute_max_missing
from diabetes.inference.model import RiskModel
from diabetes.learners.base import AsyncLearner, FitResult, make_learner
from diabetes.learners.conversion.predictors import convert_predictor
from diabetes.settings.method import Method, Params
from diabetes.stats.predictions import BasePredictions
from diabetes.tuning.results import SearchResult

MAX_DISTRIBUTED_CELLS = 2_000_000  # more would cost too much memory to send to several workers


@dataclass(frozen=True)
class TrainingSummary:
    """The searches, tuned values, training scores and task logs of one training job."""

    searches: Sequence[SearchResult]
    best: Params
    class_counts: dict[str, int]
    selected_columns: list[int]  # the indices of the columns that the predictor needs
    train_scores: dict[str, float]
    threshold_risk: float
    logs: Sequence[TaskLog]


@dataclass(frozen=True)
class FinalResult:
    """The result of a `FinalModelJob`."""

    training: TrainingSummary
    model: RiskModel
    inner: BasePredictions  # the model's inner held-out predictions; empty if it needed none


@dataclass(frozen=True)
class FoldResult:
    """The result of an `OuterFoldJob`, on its held-out rows."""

    training: TrainingSummary
    predictions: BasePredictions
    importance: Array
    member_raw: dict[str, Array]  # a blend's members' raw scores for the same rows


@dataclass(frozen=True)
class TrainingJob[R]:
    """The training of one model. Every step that learns receives only the rows of `train`."""

    cohort: Cohort
    method: Method

    @property
    def train(self) -> Cohort:
        return self.cohort

    @property
    def seed(self) -> int:
        return self.method.seed

    @property
    def expected_tasks(self) -> int:
        """An upper estimate of the task count, for progress bars; pruning decides the true one."""
        method = self.method
        if not method.needs_inner_folds:
            return 1
        trial_count = method.tuning.trials if method.space or method.model.members else 0
        tasks_per_trial = 0.45 if method.tuning.prune else 1.1
        tasks_per_fold = 4 + trial_count * tasks_per_trial if trial_count else 1
        tasks_per_class = method.cv.inner_folds * tasks_per_fold
        return 1 + round(len(self.cohort.schema.outcome.one_vs_rest) * tasks_per_class)

    async def run_async(self, workers: Workers) -> R:
        """Run the searches of every binary problem concurrently on `workers`, and then the fit."""
        design = make_design(self.method.cv, self.method.seed)
        cohorts = self.train.one_vs_rest
        methods = get_class_methods(self.cohort, self.method)
        logs: list[TaskLog] = []

        async def train_class(index: int) -> tuple[list[SearchResult], FitResult | None]:
            cohort = cohorts[index]
            learner = make_learner(methods[index])
            fitting_workers = FittingWorkers(workers, self.method.label, logs)
            with add_class_to_errors(self.cohort, index):
                searches = [
                    fitting_workers.start(search.run(cohort, design, self.seed, fitting_workers))
                    for search in learner.searches
                ]
                fit_result = None
                if isinstance(learner, AsyncLearner) and cohort.X.size <= MAX_DISTRIBUTED_CELLS:
                    fit_result = await learner.fit_async(cohort, searches, fitting_workers)
                return [await search for search in searches], fit_result

        class_results = await workers.gather(train_class(index) for index in range(len(cohorts)))
        search_results = [search for searches, _ in class_results for search in searches]
        fit_results = [fit_result for _, fit_result in class_results]
        return await workers.call(self.finish_training, search_results, fit_results, logs)

    def finish_training(
        self,
        search_results: Sequence[SearchResult],
        fit_results: Sequence[FitResult | None] = (),
        logs: Sequence[TaskLog] = (),
    ) -> R:
        """Fit the predictor, calibrate it, choose its threshold, and build the job's result.

        Args:
            search_results: The results of the searches, grouped by binary problem.
            fit_results: For each binary problem, the fit that workers have already made, if any.
            logs: The logs of the tasks that produced these.
        """
        train = self.train
        methods = get_class_methods(self.cohort, self.method)
        with track_fit(self.method.label) as log:
            fit = fit_risk_model(train, methods, search_results, fit_results)
            model = fit.model
            fit_result = fit.fit_result
            train_output = model.calibrate_and_classify(fit_result.train_raw)
            ignored_columns = fit_result.ignored_columns
            training = TrainingSummary(
                fit.searches,
                fit_result.best,
                fit_result.class_counts,
                [index for index in range(train.X.shape[1]) if index not in ignored_columns],
                train.make_predictions(train_output).to_metric_inputs().compute_metrics(),
                model.threshold_risk,
                [*logs, log],
            )
            inner = fit_result.inner
            inner_predictions = train.take(inner.index).make_predictions(
                model.calibrate_and_classify(inner.raw), fold=inner.fold, train=train
            )
            return self._build_result(training, model, inner_predictions)

    def run_in_process(self) -> R:
        """Run the job synchronously, without worker processes."""
        return run_sync(self.run_async(Workers()))

    def _build_result(
        self, training: TrainingSummary, model: RiskModel, inner: BasePredictions
    ) -> R:
        raise NotImplementedError


class FinalModelJob(TrainingJob[FinalResult]):
    """Trains the model that is logged, on all the rows."""

    def _build_result(
        self, training: TrainingSummary, model: RiskModel, inner: BasePredictions
    ) -> FinalResult:
        model = replace(model, predictor=convert_predictor(model.predictor, self.cohort.X))
        return FinalResult(
            training, self._drop_unselected_columns(model, training.selected_columns), inner
        )

    def _drop_unselected_columns(self, model: RiskModel, selected: list[int]) -> RiskModel:
        """Return `model` with only the input columns whose indices are in `selected`."""
        columns = model.schema.columns
        if not 0 < len(selected) < len(columns):
            return model
        schema = replace(
            model.schema,
            columns=tuple(columns[index] for index in selected),
            max_missing=compute_max_missing(self.cohort.X[:, selected]),
        )
        fill_values = [float(column.low) for column in columns]  # for categories, the first code
        return replace(
            model, schema=schema, predictor=model.predictor.select_columns(selected, fill_values)
        )


@dataclass(frozen=True)
class OuterFoldJob(TrainingJob[FoldResult]):
    """Trains on the training rows of `split`. Its held-out rows are only ever scored."""

    split: Split

    @property
    def train(self) -> Cohort:
        return self.cohort.take(self.split.train)

    @property
    def seed(self) -> int:
        split_index = self.split.fold + self.split.repeat * self.method.cv.outer_folds
        return self.method.seed + 1 + split_index

    def _build_result(
        self, training: TrainingSummary, model: RiskModel, inner: BasePredictions
    ) -> FoldResult:
        test = self.cohort.take(self.split.test)
        predictions = test.make_predictions(
            model.score(test.X), self.split.repeat, self.split.fold, self.train
        )
        members = model.predictor.members if isinstance(model.predictor, BlendPredictor) else ()
        member_raw = {member.name: member.predictor.predict_raw(test.X) for member in members}
        importance = compute_permutation_importance(model, test, self.seed)
        return FoldResult(training, predictions, importance, member_raw)


def submit_training_jobs[T](
    executor: Executor, progress: Progress, jobs: Sequence[TrainingJob[T]]
) -> Batch[T]:
    """Start `jobs`, which belong to one plan, on `executor`."""
    return Batch(executor, progress, [job.run_async for job in jobs], jobs[0].expected_tasks)
