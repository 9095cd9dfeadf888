"""No patient's values can be recovered from a store or a model."""

import io
import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import diabetes
from diabetes.cohort.cohort import compute_row_digests
from tests.support.helpers import (
    FAST_TRAIN_ARGS,
    get_artifact_path,
    get_caution_codes,
    list_runs,
    make_numeric_patients,
    make_patients,
    run_evaluation,
)

HOLDOUT_OVERRIDES = {"cv": "holdout", "cv.inner_folds": 2, "compute.n_jobs": 1}
FOREST = RandomForestClassifier(3, max_depth=2, class_weight="balanced")


def collect_array_dimensions(root):
    """Return every dimension of every array that pickling `root` would store."""
    dimensions = set()

    class ShapeRecorder(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray):
                dimensions.update(value.shape)

    ShapeRecorder(io.BytesIO()).dump(root)
    return dimensions


def evaluate_estimator(estimator, row_count):
    frame = make_numeric_patients(row_count)
    return diabetes.evaluate(
        frame, "outcome", model=estimator, overrides=HOLDOUT_OVERRIDES, track=False
    )


def test_no_artifact_contains_a_patients_values(run_command):
    frame = make_patients()
    frame.loc[5, ["glucose", "site"]] = [111.0987654, "Rarevillage"]
    frame.assign(name=[f"Zq{index}_x" for index in range(240)]).to_csv("patients.csv", index=False)
    output = run_command("train", *FAST_TRAIN_ARGS, "sampler=smote", "model=logreg").out
    files = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    # The underscore cannot occur by chance in an image's base64.
    for secret in (b"111.0987", b"Zq5_x", b"Rarevillage"):
        assert [str(path) for path in files if secret in files[path]] == ["patients.csv"]
    assert "111.0987" not in output
    assert "Zq5_x" not in output


@pytest.mark.slow
def test_row_digests_cannot_be_matched_without_the_users_key(run_command, monkeypatch, tmp_path):
    possible_rows = np.array(list(itertools.product([0, 1], repeat=11)))
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.permutation(possible_rows)[:300]).add_prefix("q")
    frame.assign(outcome=rng.integers(0, 2, 300)).to_csv("patients.csv", index=False)
    run_command("train", *FAST_TRAIN_ARGS, "model=nb")
    stored = np.frombuffer(get_artifact_path(list_runs()[0], "row_digests.bin").read_bytes(), "<u8")
    assert len(stored) > 300
    assert not np.isin(compute_row_digests(possible_rows, 5), stored).any()
    assert "300 of 300 rows equal" in run_command("predict", "data.path=patients.csv").out
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "other_user"))
    pd.read_csv("patients.csv")[:200].to_csv("subset.csv", index=False)
    assert "was not counted" in run_command("predict", "data.path=subset.csv").out


@pytest.mark.parametrize(
    "overrides", [("sampler=smote_enn",), ("sampler=class_weight", "model=rf")]
)
@pytest.mark.slow_after(1)
def test_builtin_model_stores_no_per_row_array_and_no_sampler(overrides):
    holdout = ("tuning=none", "cv=holdout", "cv.inner_folds=2")
    model = run_evaluation(make_patients(701), *holdout, *overrides).model
    dimensions = collect_array_dimensions(model)
    assert dimensions
    assert 701 not in dimensions
    assert b"imblearn" not in pickle.dumps(model)


@pytest.mark.parametrize(
    "estimator",
    [
        VotingClassifier([("forest", FOREST)], voting="soft"),
        CalibratedClassifierCV(FOREST, ensemble=False),
        BaggingClassifier(make_pipeline(FOREST), 2),
    ],
)
@pytest.mark.slow_after(1)
def test_nested_forest_stores_no_sample_weights(estimator):
    predictor = evaluate_estimator(estimator, row_count=701).model.predictor
    assert 0 < max(collect_array_dimensions(list(predictor.iter_estimators()))) < 400


def test_kernel_approximation_gets_the_model_holds_rows_caution():
    estimator = make_pipeline(Nystroem(n_components=9), LogisticRegression())
    assert "model_holds_rows" in get_caution_codes(evaluate_estimator(estimator, row_count=300))
