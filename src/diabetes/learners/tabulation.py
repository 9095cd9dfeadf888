"""Conversion of a fitted additive model to one lookup table per column, in original units."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
from sklearn.pipeline import Pipeline

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.privacy import compute_clip_bounds, get_patient_ids
from diabetes.inference.additive import AdditivePredictor, LabelTerm, NumberTerm, Term
from diabetes.inference.cells import Array
from diabetes.inference.splines import SplinePredictor
from diabetes.preprocessing.encoding import is_columnwise


def can_tabulate(steps: Pipeline, train: Cohort) -> bool:
    """Return whether `steps` can be merged into per-column terms of `train`.

    It is false for the audit's pre-encoded cohorts, whose categories have no labels.
    """
    has_labels = all(column.levels or column.kind == "number" for column in train.schema.columns)
    return has_labels and is_columnwise(steps)


def tabulate_splines(predictor: SplinePredictor, train: Cohort) -> AdditivePredictor:
    """Return `predictor` as terms on the columns of `train`. Its steps must be columnwise."""
    steps = predictor.steps.pipeline
    numeric_indices = train.schema.get_indices("number")
    selector = steps.named_steps.get("features")
    terms = predictor.splines.curves.terms
    selected_indices = range(len(terms)) if selector is None else selector.get_support(indices=True)
    curves = dict(zip(selected_indices, terms, strict=True))
    unit_rows = np.repeat(train.X[:1], 2, axis=0)
    unit_rows[:, numeric_indices] = [[0.0], [1.0]]
    encoded_zeros, encoded_ones = steps["encode"].transform(
        unit_rows
    )  # the encoder puts the numbers first
    knots = {}
    for encoded_index, column_index in enumerate(numeric_indices):
        curve = curves.get(encoded_index)
        encoded_knots = np.array(
            curve.knots if isinstance(curve, NumberTerm) else [encoded_zeros[encoded_index]]
        )
        knots[column_index] = _round_knots(
            (encoded_knots - encoded_zeros[encoded_index])
            / (encoded_ones[encoded_index] - encoded_zeros[encoded_index])
        )
    return extract_terms(
        wrap_median_imputation(predictor.compute_log_odds, steps, train), knots, train
    )


def tabulate_linear_model(fitted: Pipeline, train: Cohort) -> AdditivePredictor:
    """Return a logistic regression pipeline as linear terms on the columns of `train`.

    The earlier steps of `fitted` must be columnwise, optionally followed by a PCA.
    """
    numeric_indices = train.schema.get_indices("number")
    bounds = np.nan_to_num(compute_clip_bounds(train.X, get_patient_ids(train))).T
    knots = {
        index: bounds[index, 0] + np.r_[0, np.ptp(bounds[index]) or 1] for index in numeric_indices
    }
    return extract_terms(
        wrap_median_imputation(fitted.decision_function, fitted, train), knots, train, "line"
    )


def wrap_median_imputation(
    log_odds: Callable[[Array], Array], steps: Pipeline, train: Cohort
) -> Callable[[Array], Array]:
    """Wrap `log_odds` to impute the medians of `train` if `steps` have no numeric preprocessor.

    In that case `train` had no missing numbers, so the model has no rule for them.
    """
    fill_values = np.full(train.X.shape[1], np.nan)
    numeric_indices = train.schema.get_indices("number")
    if steps["encode"].transformers[0][1] == "passthrough":
        fill_values[numeric_indices] = np.median(train.X[:, numeric_indices], axis=0)
    return lambda X: np.asarray(log_odds(np.where(np.isnan(X), fill_values, X)))


def extract_terms(
    log_odds: Callable[[Array], Array],
    knots: Mapping[int, Array],
    train: Cohort,
    shape: Literal["curve", "line", "steps"] = "curve",
) -> AdditivePredictor:
    """Recover the terms of an additive function by varying one column of a row at a time.

    Args:
        log_odds: A function of unencoded rows that is additive in their columns.
        knots: The knots of each numeric column, by column index.
        train: The training rows, over which every term is centred.
        shape: The `NumberTerm.shape` of the numeric terms.
    """
    columns = train.schema.columns
    probes = [
        np.r_[
            knots[column_index] if column_index in knots else np.r_[range(len(column.levels)), -1],
            np.nan,
        ]
        for column_index, column in enumerate(columns)
    ]
    reference = np.array([probe[0] for probe in probes])
    terms: list[Term] = []
    intercept = baseline = float(log_odds(reference[None])[0])
    for column_index, values in enumerate(_evaluate_probes(log_odds, reference, probes)):
        column = columns[column_index]
        (*effects, missing) = (values - baseline).tolist()
        term: Term = (
            NumberTerm(column.name, knots[column_index].tolist(), effects, missing, shape)
            if column_index in knots
            else LabelTerm(
                column.name, [*column.levels.values()], effects[:-1], missing, effects[-1]
            )
        )
        mean = float(term(train.X[:, column_index]).mean())
        terms.append(_shift_term(term, -mean))
        intercept += mean
    return AdditivePredictor(intercept, terms)


def _evaluate_probes(
    log_odds: Callable[[Array], Array], reference: Array, probes: list[Array]
) -> list[Array]:
    """Return, per column, the log-odds of `reference` with the column set to each probe."""
    column_indices = np.repeat(np.arange(len(probes)), [len(probe) for probe in probes])
    values = np.concatenate(probes)
    results = []
    for batch in np.array_split(np.arange(len(values)), 1 + len(values) // 1_000):
        rows = np.tile(reference, (len(batch), 1))
        rows[np.arange(len(batch)), column_indices[batch]] = values[batch]
        results.append(log_odds(rows))
    return np.split(np.concatenate(results), np.flatnonzero(np.diff(column_indices)) + 1)


def _shift_term(term: Term, offset: float) -> Term:
    term = replace(
        term, values=[value + offset for value in term.values], missing=term.missing + offset
    )
    return replace(term, other=term.other + offset) if isinstance(term, LabelTerm) else term


def _round_knots(knots: Array) -> Array:
    """Round `knots` to about a thousandth of their smallest spacing."""
    min_spacing = np.diff(knots).min() if len(knots) > 1 else 1.0
    return np.asarray(np.unique(knots.round(3 - int(np.floor(np.log10(min_spacing))))) + 0.0)
