"""Binary outcomes: cases against non-cases, with one risk and one decision threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from diabetes.errors import DataError, format_list
from diabetes.inference.cells import Array, Cells, normalize_label
from diabetes.inference.codings import NO, YES
from diabetes.inference.decision import ModelOutput
from diabetes.inference.formatting import format_percent
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.model import RiskModel
from diabetes.inference.schema import RARE, Outcome, Schema
from diabetes.outcomes.base import CalibrationData, Feature, OutcomeType, RowKeys
from diabetes.outcomes.labels import (
    MAX_CLASSES,
    build_code_aliases,
    count_rows_by_key,
    format_label_counts,
    is_potentially_private,
)
from diabetes.overrides import format_override
from diabetes.settings.data import Data
from diabetes.settings.method import Method
from diabetes.stats.metrics import MetricInputs
from diabetes.stats.predictions import Predictions
from diabetes.stats.sampling import SamplingDesign
lazy from diabetes.stats.performance import Performance

POSITIVE = {*YES, "t", "+", "pos", "positive", "tested_positive", "present", "case", "diabetic"}
POSITIVE |= {"diabetes", "ja", "oui", "si", "sí", "sim", "wahr", "vrai"}
NEGATIVE = {*NO, "f", "-", "-1", "neg", "negative", "tested_negative", "absent", "control"}
NEGATIVE |= {"non-diabetic", "nondiabetic", "no_diabetes", "healthy", "nein", "non", "não"}
NEGATIVE |= {"falsch", "faux"}


class BinaryType(OutcomeType[Outcome]):
    """The default outcome type. Its decomposition has one binary problem: the outcome itself."""

    features = frozenset(Feature)
    predictions_class = Predictions

    @classmethod
    def is_selected(cls, data: Data) -> bool:
        return True

    @classmethod
    def parse_target(
        cls, name: str, cells: Cells, data: Data, value_labels: Mapping[str, str]
    ) -> Outcome:
        return split_labels(name, cells, data.positive, value_labels, suggest_classes=True)

    def match_target(self, name: str, cells: Cells) -> Outcome:
        """Split the labels as in training. A label that training lacked is in neither class.

        Unambiguous labels, such as yes and no for 1 and 0, are accepted too, unless that would
        move a training label to the other class.
        """
        trained = self.outcome
        labels = cells.get_spellings()
        negative, positive = (
            {key: label for key, label in labels.items() if trained.aliases.get(key, key) in keys}
            for keys in (trained.negative, trained.positive)
        )
        if negative and positive:
            return replace(trained, name=name, negative=negative, positive=positive)
        inferred = split_labels(name, cells, ())
        if negative.keys() & inferred.positive or positive.keys() & inferred.negative:
            raise DataError(
                f"In training, {trained.labels[1]} was positive and {trained.labels[0]} negative, "
                f"but '{name}' has only {format_label_counts(cells)}. If it is coded in another "
                "way, set data.positive."
            )
        return inferred

    def get_negative_labels(self) -> dict[str, str]:
        return self.outcome.negative

    def describe_target(self, y: Array) -> str:
        negative, positive = self.outcome.labels
        return (
            f"Outcome '{self.outcome.name}': {positive} is positive ({y.sum():,} of {len(y):,} "
            f"rows, {format_percent(y.mean())}), and {negative} is negative."
        )

    def format_case_counts(self, y: Array) -> str:
        return f"{y.sum():,}"

    @property
    def case_names(self) -> str:
        return "cases"

    def select_strata(self, y: Array) -> list[int]:
        return [1]

    def encode_one_vs_rest(self, y: Array) -> list[Array]:
        return [y]

    def get_binary_methods(self, y: Array, method: Method) -> list[Method]:
        return [method]

    def join_models(
        self,
        models: Sequence[RiskModel],
        schema: Schema,
        method: Method,
        y: Array,
        inner: CalibrationData,
    ) -> RiskModel:
        (model,) = models
        return model

    @property
    def parameter_prefixes(self) -> list[str]:
        return [""]

    @property
    def class_keys(self) -> list[str]:
        return ["negative", "positive"]

    @property
    def class_cells(self) -> list[dict[str, str]]:
        return [{}]

    def format_message_prefixes(self, y: Array) -> list[str]:
        return [""]

    def describe_decisions(self, model: RiskModel, decisions: Array) -> str:
        risk = format_percent(model.threshold_risk)
        return f"{decisions.sum():,} are at or above its threshold, a risk of {risk}"

    @classmethod
    def matches_predictions(cls, frame: pd.DataFrame) -> bool:
        return "risk" in frame

    def make_predictions(
        self, keys: RowKeys, y: Array, output: ModelOutput, sampling: SamplingDesign, train_y: Array
    ) -> Predictions:
        weights = sampling.compute_row_weights(keys.row, y, train_y)
        return Predictions(*keys, y, *output, weights, sampling=sampling)

    @property
    def performance_class(self) -> type[Performance]:
        return Performance

    def compute_roc_auc(self, y: Array, output: ModelOutput) -> float:
        # The raw score is ranked, because an isotonic calibrator introduces ties.
        return float(MetricInputs(y, output.raw, output.decision).roc_auc()[0])


def split_labels(
    name: str,
    cells: Cells,
    positive: tuple[str, ...],
    value_labels: Mapping[str, str] | None = None,
    suggest_classes: bool = False,
) -> Outcome:
    """Split a column's labels into a negative and a positive class.

    Args:
        name: The name of the target column.
        cells: Its values.
        positive: The positive labels. If empty, they are inferred where that is unambiguous.
        value_labels: The labels that the file declares for the column's codes.
        suggest_classes: Whether an error may suggest `data.classes`.

    Raises:
        DataError: If either class would be empty, or `positive` is unknown or cannot be inferred.
    """
    labels = cells.get_spellings()
    aliases = build_code_aliases(value_labels or {}, labels)
    if len(labels) < 2:
        raise DataError(
            f"Outcome '{name}' needs two classes; it has {format_label_counts(cells) or 'none'}."
        )
    positive_keys = {aliases.get(key, key) for key in map(normalize_label, positive)}
    if not positive_keys:
        positive_keys = _infer_positive_keys(name, cells, suggest_classes)
    if unknown_keys := positive_keys - labels.keys():
        raise DataError(
            f"'{name}' has no label {format_list(sorted(unknown_keys))}. It has "
            f"{format_label_counts(cells)}."
        )
    if positive_keys == labels.keys():
        raise DataError(f"data.positive names every label of '{name}', which leaves no negatives.")
    negative = {key: label for key, label in labels.items() if key not in positive_keys}
    row_counts = count_rows_by_key(cells)
    rare_keys = {
        key for key in negative if row_counts[key] < MIN_PATIENTS and is_potentially_private(key)
    }
    if positive and rare_keys and len(negative) > 1:  # such as a note in place of an answer
        negative = {key: label for key, label in negative.items() if key not in rare_keys}
        negative[" "] = RARE
        aliases = {code: key for code, key in aliases.items() if key not in rare_keys}
    positive_labels = {key: label for key, label in labels.items() if key in positive_keys}
    return Outcome(name, negative, positive_labels, aliases)


def _infer_positive_keys(name: str, cells: Cells, suggest_classes: bool) -> set[str]:
    """Return the keys in `POSITIVE`, or raise `DataError` unless all others are in `NEGATIVE`."""
    labels = cells.get_spellings()
    words = {key: key.replace(" ", "_") for key in labels}
    positive_keys = {key for key, word in words.items() if word in POSITIVE}
    other_words = {word for key, word in words.items() if key not in positive_keys}
    unknown_words = other_words - NEGATIVE
    if positive_keys and other_words and not unknown_words and not {"0", "-1"} <= other_words:
        return positive_keys
    message = (
        f"Cannot tell which labels of '{name}' are positive: {format_label_counts(cells)}. "
        "Say so with data.positive=LABEL or data.positive=[A,B]; the rest are negative."
    )
    if 2 < len(labels) <= MAX_CLASSES:
        if suggest_classes:
            override = format_override("data.classes", labels.values())
            message += f" To keep them apart as classes, use {override}."
        unknown_labels = [label for key, label in labels.items() if words[key] in unknown_words]
        example = unknown_labels if len(unknown_labels) == 1 else ["LABEL"]
        override = format_override("data.missing", [{name: example}])
        message += (
            f" If a label means that the outcome is not known, leave its rows out with {override}."
        )
    raise DataError(message)
