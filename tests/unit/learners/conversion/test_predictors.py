"""Whole predictors are stored as JSON and arrays, or else serialized."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from diabetes.evaluation import fold_training
from diabetes.evaluation.fit_diagnostics import report_serialized_estimators
from diabetes.inference.estimators import SerializedEstimator, compute_raw_score
from diabetes.inference.model import RiskModel
from diabetes.inference.predictor import PipelinePredictor
from diabetes.learners.conversion.base import UnsupportedEstimatorError
from diabetes.learners.conversion.classifiers import convert_classifier
from diabetes.learners.conversion.predictors import convert_predictor
from tests.support.conversion import LIGHTGBM, make_matrices
from tests.support.helpers import list_options, make_patients
from tests.support.models import SMALL_ENSEMBLES, fit_final_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def list_serialized_steps(predictor):
    return [step for step in predictor.iter_estimators() if isinstance(step, SerializedEstimator)]


class InvertedBayes(GaussianNB):
    def predict_proba(self, X):
        return 1 - super().predict_proba(X)


@pytest.mark.slow_after(2)
@pytest.mark.parametrize(
    "overrides",
    [
        *(
            [f"model={model}"]
            for model in list_options("model")
            if model not in ("score", "equation")
        ),
        *([f"sampler={sampler}", "model=tree"] for sampler in list_options("sampler")),
        *(
            [f"preprocess={preprocess}", f"features={features}", f"model={model}"]
            for preprocess in ("standard", "knn_quantile")
            for features, model in (("all", "logreg"), ("kbest", "tree"), ("pca", "gam"))
        ),
        ["preprocess=none", "model=lightgbm"],
        ["model=nb", "data.keep=[ward]"],
        ["model=tree", "data.target=stage", "data.classes=[a,b,c]"],
        ["model=nb", "data.target=stage", "data.classes=[a,b,c]"],
    ],
    ids=" ".join,
)
def test_every_option_is_stored_as_data_with_the_same_risks(overrides, monkeypatch):
    fitted_predictors = []

    def record_and_convert(predictor, X):
        fitted_predictors.append((predictor, X.copy()))
        return convert_predictor(predictor, X)

    monkeypatch.setattr(fold_training, "convert_predictor", record_and_convert)
    monkeypatch.setattr(
        fold_training.FinalModelJob,
        "_drop_unselected_columns",
        lambda self, model, column_indices: model,
    )
    frame = make_patients(300)
    frame.loc[::11, "smoker"] = None
    frame.loc[::13, "site"] = None
    if "data.keep=[ward]" in overrides:  # too many labels for one-hot encoding
        frame["ward"] = [f"w{index % 30}" if index % 17 else None for index in range(300)]
    if "data.target=stage" in overrides:
        frame["stage"] = np.where(frame.pop("outcome") == "Yes", "c", np.resize(["a", "b"], 300))
    size_overrides = SMALL_ENSEMBLES.get(overrides[0].removeprefix("model="), ())
    model = fit_final_model(
        frame, "tuning=none", "cv.inner_folds=2", *overrides, *size_overrides
    ).model
    model.save(Path("model"))
    stored = RiskModel.load(Path("model"))

    ((fitted, X),) = fitted_predictors
    X[:10, 0] = np.nan
    X[5:20, 2] = np.nan
    X[15:30, 3:] = -1  # unseen labels
    X[30:40, :3] *= 3
    expected = replace(model, predictor=fitted).score(X)
    np.testing.assert_allclose(stored.score(X).risk, expected.risk, rtol=0, atol=1e-9)
    assert {path.suffix for path in Path("model").rglob("*.*")} <= {".json", ".npz"}


@pytest.mark.slow_after(3)
@pytest.mark.parametrize(
    "steps",
    [
        [InvertedBayes()],
        [KNeighborsClassifier()],
        [HistGradientBoostingClassifier(max_iter=3, categorical_features=[3])],
        [GradientBoostingClassifier(n_estimators=3, init=LogisticRegression())],
        [LGBMClassifier(**LIGHTGBM, linear_tree=True)],
        [LGBMClassifier(**LIGHTGBM, zero_as_missing=True)],
        [LGBMClassifier(**LIGHTGBM, pred_early_stop=True)],
        [KNNImputer(weights="distance"), GaussianNB()],
        [SimpleImputer(missing_values=0), GaussianNB()],
        [SimpleImputer(add_indicator=True), GaussianNB()],
    ],
    ids=str,
)
def test_unsupported_option_is_stored_with_skops_and_keeps_its_scores(steps):
    X, y, new_rows = (np.abs(array) for array in make_matrices())
    pipeline = make_pipeline(*steps).fit(X, y)
    with pytest.raises(UnsupportedEstimatorError):
        convert_classifier(pipeline)
    entry = convert_predictor(PipelinePredictor(pipeline), X).save(Path())
    stored = PipelinePredictor.load(entry, Path())
    assert [step.serializer for step in list_serialized_steps(stored)] == ["skops"]
    np.testing.assert_allclose(
        stored.predict_raw(new_rows), compute_raw_score(pipeline, new_rows), atol=1e-9
    )


def test_conversion_that_changes_the_scores_is_discarded(monkeypatch):
    X, y, _ = make_matrices()
    pipeline = make_pipeline(GaussianNB()).fit(X, y)
    monkeypatch.setattr(GaussianNB, "predict_proba", lambda self, X: np.full((len(X), 2), 0.5))
    assert len(list_serialized_steps(convert_predictor(PipelinePredictor(pipeline), X))) == 1


def test_lambda_is_pickled_and_reported(monkeypatch):
    X, y, _ = make_matrices()
    pipeline = make_pipeline(FunctionTransformer(lambda X: X**2), GaussianNB()).fit(X, y)
    entry = convert_predictor(PipelinePredictor(pipeline), X).save(Path())
    stored = PipelinePredictor.load(entry, Path())
    np.testing.assert_allclose(stored.predict_raw(X), compute_raw_score(pipeline, X), atol=1e-9)
    (caution,) = report_serialized_estimators(RiskModel(None, stored, None, None))
    assert caution.code == "model_runs_code"
    assert "FunctionTransformer with pickle" in caution.message

    monkeypatch.setenv("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "false")
    with pytest.raises(PermissionError):
        PipelinePredictor.load(entry, Path()).predict_raw(X)


def test_missing_value_without_an_imputer_is_rejected():
    X, y, _ = make_matrices()
    predictor = convert_predictor(PipelinePredictor(make_pipeline(SVC()).fit(X, y)), X)
    with pytest.raises(ValueError, match="preprocess=standard"):
        predictor.predict_raw(np.full((1, 5), np.nan))
