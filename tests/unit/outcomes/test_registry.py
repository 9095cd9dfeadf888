"""The contract that every registered outcome type fulfils."""

import numpy as np
import pandas as pd
import pytest

from diabetes.errors import ConfigError
from diabetes.inference.cells import Cells
from diabetes.inference.decision import ModelOutput
from diabetes.inference.schema import Schema
from diabetes.inference.serialization import CODECS, decode_schema, encode_schema
from diabetes.outcomes.base import Feature, RowKeys
from diabetes.outcomes.registry import (
    OUTCOME_TYPES,
    get_outcome_type,
    read_outcome,
    read_predictions,
)
from diabetes.settings.data import Data
from diabetes.stats.sampling import SIMPLE_SAMPLING

LABELS = ["well", "well", "well", "ill", "early", "early"]
SETTINGS = {"binary": {"positive": ["ill"]}, "multiclass": {"classes": ["well", "early", "ill"]}}


def parse_example(kind):
    """Return the outcome type and the class indices of `LABELS` under the settings of `kind`."""
    data = Data(name="file", target="stage", **SETTINGS[kind])
    outcome = read_outcome("stage", Cells.from_series(pd.Series(LABELS)), data, None)
    return get_outcome_type(outcome), np.array([outcome.codes.get(label, 0) for label in LABELS])


def test_every_outcome_type_has_codecs():
    assert CODECS.keys() == OUTCOME_TYPES.keys()


@pytest.mark.parametrize("kind", OUTCOME_TYPES)
def test_settings_select_the_type_and_a_stored_schema_restores_it(kind):
    outcome_type, _ = parse_example(kind)
    assert type(outcome_type) is OUTCOME_TYPES[kind]
    stored = decode_schema(encode_schema(Schema((), outcome_type.outcome)))
    assert get_outcome_type(stored.outcome) == outcome_type


@pytest.mark.parametrize(
    ("kind", "cases", "strata"),
    [("binary", ["ill"], [1]), ("multiclass", ["well", "early", "ill"], [2, 1, 0])],
)
def test_one_vs_rest_targets_and_strata(kind, cases, strata):
    outcome_type, y = parse_example(kind)
    expected = [[label == case for label in LABELS] for case in cases]
    np.testing.assert_array_equal(outcome_type.encode_one_vs_rest(y), expected)
    assert [binary.labels[1] for binary in outcome_type.outcome.one_vs_rest] == cases
    assert outcome_type.select_strata(y) == strata


@pytest.mark.parametrize("kind", OUTCOME_TYPES)
def test_stored_predictions_are_read_with_their_type(kind):
    outcome_type, y = parse_example(kind)
    risk = np.random.default_rng(0).random((len(y), *outcome_type.outcome.risk_shape))
    indices = np.arange(len(y))
    keys = RowKeys(indices, indices, np.zeros_like(y), np.zeros_like(y))
    output = ModelOutput(risk, risk, y)
    predictions = outcome_type.make_predictions(keys, y, output, SIMPLE_SAMPLING, y)
    restored = read_predictions(predictions.to_frame())
    assert type(restored) is outcome_type.predictions_class
    np.testing.assert_allclose(restored.risk, risk)


@pytest.mark.parametrize("feature", Feature)
def test_optional_features_need_a_binary_outcome(feature):
    assert parse_example("binary")[0].supports(feature)
    with pytest.raises(ConfigError, match=r"^The option needs two classes, and 'stage' has 3"):
        parse_example("multiclass")[0].require(feature, "The option")
