"""The risk page for one patient. `app` serves it, and `export` embeds the model in it."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined

from diabetes import __version__
from diabetes.caution import Caution
from diabetes.inference import cells, input_validation, serialization
from diabetes.inference.additive import AdditivePredictor, encode_additive, encode_term
from diabetes.inference.explain import explain_risks, get_calibrated_terms
from diabetes.inference.model import RiskModel
from diabetes.inference.schema import Column, Schema
from diabetes.reporting.blocks import Section

ANOTHER = "(another value)"  # the option for a label that the model does not know


@dataclass(frozen=True)
class Field:
    """The form control for one column of the model."""

    title: str
    hint: str
    choices: dict[str, str]  # each option's text by its value; empty for a numeric column
    typical: str
    uses_keypad: bool  # false if values can be negative: a phone's keypad has no minus sign

    @classmethod
    def from_column(cls, column: Column) -> Field:
        if column.kind == "number":
            zero_note = "; 0 counts as missing" if column.zero_is_missing else ""
            hint = (
                f"Range {_format_decimal(column.low)} to {_format_decimal(column.high)}{zero_note}"
            )
            return cls(
                column.title, hint, {}, _format_decimal(column.typical or 0), column.low >= 0
            )
        choices = {"": "Not known"} | {label: label for label in column.labels}
        if column.rare_proportion:
            choices[ANOTHER] = "Another value"
        typical = list(column.levels.values())[int(column.typical or 0)]
        return cls(column.title, "", choices, typical, False)


def _format_decimal(number: float) -> str:
    """Format `number` without an exponent: 1500000, not 1.5e+06."""
    return np.format_float_positional(number, 6, fractional=False, trim="-")


def render_served_page(model: RiskModel, summary: Section | None) -> bytes:
    """Return the page that requests each risk from its server. `summary` is the run's, if known."""
    return _render_page(model, summary, None)


def render_calculator_page(model: RiskModel, summary: Section | None) -> bytes | None:
    """Return the page that computes each risk offline, or None if `model` is not additive."""
    if not isinstance(model.predictor, AdditivePredictor):
        return None
    return _render_page(model, summary, _encode_calculator(model, model.predictor))


def assess_patient(model: RiskModel, values: Sequence[str]) -> dict[str, Any]:
    """Score one patient, as `assess` in calculator.js does for an additive model.

    Args:
        model: The model to apply.
        values: The text of each form field, in the order of the model's columns.

    Returns:
        `states`, each field's `CellState`; `risk`, which is a list for a multiclass outcome and
        None if it is withheld; `flagged`, the decision; and `contributions`, each column's effect
        on the log-odds, or None if the model cannot be explained.
    """
    names = [column.name for column in model.schema.columns]
    # The category dtype declares that a menu's choice is a label, and not a code.
    assessment = model.assess(pd.DataFrame([values], columns=names, dtype="category"))
    inputs = assessment.inputs
    response = {
        "states": inputs.states[0].tolist(),
        "risk": None,
        "flagged": False,
        "contributions": None,
    }
    if inputs.withheld[0]:
        return response
    if not model.schema.outcome.has_single_risk:
        return response | {
            "risk": assessment.risk[0].tolist(),
            "flagged": int(assessment.decision[0]),
        }
    if model.schema.get_typical_row() is not None:
        response["contributions"] = explain_risks(model, inputs.X).contributions[0].tolist()
    return response | {"risk": float(assessment.risk[0]), "flagged": bool(assessment.decision[0])}


def _render_page(
    model: RiskModel, summary: Section | None, calculator: dict[str, Any] | None
) -> bytes:
    schema = model.schema
    outcome = schema.outcome
    classes = () if outcome.has_single_risk else outcome.class_names
    typical = None if classes else schema.get_typical_row()
    fields = [Field.from_column(column) for column in schema.columns]
    blocks = summary.blocks if summary else ()
    scoring_script = _read_template("calculator.js" if calculator else "client.js")
    script = f"{scoring_script}\n{_read_template('page.js')}"
    template = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    ).from_string(_read_template("risk.html"))
    return template.render(
        event=f"each class of {outcome.name}" if classes else outcome.class_names[1],
        classes=classes,
        rule=model.threshold.describe(model.calibrator),
        fields=fields,
        threshold=model.threshold_risk,
        typical_risk=None if typical is None else float(model.score(typical[None]).risk[0]),
        before_calibration=bool(calculator) and get_calibrated_terms(model) is None,
        source=summary.title if summary else "",
        summary=[block for block in blocks if isinstance(block, str)],
        cautions=[block.message for block in blocks if isinstance(block, Caution)],
        is_served=calculator is None,
        config={
            "fields": [{"title": field.title, "typical": field.typical} for field in fields],
            "state": {state.name: state.value for state in input_validation.CellState},
            "stateMessages": {
                state.value: message for state, message in input_validation.STATE_MESSAGES.items()
            },
            "tooManyMissingMessage": input_validation.TOO_MANY_MISSING,
            "maxMissing": input_validation.get_max_missing(schema),
            "calculator": calculator,
        },
        style=_read_template("risk.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    ).encode()


def _read_template(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _encode_calculator(model: RiskModel, predictor: AdditivePredictor) -> dict[str, Any]:
    """Return the model and the number-parsing constants as JSON data for calculator.js."""
    schema = model.schema
    explained_predictor = get_calibrated_terms(model) or predictor
    typical = explained_predictor.compute_contributions(schema.get_typical_row()[None])[0]  # type: ignore[index]
    columns = [
        serialization.encode_column(column)
        | {"missing_codes": [*schema.missing, *column.missing]}
        | {"choices": _encode_choices(column, schema)}
        for column in schema.columns
    ]
    codecs = serialization.CODECS[schema.outcome.kind]
    return {
        "columns": columns,
        "predictor": encode_additive(predictor),
        "calibrator": codecs.calibrator.encode(model.calibrator),
        "threshold": codecs.decision_rule.encode(model.threshold),
        "explained": {
            "terms": [encode_term(term) for term in explained_predictor.terms],
            "typical": typical.tolist(),
        },
        "cells": {
            "missing": sorted(cells.MISSING),
            "number": cells.NUMBER.pattern,
            "limit": cells.DETECTION_LIMIT.pattern,
            "sasZero": cells.SAS_ZERO,
            "maxMagnitude": cells.MAX_MAGNITUDE,
        },
    }


def _encode_choices(column: Column, schema: Schema) -> list[dict[str, Any]]:
    """Return the code and `CellState` that the model assigns to each option of `column`."""
    choices = list(Field.from_column(column).choices)
    single_column_schema = Schema((column,), schema.outcome, schema.missing)
    inputs = input_validation.validate_inputs(
        pd.DataFrame({column.name: choices}, dtype="category"), single_column_schema, "none"
    )
    return [
        {"text": text, "value": None if pd.isna(code) else code, "state": state}
        for text, code, state in zip(
            choices, inputs.X[:, 0].tolist(), inputs.states[:, 0].tolist(), strict=True
        )
    ]
