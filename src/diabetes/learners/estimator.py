"""The learner for a single scikit-learn classifier: tune it, then refit the best parameters."""

from collections.abc import Sequence
from dataclasses import dataclass

from diabetes.cohort.cohort import Cohort
from diabetes.inference.cells import Array
from diabetes.inference.estimators import compute_raw_score
from diabetes.learners.base import FitResult
from diabetes.learners.native import to_predictor
from diabetes.preprocessing import factory, pipeline, step_checks
from diabetes.preprocessing.encoding import get_selected_columns
from diabetes.preprocessing.factory import describe_step
from diabetes.preprocessing.resampling import Resampled, count_changes
from diabetes.settings.method import Method, Params
from diabetes.tuning.results import Search, SearchResult
from diabetes.tuning.search import EstimatorSearch

MISSING_INDICATOR_SENTENCE = (
    "Each predictor with missing values also gave a flag that marked them. "
)
Prepared = tuple[pipeline.Encoded, Resampled]


@dataclass(frozen=True)
class TunedEstimator:
    """The default `Learner`: one hyperparameter search and one fit of the `method` pipeline."""

    method: Method

    @property
    def gives_margin(self) -> bool:
        return factory.has_margin(self.method)

    @property
    def searches(self) -> Sequence[Search]:
        return [EstimatorSearch(self.method)]

    def check(self, cohort: Cohort, class_counts: Array) -> None:
        step_checks.check_steps(cohort, self.method)
        step_checks.check_sampler(self.method, class_counts)

    def prepare_rows(self, train: Cohort, params: Params) -> Prepared:
        """Encode and resample `train` with the tuned values `params`."""
        encoded = pipeline.encode_rows(train, self.method, params)
        return encoded, pipeline.resample_rows(encoded, self.method, params)

    def fit(
        self, train: Cohort, results: Sequence[SearchResult], prepared: Prepared | None = None
    ) -> FitResult:
        """Fit the pipeline on `train` with the best parameters of the one search in `results`.

        `prepared` is a result of `prepare_rows` to reuse. A blend's members share it, so that their
        rows are resampled once.
        """
        (result,) = results
        encoded, rows = prepared or self.prepare_rows(train, result.best)
        model_pipeline = pipeline.fit_model(rows, self.method, result.best)
        prediction_pipeline = pipeline.build_prediction_pipeline(encoded, model_pipeline)
        return FitResult(
            to_predictor(prediction_pipeline, train),
            result.inner,
            compute_raw_score(prediction_pipeline, train.X)
            if encoded.is_cross_fitted
            else compute_raw_score(model_pipeline, encoded.X),
            result.best,
            count_changes(encoded.X, train.y, rows),
            frozenset(range(train.X.shape[1]))
            - get_selected_columns(prediction_pipeline, train.schema),
        )

    def describe(self) -> str:
        classifier = describe_step(self.method, "model")
        indicator_sentence = MISSING_INDICATOR_SENTENCE if self.method.model.flag_gaps else ""
        return (
            f"{indicator_sentence}The classifier was {classifier}. "
            f"{EstimatorSearch(self.method).describe()}"
        )
