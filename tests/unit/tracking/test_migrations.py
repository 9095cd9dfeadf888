"""Upgrades of older documents, in cases that the stored fixtures do not cover."""

import json
import pickle
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from sklearn.impute import KNNImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from diabetes.errors import StoreError
from diabetes.inference.estimators import compute_raw_score
from diabetes.inference.input_validation import validate_inputs
from diabetes.inference.predictor import PipelinePredictor
from diabetes.inference.serialization import decode_schema
from diabetes.settings.builtins import DESIGNS, LEARNERS, PIPELINE_STEPS
from diabetes.tracking.migrations import models
from diabetes.tracking.migrations.configs import RELEASED_IMPORT_PATHS, upgrade_config
from diabetes.tracking.migrations.predictors import upgrade_predictor
from diabetes.tracking.migrations.runs import upgrade_run
from diabetes.tracking.record import Run
from tests.support.conversion import DirectoryCreator, make_matrices


def read_missing_artifact(name):
    raise StoreError(f"Cannot read {name}.")


def upgrade_pickle(pipeline):
    Path("pipeline.pkl").write_bytes(cloudpickle.dumps(pipeline))
    entry = upgrade_predictor({"kind": "pipeline", "places": [], "filler": []}, Path())
    return PipelinePredictor.load(entry, Path())


def test_every_released_import_path_maps_to_a_builtin():
    assert set(RELEASED_IMPORT_PATHS.values()) <= (DESIGNS | LEARNERS | PIPELINE_STEPS).keys()


def test_config_upgrade_rewrites_only_targets_at_any_depth():
    old_path = "diabetes.learners.classifiers.splines.SplineLogistic"
    config = {
        "model": {
            "_target_": "mine.Voting",
            "params": {"estimators": [["a", {"_target_": old_path}]]},
        },
        "data": {"target": old_path},
    }
    upgraded = upgrade_config(config)
    assert upgraded["model"] == {
        "_target_": "mine.Voting",
        "params": {"estimators": [["a", {"_target_": "spline_logistic"}]]},
    }
    assert upgraded["data"] == config["data"]
    assert upgrade_config(upgraded) == upgraded


@pytest.mark.parametrize(
    "read_artifact", [read_missing_artifact, lambda _: b"", lambda _: b"{seed", lambda _: b"a: 1"]
)
def test_run_without_a_valid_config_keeps_its_fingerprints(read_artifact):
    tags = {"format": "2", "kind": "evaluation", "config": "a", "setup": "b"}
    run = Run("id", "name", "FINISHED", {}, tags, {})
    assert upgrade_run(run, read_artifact) == run


def test_format_1_schema_validates_inputs_by_its_ranges(tmp_path, monkeypatch):
    monkeypatch.setattr(models, "upgrade_predictor", lambda entry, directory: entry)
    common = {"zero_is_missing": False, "low": 0.0, "high": 0.0}
    columns = [
        common | {"name": "waist", "kind": "number", "levels": {}, "low": 56.0, "high": 170.0},
        common | {"name": "sex", "kind": "binary", "levels": {"'f'": "'F'", "'m'": "'M'"}},
    ]
    outcome = {"name": "y", "negative": {"0": "0"}, "positive": {"1": "1"}}
    calibrator = {"method": "none", "margin": False, "slope": 1.0, "intercept": 0.0}
    document = {
        "format": 1,
        "schema": {"columns": columns, "outcome": outcome, "missing": []},
        "calibrator": calibrator | {"knots": [], "risks": []},
        "cut": {"value": 0.5, "on_risk": False},
    }
    (tmp_path / "model.json").write_text(json.dumps(document))
    models.upgrade_model(tmp_path)
    schema = decode_schema(json.loads((tmp_path / "model.json").read_text())["schema"])
    rows = pd.DataFrame({"waist": [98, None, 8, None], "sex": ["'M'", "'F'", "'F'", None]})
    result = validate_inputs(rows, schema)
    assert result.withheld.tolist() == [False, False, True, True]
    assert result.X[:2, 1].tolist() == [1, 0]


def test_upgrading_an_old_pickle_executes_none_of_its_callables():
    X, y, _ = make_matrices()
    pipeline = make_pipeline(GaussianNB()).fit(X, y)
    pipeline.extra = DirectoryCreator()
    np.testing.assert_allclose(
        upgrade_pickle(pipeline).predict_raw(X), compute_raw_score(pipeline, X)
    )
    assert not Path("created").exists()
    pickle.loads(pickle.dumps(pipeline))
    assert Path("created").exists()


@pytest.mark.parametrize(
    "transformer", [FunctionTransformer(lambda X: X**2), KNNImputer(weights="distance")]
)
def test_old_pickle_of_a_users_estimator_still_scores(transformer):
    X, y, _ = make_matrices()
    pipeline = make_pipeline(transformer, GaussianNB()).fit(X, y)
    np.testing.assert_array_equal(
        upgrade_pickle(pipeline).predict_raw(X), compute_raw_score(pipeline, X)
    )
