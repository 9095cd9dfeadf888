"""Comparison of converted steps with the estimators that they came from."""

import json
from functools import cache
from pathlib import Path

import cloudpickle
import numpy as np

from diabetes.inference.estimators import compute_raw_score
from diabetes.inference.storage import load_step, save_step
from diabetes.tracking.migrations.unpickler import load_records

LIGHTGBM = {"n_estimators": 8, "verbose": -1, "n_jobs": 1}


@cache
def make_matrices(has_missing=False):
    """Return training rows, outcomes and new rows. Rounding makes values equal thresholds."""
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(3000, 5)) * [1, 1, 3, 0.1, 1]).round(1)
    y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=3000) > 0.5).astype(int)
    X[-300:] += 0.05  # midpoints, where float32 and float64 comparisons differ
    X[-310:-300] *= 100
    if has_missing:
        X[rng.random(3000) < np.where(y, 0.3, 0.05), 0] = np.nan
        X[rng.random(3000) < 0.1, 3] = np.nan
        X[-500::7, 2] = np.nan  # never missing in training
        X[-1] = np.nan
    return X[:400], y[:400], X[400:]


def assert_equivalent(estimator, convert, method, has_missing):
    """Check the stored form of the live estimator, and of the records read from its pickle."""
    X, y, new_rows = make_matrices(has_missing)
    estimator.fit(X, y)
    expected = (
        compute_raw_score(estimator, new_rows)
        if method == "predict_raw"
        else estimator.transform(new_rows)
    )
    for source in (estimator, load_records(cloudpickle.dumps(estimator))):
        entry = json.loads(json.dumps(save_step(convert(source), Path())))
        apply = getattr(load_step(entry, Path()), method)
        np.testing.assert_allclose(apply(new_rows), expected, rtol=1e-12, atol=1e-9)


class DirectoryCreator:
    def __reduce__(self):
        return Path.mkdir, (Path("created"),)
