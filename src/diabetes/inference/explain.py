"""Per-patient explanations: each column's contribution to the log-odds of the risk.

Contributions are Shapley values on the calibrated scale, against one reference patient
(`Schema.get_typical_row`). For an additive model they equal the differences of its terms.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import comb, expit, logit

from .additive import AdditivePredictor, LabelTerm, Term
from .cells import Array
from .decision import EXACT_LOGIT_EPSILON
from .model import RiskModel
from .schema import Schema, SchemaError

# Exact Shapley values take 2**n evaluations, for n columns that differ from the reference.
MAX_EXACT_COLUMNS = 10
BATCH_CELLS = 500_000
MIN_RISK = 1e-6  # an uncalibrated tree can give a risk of 0 or 1, which has no log-odds


@dataclass(frozen=True)
class Explanation:
    """The decomposition of each row's log-odds into a reference and per-column contributions."""

    reference: float  # the reference patient's log-odds
    contributions: Array  # (rows, columns); a row's sum plus `reference` is its log-odds

    @property
    def reference_risk(self) -> float:
        return float(expit(self.reference))


def explain_risks(model: RiskModel, X: Array) -> Explanation:
    """Return each column's contribution to the log-odds that `model` gives each row of `X`.

    `X` is an encoded matrix, such as `InputValidationResult.X`. Rows are explained independently.

    Raises:
        SchemaError: The model is multiclass, or stores no reference patient.
    """
    if not model.schema.outcome.has_single_risk:
        raise SchemaError("Only a model of two classes can explain its risks.")
    reference_row = model.schema.get_typical_row()
    if reference_row is None:
        raise SchemaError(
            "This model stores no typical patient to compare with, so its risks cannot be "
            "explained. Train it again."
        )
    if terms := get_calibrated_terms(model):
        contributions = terms.compute_contributions(X) - terms.compute_contributions(
            reference_row[None]
        )
        return Explanation(float(terms.compute_log_odds(reference_row[None])[0]), contributions)
    reference = float(compute_risk_log_odds(model, reference_row[None])[0])
    return Explanation(
        reference,
        compute_shapley_values(lambda rows: compute_risk_log_odds(model, rows), X, reference_row),
    )


def describe_reference_patient(schema: Schema, max_columns: int = 20) -> str:
    """Describe the reference patient's first `max_columns` values, as in "age 50, sex Female"."""
    phrases = []
    for column in schema.columns[:max_columns]:
        value = column.typical or 0.0
        labels = list(column.levels.values())
        phrases.append(f"{column.title} {labels[int(value)] if labels else f'{value:.6g}'}")
    return ", ".join(phrases) + (" and so on" if len(schema.columns) > max_columns else "")


def compute_risk_log_odds(model: RiskModel, X: Array) -> Array:
    """Return the log-odds of the calibrated risk that `model` gives each encoded row of `X`."""
    return np.asarray(logit(model.score(X).risk.clip(MIN_RISK, 1 - MIN_RISK)))


def get_calibrated_terms(model: RiskModel) -> AdditivePredictor | None:
    """Return the additive terms of `model`, rescaled to sum to the calibrated log-odds.

    Returns None if the predictor is not additive, or if the calibrator is nonlinear in the
    log-odds, as an isotonic one is.
    """
    predictor = model.predictor
    if not isinstance(predictor, AdditivePredictor):
        return None
    calibrator = model.binary_calibrator
    is_nonlinear = calibrator.method != "none" and (
        calibrator.knots or calibrator.epsilon > EXACT_LOGIT_EPSILON
    )
    if is_nonlinear:
        return None
    intercept = calibrator.intercept
    slope = calibrator.slope
    terms = [_scale_term(term, slope) for term in predictor.terms]
    return AdditivePredictor(
        intercept + slope * predictor.intercept, terms, slope * predictor.per_point
    )


def _scale_term(term: Term, factor: float) -> Term:
    term = replace(
        term, values=[factor * value for value in term.values], missing=factor * term.missing
    )
    return replace(term, other=factor * term.other) if isinstance(term, LabelTerm) else term


def compute_shapley_values(function: Callable[[Array], Array], X: Array, reference: Array) -> Array:
    """Return the baseline Shapley values of `function` for `X`, with the same shape as `X`.

    Each row's values sum to `function(row) - function(reference)`.
    """
    shapley_values = np.zeros(X.shape)
    differs = reference != X
    difference_counts = differs.sum(axis=1)
    for count in np.unique(difference_counts[difference_counts > 0]).tolist():
        masks, weights = _build_coalitions(count)
        row_indices = np.flatnonzero(difference_counts == count)
        batch_size = BATCH_CELLS // (len(masks) * X.shape[1]) + 1
        for rows in (
            row_indices[start : start + batch_size]
            for start in range(0, len(row_indices), batch_size)
        ):
            column_indices = np.nonzero(differs[rows])[1].reshape(len(rows), count)
            is_from_row = np.zeros((len(rows), len(masks), X.shape[1]), dtype=bool)
            np.put_along_axis(is_from_row, column_indices[:, None], masks, axis=2)
            coalition_rows = np.where(is_from_row, X[rows, None], reference).reshape(-1, X.shape[1])
            shapley_values[rows[:, None], column_indices] = (
                function(coalition_rows).reshape(len(rows), -1) @ weights
            )
    return shapley_values


class _Coalitions(NamedTuple):
    masks: Array  # per coalition: the columns taken from the patient
    weights: Array  # maps the coalitions' values to the columns' Shapley values


@lru_cache(maxsize=32)
def _build_coalitions(column_count: int) -> _Coalitions:
    """Return every subset of `column_count` columns, or the prefixes of seeded permutations.

    Permutations are used above `MAX_EXACT_COLUMNS`. Each is paired with its reverse (antithetic
    sampling), which is exact for pairwise interactions.
    """
    if column_count <= MAX_EXACT_COLUMNS:
        masks = (np.arange(2**column_count)[:, None] >> np.arange(column_count) & 1).astype(bool)
        other_counts = masks.sum(axis=1, keepdims=True) - masks
        return _Coalitions(
            masks, np.where(masks, 1, -1) / (column_count * comb(column_count - 1, other_counts))
        )
    pair_count = max(2**MAX_EXACT_COLUMNS // (2 * column_count), 1)
    ranks = np.random.default_rng(0).random((pair_count, column_count)).argsort(axis=1)
    ranks = np.vstack([ranks, column_count - 1 - ranks])[:, None]
    prefix_lengths = np.arange(column_count + 1)[:, None]
    weights = ((ranks == prefix_lengths - 1) * 1.0 - (ranks == prefix_lengths)) / len(ranks)
    return _Coalitions(
        (ranks < prefix_lengths).reshape(-1, column_count), weights.reshape(-1, column_count)
    )
