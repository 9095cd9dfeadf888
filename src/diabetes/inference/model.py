"""The final model: a schema, a predictor, a calibrator and a decision threshold."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import serialization
from .cells import Array
from .decision import Calibrator, DecisionRule, ModelOutput, RiskCalibrator
from .input_validation import Checks, InputValidationResult, validate_inputs
from .multiclass import BINARY_KINDS, OneVsRestPredictor
from .payloads import as_frame
from .predictor import Predictor
from .schema import Schema

FORMAT = 3
BATCH_ROWS = 50_000
PREDICTORS = {**BINARY_KINDS, "one_vs_rest": OneVsRestPredictor}


@dataclass(frozen=True)
class RiskAssessment:
    """A model's outputs for new rows. A withheld row's raw score and risk are NaN."""

    inputs: InputValidationResult
    raw: Array
    risk: Array  # with three or more classes, a column for each
    decision: Array  # the class index; 0 where withheld
    prediction: Array  # the decision as the outcome's label; None where withheld

    def table(self) -> pd.DataFrame:
        """Return each row's `risk`, `prediction` and `flags`, with the index of the input."""
        names = self.inputs.schema.outcome.risk_columns
        columns = dict(zip(names, np.atleast_2d(self.risk.T), strict=True))
        columns |= {"prediction": self.prediction, "flags": self.inputs.format_flags()}
        return pd.DataFrame(columns, index=self.inputs.index)


@dataclass(frozen=True)
class RiskModel:
    """The final model. `predict_proba` and `predict` take raw rows, by column name."""

    schema: Schema
    predictor: Predictor
    calibrator: RiskCalibrator
    threshold: DecisionRule

    @property
    def classes_(self) -> Array:
        """The labels of `predict_proba`'s columns."""
        return self._labels

    @property
    def _labels(self) -> Array:
        """The outcome labels in the training table's type, with the negative one first."""
        labels = self.schema.outcome.labels
        if set(labels) == {"True", "False"}:
            return np.array([label == "True" for label in labels])
        are_integers = all(label.removeprefix("-").isdecimal() for label in labels)
        return np.array([int(label) for label in labels] if are_integers else labels)

    @property
    def binary_calibrator(self) -> Calibrator:
        """The calibrator, for code that applies only to binary models."""
        if not isinstance(self.calibrator, Calibrator):
            raise TypeError(f"Expected a binary model, got a {self.schema.outcome.kind} one.")
        return self.calibrator

    @property
    def threshold_risk(self) -> float:
        """The decision threshold on the risk scale; NaN for a multiclass model."""
        return self.threshold.as_risk(self.calibrator)

    def predict_proba(self, rows: Any) -> Array:
        """Return the risks of `rows`, one column per entry of `classes_`; NaN where withheld."""
        return self.schema.outcome.to_class_probabilities(self.assess(rows).risk)

    def predict(self, rows: Any) -> Array:
        """Return the predicted label of each of `rows`; None where the risk is withheld."""
        return self.assess(rows).prediction

    def assess(self, rows: Any, checks: Checks = "all") -> RiskAssessment:
        """Validate unencoded rows, and score the valid ones.

        Args:
            rows: A data frame, records, or values in the order of the schema's columns.
            checks: The validation level; see `validate_inputs`.

        Raises:
            SchemaError: `rows` do not match the schema.
        """
        inputs = validate_inputs(as_frame(rows, self.schema), self.schema, checks)
        is_scored = ~inputs.withheld
        output = self.score(inputs.X[is_scored])
        raw, risk = np.full((2, len(is_scored), *output.risk.shape[1:]), np.nan)
        decision = np.zeros(len(is_scored), dtype=int)
        raw[is_scored], risk[is_scored], decision[is_scored] = output
        labels = self._labels[decision]
        if not is_scored.all():
            labels = labels.astype(object)
            labels[~is_scored] = None
        return RiskAssessment(inputs, raw, risk, decision, labels)

    def score(self, X: Array) -> ModelOutput:
        """Return the outputs for every row of the encoded matrix `X`, without validation."""
        batches = (X[start : start + BATCH_ROWS] for start in range(0, len(X), BATCH_ROWS))
        empty_scores = np.empty((0, *self.schema.outcome.risk_shape))
        return self.calibrate_and_classify(
            np.concatenate([empty_scores, *map(self.predictor.predict_raw, batches)])
        )

    def calibrate_and_classify(self, raw: Array) -> ModelOutput:
        """Return the `raw` scores with their calibrated risks and decisions."""
        risk = self.calibrator(raw)
        return ModelOutput(raw, risk, self.threshold(raw, risk))

    def save(self, directory: Path) -> None:
        """Write model.json and the predictor's files to a new `directory`."""
        directory.mkdir(parents=True)
        codecs = serialization.CODECS[self.schema.outcome.kind]
        document = {
            "format": FORMAT,
            "schema": serialization.encode_schema(self.schema),
            "predictor": self.predictor.save(directory),
            "calibrator": codecs.calibrator.encode(self.calibrator),
            "threshold": codecs.decision_rule.encode(self.threshold),
        }
        (directory / "model.json").write_text(json.dumps(document))

    @classmethod
    def load(cls, directory: Path) -> RiskModel:
        """Read a model of the current format from `directory`."""
        document = json.loads((directory / "model.json").read_text())
        if document["format"] != FORMAT:
            raise ValueError(f"model.json has format {document['format']}, expected {FORMAT}.")
        entry = document["predictor"]
        schema = serialization.decode_schema(document["schema"])
        codecs = serialization.CODECS[schema.outcome.kind]
        return cls(
            schema=schema,
            predictor=PREDICTORS[entry["kind"]].load(entry, directory),
            calibrator=codecs.calibrator.decode(document["calibrator"]),
            threshold=codecs.decision_rule.decode(document["threshold"]),
        )
