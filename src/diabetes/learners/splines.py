"""Logistic regression on penalised linear splines, with optional smooth interactions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit, ndtri
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import validate_data

from diabetes.cohort.cohort import Cohort
from diabetes.inference.additive import AdditivePredictor, NumberTerm
from diabetes.inference.cells import Array
from diabetes.inference.predictor import PipelinePredictor, Predictor
from diabetes.inference.splines import Hinges, SplinePredictor, Splines
from diabetes.learners.native import NativeClassifier
from diabetes.learners.tabulation import can_tabulate, tabulate_splines
from diabetes.stats.logistic import LogisticLikelihood

INTERCEPT, TREND, COSINE = range(3)
INITIAL_VARIANCES = np.array([1e3, 0.3, 0.08]) ** 2  # by coefficient kind
VARIANCE_UPDATE_COUNT = 6
HINGE_COUNT = 200
MAX_INTERACTING_COLUMNS = 50

KNOT_QUANTILES = (0.005, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995)
COSINE_COUNT = 5
# Fit time is cubic in the number of basis functions, so only the strongest columns are used.
MAX_COLUMNS = 400
MAX_NONLINEAR_COLUMNS = 40


class SplineLogistic(NativeClassifier):
    """An additive logistic model, with ridge penalties per column for trend and curvature.

    The penalties are estimated by empirical Bayes, and then multiplied by `penalty`.
    """

    description = (
        "additive logistic regression on linear splines (up to nine knots, at quantiles), with "
        "ridge penalties for each predictor's trend and curvature that were estimated by "
        "empirical Bayes and then scaled together"
    )
    stores_quantiles = True

    def __init__(self, penalty: float = 2.5) -> None:
        self.penalty = penalty

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        if not self.penalty > 0:
            raise ValueError("penalty must be above 0")
        X, y = validate_data(self, X, y, dtype=float)
        self.classes_, y = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        bases = build_column_bases(X, y)
        likelihood = LogisticLikelihood(build_design_matrix(bases, X), y, weights)
        variances, start = _estimate_variances(likelihood, bases)
        variances[1:] /= self.penalty
        self.splines_ = self._fit_splines(X, bases, likelihood, variances, start)
        return self

    def _fit_splines(
        self, X: Array, bases: Bases, likelihood: LogisticLikelihood, variances: Array, start: Array
    ) -> Splines:
        return Splines(
            _build_additive_predictor(
                bases, likelihood.maximize_posterior(variances, start).coefficients
            )
        )

    def predict_proba(self, X: Array) -> Array:
        risk = expit(self.splines_.compute_log_odds(X))
        return np.column_stack([1 - risk, risk])

    def to_predictor(self, steps: Pipeline, train: Cohort) -> Predictor:
        predictor = SplinePredictor(PipelinePredictor(steps), self.splines_)
        if self.splines_.hinges or not can_tabulate(steps, train):
            return predictor
        return tabulate_splines(predictor, train)


class InteractingSplines(SplineLogistic):
    """The additive model plus hinge functions along random directions (Rahimi and Recht 2007).

    These random features approximate a kernel without storing training rows. `interactions` is
    approximately the prior standard deviation of their sum, in log-odds.
    """

    description = (
        f"penalised logistic regression on linear splines and on {HINGE_COUNT} random hinge "
        "functions of several predictors at once"
    )

    def __init__(
        self, penalty: float = 2.0, interactions: float = 0.6, random_state: int | None = None
    ) -> None:
        self.penalty = penalty
        self.interactions = interactions
        self.random_state = random_state

    def _fit_splines(
        self, X: Array, bases: Bases, likelihood: LogisticLikelihood, variances: Array, start: Array
    ) -> Splines:
        if len(start) == 1 or not self.interactions:
            return super()._fit_splines(X, bases, likelihood, variances, start)
        hinges = _draw_random_hinges(
            bases, _build_additive_predictor(bases, start), X, self.random_state
        )
        joint_likelihood = replace(
            likelihood, design=np.hstack([likelihood.design, hinges.compute_features(X)])
        )
        variances = np.r_[variances, np.full(HINGE_COUNT, 2 * self.interactions**2 / HINGE_COUNT)]
        coefficients = joint_likelihood.maximize_posterior(
            variances, np.r_[start, np.zeros(HINGE_COUNT)]
        ).coefficients
        hinges = replace(hinges, weights=coefficients[-HINGE_COUNT:].tolist())
        return Splines(_build_additive_predictor(bases, coefficients[:-HINGE_COUNT]), hinges)


def _estimate_variances(likelihood: LogisticLikelihood, bases: Bases) -> tuple[Array, Array]:
    """Return each coefficient's empirical Bayes prior variance, and the last fit's coefficients.

    A column's trend coefficients share one variance, and its cosine coefficients another. Each
    follows MacKay's (1992) update, the sum of squares over the effective number of coefficients,
    with one pseudo-coefficient at the variance pooled over columns. An uninformative column is
    therefore shrunk but not removed.
    """
    group_sizes = np.array(
        [1, *(len(functions) for basis in bases for functions in (basis.trends, basis.cosines))]
    )
    group_kinds = np.array([INTERCEPT, *[TREND, COSINE] * len(bases)])[group_sizes > 0]
    group_indices = np.repeat(np.arange(len(group_kinds)), group_sizes[group_sizes > 0])
    group_variances = INITIAL_VARIANCES[group_kinds]
    coefficients = np.zeros(len(group_indices))
    coefficients[0] = logit(np.average(likelihood.y, weights=likelihood.weights))
    for update in range(VARIANCE_UPDATE_COUNT):
        solution = likelihood.maximize_posterior(
            group_variances[group_indices], coefficients, steps=1 if update else 3
        )
        coefficients = solution.coefficients
        effective_counts = np.bincount(
            group_indices, 1 - solution.compute_variances() / group_variances[group_indices]
        )
        squared_sums = np.bincount(group_indices, coefficients**2)
        for is_of_kind in (group_kinds == kind for kind in set(group_kinds[1:])):
            weights = 1 / (1 + effective_counts[is_of_kind])
            weights /= weights.mean()
            initial_variance = INITIAL_VARIANCES[group_kinds[is_of_kind][0]]
            pooled_variance = (weights @ squared_sums[is_of_kind] + initial_variance / 2) / (
                weights @ effective_counts[is_of_kind] + 1 / 2
            )
            group_variances[is_of_kind] = (squared_sums[is_of_kind] + pooled_variance) / (
                effective_counts[is_of_kind] + 1
            )
    return group_variances[group_indices], coefficients


def _build_additive_predictor(bases: Bases, coefficients: Array) -> AdditivePredictor:
    column_coefficients = np.split(
        coefficients[1:], np.cumsum([len(basis.functions) for basis in bases])[:-1]
    )
    terms = [
        basis.make_term(basis_coefficients @ basis.functions)
        for basis, basis_coefficients in zip(bases, column_coefficients, strict=True)
    ]
    return AdditivePredictor(float(coefficients[0]), terms)


def _draw_random_hinges(
    bases: Bases, curves: AdditivePredictor, X: Array, seed: int | None
) -> Hinges:
    """Return unweighted hinges whose random directions favour columns with large main effects."""
    effects = curves.compute_contributions(X).std(axis=0) + np.finfo(float).eps
    ranked_indices = np.argsort(-effects, kind="stable").tolist()
    column_indices = [index for index in ranked_indices if len(bases[index].trends)][
        :MAX_INTERACTING_COLUMNS
    ]
    scales = [bases[index].make_term(bases[index].trends.sum(axis=0)) for index in column_indices]
    standard_deviations = np.array(
        [scale(X[:, index]).std() for index, scale in zip(column_indices, scales, strict=True)]
    )
    lengths = np.sqrt(effects[column_indices] / effects[column_indices].sum()) / np.maximum(
        standard_deviations, 0.5
    )
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(len(column_indices), HINGE_COUNT)) * lengths[:, None]
    return Hinges(
        column_indices, scales, directions.tolist(), rng.normal(0, 0.7, HINGE_COUNT).tolist(), []
    )


@dataclass(frozen=True)
class ColumnBasis:
    """One column's basis functions, evaluated at its `knots` and centred over the training rows.

    `trends` are the value itself and the normal score of its rank, which suits a skewed column.
    `cosines` are cosines of the rank whose amplitude decreases with frequency, so that one ridge
    penalty on them is a roughness penalty. Every function is linear between knots.
    """

    knots: Array
    trends: Array  # of shape (functions, knots)
    cosines: Array

    @classmethod
    def from_values(cls, x: Array, is_nonlinear: bool) -> Self:
        """Build the basis for the values `x`. Unless `is_nonlinear`, it has only a linear trend."""
        sorted_x = np.sort(x)
        knots = np.unique(sorted_x[np.rint(np.multiply(KNOT_QUANTILES, len(x) - 1)).astype(int)])
        if len(knots) == 1:
            knots = np.unique(sorted_x[[0, -1]])
        if len(knots) <= 2:  # a binary column is scaled to 2 standard deviations (Gelman 2008)
            trends = 2.0 * np.eye(len(knots))[1:]
            return cls(knots, _centre_functions(trends, knots, x)[0], trends[:0])
        sorted_x = sorted_x.clip(knots[0], knots[-1])
        ranks = (sorted_x.searchsorted(knots) + sorted_x.searchsorted(knots, "right")) / (
            2 * len(x)
        )
        trends, standard_deviations = _centre_functions(
            np.array([knots, ndtri(ranks)] if is_nonlinear else [knots]), knots, x
        )
        cosine_count = min(COSINE_COUNT, len(knots) - 1) if is_nonlinear else 0
        frequencies = np.arange(1, cosine_count + 1)[:, None]
        cosines = np.sqrt(2) * np.cos(np.pi * frequencies * ranks) / np.maximum(frequencies - 1, 1)
        return cls(
            knots,
            trends / (standard_deviations * np.sqrt(len(trends))),
            _centre_functions(cosines, knots, x)[0],
        )

    @property
    def functions(self) -> Array:
        return np.vstack([self.trends, self.cosines])

    def make_term(self, values: Array) -> NumberTerm:
        """Return the term with `values` at the knots. Encoded columns are unnamed and complete."""
        return NumberTerm("", self.knots.tolist(), values.tolist(), 0.0)


Bases = list[ColumnBasis]


def _centre_functions(functions: Array, knots: Array, x: Array) -> tuple[Array, Array]:
    """Return `functions` minus their means over `x`, and their standard deviations over `x`."""
    values = np.array([np.interp(x, knots, function) for function in functions]).reshape(-1, len(x))
    return functions - values.mean(axis=1, keepdims=True), values.std(axis=1, keepdims=True)


def build_column_bases(X: Array, y: Array) -> Bases:
    """Return a basis for each column of `X`, prioritised by its correlation with `y`.

    The basis of a constant column, or of one beyond the first `MAX_COLUMNS`, has no functions.
    """
    standard_deviations = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
    association = np.abs((y - y.mean()) @ X) / standard_deviations
    bases = [ColumnBasis(np.zeros(1), np.zeros((0, 1)), np.zeros((0, 1)))] * X.shape[1]
    nonlinear_count = 0
    for index in np.argsort(-association, kind="stable")[:MAX_COLUMNS]:
        bases[index] = ColumnBasis.from_values(
            np.ascontiguousarray(X[:, index]), nonlinear_count < MAX_NONLINEAR_COLUMNS
        )
        nonlinear_count += len(bases[index].cosines) > 0
    return bases


def build_design_matrix(bases: Bases, X: Array) -> Array:
    """Return an intercept column followed by every function of `bases`, evaluated on `X`."""
    functions = [
        (index, basis.knots, function)
        for index, basis in enumerate(bases)
        for function in basis.functions
    ]
    design = np.ones((len(X), 1 + len(functions)), order="F")
    X = np.asfortranarray(X)
    for design_index, (index, knots, function) in enumerate(functions, start=1):
        design[:, design_index] = np.interp(X[:, index], knots, function)
    return design
