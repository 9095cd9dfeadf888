"""The schema, calibrator and threshold of model.json, as docs/formats.md specifies them.

Every stored key is a literal, so renaming a class or a field does not change the format.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .decision import Calibrator, DecisionRule, DecisionThreshold, RiskCalibrator
from .multiclass import MulticlassCalibrator, MulticlassDecisionRule
from .schema import BaseOutcome, Column, Limits, MulticlassOutcome, Outcome, Schema

Document = dict[str, Any]


class Codec[T](NamedTuple):
    """The conversion of one subtype of `T` to and from its entry in model.json."""

    encode: Callable[[Any], Document]
    decode: Callable[[Document], T]


class OutcomeCodecs(NamedTuple):
    """The codecs of the entries of model.json that depend on the type of the outcome."""

    outcome: Codec[BaseOutcome]
    calibrator: Codec[RiskCalibrator]
    decision_rule: Codec[DecisionRule]


def encode_schema(schema: Schema) -> Document:
    return {
        "columns": [encode_column(column) for column in schema.columns],
        "outcome": CODECS[schema.outcome.kind].outcome.encode(schema.outcome),
        "missing_codes": list(schema.missing),
        "max_missing_count": schema.max_missing,
    }


def decode_schema(document: Document) -> Schema:
    return Schema(
        columns=tuple(_decode_column(column) for column in document["columns"]),
        outcome=CODECS[document["outcome"]["type"]].outcome.decode(document["outcome"]),
        missing=tuple(document["missing_codes"]),
        max_missing=document["max_missing_count"],
    )


def encode_column(column: Column) -> Document:
    return {
        "name": column.name,
        "title": column.title,
        "type": column.kind,
        "levels": _encode_levels(column.levels),
        "aliases": column.aliases,
        "exact_match": column.exact,
        "rare_proportion": column.rare_proportion,
        "missing_codes": list(column.missing),
        "zero_is_missing": column.zero_is_missing,
        "min": column.low,
        "max": column.high,
        "limits": encode_limits(column.limits) if column.limits else None,
        "reference_value": column.typical,
    }


def _decode_column(document: Document) -> Column:
    return Column(
        name=document["name"],
        title=document["title"],
        kind=document["type"],
        levels=_decode_levels(document["levels"]),
        aliases=document["aliases"],
        exact=document["exact_match"],
        rare_proportion=document["rare_proportion"],
        missing=tuple(document["missing_codes"]),
        zero_is_missing=document["zero_is_missing"],
        low=document["min"],
        high=document["max"],
        limits=_decode_limits(document["limits"]) if document["limits"] else None,
        typical=document["reference_value"],
    )


def encode_limits(limits: Limits) -> Document:
    return {
        "valid_min": limits.floor,
        "valid_max": limits.ceiling,
        "low_percentile": limits.low_percentile,
        "high_percentile": limits.high_percentile,
    }


def _decode_limits(document: Document) -> Limits:
    return Limits(
        floor=document["valid_min"],
        ceiling=document["valid_max"],
        low_percentile=document["low_percentile"],
        high_percentile=document["high_percentile"],
    )


def _encode_levels(levels: dict[str, str]) -> list[Document]:
    """Return a list, because a level's index is its code and JSON objects have no order."""
    return [{"key": key, "label": label} for key, label in levels.items()]


def _decode_levels(levels: list[Document]) -> dict[str, str]:
    return {level["key"]: level["label"] for level in levels}


def _encode_binary_outcome(outcome: Outcome) -> Document:
    return {
        "type": "binary",
        "name": outcome.name,
        "aliases": outcome.aliases,
        "negative": _encode_levels(outcome.negative),
        "positive": _encode_levels(outcome.positive),
    }


def _decode_binary_outcome(document: Document) -> Outcome:
    return Outcome(
        name=document["name"],
        negative=_decode_levels(document["negative"]),
        positive=_decode_levels(document["positive"]),
        aliases=document["aliases"],
    )


def _encode_calibrator(calibrator: Calibrator) -> Document:
    return {
        "method": calibrator.method,
        "input": "margin" if calibrator.margin else "probability",
        "slope": calibrator.slope,
        "intercept": calibrator.intercept,
        "epsilon": calibrator.epsilon,
        "knots": list(calibrator.knots),
        "risks": list(calibrator.risks),
    }


def _decode_calibrator(document: Document) -> Calibrator:
    return Calibrator(
        method=document["method"],
        margin=document["input"] == "margin",
        slope=document["slope"],
        intercept=document["intercept"],
        epsilon=document["epsilon"],
        knots=tuple(document["knots"]),
        risks=tuple(document["risks"]),
    )


def _encode_threshold(threshold: DecisionThreshold) -> Document:
    return {"type": "risk" if threshold.on_risk else "raw_score", "value": threshold.value}


def _decode_threshold(document: Document) -> DecisionThreshold:
    return DecisionThreshold(value=document["value"], on_risk=document["type"] == "risk")


def _encode_multiclass_outcome(outcome: MulticlassOutcome) -> Document:
    return {
        "type": "multiclass",
        "name": outcome.name,
        "aliases": outcome.aliases,
        "classes": _encode_levels(outcome.classes),
    }


def _decode_multiclass_outcome(document: Document) -> MulticlassOutcome:
    return MulticlassOutcome(
        name=document["name"],
        classes=_decode_levels(document["classes"]),
        aliases=document["aliases"],
    )


def _encode_multiclass_calibrator(calibrator: MulticlassCalibrator) -> Document:
    return {
        "method": "one_vs_rest",
        "calibrators": [_encode_calibrator(binary) for binary in calibrator.calibrators],
        "exponent": calibrator.power,
        "class_weights": list(calibrator.factors),
    }


def _decode_multiclass_calibrator(document: Document) -> MulticlassCalibrator:
    return MulticlassCalibrator(
        calibrators=tuple(_decode_calibrator(binary) for binary in document["calibrators"]),
        power=document["exponent"],
        factors=tuple(document["class_weights"]),
    )


def _encode_multiclass_rule(rule: MulticlassDecisionRule) -> Document:
    return {"type": "argmax", "class_priors": list(rule.priors)}


def _decode_multiclass_rule(document: Document) -> MulticlassDecisionRule:
    return MulticlassDecisionRule(priors=tuple(document["class_priors"]))


CODECS = {  # by `BaseOutcome.kind`
    "binary": OutcomeCodecs(
        Codec(_encode_binary_outcome, _decode_binary_outcome),
        Codec(_encode_calibrator, _decode_calibrator),
        Codec(_encode_threshold, _decode_threshold),
    ),
    "multiclass": OutcomeCodecs(
        Codec(_encode_multiclass_outcome, _decode_multiclass_outcome),
        Codec(_encode_multiclass_calibrator, _decode_multiclass_calibrator),
        Codec(_encode_multiclass_rule, _decode_multiclass_rule),
    ),
}
