"""A predictor whose log-odds are an intercept plus one term per column, stored as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit

from .cells import Array


@dataclass(frozen=True)
class NumberTerm:
    """A numeric column's log-odds: `values[i]` at `knots[i]`, and `missing` for NaN.

    A "curve" interpolates linearly between knots, and is constant outside them. A "line" has two
    knots, and extrapolates. With "steps", each value applies from its knot up to the next, and the
    first also applies below its knot.
    """

    column: str
    knots: Sequence[float]  # ascending, in the column's original units
    values: Sequence[float]
    missing: float
    shape: Literal["curve", "line", "steps"] = "curve"

    def __call__(self, x: Array) -> Array:
        knots = np.asarray(self.knots)
        values = np.asarray(self.values, dtype=float)
        if self.shape == "steps":
            log_odds = values[np.maximum(knots.searchsorted(x, side="right") - 1, 0)]
        elif self.shape == "line":
            log_odds = values[0] + (x - knots[0]) * (values[1] - values[0]) / (knots[1] - knots[0])
        else:
            log_odds = np.interp(x, knots, values)
        return np.asarray(np.where(np.isnan(x), self.missing, log_odds))


@dataclass(frozen=True)
class LabelTerm:
    """A categorical column's log-odds: `values[code]` for each label, and `missing` for NaN."""

    column: str
    labels: Sequence[str]
    values: Sequence[float]
    missing: float
    other: float  # the log-odds of a label that was not in the training rows

    def __call__(self, codes: Array) -> Array:
        table = np.array([*self.values, self.missing, self.other], dtype=float)
        return np.asarray(table[np.nan_to_num(codes, nan=-2).astype(int)])  # unknown is -1


Term = NumberTerm | LabelTerm


@dataclass(frozen=True)
class AdditivePredictor:
    """A `Predictor` whose log-odds are `intercept` plus the sum of `terms`."""

    intercept: float
    terms: Sequence[Term]  # one per column of the encoded matrix, in order
    per_point: float = 0.0  # in a points score, every term value is an integer multiple of this

    def compute_contributions(self, X: Array) -> Array:
        """Return each term's log-odds for each row of `X`, with the same shape as `X`."""
        return np.column_stack([term(x) for term, x in zip(self.terms, X.T, strict=True)])

    def compute_log_odds(self, X: Array) -> Array:
        return np.asarray(self.intercept + self.compute_contributions(X).sum(axis=1))

    def predict_raw(self, X: Array) -> Array:
        return np.asarray(expit(self.compute_log_odds(X)))

    def select_columns(self, column_indices: Sequence[int], fill_values: Sequence[float]) -> Self:
        selected_terms = [self.terms[index] for index in column_indices]
        dropped_log_odds = np.delete(
            self.compute_contributions(np.array([fill_values])), column_indices
        ).sum()
        return replace(
            self, intercept=self.intercept + float(dropped_log_odds), terms=selected_terms
        )

    def iter_estimators(self) -> Iterator[Any]:
        return iter(())

    def save(self, directory: Path) -> dict[str, Any]:
        return encode_additive(self)

    @classmethod
    def load(cls, entry: dict[str, Any], directory: Path) -> Self:
        terms = [
            decode_label_term(term) if "labels" in term else decode_number_term(term)
            for term in entry["terms"]
        ]
        return cls(entry["intercept"], terms, entry["per_point"])


def encode_additive(predictor: AdditivePredictor) -> dict[str, Any]:
    """Return the predictor's entry in model.json, which calculator.js also reads."""
    return {
        "kind": "additive",
        "intercept": predictor.intercept,
        "terms": [encode_term(term) for term in predictor.terms],
        "per_point": predictor.per_point,
    }


def encode_term(term: Term) -> dict[str, Any]:
    common = {"column": term.column, "values": list(term.values), "missing": term.missing}
    if isinstance(term, LabelTerm):
        return common | {"labels": list(term.labels), "other": term.other}
    return common | {"knots": list(term.knots), "shape": term.shape}


def decode_number_term(entry: dict[str, Any]) -> NumberTerm:
    return NumberTerm(
        entry["column"], entry["knots"], entry["values"], entry["missing"], entry["shape"]
    )


def decode_label_term(entry: dict[str, Any]) -> LabelTerm:
    return LabelTerm(
        entry["column"], entry["labels"], entry["values"], entry["missing"], entry["other"]
    )
