"""The stored form of converted steps."""

from pathlib import Path

import numpy as np
import pytest

from diabetes.inference.storage import STEP_KINDS, load_step
from tests.support.conversion import DirectoryCreator


def test_object_array_is_rejected():
    np.savez("arrays.npz", values=np.array([DirectoryCreator()]))
    with pytest.raises(ValueError, match="allow_pickle"):
        load_step({"kind": "constant_imputer", "fill_values": {"array": "values"}}, Path())


def test_stored_keys_are_those_of_format_3():
    assert {name: " ".join(kind.attributes) for name, kind in STEP_KINDS.items()} == {
        "chain": "steps",
        "concatenation": "branches",
        "column_selector": "column_indices",
        "constant_imputer": "fill_values",
        "neighbor_imputer": "training_rows neighbor_count",
        "missing_indicator": "",
        "standardizer": "means scales",
        "quantile_scaler": "quantiles probabilities distribution",
        "category_encoder": "categories tables",
        "projection": "components means",
        "tree_ensemble": (
            "features thresholds missing_left leaf_values precision link intercept divisor"
        ),
        "dense_network": "weights biases activations",
        "gaussian_naive_bayes": "priors means variances",
        "support_vector_machine": (
            "support_vectors coefficients intercept kernel gamma degree kernel_offset"
        ),
        "serialized_estimator": "payload serializer trusted_types",
    }
