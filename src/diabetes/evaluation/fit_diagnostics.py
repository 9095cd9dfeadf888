"""Diagnostics of a finished fit: search bounds, failures, disclosure risk and sample size."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from diabetes.caution import Caution
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.privacy import check_patient_counts
from diabetes.cohort.target import format_class_prefixes, merge_class_cautions
from diabetes.errors import format_list
from diabetes.evaluation.fold_training import TrainingSummary
from diabetes.evaluation.model_fitting import get_class_methods
from diabetes.evaluation.plan import Plan
from diabetes.inference.cells import Array
from diabetes.inference.estimators import SerializedEstimator
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.model import RiskModel
from diabetes.inference.storage import iter_steps
from diabetes.inference.transformers import QuantileScaler
from diabetes.learners.conversion.tree_pruning import has_sparse_leaf, iter_chains
from diabetes.learners.splines import SplineLogistic, build_column_bases
from diabetes.preprocessing.encoding import MIN_CATEGORY_FREQUENCY
from diabetes.settings.base import import_target
from diabetes.settings.method import Method, Model
from diabetes.stats.performance import BasePerformance
from diabetes.stats.sample_size import MIN_ROC_AUC, SampleSize

BOUND_TOLERANCE = 0.03  # as a fraction of a search range's width
ROW_ATTRIBUTES = {
    # Where stored steps keep training rows.
    *("training_rows", "support_vectors"),
    # Where scikit-learn's neighbours, SVMs, Gaussian processes and kernel maps keep them.
    *("_fit_X", "support_vectors_", "X_train_", "X_fit_", "X_", "component_indices_"),
}
# Where estimators that are stored as objects keep extreme values, bin edges and trees.
UNCHECKED_ATTRIBUTES = {
    *("data_min_", "max_abs_", "quantiles_", "bin_edges_", "bsplines_", "X_min_"),
    *("tree_", "_bin_mapper", "_Booster"),
}

MAX_BASIS_ROWS = 5000  # enough to find how many distinct knots each column has


def check_search_bounds(plan: Plan, trainings: Sequence[TrainingSummary]) -> Iterator[Caution]:
    """Yield `tuned_at_edge` for each parameter that was tuned to a bound of its range.

    That must hold for the final model, which is first in `trainings`, and for half of all of them.
    """
    cohort = plan.cohort
    methods = get_class_methods(cohort, plan.method)
    cautions_by_class = (
        _check_class_search_bounds(method, prefix, trainings)
        for method, prefix in zip(methods, cohort.outcome_type.parameter_prefixes, strict=True)
    )
    return merge_class_cautions(cohort, cautions_by_class)


def _check_class_search_bounds(
    method: Method, prefix: str, trainings: Sequence[TrainingSummary]
) -> Iterator[Caution]:
    for key, span in method.space.items():
        if span.choices or span.low is None or not isinstance(span.high, int | float):
            continue
        scale = np.log if span.log else np.asarray
        values = scale([training.best[prefix + key] for training in trainings])
        tolerance = BOUND_TOLERANCE * (scale(span.high) - scale(span.low))
        min_valid_value = 2 if key.endswith("min_samples_split") else 1
        for side, bound in (("low", span.low), ("high", span.high)):
            is_at_bound = np.abs(values - scale(bound)) <= tolerance
            if is_at_bound[0] and is_at_bound.mean() >= 0.5 and bound != min_valid_value:
                group, _, name = key.partition(".")
                yield Caution(
                    "tuned_at_edge",
                    f"{name} was tuned to the edge of its range ({bound}) in {is_at_bound.sum()} "
                    f"of {len(is_at_bound)} searches. Try moving {group}.space.{name}.{side}.",
                )


def check_failed_fits(trainings: Sequence[TrainingSummary]) -> Iterator[Caution]:
    """Yield `trials_failed` if any trial failed, and one `library_warning` for each category."""
    searches = [search for training in trainings for search in training.searches]
    if errors := [trial.error for search in searches for trial in search.trials if trial.error]:
        yield Caution(
            "trials_failed",
            f"{len(errors)} tuning trials failed and could not be chosen. The first: {errors[0]}",
        )
    logs = [log for training in trainings for log in training.logs]
    messages = sorted(message for log in logs for message in log.warnings)
    message_by_category = {message.partition(":")[0]: message for message in messages}
    for message in message_by_category.values():
        yield Caution("library_warning", f"{message}.")


def check_disclosure(model: RiskModel, cohort: Cohort) -> Iterator[Caution]:
    """Yield `model_holds_rows` if the run stores data on fewer than `MIN_PATIENTS` patients."""
    reasons = [*_find_model_disclosures(model, cohort), *check_patient_counts(cohort)]
    if reasons:
        yield Caution(
            "model_holds_rows", f"{' '.join(reasons)} Guard this run as you guard the data."
        )


def _find_model_disclosures(model: RiskModel, cohort: Cohort) -> Iterator[str]:
    steps = list(model.predictor.iter_estimators())
    if class_names := {type(step).__name__ for step in steps if vars(step).keys() & ROW_ATTRIBUTES}:
        yield (
            f"The model contains training rows, which {format_list(sorted(class_names))} needs in "
            "order to predict."
        )
        return
    chains = list(iter_chains(model.predictor))
    if any(has_sparse_leaf(chain, cohort) for chain in chains):
        yield (
            f"The model has leaves of fewer than {MIN_PATIENTS} patients. A leaf size "
            f"(min_samples_leaf or min_child_samples) of {MIN_PATIENTS} or more prevents that."
        )
    # The encoder holds any preprocessor. The blend's forest has quantiles of clipped values.
    unchecked = [step for step in steps if vars(step).keys() & UNCHECKED_ATTRIBUTES]
    unchecked += [
        step
        for chain in chains
        for step in iter_steps(chain.steps[0])
        if isinstance(step, QuantileScaler)
    ]
    if unchecked:
        names = sorted({type(step).__name__ for step in unchecked})
        yield f"The limits, bins or leaves of {format_list(names)} may describe single patients."


def report_serialized_estimators(model: RiskModel) -> Iterator[Caution]:
    """Yield `model_runs_code` if `model` has estimators that cannot be stored as arrays."""
    descriptions = {
        f"{type(step.estimator).__name__} with {step.serializer}"
        for step in model.predictor.iter_estimators()
        if isinstance(step, SerializedEstimator)
    }
    if descriptions:
        yield Caution(
            "model_runs_code",
            f"The model stores {format_list(sorted(descriptions))}, because that class or one of "
            "its parameters has no form as plain arrays. Loading it runs code, and needs the "
            "library versions in its requirements.txt.",
        )


def assess_sample_sizes(plan: Plan, performance: BasePerformance[Any]) -> list[SampleSize]:
    """Return the sample size of each class against the rest; there is one for a binary outcome."""
    parameter_count = count_parameters(plan.cohort, plan.method.model)
    patient_count = len(np.unique(plan.cohort.patients))
    return [
        SampleSize(patient_count, float(cohort.y.mean()), parameter_count, binary.scores["roc_auc"])
        for cohort, binary in zip(plan.cohort.one_vs_rest, performance.one_vs_rest, strict=True)
    ]


def count_parameters(cohort: Cohort, model: Model) -> int:
    """Count the candidate parameters, before any penalty or selection, without the intercept."""
    categories = cohort.schema.get_indices("category")
    numbers = np.delete(cohort.X, categories, axis=1)
    count = _count_spline_terms(numbers, cohort.y) if _has_splines(model) else numbers.shape[1]
    if model.flag_gaps:
        count += int(np.isnan(numbers).any(axis=0).sum())
    for index in categories:
        is_common = np.unique(cohort.X[:, index], return_counts=True)[1] >= MIN_CATEGORY_FREQUENCY
        level_count = int(is_common.sum()) + (not is_common.all())
        count += max(level_count - 1, 1)
    return count


def _has_splines(model: Model) -> bool:
    targets = [step.target for step in (model, *model.members.values()) if step.target]
    classes = [import_target(target, "model._target_") for target in targets]
    return any(isinstance(cls, type) and issubclass(cls, SplineLogistic) for cls in classes)


def _count_spline_terms(numbers: Array, y: Array) -> int:
    """Count the basis functions of the columns of `numbers`, and at least one for each."""
    rows = slice(None, None, max(len(y) // MAX_BASIS_ROWS, 1))
    sample = np.ma.masked_invalid(numbers[rows])
    imputed = np.where(sample.mask, np.ma.median(sample, axis=0).filled(0), sample.data)
    return sum(max(len(basis.functions), 1) for basis in build_column_bases(imputed, y[rows]))


def check_sample_size(
    plan: Plan, performance: BasePerformance[Any], earlier_cautions: Sequence[Caution]
) -> Iterator[Caution]:
    """Yield `few_events` for the class that needs most patients, unless it was already raised."""
    if any(caution.code == "few_events" for caution in earlier_cautions):
        return
    sizes = zip(
        format_class_prefixes(plan.cohort), assess_sample_sizes(plan, performance), strict=True
    )
    prefix, size = max(sizes, key=lambda pair: pair[1].required_count)
    if not size.is_sufficient:
        advice = "Another sample may give a quite different model. Use fewer predictors if you can."
        yield Caution("few_events", f"{prefix}{describe_sample_size(size)} {advice}")


def describe_sample_size(size: SampleSize) -> str:
    """Return the sentences that compare `size` with the size that Riley's criteria require."""
    noun = "parameters" if size.parameter_count > 1 else "parameter"
    assumption = f"a ROC AUC of {size.assumed_roc_auc:.2f}"
    if size.roc_auc.value < MIN_ROC_AUC:
        assumption += " (the measured one is lower)"
    return (
        f"For {size.parameter_count:,} {noun} and {assumption}, Riley's criteria ask for "
        f"{size.required_count:,} patients, with "
        f"{math.ceil(size.required_count * size.prevalence):,} cases. The table has "
        f"{size.patient_count:,}."
    )
