"""The stored form of a pipeline's steps: JSON entries that refer to the arrays of one .npz file.

docs/formats.md describes the kinds and keys, which are part of the format.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from . import classifiers, transformers
from .cells import Array
from .estimators import SerializedEstimator
from .trees import TreeEnsemble

ARRAYS_FILE = "arrays.npz"


class StepKind:
    """A step's class, and the attribute for each stored key.

    A key in `keys` is also its attribute's name. If an attribute is renamed, its key stays and
    moves to `renamed`, as `key="attribute"`.
    """

    def __init__(self, step_class: type, *keys: str, **renamed: str) -> None:
        self.step_class = step_class
        self.attributes = {key: key for key in keys} | renamed


STEP_KINDS = {
    "chain": StepKind(transformers.Chain, "steps"),
    "concatenation": StepKind(transformers.Concatenation, "branches"),
    "column_selector": StepKind(transformers.ColumnSelector, "column_indices"),
    "constant_imputer": StepKind(transformers.ConstantImputer, "fill_values"),
    "neighbor_imputer": StepKind(transformers.NeighborImputer, "training_rows", "neighbor_count"),
    "missing_indicator": StepKind(transformers.MissingIndicator),
    "standardizer": StepKind(transformers.Standardizer, "means", "scales"),
    "quantile_scaler": StepKind(
        transformers.QuantileScaler, "quantiles", "probabilities", "distribution"
    ),
    "category_encoder": StepKind(transformers.CategoryEncoder, "categories", "tables"),
    "projection": StepKind(transformers.Projection, "components", "means"),
    "tree_ensemble": StepKind(
        TreeEnsemble,
        *("features", "thresholds", "missing_left", "leaf_values"),
        *("precision", "link", "intercept", "divisor"),
    ),
    "dense_network": StepKind(classifiers.DenseNetwork, "weights", "biases", "activations"),
    "gaussian_naive_bayes": StepKind(
        classifiers.GaussianNaiveBayes, "priors", "means", "variances"
    ),
    "support_vector_machine": StepKind(
        classifiers.SupportVectorMachine,
        *("support_vectors", "coefficients", "intercept"),
        *("kernel", "gamma", "degree", "kernel_offset"),
    ),
    "serialized_estimator": StepKind(SerializedEstimator, "payload", "serializer", "trusted_types"),
}

_KIND_NAMES = {kind.step_class: name for name, kind in STEP_KINDS.items()}


def save_step(step: Any, directory: Path) -> dict[str, Any]:
    """Write the step's arrays and payloads into `directory`, and return its JSON entry."""
    encoder = _StepEncoder(directory)
    entry: dict[str, Any] = encoder.encode(step)
    if encoder.arrays:
        np.savez_compressed(directory / ARRAYS_FILE, allow_pickle=False, **encoder.arrays)
    return entry


def load_step(entry: dict[str, Any], directory: Path) -> Any:
    """Read what `save_step` wrote. A serialized estimator stays bytes until its first use."""
    if not (directory / ARRAYS_FILE).exists():
        return _decode_entry(entry, {}, directory)
    with np.load(directory / ARRAYS_FILE, allow_pickle=False) as arrays:
        return _decode_entry(entry, arrays, directory)


def iter_steps(value: Any) -> Iterator[Any]:
    """Yield every stored step in `value`, at any depth."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from iter_steps(item)
    elif type(value) in _KIND_NAMES:
        yield value
        for attribute in STEP_KINDS[_KIND_NAMES[type(value)]].attributes.values():
            yield from iter_steps(getattr(value, attribute))


@dataclass
class _StepEncoder:
    directory: Path
    arrays: dict[str, Array] = field(default_factory=dict)
    file_count: int = 0

    def encode(self, value: Any, key: str = "") -> Any:
        if isinstance(value, str | int | float):
            return value
        if isinstance(value, list | tuple):
            return [self.encode(item, key) for item in value]
        if isinstance(value, np.ndarray):
            name = f"{key}_{len(self.arrays)}"
            self.arrays[name] = value
            return {"array": name}
        if isinstance(value, bytes):
            name = f"estimator_{self.file_count}.bin"
            self.file_count += 1
            (self.directory / name).write_bytes(value)
            return {"file": name}
        if type(value) not in _KIND_NAMES:
            raise TypeError(f"{type(value).__name__} must be converted before it is saved.")
        name = _KIND_NAMES[type(value)]
        attributes = STEP_KINDS[name].attributes.items()
        return {"kind": name} | {
            key: self.encode(getattr(value, attribute), key) for key, attribute in attributes
        }


def _decode_entry(entry: Any, arrays: Mapping[str, Array], directory: Path) -> Any:
    match entry:
        case list():
            return [_decode_entry(item, arrays, directory) for item in entry]
        case {"array": name}:
            return arrays[name]
        case {"file": name}:
            return (directory / Path(name).name).read_bytes()
        case {"kind": name}:
            kind = STEP_KINDS[name]
            attributes = kind.attributes.items()
            return kind.step_class(
                **{
                    attribute: _decode_entry(entry[key], arrays, directory)
                    for key, attribute in attributes
                }
            )
    return entry
