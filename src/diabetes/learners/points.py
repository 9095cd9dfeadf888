"""The points score learner: a short integer scorecard distilled from the additive model.

Cut points fitted to that model's smooth log-odds have less variance than those fitted to outcomes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from diabetes.cohort.cohort import Cohort
from diabetes.errors import ConfigError
from diabetes.inference.additive import AdditivePredictor, LabelTerm, NumberTerm, Term
from diabetes.inference.cells import Array
from diabetes.inference.estimators import iter_estimators
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.predictor import PipelinePredictor, Predictor
from diabetes.inference.splines import SplinePredictor, Splines
from diabetes.learners.base import FitResult
from diabetes.learners.estimator import Prepared, TunedEstimator
from diabetes.learners.points_selection import StepCandidates, propose_cut_points
from diabetes.learners.splines import SplineLogistic
from diabetes.learners.tabulation import can_tabulate, extract_terms, wrap_median_imputation
from diabetes.preprocessing.encoding import get_discrete_slices, is_affine_preprocessor
from diabetes.preprocessing.factory import build_step
from diabetes.stats.logistic import LogisticLikelihood
from diabetes.tuning.results import SearchResult

MAX_CANDIDATE_COLUMNS = 40  # the encoded columns with the largest additive effects
MAX_ROWS = 20_000  # sufficient to approximate a smooth function


@dataclass(frozen=True)
class PointsLearner(TunedEstimator):
    """The `Learner` of model=points, which requires columnwise preprocessing."""

    needs_two_classes = True

    def check(self, cohort: Cohort, class_counts: Array) -> None:
        super().check(cohort, class_counts)
        method = self.method
        preprocessor, selector = (
            build_step(method, group, {}) for group in ("preprocess", "features")
        )
        requirement = "model=points needs each column by itself, in its own units, which"
        adds_columns = any(
            getattr(estimator, "add_indicator", False)
            for estimator in iter_estimators(preprocessor)
        )
        if adds_columns or not is_affine_preprocessor(preprocessor or "passthrough"):
            raise ConfigError(
                f"{requirement} preprocess={method.preprocess.name} does not keep. Use "
                "preprocess=standard."
            )
        if not isinstance(selector, SelectorMixin | None):
            raise ConfigError(
                f"{requirement} features={method.features.name} does not keep. Use features=all."
            )
        for key in ("max_items", "max_bands", "max_points"):
            value = method.model.pinned.get(key, 2)
            minimum = 2 if key == "max_bands" else 1
            if type(value) is not int or not minimum <= value <= 30:
                raise ConfigError(
                    f"model.params.{key}={value} must be a whole number from {minimum} to 30."
                )

    def fit(
        self, train: Cohort, results: Sequence[SearchResult], prepared: Prepared | None = None
    ) -> FitResult:
        """Fit the score, and mark columns without points as ignored, so they are not required."""
        result = super().fit(train, results, prepared)
        if not isinstance(scorecard := result.predictor, AdditivePredictor):
            return result
        unused_indices = (
            index
            for index, term in enumerate(scorecard.terms)
            if not any([*term.values, term.missing])
        )
        return replace(result, ignored_columns=frozenset(unused_indices))


class _SourceColumn(NamedTuple):
    """The input column behind an encoded column: `encoded = (original - mean) / scale`."""

    column_index: int
    mean: float = 0.0
    scale: float = 1.0
    is_rare_bucket: bool = False  # the pooled rare labels, which a scorecard cannot name

    def list_cut_points(self, encoded: Array) -> list[float]:
        """Return candidate cut points in original units, given the `encoded` values."""
        if self.is_rare_bucket:
            return []
        digits = 9 - int(np.log10(self.scale))  # removes the scaling's floating-point error
        return propose_cut_points(np.round(encoded * self.scale + self.mean, digits))

    def encode_value(self, value: float) -> float:
        return (value - self.mean) / self.scale


class PointsScore(SplineLogistic):
    """A classifier whose log-odds are linear in a total of integer points.

    Args:
        max_items: The maximum number of input columns on the scorecard.
        max_bands: The maximum number of intervals for one column.
        max_points: The maximum range of points for one column.
        penalty: The penalty of the additive model, as in `SplineLogistic`.
    """

    description = (
        "a points score. An additive logistic regression on penalised splines was fitted first. "
        "Items and round cut points were then chosen stepwise to reproduce its log-odds, and "
        "their weights were rounded to whole numbers"
    )

    def __init__(
        self, max_items: int = 8, max_bands: int = 5, max_points: int = 9, penalty: float = 2.5
    ) -> None:
        self.max_items = max_items
        self.max_bands = max_bands
        self.max_points = max_points
        self.penalty = penalty

    def fit(
        self,
        X: Array,
        y: Array,
        sample_weight: Array | None = None,
        earlier_steps: Pipeline | None = None,
    ) -> Self:
        """Fit the additive model to `X` and `y`, then the scorecard to its log-odds.

        `earlier_steps` is the fitted pipeline that produced `X`. If it is passed, cut points are
        round numbers in the original units.
        """
        additive_model = super().fit(X, y, sample_weight).splines_.curves
        if earlier_steps:
            sources = _get_source_columns(earlier_steps)
        else:
            sources = [_SourceColumn(index) for index in range(X.shape[1])]
        sample_indices = np.random.default_rng(0).permutation(len(X))[:MAX_ROWS]
        X = X[sample_indices]
        weights = (
            np.ones(len(sample_indices)) if sample_weight is None else sample_weight[sample_indices]
        )
        splits = _list_candidate_splits(X, sources, additive_model)
        indicators = X[:, [index for index, _ in splits]] >= [
            sources[index].encode_value(cut_point) for index, cut_point in splits
        ]
        items = np.array([sources[index].column_index for index, _ in splits])
        risks = additive_model.predict_raw(X)
        candidates = StepCandidates.from_indicators(
            indicators, items, additive_model.compute_log_odds(X), weights * risks * (1 - risks)
        )
        selected = candidates.select_steps(self.max_items, self.max_bands - 1)
        points = candidates.round_points(selected, indicators, self.max_points)
        intercept, self.per_point_ = _fit_points_scale(
            indicators[:, selected] @ points, risks, weights
        )
        scored_splits = [
            (*splits[step], step_points)
            for step, step_points in zip(selected, points, strict=True)
            if step_points
        ]
        self.cut_points_ = [
            (sources[index].column_index, cut_point) for index, cut_point, _ in scored_splits
        ]
        terms = []
        for index, source in enumerate(sources):
            column_splits = [
                (cut_point, step_points)
                for split_column_index, cut_point, step_points in scored_splits
                if split_column_index == index
            ]
            knots = [-1e300, *(source.encode_value(cut_point) for cut_point, _ in column_splits)]
            values = self.per_point_ * np.cumsum(
                [0, *(step_points for _, step_points in column_splits)]
            )
            terms.append(NumberTerm("", knots, values.tolist(), 0.0, "steps"))
        self.splines_ = Splines(AdditivePredictor(intercept, terms))
        return self

    def to_predictor(self, steps: Pipeline, train: Cohort) -> Predictor:
        spline_predictor = SplinePredictor(PipelinePredictor(steps), self.splines_)
        if not can_tabulate(steps, train):
            return spline_predictor
        knots = {}
        for column_index in train.schema.get_indices("number"):
            low = train.schema.columns[column_index].low
            cut_points = [
                cut_point
                for index, cut_point in self.cut_points_
                if index == column_index and low < cut_point
            ]
            knots[column_index] = np.unique([low, *cut_points])
        tabulated = extract_terms(
            wrap_median_imputation(spline_predictor.compute_log_odds, steps, train),
            knots,
            train,
            "steps",
        )
        scorecard = AdditivePredictor(
            0.0, [_convert_to_points(term, self.per_point_) for term in tabulated.terms]
        )
        row = train.X[:1]
        intercept = spline_predictor.compute_log_odds(row) - scorecard.compute_log_odds(row)
        return replace(scorecard, intercept=float(intercept[0]), per_point=self.per_point_)


def _list_candidate_splits(
    X: Array, sources: list[_SourceColumn], additive_model: AdditivePredictor
) -> list[tuple[int, float]]:
    """Return (encoded column index, cut point) pairs for the columns with the largest effects.

    Each leaves at least `MIN_PATIENTS` rows of `X` on either side.
    """
    effects = additive_model.compute_contributions(X).std(axis=0)
    strongest_indices = np.argsort(-effects, kind="stable")[:MAX_CANDIDATE_COLUMNS]
    splits = []
    for index in np.sort(strongest_indices).tolist():
        for cut_point in sources[index].list_cut_points(X[:, index]):
            count_above = np.sum(X[:, index] >= sources[index].encode_value(cut_point))
            if MIN_PATIENTS <= count_above <= len(X) - MIN_PATIENTS:
                splits.append((index, cut_point))
    return splits


def _get_source_columns(steps: Pipeline) -> list[_SourceColumn]:
    """Return the source of each column that the fitted `steps` output."""
    encoder = steps["encode"]
    selector = steps.named_steps.get("features")
    sources: list[_SourceColumn] = []
    for name, _, column_indices in encoder.transformers:
        transformer = encoder.named_transformers_[name]
        last_step = transformer[-1] if isinstance(transformer, Pipeline) else transformer
        if name == "category":
            for index, one_hot_slice in enumerate(get_discrete_slices(encoder)[1]):
                sources += [_SourceColumn(column_indices[index])] * (
                    one_hot_slice.stop - one_hot_slice.start - 1
                )
                has_rare_bucket = transformer.infrequent_categories_[index] is not None
                sources.append(_SourceColumn(column_indices[index], is_rare_bucket=has_rare_bucket))
        elif column_indices and isinstance(last_step, StandardScaler):
            sources += map(
                _SourceColumn, column_indices, last_step.mean_, last_step.scale_, strict=True
            )
        else:
            sources += map(_SourceColumn, column_indices)
    return [sources[index] for index in selector.get_support(indices=True)] if selector else sources


def _fit_points_scale(totals: Array, risks: Array, weights: Array) -> tuple[float, float]:
    """Return the log-odds at zero points and the log-odds per point, fitted to `risks`.

    Both are multiples of 2**-20, so that equal `totals` sum to exactly equal scores.
    """
    likelihood = LogisticLikelihood(np.column_stack([np.ones(len(totals)), totals]), risks, weights)
    coefficients = likelihood.maximize_posterior(
        np.full(2, 1e6), np.zeros(2), tolerance=1e-6
    ).coefficients
    intercept, slope = np.rint(coefficients * 2**20).tolist()
    return intercept / 2**20, max(slope, 1) / 2**20


def _convert_to_points(term: Term, per_point: float) -> Term:
    """Return `term` shifted to a minimum of 0 and rounded to multiples of `per_point`."""
    other = [term.other] if isinstance(term, LabelTerm) else []
    values = np.array([*other, term.missing, *term.values])
    rounded = (np.rint((values - values.min()) / per_point) * per_point).tolist()
    if isinstance(term, LabelTerm):
        term = replace(term, other=rounded.pop(0))
    return replace(term, missing=rounded[0], values=rounded[1:])
