"""Reproduction of Purta et al. 2025: four samplers by three ensembles, and four baselines."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from diabetes.cohort.cohort import Cohort
from diabetes.designs.base import Split, make_design
from diabetes.designs.folds import make_stratified_inner_splits
from diabetes.evaluation.plan import make_plan
from diabetes.execution.batch import submit_calls
from diabetes.execution.executors import Executor
from diabetes.inference.formatting import format_number
from diabetes.reporting.blocks import Block, Figure, Section, Table
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.reproductions import leaky, plots, untuned
from diabetes.settings.method import Method
from diabetes.stats.metrics import METRICS

SAMPLERS = ("none", "smote", "svm_smote", "smote_enn")
ENSEMBLES = ("rf", "et", "gb_classic")
BASELINES = ("logreg", "nb", "tree", "dummy")
# Untuned, scikit-learn's defaults are the paper's settings. It gives no k, so all features stay.
PROTOCOL = ("preprocess=knn_quantile", "tuning=none", "cv=holdout")

REPORTED_METRICS = ("accuracy", "precision", "recall", "f1_weighted", "roc_auc", "mcc")
GAP_BANDS = ((0.01, "none"), (0.05, "minor"), (0.10, "overfitting"))
Published = dict[str, dict[str, Any]]


def run_purta_experiments(
    cohort: Cohort,
    compose_method: Callable[..., Method],
    split_count: int,
    executor: Executor,
    display: Reporter,
) -> pd.DataFrame:
    """Run every experiment on `split_count` holdout splits of `cohort`.

    `compose_method` returns a `Method` from config overrides.

    Returns:
        One row of metrics for each experiment, protocol and split.
    """
    pairs = [(s, m) for s in SAMPLERS for m in ENSEMBLES] + [("none", m) for m in BASELINES]
    tasks = []
    for sampler, model in pairs:
        tree_overrides = ["model.params.n_estimators=100"] if model in ENSEMBLES else []
        if model in ("rf", "et"):  # the paper's forests have scikit-learn's default leaf size
            tree_overrides.append("model.params.min_samples_leaf=1")
        method = compose_method(*PROTOCOL, f"sampler={sampler}", f"model={model}", *tree_overrides)
        validated = make_plan(cohort, method).method
        for repeat in range(
            split_count
        ):  # the paper gives no seed, so each split tries the next one
            seeded = validated.model_copy(update={"seed": validated.seed + repeat})
            (split,) = make_design(seeded.cv, seeded.seed).outer_splits(cohort)
            tasks.append((replace(split, repeat=repeat), seeded))
    preprocessed, _ = leaky.preprocess_before_split(cohort, tasks[0][1], {})
    batch = submit_calls(
        executor, display, partial(_run_both_protocols, cohort, preprocessed), tasks
    )
    return pd.concat(batch.collect_results(), ignore_index=True)


def _run_both_protocols(
    cohort: Cohort, preprocessed: Cohort, split: Split, method: Method
) -> pd.DataFrame:
    """Return the as-published and the leak-free metrics of `method` on one `split`."""
    train = cohort.take(split.train)
    inner_splits = make_stratified_inner_splits(train, method.cv.inner_folds, method.seed)
    # One fit predicts both the test rows and its own real training rows.
    all_rows_split = Split(split.train, np.arange(len(cohort)))
    predictions = untuned.predict_untuned(cohort, [all_rows_split], method)
    resubstitution_accuracy = untuned.tabulate_folds(predictions.take(split.train))["accuracy"]
    protocols = {
        "as_published": leaky.run_purta_split(
            preprocessed, split, leaky.disable_steps(method, "preprocess")
        ),
        "leak_free": (
            untuned.predict_untuned(train, inner_splits, method),
            predictions.take(split.test),
        ),
    }
    rows = [
        {"experiment": method.label, "protocol": protocol, "fold": split.repeat + 1}
        | untuned.tabulate_folds(test).to_dict("records")[0]
        | untuned.tabulate_folds(validated)[list(untuned.REPORTED)]
        .mean()
        .add_prefix("train_")
        .to_dict()
        for protocol, (validated, test) in protocols.items()
    ]
    rows[1]["own_rows_accuracy"] = resubstitution_accuracy.item()
    return pd.DataFrame(rows)


def classify_gap(gap: float) -> str:
    """Return the paper's label for a train minus test accuracy `gap` of this size."""
    return next((name for limit, name in GAP_BANDS if round(gap, 6) <= limit), "major")


def build_purta_sections(
    table: pd.DataFrame, published: Published
) -> tuple[list[Section], list[Section]]:
    """Format the result `table` of `run_purta_experiments` beside the `published` figures.

    Returns:
        The sections for both the terminal and the page, and those for the page only.
    """
    means = table.groupby(["protocol", "experiment"], sort=False).mean()
    as_published = means.loc["as_published"]
    leak_free = means.loc["leak_free"]
    split_count = table["fold"].nunique()
    caption = (
        f'Train / test, mean of {split_count} split(s). "Train" is cross-validation in the '
        "training fold: on resampled rows as published, on real rows leak-free."
    )
    metric_sections = [
        Section(
            METRICS[name].title,
            [Table(_build_metric_rows(as_published, leak_free, published, name), caption, 4)],
        )
        for name in REPORTED_METRICS
    ]
    summary_sections = [metric_sections[0], _build_gap_section(as_published, leak_free)]
    reruns = table[table["protocol"] == "as_published"].groupby("experiment", sort=False)
    spread_blocks: list[Block] = (
        [_build_published_range_table(reruns, published)] if published else []
    )
    for index, column in enumerate(("train_accuracy", "accuracy")):
        title = ('"Train" accuracy', "Test accuracy")[index]
        values = {name: group[column].to_numpy() for name, group in reruns}
        published_values = {name: figures["accuracy"][index] for name, figures in published.items()}
        spread_blocks.append(
            Figure(
                plots.plot_rerun_scores(title, values, published_values),
                "One dot a split.",
                wide=True,
            )
        )
    spread_section = Section(
        "Where the published figures fall" if published else "Spread over splits", spread_blocks
    )
    return (
        ([*summary_sections, spread_section], metric_sections[1:])
        if published
        else (summary_sections, [spread_section, *metric_sections[1:]])
    )


def _build_metric_rows(
    as_published: pd.DataFrame, leak_free: pd.DataFrame, published: Published, metric: str
) -> list[dict[str, str]]:
    def format_cell(train: float, test: float) -> str:
        text = f"{train:.3f} / {test:.3f}"
        return f"{text} {classify_gap(train - test)}" if metric == "accuracy" else text

    rows = []
    for name in as_published.index:
        row = {"Experiment": name}
        if any(metric in figures for figures in published.values()):
            row["Published"] = format_cell(*published[name][metric]) if name in published else "–"
        for title, means in (("Rerun as published", as_published), ("Leak-free", leak_free)):
            row[title] = format_cell(*means.loc[name, [f"train_{metric}", metric]])
        rows.append(row)
    return rows


def _build_gap_section(as_published: pd.DataFrame, leak_free: pd.DataFrame) -> Section:
    gap = as_published["train_accuracy"] - as_published["accuracy"]
    resampling_gap = as_published["train_accuracy"] - leak_free["train_accuracy"]
    rows = [
        {
            "Experiment": name,
            "Gap": format_number(gap[name], "+.3f"),
            "From resampled rows": format_number(resampling_gap[name], "+.3f"),
            "Real overfitting": format_number(gap[name] - resampling_gap[name], "+.3f"),
            "On its own rows": format_number(leak_free["own_rows_accuracy"][name]),
        }
        for name in gap.index
    ]
    widest_experiment = gap.idxmax()
    summary = (
        f"The widest gap is {100 * gap[widest_experiment]:.1f} points of accuracy "
        f"({widest_experiment}). Scoring on resampled rows accounts for "
        f"{100 * resampling_gap[widest_experiment]:.1f} of them."
    )
    note = (
        "The gap of the rerun as published, in two parts. The last column is the accuracy of the "
        "leak-free model on the real rows that it was fitted to."
    )
    return Section("What the accuracy gap is made of", [Table(rows, note), summary])


def _build_published_range_table(reruns: Any, published: Published) -> Table:
    def format_comparison(value: float, values: pd.Series) -> str:
        return (
            f"{value:.3f} vs {values.min():.3f}–{values.max():.3f}, "
            f"above {(values < value).sum():>2}/{len(values)}"
        )

    rows = [
        {
            "Experiment": name,
            '"Train"': format_comparison(published[name]["accuracy"][0], group["train_accuracy"]),
            "Test": format_comparison(published[name]["accuracy"][1], group["accuracy"]),
        }
        for name, group in reruns
        if name in published
    ]
    return Table(rows, "Published accuracy, the reruns' range, and how many reruns it exceeds.")
