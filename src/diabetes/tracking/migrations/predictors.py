"""Upgrade the predictor of a model of format 1 or 2, whose pipelines were pickles."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from diabetes.inference.estimators import SerializedEstimator
from diabetes.inference.serialization import Document
from diabetes.inference.storage import save_step
from diabetes.learners.conversion.base import UnsupportedEstimatorError
from diabetes.learners.conversion.classifiers import convert_classifier
from diabetes.learners.conversion.transformers import convert_transformer
from diabetes.tracking.migrations.unpickler import load_records


def upgrade_predictor(entry: Document, directory: Path) -> Document:
    """Return the format-3 form of a format-2 `entry`, and rewrite its files in `directory`."""
    match entry["kind"]:
        case "pipeline":
            return _upgrade_pipeline(entry, directory, convert_classifier)
        case "splines":
            return {
                "kind": "splines",
                "encoder": _upgrade_pipeline(entry["steps"], directory, convert_transformer),
                "curves": entry["curves"],
                "hinges": entry["hinges"] and _upgrade_hinges(entry["hinges"]),
            }
        case "blend":
            members = [
                member
                | {"predictor": upgrade_predictor(member["predictor"], directory / f"member{i}")}
                for i, member in enumerate(entry["members"])
            ]
            return {"kind": "blend", "members": members}
        case "classes":
            predictors = [
                upgrade_predictor(predictor, directory / f"class{index}")
                for index, predictor in enumerate(entry["each"])
            ]
            return {"kind": "one_vs_rest", "predictors": predictors}
    return entry


def _upgrade_pipeline(entry: Document, directory: Path, convert: Callable[[Any], Any]) -> Document:
    """A pipeline with a user's own estimator stays a pickle, which needs that estimator's code."""
    payload = (directory / "pipeline.pkl").read_bytes()
    try:
        pipeline = convert(load_records(payload))
    except UnsupportedEstimatorError, pickle.UnpicklingError:
        pipeline = SerializedEstimator(payload, "pickle")
    (directory / "pipeline.pkl").unlink()
    return {
        "kind": "pipeline",
        "pipeline": save_step(pipeline, directory),
        "column_indices": entry["places"],
        "fill_values": entry["filler"],
    }


def _upgrade_hinges(hinges: Document) -> Document:
    return {
        "column_indices": hinges["places"],
        "scales": hinges["scales"],
        "directions": hinges["directions"],
        "offsets": hinges["offsets"],
        "weights": hinges["weights"],
    }
