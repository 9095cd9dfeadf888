"""The predictor, calibrator and decision rule of a one-vs-rest multiclass model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from .blend import MEMBER_KINDS, BlendPredictor
from .cells import Array
from .decision import Calibrator, RiskCalibrator
from .predictor import Predictor

BINARY_KINDS = {**MEMBER_KINDS, "blend": BlendPredictor}
MIN_RISK = 1e-12  # uncalibrated trees can give every class a risk of 0


@dataclass(frozen=True)
class OneVsRestPredictor:
    """A `Predictor` with one binary predictor, and one column of raw scores, per class."""

    predictors: Sequence[Predictor]

    def predict_raw(self, X: Array) -> Array:
        return np.column_stack([predictor.predict_raw(X) for predictor in self.predictors])

    def select_columns(self, column_indices: Sequence[int], fill_values: Sequence[float]) -> Self:
        return replace(
            self,
            predictors=[
                predictor.select_columns(column_indices, fill_values)
                for predictor in self.predictors
            ],
        )

    def iter_estimators(self) -> Iterator[Any]:
        for predictor in self.predictors:
            yield from predictor.iter_estimators()

    def save(self, directory: Path) -> dict[str, Any]:
        entries = []
        for index, predictor in enumerate(self.predictors):
            class_directory = directory / f"class{index}"
            class_directory.mkdir()
            entries.append(predictor.save(class_directory))
        return {"kind": "one_vs_rest", "predictors": entries}

    @classmethod
    def load(cls, entry: dict[str, Any], directory: Path) -> Self:
        predictors = [
            BINARY_KINDS[binary["kind"]].load(binary, directory / f"class{index}")
            for index, binary in enumerate(entry["predictors"])
        ]
        return cls(predictors)


@dataclass(frozen=True)
class MulticlassCalibrator:
    """Calibrates each class against the rest, and normalises each row's risks to sum to 1."""

    calibrators: tuple[Calibrator, ...]
    power: float = 1.0  # before normalisation, each risk becomes `risk**power * factor`
    factors: Sequence[float] = (1.0,)

    @property
    def method(self) -> str:
        return self.calibrators[0].method

    @property
    def margin(self) -> bool:
        return self.calibrators[0].margin

    def __call__(self, raw: Array) -> Array:
        binary_risks = [
            calibrator(class_raw)
            for calibrator, class_raw in zip(self.calibrators, raw.T, strict=True)
        ]
        risks = np.column_stack(binary_risks).clip(MIN_RISK) ** self.power * self.factors
        return np.asarray(risks / risks.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class MulticlassDecisionRule:
    """Predicts the class with the highest ratio of risk to its entry in `priors`.

    With two classes and their prevalences as `priors`, this equals the default threshold.
    """

    priors: Sequence[float]

    def __call__(self, raw: Array, risk: Array) -> Array:
        return np.asarray((risk / np.array(self.priors)).argmax(axis=1))

    def as_risk(self, calibrator: RiskCalibrator) -> float:
        return np.nan  # there is no single threshold

    def describe(self, calibrator: RiskCalibrator) -> str:
        if len(set(self.priors)) == 1:
            return "the class with the highest risk"
        return "the class whose risk is highest relative to its share of the training rows"
