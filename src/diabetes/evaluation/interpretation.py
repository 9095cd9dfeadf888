"""Results that only a report needs: effects, smooth curves, profiles and search analyses.

They are computed on demand, so an evaluation that renders no report does not pay for them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diabetes.cohort import privacy
from diabetes.cohort.cohort import Cohort
from diabetes.evaluation.results import Evaluation
from diabetes.execution.tasks import track_fit
from diabetes.inference.additive import AdditivePredictor, NumberTerm
from diabetes.inference.cells import Array
from diabetes.inference.explain import compute_risk_log_odds, get_calibrated_terms
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.model import RiskModel
from diabetes.inference.schema import RARE, Column
from diabetes.preprocessing.pipeline import encode_rows
from diabetes.stats.calibration import estimate_calibration_curve
from diabetes.stats.metrics import METRICS
from diabetes.stats.predictions import Predictions
from diabetes.tuning.param_importance import PooledTrials

MAX_EFFECT_COLUMNS = 8
MAX_EFFECT_LABELS = 6
PARTIAL_DEPENDENCE_ROWS = 40
GRID_QUANTILES = (0.01, 0.03, 0.06, *np.arange(1, 10) / 10, 0.94, 0.97, 0.99)
MAX_PREPROCESSED_ROWS = 20_000


class Effect(NamedTuple):
    """One column's effect on the log-odds, relative to its typical value."""

    column: Column
    values: Array  # numbers or label codes; the last may be NaN, for a missing value
    log_odds: Array  # at each of `values`
    training_values: Array  # with the extremes clipped


class PreprocessedSample(NamedTuple):
    """A random sample of the cohort, and the preprocessor's output for its numeric columns."""

    cohort: Cohort
    numbers: Array


class SearchAnalysis(NamedTuple):
    """One search's trials from all training folds, and each parameter's importance."""

    trials: PooledTrials
    importance: dict[str, float]  # empty if too few settings were tried


def compute_main_effects(
    model: RiskModel, X: Array, ranked_names: Sequence[str], patient_ids: Array
) -> list[Effect]:
    """Return the effects of the first columns in `ranked_names`, omitting constant effects.

    The effects of an additive model are exact. Those of any other are partial dependence over a
    sample of `X`, the training rows. `patient_ids` keeps individual patients' values off the grid.
    """
    columns = model.schema.columns
    additive = get_calibrated_terms(model)
    index_by_name = {column.name: index for index, column in enumerate(columns)}
    indices = [index_by_name[name] for name in ranked_names if name in index_by_name]

    training_values: dict[int, Array] = {}
    grids: dict[int, Array] = {}
    for index in indices[:MAX_EFFECT_COLUMNS]:
        values = X[:, index]
        if not columns[index].levels:
            values = privacy.clip_extremes(values, patient_ids)
        training_values[index] = values
        grids[index] = _build_grid(columns[index], values, additive, index, patient_ids)

    inputs = {index: np.r_[grid, columns[index].typical] for index, grid in grids.items()}
    if additive:
        curves = [additive.terms[index](values) for index, values in inputs.items()]
    else:
        curves = _compute_partial_dependence(model, X, inputs)
    return [
        Effect(columns[index], grids[index], curve[:-1] - curve[-1], training_values[index])
        for index, curve in zip(grids, curves, strict=True)
        if np.ptp(curve) > 1e-9
    ]


def _build_grid(
    column: Column,
    values: Array,
    additive: AdditivePredictor | None,
    column_index: int,
    patient_ids: Array,
) -> Array:
    """Return the values to evaluate, with NaN last if enough patients have a missing value."""
    is_missing = np.isnan(values)
    missing = [np.nan] if privacy.describes_enough_patients(is_missing, patient_ids) else []
    if column.kind != "number":
        counts = privacy.count_patients_by_code(values, patient_ids, len(column.levels))
        counts[[label == RARE for label in column.levels.values()]] = 0
        codes = np.argsort(-counts, kind="stable")[:MAX_EFFECT_LABELS]
        return np.asarray(np.r_[np.sort(codes[counts[codes] >= MIN_PATIENTS]), missing])

    observed = values[~is_missing]
    grid = np.unique(np.quantile(observed, GRID_QUANTILES, method="nearest"))
    if len(grid) == 1:
        grid = np.array([observed.min(), observed.max()])
    if additive:  # evaluate both sides of every knot, so that steps are vertical
        term = additive.terms[column_index]
        knots = np.array(term.knots if isinstance(term, NumberTerm) else [])
        knots = knots[(knots > grid[0]) & (knots <= grid[-1])]
        grid = np.unique(np.r_[grid[[0, -1]], knots, np.nextafter(knots, -np.inf)])
    return np.asarray(np.r_[grid, missing])


def _compute_partial_dependence(model: RiskModel, X: Array, grids: dict[int, Array]) -> list[Array]:
    """Return the mean log-odds at each value of `grids`, by column index (Friedman 2001)."""
    rows = X[np.random.default_rng(0).permutation(len(X))[:PARTIAL_DEPENDENCE_ROWS]]
    lengths = [len(grid) for grid in grids.values()]
    grid_values = np.concatenate(list(grids.values()))
    batches = np.tile(rows, (len(grid_values), 1, 1))
    batches[np.arange(len(batches)), :, np.repeat(list(grids), lengths)] = grid_values[:, None]
    log_odds = compute_risk_log_odds(model, batches.reshape(-1, X.shape[1]))
    return np.split(log_odds.reshape(len(batches), -1).mean(axis=1), np.cumsum(lengths)[:-1])


def fit_calibration_curve(predictions: Predictions, threshold: float | None = None) -> Array:
    """Return four rows: a grid of risks, the observed proportion at each, and its 95% limits.

    The grid spans the central 99% of the predicted risks, and extends to `threshold` if given.
    """
    low, high = np.quantile(predictions.risk, [0.005, 0.995]).tolist()
    if threshold is not None:
        low = min(low, threshold)
        high = max(high, threshold)
    risks = np.linspace(low, high, 100)
    return np.vstack([risks, estimate_calibration_curve(predictions, risks)])


def preprocess_sample(result: Evaluation) -> PreprocessedSample:
    """Fit the preprocessor of `result`, with its tuned values, on a sample and transform it."""
    cohort = result.plan.cohort
    sample = cohort.take(np.random.default_rng(0).permutation(len(cohort))[:MAX_PREPROCESSED_ROWS])
    with track_fit("The preprocessor"):
        numbers = encode_rows(sample, result.plan.method, result.best).numbers
    return PreprocessedSample(sample, numbers)


def analyze_searches(result: Evaluation) -> list[SearchAnalysis]:
    """Return an analysis of each search of `result` that ran trials."""
    sign = METRICS[result.plan.method.tuning.metric].sign
    by_search = zip(*(training.searches for training in result.training_summaries), strict=True)
    pooled = [PooledTrials.from_searches(folds) for folds in by_search if folds[0].trials]
    return [SearchAnalysis(trials, trials.compute_importance(sign)) for trials in pooled]
