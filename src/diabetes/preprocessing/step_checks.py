"""Validation of a method's pipeline steps against the cohort, before any fit."""

import numpy as np
from imblearn.over_sampling import ADASYN
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from diabetes.cohort.cohort import Cohort
from diabetes.errors import ConfigError, FitError
from diabetes.inference.cells import Array
from diabetes.preprocessing.factory import build_step, has_margin
from diabetes.preprocessing.neighbours import get_neighbour_counts
from diabetes.preprocessing.resampling import ClassWeight
from diabetes.settings.method import Method


class TooManyRowsError(FitError):
    """The cohort exceeds a step's `max_rows`. `limit` is the message without the remedy."""

    def __init__(self, limit: str, remedy: str) -> None:
        super().__init__(f"{limit} {remedy}")
        self.limit = limit


def check_size(cohort: Cohort, method: Method) -> None:
    """Raise `TooManyRowsError` if `cohort` has more rows than a step's `max_rows`."""
    for group, step in method.steps.items():
        if step.max_rows and len(cohort) > step.max_rows:
            raise TooManyRowsError(
                f"{group}={step.name} takes quadratic time and is limited to {step.max_rows:,} "
                f"rows; the data has {len(cohort):,}.",
                f"Use {step.instead or 'another ' + group}, or raise {group}.max_rows.",
            )


def check_steps(cohort: Cohort, method: Method) -> None:
    """Check that the steps of `method` are compatible with each other and with `cohort`.

    Raises:
        ConfigError: The model or the sampler lacks a required method or parameter.
        FitError: Missing values would reach a step that does not accept them.
    """
    steps = {group: build_step(method, group, {}) for group in method.steps}
    model = steps["model"]
    sampler = steps["sampler"]
    name = f"model={method.model.name}"
    if not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
        raise ConfigError(f"{name} is not a classifier with predict_proba or decision_function.")
    if has_margin(method) and method.calibration.method == "none":
        raise ConfigError(f"{name} has no probabilities of its own. Use calibration=sigmoid.")
    if isinstance(sampler, ClassWeight):
        if not has_fit_parameter(model, "sample_weight"):
            raise ConfigError(f"{name} takes no row weights. Use sampler=random_over.")
    elif sampler is not None and not hasattr(sampler, "fit_resample"):
        raise ConfigError(f"sampler={method.sampler.name} has no fit_resample method.")
    missing_count = np.isnan(cohort.X[:, cohort.schema.get_indices("number")]).sum()
    if missing_count and steps["preprocess"] is None:
        for group, step in steps.items():
            if step is None or isinstance(step, ClassWeight) or get_tags(step).input_tags.allow_nan:
                continue
            raise FitError(
                f"preprocess=none leaves {missing_count:,} missing values, which "
                f"{group}={method.steps[group].name} cannot take. Use preprocess=standard."
            )


def check_sampler(method: Method, class_counts: Array) -> None:
    """Check that the sampler of `method` can resample every training fold.

    Args:
        method: The settings of all steps.
        class_counts: One row of class counts for the cohort, then one for each outer and inner
            training fold.

    Raises:
        FitError: A fold has too few minority rows, or already has the requested class ratio.
    """
    sampler = build_step(method, "sampler", {})
    name = f"sampler={method.sampler.name}"
    if sampler is None:
        return
    min_class_count = int(class_counts.min())
    for key, neighbour_count in get_neighbour_counts(sampler).items():
        param_name = key.rpartition("__")[2]
        within_class = param_name == "k_neighbors" or isinstance(sampler, ADASYN)
        if (
            within_class
            and min_class_count <= neighbour_count
            and f"sampler.{param_name}" not in method.space
        ):
            neighbour_remedy = (
                f"sampler.params.{param_name}={min_class_count - 1} or "
                if min_class_count > 1
                else ""
            )
            raise FitError(
                f"{name} with {neighbour_count} neighbours needs {neighbour_count + 1} cases of "
                f"the rarer class in every training fold; the smallest has {min_class_count}, of "
                f"{class_counts[0].min()} in the data. Use {neighbour_remedy}sampler=random_over."
            )
    max_class_ratio = float((class_counts.min(axis=1) / class_counts.max(axis=1)).max())
    for key, ratio in sampler.get_params().items():
        if (
            key.endswith("sampling_strategy")
            and isinstance(ratio, float)
            and ratio <= max_class_ratio
        ):
            raise FitError(
                f"{name} is set to a class ratio of {ratio:g}, but the training folds already "
                f"have up to {max_class_ratio:.2f}. Raise sampler.params.sampling_strategy above "
                "that."
            )
