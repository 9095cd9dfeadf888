"""The methods paragraph of a report, generated from the settings and results of a run."""

from collections import Counter
from importlib.metadata import version

from diabetes import __version__
from diabetes.evaluation import importance
from diabetes.evaluation.plan import Plan
from diabetes.evaluation.results import Evaluation
from diabetes.inference.schema import MAX_ONE_HOT_LABELS
from diabetes.preprocessing import encoding
from diabetes.preprocessing.factory import describe_step
from diabetes.reporting.blocks import Section
from diabetes.reporting.sections.heterogeneity import describe_pooling
from diabetes.reporting.sections.registry import get_outcome_sections


def build_methods_section(result: Evaluation) -> Section:
    """Build the methods paragraph, followed by any limitations for the type of the outcome."""
    plan = result.plan
    cohort = plan.cohort
    method = plan.method
    outcome_sections = get_outcome_sections(cohort.schema.outcome)
    event_counts = outcome_sections.format_event_counts(cohort)
    sentences = [
        f"We modelled '{cohort.schema.outcome.name}' from {len(cohort.schema.columns)} predictors "
        f"in {len(cohort):,} rows {event_counts}, and estimated performance by "
        f"{plan.design.describe()} (seed {method.seed}).",
        *plan.design.describe_splits(cohort),
        "No patient, and no duplicate of a row, was on both sides of a split."
        if cohort.is_grouped
        else "",
        "Every step below was fitted within each training fold, and only real rows were scored.",
        f"Preprocessing of numeric predictors: {describe_step(method, 'preprocess')}.",
        "Two-valued predictors were imputed with their commoner value. Other categories were "
        "one-hot encoded, with missing as a level and rare levels pooled (under "
        f"{encoding.MIN_CATEGORY_FREQUENCY} rows).",
        f"A category with over {MAX_ONE_HOT_LABELS} labels was instead encoded as each label's "
        "log-odds of the outcome, shrunk by empirical Bayes and cross-fitted by patient."
        if any(column.is_target_encoded for column in cohort.schema.columns)
        else "",
        f"Handling of class imbalance: {describe_step(method, 'sampler')}.",
        "Neighbours were searched approximately." if plan.approximates_neighbours else "",
        f"Feature selection: {describe_step(method, 'features')}.",
        plan.learner.describe(),
        f"The search used a stratified subsample of about {result.tuning_rows:,} rows."
        if 0 < result.tuning_rows < len(cohort)
        else "",
        _describe_inner_folds(plan),
        outcome_sections.describe_decision_methods(result),
        "The slope of the recalibration was fitted within the inner folds."
        if cohort.roles and method.calibration.method == "sigmoid"
        else "",
        plan.design.describe_intervals(plan.splits),
        describe_pooling(result.breakdowns[0] if result.breakdowns else None),
        f"Importance was measured on up to {importance.MAX_ROWS:,} held-out rows a fold.",
        "The final model repeats the whole procedure on all rows.",
        f"Software: diabetes {__version__}, "
        + ", ".join(
            f"{package} {version(package)}"
            for package in ("scikit-learn", "imbalanced-learn", "optuna")
        )
        + ".",
    ]
    return Section("Methods", [" ".join(filter(None, sentences)), *outcome_sections.limitations])


def _describe_inner_folds(plan: Plan) -> str:
    if not plan.method.needs_inner_folds:
        return ""
    jobs = (plan.final_job, *plan.fold_jobs)
    cohorts = [cohort for job in jobs for cohort in job.train.one_vs_rest]
    (most_common, _), *exceptions = Counter(map(plan.design.describe_inner, cohorts)).most_common()
    others = (
        f"; in {count} of the {len(cohorts)} fits they were {kind}" for kind, count in exceptions
    )
    return f"The inner folds were {most_common}{''.join(others)}."
