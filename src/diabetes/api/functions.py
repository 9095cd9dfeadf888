"""The `train` and `compare` commands, from Python."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from diabetes.commands import train
from diabetes.config import Composer, validate_settings
from diabetes.errors import ConfigError
from diabetes.execution.executors import start_executor
from diabetes.overrides import format_literal
from diabetes.reporting.renderers.reporter import NullReporter
from diabetes.settings.base import get_import_path
from diabetes.settings.commands import Train
from diabetes.tracking import configure_mlflow
lazy from diabetes.api.results import ComparedResults, Result  # this imports MLflow


@configure_mlflow()
def evaluate(
    frame: pd.DataFrame,
    target: str,
    *,
    sampler: Any = "none",
    model: Any = "auto",
    overrides: Mapping[str, Any] | None = None,
    track: bool = True,
    config_dir: str | Path | None = None,
) -> Result:
    """Evaluate a method by nested cross-validation, and fit the final model.

    Args:
        frame: The table, with one row per observation.
        target: The name of the outcome column.
        sampler: An option's name, or an imbalanced-learn sampler, which is cloned.
        model: An option's name, or a scikit-learn classifier, which is cloned. An object is tuned
            only if `overrides` adds ranges, as in `{"+model.space.C": {"low": 0.1, "high": 10}}`.
        overrides: Any keys of the command line, with their values.
        track: Whether to log the run to MLflow. If false, nothing is written.
        config_dir: A directory of additional config files.

    Returns:
        The metrics, predictions, final model, report and figures.

    Raises:
        DiabetesError: If a setting or the table is invalid, or fitting or logging fails.
    """
    if not isinstance(frame, pd.DataFrame):
        raise ConfigError(f"frame must be a pandas DataFrame, not {type(frame).__name__}.")
    if not isinstance(target, str | int):
        raise ConfigError(f"target must be a column's name, not a {type(target).__name__}.")
    steps = {"sampler": "none" if sampler is None else sampler, "model": model}
    estimators = {group: step for group, step in steps.items() if not isinstance(step, str)}
    base_overrides = {"data": "file", "data.target": target, **steps}
    # An estimator object starts from an empty option's config, which overrides can extend.
    base_overrides |= {group: {"sampler": "none", "model": "dummy"}[group] for group in estimators}
    if "model" in estimators:
        base_overrides["~model.params.strategy"] = "prior"
    all_overrides = {**base_overrides, **(overrides or {})}
    # Subgroups bypass Hydra's grammar, which cannot express every column name.
    subgroups = all_overrides.pop("data.subgroups", None)
    composer = Composer("train", [Path(config_dir)] if config_dir else [])
    config = composer.compose_config(
        [f"{key}={format_literal(value)}" for key, value in all_overrides.items()]
    )
    if subgroups is not None:
        config["data"]["subgroups"] = subgroups
    for group, step in estimators.items():
        config[group] = _build_step_config(group, step, config[group])
    settings = validate_settings(Train, config)
    with start_executor(settings.compute, keep=True) as executor:
        evaluation = train.train_once(settings, executor, NullReporter(), frame, track)
    return Result.from_evaluation(evaluation, settings)


@configure_mlflow()
def compare_results(
    *results: Result | Iterable[Result] | Mapping[str, Result],
    metric: str = "roc_auc",
    seed: int = 42,
    margin: float | None = None,
) -> ComparedResults:
    """Rank results of `evaluate` with paired differences, and say whether resampling helped.

    Nothing is refitted, written or logged.

    Args:
        *results: Results with the same data and folds, or one list of them, or one dict by name.
        metric: The metric to rank by.
        seed: The seed of the resampling that corrects the best score for selection.
        margin: The loss in `metric` that a simpler result may cost and still be recommended. None
            selects the metric's default, which is 0.01 for ROC AUC.

    Raises:
        ConfigError: If the results cannot be paired, or an argument is invalid.
    """
    if margin is not None and not (isinstance(margin, int | float) and 0 <= margin < math.inf):
        raise ConfigError(f"margin must be a finite number of 0 or more, not {margin!r}.")
    collection: Any = (
        results[0] if len(results) == 1 and isinstance(results[0], Iterable) else results
    )
    names = [str(name) for name in collection] if isinstance(collection, Mapping) else []
    result_list = list(collection.values() if names else collection)
    if not result_list or not all(isinstance(result, Result) for result in result_list):
        raise ConfigError("compare_results takes results of diabetes.evaluate.")
    return ComparedResults.from_results(result_list, names, metric, seed, margin)


def _build_step_config(group: str, estimator: Any, config: dict[str, Any]) -> dict[str, Any]:
    """Return the `config` of `group`, completed from a user's `estimator` object."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise ConfigError(f"{group} must be an option's name or an estimator object.")
    fixed_params = {
        key: value
        for key, value in estimator.get_params(deep=False).items()
        if key not in config.get("space", {})
    }
    return config | {
        "name": type(estimator).__name__,
        "_target_": get_import_path(estimator),
        "instance": estimator,
        "params": fixed_params | config.get("params", {}),
    }
