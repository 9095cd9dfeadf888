"""Sections of a comparison: the leaderboard, paired differences and the effect of resampling."""

import math
from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
import pandas as pd

from diabetes.inference.cells import Array
from diabetes.inference.formatting import format_number, format_percent
from diabetes.reporting.blocks import Block, Figure, Section, Table, format_interval
from diabetes.reporting.plots import comparison as plots
from diabetes.reporting.sections.registry import get_sections_for_predictions
from diabetes.stats import curves
from diabetes.stats.estimate import Estimate
from diabetes.stats.leaderboard import Differences, Ranking
from diabetes.stats.metrics import METRICS
from diabetes.stats.predictions import BasePredictions, Predictions

MAX_FOREST_RUNS = 40
MAX_CURVES = 12


def format_difference(ranking: Ranking, index: int) -> str:
    """Format run `index` minus the best run, with enough decimals to compare it with the margin."""
    decimals = max(3, 1 - math.floor(math.log10(ranking.margin))) if ranking.margin else 3
    return format_interval(ranking.get_difference(index), f"+.{min(decimals, 6)}f")


def build_leaderboard_section(ranking: Ranking) -> Section:
    """Tabulate the ranked runs, with the best score corrected for selection bias."""
    board = ranking.leaderboard
    metric = ranking.metric
    verdicts = dict(enumerate(["the best", *ranking.verdicts[1:]]))
    rows = [
        {
            "Run": f"{row['name']} †" if row["giveaway"] else row["name"],
            METRICS[metric].title: format_interval(Estimate(*row[["score", "ci_low", "ci_high"]])),
            "Gap": format_number(row["gap"], "+.3f"),
            "From the best": format_difference(ranking, index),
            f"Within {ranking.margin:g}": str(verdicts.get(index, "–")),
            "Fit s": f"{row['seconds']:.0f}",
        }
        for index, (_, row) in enumerate(board.iterrows())
    ]
    note = (
        "Intervals are 95%. 'Probably' means that the difference's interval crosses the margin. "
        "Fit s is the elapsed seconds of fitting, summed over workers."
    )
    if board["giveaway"].any():
        note += "\n† Suspected target leakage."
    blocks: list[Block] = [Table(rows, note)]
    if ranking.candidate_count > 1:
        blocks.append(
            f"{ranking.runs[0].name} scores {board['score'].iloc[0]:.3f}. Corrected for being "
            f"picked from {ranking.candidate_count} runs, expect {ranking.corrected_score:.3f}."
        )
    return Section("Leaderboard", blocks)


def _pivot_samplers_by_models(board: pd.DataFrame, column: str) -> pd.DataFrame:
    """Pivot `column` of `board` to samplers by models, taking the best run of each pair."""
    best = board.drop_duplicates(["sampler", "model"])
    grid = best.pivot(index="sampler", columns="model", values=column)
    return grid.sort_index(key=lambda names: names != "none", kind="stable")


def build_sampler_grid_section(ranking: Ranking) -> Section:
    """Tabulate train and test scores by sampler and model. Empty if there is only one sampler."""
    board = ranking.leaderboard
    metric = ranking.metric
    train = _pivot_samplers_by_models(board, "train")
    test = _pivot_samplers_by_models(board, "score")
    rows = [
        {"Sampler": sampler}
        | {
            model: f"{format_number(train[model][sampler])} / {format_number(test[model][sampler])}"
            for model in test.columns
        }
        for sampler in test.index
    ]
    has_shared_cells = board.duplicated(["sampler", "model"]).any()
    note = "Where runs share a cell, it shows the best." if has_shared_cells else ""
    return Section(
        f"Train / test {METRICS[metric].title}", [Table(rows, note)] if len(rows) > 1 else []
    )


def _compute_mean_curve(
    compute_fold_curves: Callable[[Predictions], Array], run: BasePredictions
) -> Array:
    return np.asarray(
        np.vstack(
            [compute_fold_curves(binary_predictions) for binary_predictions in run.one_vs_rest]
        ).mean(axis=0)
    )


def _build_decision_curves_figure(runs: Mapping[str, Predictions]) -> Figure:
    caption = "At a given threshold, the run with the highest net benefit does the most good."
    return Figure(plots.plot_decision_curves(runs), caption, file="decision_curves.png")


def build_figures_section(ranking: Ranking) -> Section:
    """Build the forest plot, the curves of the top runs, and the heat map of train-test gaps."""
    board = ranking.leaderboard
    title = METRICS[ranking.metric].title
    top_runs = {run.name: run.predictions for run in ranking.runs[:MAX_CURVES]}
    roc_curves = {
        name: _compute_mean_curve(curves.compute_roc_curves, predictions)
        for name, predictions in top_runs.items()
    }
    pr_curves = {
        name: _compute_mean_curve(curves.compute_precision_recall_curves, predictions)
        for name, predictions in top_runs.items()
    }
    outcome_sections = get_sections_for_predictions(ranking.runs[0].predictions)
    averaged_over = outcome_sections.curve_averaging
    curve_caption = f"Means over {averaged_over}, for the first {len(top_runs)} runs."
    figures = [
        Figure(
            plots.plot_run_forest(
                board.head(MAX_FOREST_RUNS),
                title,
                ranking.verdicts[:MAX_FOREST_RUNS],
                -METRICS[ranking.metric].sign * ranking.margin,
            ),
            f"Blue runs score within {ranking.margin:g} of the best (the dashed line), and orange "
            "ones do not. A hollow point's interval crosses that line, so its verdict is only "
            "probable."
            + (" Grey runs cannot win." if len(board) > ranking.candidate_count else ""),
            wide=True,
            file="forest.png",
        ),
        Figure(
            plots.plot_curve_overlay("ROC curves", roc_curves), curve_caption, file="roc_curves.png"
        ),
        Figure(
            plots.plot_curve_overlay("Precision-recall curves", pr_curves, roc=False),
            curve_caption,
            file="pr_curves.png",
        ),
        *(
            [_build_decision_curves_figure(cast(dict[str, Predictions], top_runs))]
            if outcome_sections.has_decision_curves
            else []
        ),
        Figure(
            plots.plot_heat_map(
                _pivot_samplers_by_models(board, "gap"), f"Train minus test {title}"
            ),
            "Train is scored on real rows only.",
            file="gaps.png",
        ),
    ]
    return Section("Figures", figures)


def build_differences_section(differences: Differences, best: str) -> Section:
    """Tabulate each run's paired differences from the run named `best`."""
    has_net_benefit = not math.isnan(differences.threshold)
    rows = [
        {
            "Run": name,
            "ROC AUC": format_interval(estimates["roc_auc"], "+.3f"),
            "Brier score": format_interval(estimates["brier"], "+.4f"),
        }
        | (
            {"Net benefit": format_interval(estimates["net_benefit"], "+.4f")}
            if has_net_benefit
            else {}
        )
        for name, estimates in differences.by_run.items()
    ]
    note = (
        f"Each run minus {best}, with 95% intervals that are not adjusted for the number of runs."
    )
    if has_net_benefit:
        note += f" Net benefit is taken at a risk of {format_percent(differences.threshold)}."
    return Section("Paired differences", [Table(rows, note)] if rows else [])


def build_differences_frame(differences: Differences) -> pd.DataFrame:
    """Return the paired differences in long format, with a row for each run and measure."""
    rows = [
        (name, measure, *estimate)
        for name, estimates in differences.by_run.items()
        for measure, estimate in estimates.items()
    ]
    return pd.DataFrame(rows, columns=["name", "measure", "difference", "ci_low", "ci_high"])


def build_resampling_effect_section(effects: pd.DataFrame) -> Section:
    """Tabulate `effects`, which compares each run with the same run without a sampler."""

    def format_change(row: pd.Series, metric: str) -> str:
        value, low, high = (row[f"{metric}_{end}"] for end in ("difference", "low", "high"))
        return format_interval(Estimate(value, low, high), "+.3f")

    def format_pair(row: pd.Series, column: str) -> str:
        return (
            f"{format_number(row[column], '.2f')} / {format_number(row[f'plain_{column}'], '.2f')}"
        )

    rows = [
        {
            "Run": row["name"],
            "Change in ROC AUC": format_change(row, "roc_auc"),
            "Change in avg. precision": format_change(row, "average_precision"),
            "O/E": format_pair(row, "observed_expected"),
            "Sensitivity": format_pair(row, "sensitivity"),
        }
        for _, row in effects.iterrows()
    ]
    note = (
        "Each pair is with / without the sampler. O/E is observed over expected cases before "
        "recalibration. Sensitivity without it is taken at the sampler's specificity."
    )
    return Section("Each sampler against none", [Table(rows, note)] if rows else [])
