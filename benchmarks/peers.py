"""The hand-built stacks that `side_by_side.py` times: nested CV, a final model, and MLflow.

textbook  cross_validate(OptunaSearchCV(Pipeline)); `gb` is GradientBoostingClassifier
expert    the same with Pipeline(memory=...); `gb` is HistGradientBoostingClassifier

Search spaces and fixed parameters are read from conf/, so that both sides share them.
"""

import argparse
import itertools
import json
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import mlflow
import numpy as np
import optuna
import pandas as pd
import yaml
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE, SVMSMOTE
from imblearn.pipeline import Pipeline
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna_integration import OptunaSearchCV
from sklearn.compose import ColumnTransformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from threadpoolctl import threadpool_limits

CONFIG_DIRECTORY = Path(__file__).parents[1] / "conf"
SAMPLERS = {"smote": SMOTE, "svm_smote": SVMSMOTE, "smote_enn": SMOTEENN}
CORE_COUNT = 2


def make_distribution(search_range: dict[str, Any]) -> Any:
    if "choices" in search_range:
        return CategoricalDistribution(search_range["choices"])
    return (IntDistribution if isinstance(search_range["low"], int) else FloatDistribution)(
        **search_range
    )


def make_encoder(X: pd.DataFrame, preprocess: str) -> ColumnTransformer:
    numeric_columns = [name for name in X.select_dtypes("number") if X[name].nunique() > 2]
    steps = [SimpleImputer(strategy="median"), StandardScaler()]
    if preprocess == "knn_quantile":
        steps = [KNNImputer(), QuantileTransformer(output_distribution="normal")]
    one_hot = OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False)
    return ColumnTransformer(
        [("numbers", make_pipeline(*steps), numeric_columns)], remainder=one_hot
    )


def score_roc_auc(search: Any, X: pd.DataFrame, y: pd.Series) -> float:
    """The "roc_auc" scorer would call `decision_function`, which a forest does not have."""
    return float(roc_auc_score(y, search.predict_proba(X)[:, 1]))


def run_stack(
    arguments: argparse.Namespace, sampler: str, model: str, cache_directory: str
) -> float:
    """Run nested CV, fit and log the final model, and return the mean outer ROC AUC."""
    X = pd.read_csv(arguments.table)
    y = X.pop("diabetes")
    seed = arguments.seed
    is_expert = arguments.stack == "expert"
    option = "gb_classic" if model == "gb" and not is_expert else model
    config = yaml.safe_load((CONFIG_DIRECTORY / "model" / f"{option}.yaml").read_text())
    fixed_params = {key: value for key, value in config["params"].items() if value != "tune"}
    steps = [
        ("encode", make_encoder(X, arguments.preprocess)),
        ("sample", SAMPLERS[sampler](random_state=seed) if sampler != "none" else "passthrough"),
        ("model", resolve_name(config["_target_"])(**fixed_params, random_state=seed)),
    ]
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    search = OptunaSearchCV(
        Pipeline(steps, memory=cache_directory if is_expert else None),
        {
            f"model__{key}": make_distribution(search_range)
            for key, search_range in config["space"].items()
        },
        cv=folds,
        n_trials=arguments.trials,
        scoring="roc_auc",
        random_state=seed,
    )
    outer = cross_validate(
        search, X, y, cv=folds, scoring=score_roc_auc, n_jobs=CORE_COUNT, return_estimator=True
    )
    risk = np.empty(len(y))
    for fitted, (_, test) in zip(outer["estimator"], folds.split(X, y), strict=True):
        risk[test] = fitted.predict_proba(X.iloc[test])[:, 1]
    with threadpool_limits(1):  # the final search runs one trial on each core
        search.set_params(n_jobs=CORE_COUNT).fit(X, y)
    with mlflow.start_run():
        mlflow.log_params(search.best_params_)
        mlflow.log_metrics({"roc_auc": outer["test_score"].mean(), "sd": outer["test_score"].std()})
        mlflow.log_figure(RocCurveDisplay.from_predictions(y, risk).figure_, "roc.png")
        mlflow.log_figure(ConfusionMatrixDisplay.from_predictions(y, risk > 0.5).figure_, "cm.png")
        mlflow.sklearn.log_model(
            search.best_estimator_,
            name="model",
            serialization_format="cloudpickle",
            pip_requirements=[f"{n}=={version(n)}" for n in ("scikit-learn", "imbalanced-learn")],
        )
    return float(outer["test_score"].mean())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", choices=["textbook", "expert"])
    for name in ("table", "preprocess", "samplers", "models"):
        parser.add_argument(name)
    for name in ("seed", "trials"):
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    jobs = itertools.product(arguments.samplers.split(","), arguments.models.split(","))
    with tempfile.TemporaryDirectory() as cache:
        print(json.dumps([run_stack(arguments, sampler, model, cache) for sampler, model in jobs]))
