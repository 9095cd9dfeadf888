"""`diabetes.evaluate`, without tracking."""

import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from sklearn.neighbors import KNeighborsClassifier

import diabetes
from diabetes.errors import ConfigError
from tests.support.helpers import get_caution_codes, make_patients

API_BUDGET = {"tuning.trials": 3, "cv.outer_folds": 3, "cv.inner_folds": 2, "compute.n_jobs": 1}


@pytest.mark.slow
def test_predictions_do_not_depend_on_the_worker_count():
    serial, parallel = (
        diabetes.evaluate(
            make_patients(),
            "outcome",
            sampler="smote_enn",
            overrides=API_BUDGET | {"compute.n_jobs": worker_count},
            track=False,
        )
        for worker_count in (1, 2)
    )
    pd.testing.assert_frame_equal(serial.predictions, parallel.predictions, check_exact=True)
    assert (
        serial.model.predict_proba(make_patients()) == parallel.model.predict_proba(make_patients())
    ).all()


def test_evaluate_accepts_estimator_objects_and_writes_nothing(working_directory):
    frame = make_patients()
    model = KNeighborsClassifier(weights="distance")
    space = {"+model.space.n_neighbors": {"low": 10, "high": 30}}
    result = diabetes.evaluate(
        frame,
        "outcome",
        sampler=RandomOverSampler(),
        model=model,
        overrides=API_BUDGET | space,
        track=False,
    )
    assert list(result.metrics.columns) == ["test", "ci_low", "ci_high", "train", "gap"]
    assert "model_runs_code" in get_caution_codes(result)
    fitted = result.model.predictor.pipeline.steps[-1].estimator
    assert fitted.n_neighbors == result.best["model.n_neighbors"] >= 10
    assert fitted.weights == "distance"
    assert set(result.model.predict(frame[frame.columns[::-1]])) == {"No", "Yes"}
    assert not hasattr(model, "classes_")
    assert [path.name for path in working_directory.iterdir()] == ["patients.csv"]
    with pytest.raises(ConfigError, match="Did you mean weights"):
        diabetes.evaluate(
            frame, "outcome", model=model, overrides=API_BUDGET | {"+model.params.weight": 1}
        )
    with pytest.raises(ConfigError, match="not a Series"):
        diabetes.evaluate(frame, frame["outcome"])
    with pytest.raises(ConfigError, match="estimator object"):
        diabetes.evaluate(frame, "outcome", model=KNeighborsClassifier)
