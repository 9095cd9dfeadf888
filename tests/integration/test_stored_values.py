"""No stored file contains a value of a single patient."""

import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.cohorts import HIGH_VALUE, LOW_VALUE, PLANTED_LABELS, make_visits_with_outliers
from tests.support.helpers import DATA_OVERRIDES, get_artifact_path, list_runs


def iter_stored_contents(directory):
    for path in directory.rglob("*"):
        if path.is_file() and path.name != "patients.csv":
            content = path.read_bytes()
            yield path, content
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(io.BytesIO(content)) as archive:
                    yield from ((path, archive.read(name)) for name in archive.namelist())


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        ("model=auto",),
        ("model=logreg",),
        ("model=score", "model.params.column=glucose", "calibration=isotonic"),
    ],
)
def test_no_stored_file_contains_a_single_patients_value(overrides, run_command, working_directory):
    make_visits_with_outliers().to_csv("patients.csv", index=False)
    data = (*DATA_OVERRIDES, "data.group=pid", "data.positive=Yes", "data.subgroups=[site,glucose]")
    fast_overrides = ("tuning=none", "cv.outer_folds=2", "cv.inner_folds=2", "compute.n_jobs=1")
    run_command("train", *data, *fast_overrides, *overrides)
    planted = [label.lower().encode() for label in PLANTED_LABELS]
    for value in (HIGH_VALUE, LOW_VALUE):
        planted += [np.float64(value).tobytes(), str(value)[:7].encode()]
    stored = list(iter_stored_contents(working_directory))
    assert {"profile.html", "cohort.json", "model.json", "mlflow.db"} <= {p.name for p, _ in stored}
    for path, content in stored:
        assert not [value for value in planted if value.lower() in content.lower()], path
    (run,) = list_runs()
    assert not re.search(r">(732|13\.58)<", get_artifact_path(run, "profile.html").read_text())
    assert "diabetes.caution.few_events" in run.data.tags
    assert "diabetes.caution.model_holds_rows" not in run.data.tags
    if "model=score" in overrides:
        predictions = pd.read_csv(get_artifact_path(run, "predictions.csv"))
        ranks = predictions.raw_score.rank() / (len(predictions) + 1)
        np.testing.assert_allclose(predictions.raw_score, ranks)
        for _, fold in predictions.groupby("fold"):
            expected = roc_auc_score(fold.y_true, make_visits_with_outliers().glucose[fold.row])
            assert roc_auc_score(fold.y_true, fold.raw_score) == pytest.approx(expected)
