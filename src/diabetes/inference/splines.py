"""A spline model of encoded columns, with or without interactions between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import expit

from .additive import AdditivePredictor, NumberTerm, decode_number_term, encode_term
from .cells import Array
from .predictor import PipelinePredictor


@dataclass(frozen=True)
class Hinges:
    """Interaction log-odds from random features: `|inputs @ directions + offsets| @ weights`."""

    column_indices: Sequence[int]  # the interacting columns
    scales: Sequence[NumberTerm]  # from each of those columns to its input
    directions: Sequence[Sequence[float]]
    offsets: Sequence[float]
    weights: Sequence[float]

    def compute_features(self, X: Array) -> Array:
        """Return the value of each hinge function for each encoded row of `X`."""
        inputs = [
            scale(X[:, index])
            for index, scale in zip(self.column_indices, self.scales, strict=True)
        ]
        projections = np.column_stack(inputs) @ self.directions
        projections += self.offsets
        return np.asarray(np.abs(projections, out=projections))


@dataclass(frozen=True)
class Splines:
    """The log-odds of encoded rows: additive `curves`, plus optional `hinges`."""

    curves: AdditivePredictor
    hinges: Hinges | None = None

    def compute_log_odds(self, X: Array) -> Array:
        interactions = self.hinges.compute_features(X) @ self.hinges.weights if self.hinges else 0.0
        return np.asarray(self.curves.compute_log_odds(X) + interactions)


@dataclass(frozen=True)
class SplinePredictor:
    """Steps that encode the rows, followed by splines of the encoded columns."""

    steps: PipelinePredictor
    splines: Splines

    def compute_log_odds(self, X: Array) -> Array:
        return self.splines.compute_log_odds(
            self.steps.pipeline.transform(self.steps.pad_columns(X))
        )

    def predict_raw(self, X: Array) -> Array:
        return np.asarray(expit(self.compute_log_odds(X)))

    def select_columns(self, column_indices: Sequence[int], fill_values: Sequence[float]) -> Self:
        return replace(self, steps=self.steps.select_columns(column_indices, fill_values))

    def iter_estimators(self) -> Iterator[Any]:
        return self.steps.iter_estimators()

    def save(self, directory: Path) -> dict[str, Any]:
        hinges = self.splines.hinges
        return {
            "kind": "splines",
            "encoder": self.steps.save(directory),
            "curves": self.splines.curves.save(directory),
            "hinges": _encode_hinges(hinges) if hinges else None,
        }

    @classmethod
    def load(cls, entry: dict[str, Any], directory: Path) -> Self:
        curves = AdditivePredictor.load(entry["curves"], directory)
        hinges = _decode_hinges(entry["hinges"]) if entry["hinges"] else None
        return cls(PipelinePredictor.load(entry["encoder"], directory), Splines(curves, hinges))


def _encode_hinges(hinges: Hinges) -> dict[str, Any]:
    return {
        "column_indices": list(hinges.column_indices),
        "scales": [encode_term(scale) for scale in hinges.scales],
        "directions": list(hinges.directions),
        "offsets": list(hinges.offsets),
        "weights": list(hinges.weights),
    }


def _decode_hinges(entry: dict[str, Any]) -> Hinges:
    return Hinges(
        column_indices=entry["column_indices"],
        scales=[decode_number_term(scale) for scale in entry["scales"]],
        directions=entry["directions"],
        offsets=entry["offsets"],
        weights=entry["weights"],
    )
