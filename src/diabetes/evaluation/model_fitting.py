"""Fitting one training fold's model: a calibrated fit for each binary problem, then their join."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import zip_longest

import numpy as np

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.privacy import get_patient_ids, microaggregate
from diabetes.inference.additive import AdditivePredictor
from diabetes.inference.decision import EXACT_LOGIT_EPSILON, LOGIT_EPSILON
from diabetes.inference.model import RiskModel
from diabetes.learners.base import FitResult, is_binary_only, make_learner
from diabetes.learners.conversion.tree_pruning import prune_predictor
from diabetes.outcomes.base import CalibrationData, Feature
from diabetes.settings.method import Method, Params
from diabetes.tuning.postprocessing import choose_threshold, fit_calibrator
from diabetes.tuning.results import OutOfFoldScores, SearchResult


@dataclass(frozen=True)
class CalibratedFit:
    """A complete model, with the learner's result and the searches that produced it."""

    model: RiskModel
    fit_result: FitResult
    searches: Sequence[SearchResult]


def check_outcome_support(cohort: Cohort, method: Method) -> None:
    """Raise `ConfigError` if the outcome of `cohort` rules out `method`'s model or threshold."""
    if is_binary_only(make_learner(method)):
        cohort.outcome_type.require(
            Feature.BINARY_ONLY_LEARNERS,
            f"model={method.model.name}",
            "Use another, such as model=gam.",
        )
    if method.threshold.method not in ("prevalence", "model"):
        cohort.outcome_type.require(
            Feature.THRESHOLD_RULES,
            f"threshold={method.threshold.name}",
            "Use threshold=prevalence or threshold=model.",
        )


def get_class_methods(cohort: Cohort, method: Method) -> list[Method]:
    """Return the variant of `method` for each of `cohort.one_vs_rest`."""
    return cohort.outcome_type.get_binary_methods(cohort.y, method)


def fit_risk_model(
    train: Cohort,
    methods: Sequence[Method],
    search_results: Sequence[SearchResult],
    fit_results: Sequence[FitResult | None] = (),
) -> CalibratedFit:
    """Fit and calibrate a model for each of `train.one_vs_rest`, and join the models.

    Args:
        train: The training rows.
        methods: The method of each binary problem.
        search_results: The results of the searches, grouped by binary problem.
        fit_results: For each binary problem, the fit that workers have already made, if any.
    """
    search_count = len(search_results) // len(methods)
    fits = []
    problems = zip_longest(train.one_vs_rest, methods, fit_results)
    for index, (cohort, method, fit_result) in enumerate(problems):
        searches = search_results[index * search_count : (index + 1) * search_count]
        fits.append(_fit_binary_model(cohort, method, fit_result, searches))
    return _join_fits(train, methods[0], fits)


def _fit_binary_model(
    train: Cohort, method: Method, fit_result: FitResult | None, searches: Sequence[SearchResult]
) -> CalibratedFit:
    """Fit the predictor unless `fit_result` has it, calibrate it and choose its threshold."""
    learner = make_learner(method)
    margin = learner.gives_margin
    fit_result = fit_result or learner.fit(train, searches)
    predictor = prune_predictor(fit_result.predictor, train)
    if predictor is not fit_result.predictor:
        train_raw = predictor.predict_raw(train.X)
        fit_result = replace(fit_result, predictor=predictor, train_raw=train_raw)
    inner = fit_result.inner
    y = train.y[inner.index]
    calibration_raw = inner.raw
    if method.calibration.method == "isotonic":  # its knots would disclose patients' raw scores
        calibration_raw = microaggregate(inner.raw, get_patient_ids(train)[inner.index])
    epsilon = EXACT_LOGIT_EPSILON if isinstance(predictor, AdditivePredictor) else LOGIT_EPSILON
    strata = inner.fold if train.roles else None  # sites or periods can differ in baseline risk
    calibrator = fit_calibrator(
        method.calibration.method, y, calibration_raw, margin, epsilon, strata
    )
    offset = train.log_odds_offset
    threshold = fit_result.fixed_threshold or choose_threshold(
        method.threshold, y, inner.raw, margin, train.population_prevalence, offset
    )
    model = RiskModel(train.schema, predictor, calibrator.recalibrate(offset), threshold)
    return CalibratedFit(model, fit_result, searches)


def _join_fits(train: Cohort, method: Method, fits: Sequence[CalibratedFit]) -> CalibratedFit:
    """Combine the binary `fits`, and prefix their keys and search names with their class."""
    outcome_type = train.outcome_type
    by_prefix = dict(zip(outcome_type.parameter_prefixes, fits, strict=True))
    inner = _merge_inner_scores([fit.fit_result.inner for fit in fits])
    model = outcome_type.join_models(
        [fit.model for fit in fits],
        train.schema,
        method,
        train.y,
        CalibrationData(train.y[inner.index], inner.raw, bool(train.roles)),
    )
    best: Params = {}
    class_counts: dict[str, int] = {}
    searches: list[SearchResult] = []
    for prefix, fit in by_prefix.items():
        best |= {prefix + name: value for name, value in fit.fit_result.best.items()}
        class_counts |= {prefix + key: count for key, count in fit.fit_result.class_counts.items()}
        searches += [replace(search, name=prefix + search.name) for search in fit.searches]
    train_raw = np.column_stack([fit.fit_result.train_raw for fit in fits])
    fit_result = FitResult(
        model.predictor,
        inner,
        train_raw.reshape(len(train), *train.schema.outcome.risk_shape),
        best,
        class_counts,
        frozenset.intersection(*(fit.fit_result.ignored_columns for fit in fits)),
    )
    return CalibratedFit(model, fit_result, searches)


def _merge_inner_scores(class_scores: Sequence[OutOfFoldScores]) -> OutOfFoldScores:
    """Return the rows that all of `class_scores` cover; each class has different inner folds."""
    if len(class_scores) == 1:
        return class_scores[0]
    common_rows = reduce(np.intersect1d, (scores.index for scores in class_scores))
    folds = []
    raw = []
    for scores in class_scores:
        indices = np.intersect1d(scores.index, common_rows, return_indices=True)[1]
        folds.append(scores.fold[indices])
        raw.append(scores.raw[indices])
    return OutOfFoldScores(common_rows, np.column_stack(folds), np.column_stack(raw))
