"""Upgrade model.json from format 1 or 2."""

import json
from pathlib import Path

import numpy as np

from diabetes.inference.cells import normalize_label
from diabetes.inference.schema import Limits
from diabetes.inference.serialization import Document, encode_limits
from diabetes.tracking.migrations.predictors import upgrade_predictor

FORMAT_1_MAX_LEVELS = 25  # its encoder pooled the levels beyond this count
FORMAT_1_RARE_PROPORTION = 0.05  # assumed for pooled levels; the true value was not stored


def upgrade_model(directory: Path) -> None:
    """Rewrite the model in `directory`, which must be a temporary copy, in the current format."""
    path = directory / "model.json"
    document = json.loads(path.read_text())
    if document["format"] == 1:
        document = _upgrade_format_1(document)
    if document["format"] == 2:
        document = _upgrade_format_2(document, directory)
        path.write_text(json.dumps(document))


def _upgrade_format_1(document: Document) -> Document:
    schema = document["schema"]
    columns = [_upgrade_format_1_column(column) for column in schema["columns"]]
    return {
        "format": 2,
        # Missing counts were not stored, so a row needs only one value.
        "schema": schema | {"columns": columns, "most_gaps": len(columns) - 1},
        "calibrator": {"squeeze": 1e-4} | document["calibrator"],
        "cut": document["cut"],
        "predictor": {"kind": "pipeline", "places": [], "filler": []},
    }


def _upgrade_format_1_column(column: Document) -> Document:
    """Format 1 has no limits or reference value, and its level keys keep their quotes."""
    is_pooled = len(column["levels"]) > FORMAT_1_MAX_LEVELS
    defaults: Document = {
        "title": column["name"],
        "limits": None,
        "missing": [],
        "aliases": {},
        "exact": False,
        "rare_share": FORMAT_1_RARE_PROPORTION if is_pooled else 0.0,
        "typical": None,
    }
    return defaults | column | {"levels": _normalize_keys(column["levels"])}


def _upgrade_format_2(document: Document, directory: Path) -> Document:
    schema = document["schema"]
    return {
        "format": 3,
        "schema": {
            "columns": [_upgrade_column(column) for column in schema["columns"]],
            "outcome": _upgrade_outcome(schema["outcome"]),
            "missing_codes": [normalize_label(code) for code in schema["missing"]],
            "max_missing_count": schema["most_gaps"],
        },
        "predictor": upgrade_predictor(document["predictor"], directory),
        "calibrator": _upgrade_calibrator(document["calibrator"]),
        "threshold": _upgrade_threshold(document["cut"]),
    }


def _upgrade_column(column: Document) -> Document:
    return {
        "name": column["name"],
        "title": column["title"],
        "type": column["kind"],
        "levels": _list_levels(column["levels"]),
        "aliases": column["aliases"],
        "exact_match": column["exact"],
        "rare_proportion": column["rare_share"],
        "missing_codes": column["missing"],
        "zero_is_missing": column["zero_is_missing"],
        "min": column["low"],
        "max": column["high"],
        "limits": _upgrade_limits(column),
        "reference_value": column["typical"],
    }


def _upgrade_limits(column: Document) -> Document | None:
    if limits := column["limits"]:
        return {
            "valid_min": limits["floor"],
            "valid_max": limits["ceiling"],
            "low_percentile": limits["usual_low"],
            "high_percentile": limits["usual_high"],
        }
    if column["kind"] == "number":  # format 1 stored only the range
        return encode_limits(Limits.from_values(np.array([column["low"], column["high"]])))
    return None


def _upgrade_outcome(outcome: Document) -> Document:
    common = {"name": outcome["name"], "aliases": outcome.get("aliases", {})}
    negative = _list_levels(_normalize_keys(outcome["negative"]))
    positive = _list_levels(_normalize_keys(outcome["positive"]))
    if "several" in outcome:
        return {"type": "multiclass", **common, "classes": negative + positive}
    return {"type": "binary", **common, "negative": negative, "positive": positive}


def _upgrade_calibrator(calibrator: Document) -> Document:
    if "each" in calibrator:
        return {
            "method": "one_vs_rest",
            "calibrators": [_upgrade_calibrator(binary) for binary in calibrator["each"]],
            "exponent": calibrator["power"],
            "class_weights": calibrator["factors"],
        }
    return {
        "method": calibrator["method"],
        "input": "margin" if calibrator["margin"] else "probability",
        "slope": calibrator["slope"],
        "intercept": calibrator["intercept"],
        "epsilon": calibrator["squeeze"],
        "knots": calibrator["knots"],
        "risks": calibrator["risks"],
    }


def _upgrade_threshold(threshold: Document) -> Document:
    if "shares" in threshold:
        return {"type": "argmax", "class_priors": threshold["shares"]}
    return {"type": "risk" if threshold["on_risk"] else "raw_score", "value": threshold["value"]}


def _list_levels(levels: dict[str, str]) -> list[Document]:
    return [{"key": key, "label": label} for key, label in levels.items()]


def _normalize_keys(levels: dict[str, str]) -> dict[str, str]:
    """Remove the quotes from level keys, unless that would merge two levels."""
    normalized = {
        key if label == "(rare)" else normalize_label(key): label for key, label in levels.items()
    }
    return normalized if len(normalized) == len(levels) else levels
