"""Reproduction of Toleva et al. 2025: five algorithms as published, leak-free, shuffled, nested."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from diabetes.cohort.cohort import Cohort, hash_arrays
from diabetes.designs.base import Split, make_design
from diabetes.evaluation.fold_training import OuterFoldJob
from diabetes.evaluation.plan import Plan, make_plan
from diabetes.execution.batch import submit_calls
from diabetes.execution.executors import Executor
from diabetes.inference.formatting import format_number
from diabetes.preprocessing.step_checks import check_size
from diabetes.reporting.blocks import Block, Figure, Section, Table, format_interval
from diabetes.reporting.plots.comparison import plot_curve_overlay
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.reproductions import leaky, untuned
from diabetes.settings.method import Method
from diabetes.stats import curves
from diabetes.stats.estimate import Estimates
from diabetes.stats.intervals import estimate_metrics
from diabetes.stats.metrics import METRICS
from diabetes.stats.predictions import BasePredictions

UPSAMPLING_SEED = 605
# The paper's table has no missing values; those of another table are imputed in each fold.
UNSCALED_OVERRIDE = "preprocess._target_=sklearn.impute.SimpleImputer"
FOREST_OVERRIDES = (
    *(UNSCALED_OVERRIDE, "model=rf", "model.params.n_estimators=50", "model.params.max_depth=5"),
    *("model.params.min_samples_leaf=1", "+model.params.random_state=0"),
)
# Standardised, unlike the paper's: unscaled, each fit takes minutes.
LINEAR_SVM_OVERRIDES = ("model=svm", "model.params.kernel=linear", "model.params.C=10")
RBF_SVM_OVERRIDES = (UNSCALED_OVERRIDE, "model=svm", "model.params.C=10", "model.params.gamma=auto")

CONFUSION_COLUMNS = ["tn", "fp", "fn", "tp"]
PROTOCOLS = {
    "as_published": "Rerun as published",
    "leak_free": "Leak-free",
    "shuffled": "Shuffled outcomes",
    "nested": "Nested",
}


@dataclass(frozen=True)
class Algorithm:
    """One of the paper's algorithms: its model overrides, seeds and cross-validation design."""

    model: tuple[str, ...]
    order_seed: int
    folds: int
    fold_seed: int
    nested_model: str
    upsample: bool = False
    stratified: bool = False


ALGORITHMS = {
    "algorithm1": Algorithm(FOREST_OVERRIDES, 99, 4, 555, "rf"),
    "algorithm2": Algorithm(LINEAR_SVM_OVERRIDES, 99, 4, 763, "svm_linear"),
    "algorithm3": Algorithm(LINEAR_SVM_OVERRIDES, 99, 5, 673, "svm_linear"),
    "algorithm4": Algorithm(RBF_SVM_OVERRIDES, 31, 5, 42, "svm", upsample=True),
    "algorithm5": Algorithm(RBF_SVM_OVERRIDES, 31, 5, 73, "svm", upsample=True, stratified=True),
}

RunKey = tuple[str, str]  # experiment and protocol


@dataclass(frozen=True)
class Rerun:
    """The results of every experiment under every protocol."""

    table: pd.DataFrame  # one row for each experiment, protocol and fold
    predictions: dict[RunKey, BasePredictions]
    nested: dict[str, Estimates]  # each experiment's metrics, with intervals


def run_toleva_experiments(
    cohort: Cohort,
    compose_method: Callable[..., Method],
    seed: int,
    executor: Executor,
    display: Reporter,
) -> Rerun:
    """Run each of `ALGORITHMS` on `cohort` under each of `PROTOCOLS`.

    `compose_method` returns a `Method` from config overrides, and `seed` shuffles the outcomes.
    """
    shuffled = leaky.shuffle_outcomes(leaky.remove_groups(cohort), seed)
    plans: dict[RunKey, Plan] = {}
    for name, algorithm in ALGORITHMS.items():
        paper_method = compose_method(
            "tuning=none", "+model.params.class_weight=balanced", *algorithm.model
        )
        check_size(cohort, paper_method)
        sampler = "random_over" if algorithm.upsample else "class_weight"
        nested_overrides = (
            f"model={algorithm.nested_model}",
            f"cv.outer_folds={algorithm.folds}",
            "threshold=model",
        )
        plans |= {
            (name, "as_published"): _make_published_plan(cohort, algorithm, paper_method),
            (name, "leak_free"): _make_leak_free_plan(cohort, algorithm, paper_method),
            (name, "shuffled"): _make_published_plan(shuffled, algorithm, paper_method),
            (name, "nested"): make_plan(
                cohort, compose_method(f"sampler={sampler}", *nested_overrides)
            ),
        }
    # Some protocols coincide, such as those of an algorithm that does not resample.
    fingerprints = {
        key: (
            plan.cohort.fingerprint,
            plan.fingerprint,
            repr(plan.method),
            _hash_training_indices(plan),
        )
        for key, plan in plans.items()
    }
    batches = {
        fingerprint: submit_calls(
            executor,
            display,
            _predict_split,
            ((key[1], plans[key], split) for split in plans[key].splits),
        )
        for fingerprint, key in {
            fingerprint: key for key, fingerprint in fingerprints.items()
        }.items()
    }
    predictions = {
        key: BasePredictions.concatenate(batches[fingerprint].collect_results())
        for key, fingerprint in fingerprints.items()
    }
    tables = [
        pd.DataFrame(
            {"experiment": key[0], "protocol": key[1], "fold": split.fold + 1}
            | scores
            | untuned.measure_duplicate_overlap(plan.cohort, split)
            for split, scores in zip(
                plan.splits,
                untuned.tabulate_folds(predictions[key]).to_dict("records"),
                strict=True,
            )
        )
        for key, plan in plans.items()
    ]
    nested = {
        name: estimate_metrics(held_out, final_inner=held_out.take(np.arange(0)))
        for (name, protocol), held_out in predictions.items()
        if protocol == "nested"
    }
    return Rerun(pd.concat(tables, ignore_index=True), predictions, nested)


def _hash_training_indices(plan: Plan) -> str:
    return hash_arrays(*(split.train for split in plan.splits))


def _predict_split(protocol: str, plan: Plan, split: Split) -> BasePredictions:
    if protocol == "nested":
        return OuterFoldJob(plan.cohort, plan.method, split).run_in_process().predictions
    return untuned.predict_untuned(plan.cohort, [split], plan.method)


def _make_paper_plan(cohort: Cohort, algorithm: Algorithm, method: Method) -> Plan:
    """Plan the paper's folds: it permutes the rows, and its splitter shuffles them again."""
    cohort = cohort.take(np.random.RandomState(algorithm.order_seed).permutation(len(cohort)))
    design = {"outer_folds": algorithm.folds, "stratified": algorithm.stratified}
    cv = method.cv.model_copy(update=design)
    return Plan(cohort, method, make_design(cv, algorithm.fold_seed).outer_splits(cohort))


def _make_published_plan(cohort: Cohort, algorithm: Algorithm, method: Method) -> Plan:
    if algorithm.upsample:
        cohort = cohort.take(
            leaky.resample_minority(cohort.y, np.arange(len(cohort)), UPSAMPLING_SEED)
        )
    return _make_paper_plan(leaky.remove_groups(cohort), algorithm, method)


def _make_leak_free_plan(cohort: Cohort, algorithm: Algorithm, method: Method) -> Plan:
    plan = _make_paper_plan(cohort, algorithm, method)
    if not algorithm.upsample:
        return plan
    y = plan.cohort.y
    resampled_splits = [
        replace(split, train=leaky.resample_minority(y, split.train, UPSAMPLING_SEED))
        for split in plan.splits
    ]
    return replace(plan, splits=resampled_splits)


def _format_confusion_matrix(cells: Iterable[float]) -> str:
    return "[[{:.0f}, {:.0f}], [{:.0f}, {:.0f}]]".format(*cells)


def build_toleva_sections(
    table: pd.DataFrame,
    predictions: dict[tuple[str, str], BasePredictions],
    nested: dict[str, Estimates],
    published: dict[str, dict[str, Any]],
) -> tuple[list[Section], list[Section]]:
    """Format the fields of a `Rerun` beside the `published` figures.

    Returns:
        The sections for both the terminal and the page, and those for the page only.
    """
    groups = table.groupby(["protocol", "experiment"], sort=False)
    means = groups.mean()
    sums = groups[CONFUSION_COLUMNS].sum()
    best = table.loc[groups["accuracy"].idxmax()].set_index(["protocol", "experiment"])

    def build_metric_section(metric: str) -> Section:
        rows = [
            {"Experiment": name}
            | ({"Published": format_number(published[name][metric])} if published else {})
            | {
                "Rerun, best fold": format_number(best[metric]["as_published", name]),
                "Rerun, mean": format_number(means[metric]["as_published", name]),
                "Leak-free": format_number(means[metric]["leak_free", name]),
                "Shuffled, mean": format_number(means[metric]["shuffled", name]),
            }
            for name in nested
        ]
        note = "Best is by accuracy. Shuffled is the published protocol on random outcomes."
        return Section(METRICS[metric].title, [Table(rows, note)])

    matrices = [
        {"Experiment": name}
        | ({"Published": _format_confusion_matrix(published[name]["matrix"])} if published else {})
        | {
            "Rerun, best fold": _format_confusion_matrix(
                best.loc[("as_published", name), CONFUSION_COLUMNS]
            ),
            "Leak-free, all folds": _format_confusion_matrix(sums.loc["leak_free", name]),
            "Copied": f"{means['copied']['as_published', name]:.0%}",
        }
        for name in nested
    ]
    note = "[[TN, FP], [FN, TP]]. Copied: the rerun's test rows that have a copy in training."
    nested_rows = [
        {"Experiment": name}
        | {
            METRICS[metric].title: format_interval(metrics[metric])
            for metric in ("accuracy", "roc_auc", "mcc")
        }
        for name, metrics in nested.items()
    ]
    last_experiment = list(nested)[-1]
    _, _, false_negatives, true_positives = sums.loc["leak_free", last_experiment]
    summary = (
        f"As published, {last_experiment} has a mean accuracy of "
        f"{means['accuracy']['as_published', last_experiment]:.1%}, and "
        f"{means['copied_positive']['as_published', last_experiment]:.0%} of its positive test "
        "rows are also training rows. With outcomes shuffled it scores "
        f"{means['accuracy']['shuffled', last_experiment]:.1%}. With the resampling inside the "
        f"folds it finds {true_positives:,} of {true_positives + false_negatives:,} cases. Scaled "
        f"and tuned, the same kind of model has a ROC AUC of "
        f"{format_interval(nested[last_experiment]['roc_auc'])}."
    )
    summary_sections = [
        build_metric_section("accuracy"),
        build_metric_section("roc_auc"),
        Section("Confusion matrices", [Table(matrices, note)]),
        Section(
            "Nested: scaled, tuned and stratified",
            [Table(nested_rows, "With 95% intervals."), summary],
        ),
    ]
    return summary_sections, [_build_fold_section(name, table, predictions) for name in nested]


def _build_fold_section(
    name: str, table: pd.DataFrame, predictions: dict[tuple[str, str], BasePredictions]
) -> Section:
    experiment_table = table[table["experiment"] == name]
    rows = [
        {
            "Protocol": PROTOCOLS[fold["protocol"]],
            "Fold": str(fold["fold"]),
            "[[TN, FP], [FN, TP]]": _format_confusion_matrix(fold[CONFUSION_COLUMNS]),
            **{
                METRICS[metric].title: format_number(fold[metric])
                for metric in ("accuracy", "roc_auc", "mcc")
            },
            "Positives copied": f"{fold['copied_positive']:.0%}",
        }
        for _, fold in experiment_table.iterrows()
    ]
    blocks: list[Block] = [Table(rows)]
    for protocol, title in PROTOCOLS.items():
        folds = enumerate(
            curves.compute_roc_curves(predictions[name, protocol].one_vs_rest[0]), start=1
        )
        lines = {f"Fold {fold_number}": line for fold_number, line in folds}
        blocks.append(Figure(plot_curve_overlay(title, lines), f"ROC curves of {name}."))
    return Section(f"Every fold of {name}", blocks)
