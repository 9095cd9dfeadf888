"""Conversion of a fitted predictor to its stored form: arrays if possible, otherwise objects."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np
lazy import skops.io  # it imports every scikit-learn estimator

from diabetes.inference.blend import BlendPredictor
from diabetes.inference.cells import Array
from diabetes.inference.estimators import (
    SerializedEstimator,
    apply_transformer,
    compute_raw_score,
    iter_estimators,
)
from diabetes.inference.multiclass import OneVsRestPredictor
from diabetes.inference.predictor import PipelinePredictor, Predictor
from diabetes.inference.splines import SplinePredictor
from diabetes.inference.transformers import Chain, Transformer
from diabetes.learners.conversion.base import UnsupportedEstimatorError
from diabetes.learners.conversion.classifiers import convert_classifier
from diabetes.learners.conversion.transformers import convert_transformer

VERIFIED_ROW_COUNT = 256
TOLERANCE = 1e-9


def convert_predictor(predictor: Predictor, X: Array) -> Predictor:
    """Replace every fitted scikit-learn pipeline in `predictor` by steps that can be stored.

    A step becomes arrays only if they reproduce its output on a sample of the training matrix `X`.
    Any other step is serialized as an object, so no option can change a risk unnoticed.
    """
    sample = X[:: max(len(X) // VERIFIED_ROW_COUNT, 1)]
    match predictor:
        case OneVsRestPredictor():
            return OneVsRestPredictor(
                [
                    convert_predictor(class_predictor, sample)
                    for class_predictor in predictor.predictors
                ]
            )
        case BlendPredictor(members):
            return BlendPredictor(
                [
                    replace(member, predictor=convert_predictor(member.predictor, sample))
                    for member in members
                ]
            )
        case SplinePredictor(steps=PipelinePredictor(pipeline)):
            transformers, _ = _convert_transformers(pipeline.steps, sample)
            return replace(predictor, steps=replace(predictor.steps, pipeline=Chain(transformers)))
        case PipelinePredictor(pipeline) if not isinstance(pipeline, Chain):
            transformers, encoded = _convert_transformers(pipeline.steps[:-1], sample)
            classifier = _convert_step(pipeline[-1], convert_classifier, compute_raw_score, encoded)
            return replace(predictor, pipeline=Chain([*transformers, classifier]))
    return predictor


def _convert_transformers(steps: list[tuple[str, Any]], X: Array) -> tuple[list[Any], Array]:
    """Return the converted steps, and the original steps' output for `X`."""

    def convert_step(estimator: Any) -> Transformer:
        return convert_transformer(estimator, _convert_branch)

    converted = []
    for _, step in steps:
        converted.append(_convert_step(step, convert_step, apply_transformer, X))
        X = apply_transformer(step, X)
    return converted, X


def _convert_branch(estimator: Any) -> Transformer:
    """Serialize a user's preprocessor alone, without the built-in encoder around it."""
    try:
        return convert_transformer(estimator)
    except UnsupportedEstimatorError:
        return serialize_estimator(estimator)


def _convert_step(
    estimator: Any, convert: Callable[[Any], Any], apply: Callable[[Any, Array], Array], X: Array
) -> Any:
    with suppress(UnsupportedEstimatorError):
        converted = convert(estimator)
        actual = apply(converted, X)
        expected = apply(estimator, X.copy())
        if actual.shape == expected.shape and np.allclose(
            actual, expected, rtol=1e-12, atol=TOLERANCE, equal_nan=True
        ):
            return converted
    return serialize_estimator(estimator)


def serialize_estimator(estimator: Any) -> SerializedEstimator:
    """Serialize `estimator` with skops if another process could load it, else with cloudpickle."""
    for nested_estimator in iter_estimators(estimator):
        if getattr(nested_estimator, "_sample_weight", None) is not None:
            nested_estimator._sample_weight = (
                None  # a forest's class weights reveal every training label
            )
    # skops stores classes and functions by name, so those of these modules need a pickle.
    local_modules = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    with suppress(Exception):  # an arbitrary object can fail in any way
        payload = skops.io.dumps(estimator)
        types = skops.io.get_untrusted_types(data=payload)
        if not any(name.startswith(f"{module}.") for name in types for module in local_modules):
            skops.io.loads(payload, trusted=types)
            return SerializedEstimator(payload, "skops", types)
    return SerializedEstimator(cloudpickle.dumps(estimator), "pickle")
