"""Construction and description of a pipeline step's estimator from its settings."""

import inspect
from typing import Any, Protocol, runtime_checkable

from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from diabetes.errors import ConfigError, suggest_names, summarize_error
from diabetes.settings.base import import_target
from diabetes.settings.method import Method, Params

# Keyed by class name, so that describing a step imports no optional library.
STEP_DESCRIPTIONS = {
    "ADASYN": "adaptive synthetic sampling (ADASYN)",
    "BorderlineSMOTE": "Borderline-SMOTE",
    "ClassWeight": "weighting the classes",
    "DecisionTreeClassifier": "a decision tree",
    "DummyClassifier": "a constant guess",
    "ExtraTreesClassifier": "extremely randomised trees",
    "GaussianNB": "Gaussian naive Bayes",
    "GradientBoostingClassifier": "gradient-boosted trees",
    "HistGradientBoostingClassifier": "histogram-based gradient-boosted trees",
    "KNNImputer": "nearest-neighbour imputation",
    "LGBMClassifier": "gradient-boosted trees from LightGBM",
    "LinearSVC": "a linear support vector machine",
    "MLPClassifier": "a neural network",
    "PCA": "principal component analysis",
    "QuantileTransformer": "a quantile transform",
    "RandomForestClassifier": "a random forest",
    "RandomOverSampler": "random oversampling",
    "RandomUnderSampler": "random undersampling",
    "SMOTEENN": "SMOTE followed by edited nearest neighbours",
    "SMOTETomek": "SMOTE followed by the removal of Tomek links",
    "SVC": "a support vector machine",
    "SVMSMOTE": "SVM-SMOTE",
    "SelectKBest": "keeping the columns with the highest ANOVA F",
    "StandardScaler": "standardisation",
}


@runtime_checkable
class DescribedEstimator(Protocol):
    """An estimator that supplies its description for the methods paragraph."""

    description: str


def select_params(params: Params, *groups: str) -> Params:
    """Return the entries of `params` whose `GROUP.NAME` key belongs to one of `groups`."""
    return {key: value for key, value in params.items() if key.partition(".")[0] in groups}


def build_step(method: Method, group: str, params: Params) -> Any:
    """Return the unfitted estimator of one pipeline step, or None if the step is disabled.

    Args:
        method: The settings of all steps. Its `seed` fills every unset `random_state`.
        group: The step's config group, such as "sampler" or "model".
        params: Tuned values by `GROUP.NAME`. They override the step's pinned values.

    Raises:
        ConfigError: A parameter is unknown, or the step is not a scikit-learn style estimator.
    """
    step = method.steps[group]
    tuned_params = {
        key.partition(".")[2]: value for key, value in select_params(params, group).items()
    }
    if step.instance is not None:
        valid_params = step.instance.get_params()
        for key in (step.pinned | tuned_params).keys() - valid_params:
            raise ConfigError(
                f"{step.name} has no parameter '{key}'. {suggest_names(key, valid_params)}"
            )
        estimator = clone(step.instance).set_params(**clone(step.pinned, safe=False) | tuned_params)
    elif step.target is None:
        return None
    else:
        estimator = _instantiate_config(
            {"_target_": step.target, **step.pinned, **tuned_params}, group
        )
    if not hasattr(estimator, "get_params"):
        raise ConfigError(f"{group}={step.name} is not a scikit-learn style estimator.")
    unseeded_keys = [
        key
        for key, value in estimator.get_params().items()
        if key.endswith("random_state") and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded_keys, method.seed))


def _instantiate_config(node: Any, group: str) -> Any:
    """Instantiate the nested `_target_`s of `node`, as Hydra's `instantiate` does.

    The tests check the equivalence. Hydra itself would cost 0.2 s to import in each worker, and
    0.75 ms per step in each trial.
    """
    if isinstance(node, list):
        return [_instantiate_config(item, group) for item in node]
    if not isinstance(node, dict):
        return node
    arguments = {key: _instantiate_config(value, group) for key, value in node.items()}
    if "_target_" not in arguments:
        return arguments
    target = arguments.pop("_target_")
    factory = import_target(target, group)
    nested_params = {key: arguments.pop(key) for key in list(arguments) if "__" in key}
    try:
        estimator = factory(**arguments)
        return estimator.set_params(**nested_params) if nested_params else estimator
    except (TypeError, ValueError) as error:
        valid_params = inspect.signature(factory).parameters
        for key in arguments.keys() - valid_params:
            raise ConfigError(
                f"{target} has no parameter '{key}'. {suggest_names(key, valid_params)}"
            ) from None
        raise ConfigError(f"Cannot build {group} {target}: {summarize_error(error)}.") from error


def has_margin(method: Method) -> bool:
    """Return whether the model of `method` outputs a margin only, with no `predict_proba`."""
    return not hasattr(build_step(method, "model", {}), "predict_proba")


def describe_step(method: Method, group: str) -> str:
    """Return a methods-section phrase for the estimator of `group`, with its pinned values."""
    estimator = build_step(method, group, {})
    if estimator is None:
        return "none"
    pinned = ", ".join(f"{key}={value}" for key, value in method.steps[group].pinned.items())
    return (
        f"{_describe_estimator(estimator)} ({pinned})" if pinned else _describe_estimator(estimator)
    )


def _describe_estimator(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        return ", then ".join(_describe_estimator(step) for _, step in estimator.steps)
    if isinstance(estimator, SimpleImputer):
        return f"imputation of the {estimator.strategy} value".replace("_", " ")
    if isinstance(estimator, LogisticRegression) and float("inf") > estimator.C:
        penalty = {0: "a ridge", 1: "a lasso"}.get(estimator.l1_ratio, "an elastic-net")
        return f"logistic regression with {penalty} penalty"
    if isinstance(estimator, DescribedEstimator) and estimator.description:
        return estimator.description
    name = type(estimator).__name__
    return STEP_DESCRIPTIONS.get(name, name)
