"""Figures that compare several runs."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from diabetes.inference.cells import Array
from diabetes.inference.formatting import format_number
from diabetes.reporting.plots.performance import PR_AXES, ROC_AXES, create_decision_axes, draw_roc
from diabetes.reporting.plots.style import BLUE, GREY, ORANGE, PALETTE, as_picture, truncate_label
from diabetes.stats import curves
from diabetes.stats.margins import MarginVerdict
from diabetes.stats.predictions import Predictions


def set_height_by_rows(
    figure: Figure, row_count: int, left_margin: float, bottom_margin: float = 0.6
) -> None:
    """Size a wide `figure` for `row_count` rows. The margins are in inches."""
    height = 0.45 + bottom_margin + 0.3 * max(row_count, 3)
    figure.set_size_inches(8, height)
    figure.subplots_adjust(
        left=left_margin / 8, bottom=bottom_margin / height, top=1 - 0.45 / height
    )


@as_picture
def plot_run_forest(
    figure: Figure,
    leaderboard: pd.DataFrame,
    metric: str,
    verdicts: Sequence[MarginVerdict],
    signed_margin: float,
) -> None:
    """Plot scores and paired differences. Runs with no entry in `verdicts` are grey."""
    set_height_by_rows(figure, len(leaderboard), 2.3)
    score_axes, difference_axes = figure.subplots(1, 2, sharey=True)
    positions = np.arange(len(leaderboard))
    colors = [BLUE if verdict.is_within else ORANGE for verdict in verdicts]
    colors += [GREY] * (len(leaderboard) - len(verdicts))
    fills = list(colors)
    for index, verdict in enumerate(verdicts):
        if verdict in (MarginVerdict.PROBABLY_WITHIN, MarginVerdict.PROBABLY_BEYOND):
            fills[index] = "white"
    marker_style = {"facecolors": fills, "edgecolors": colors, "s": 26, "zorder": 3}
    score_axes.hlines(positions, leaderboard["ci_low"], leaderboard["ci_high"], colors=colors)
    score_axes.scatter(leaderboard["score"], positions, **marker_style)
    score_axes.set_yticks(positions, [truncate_label(name, 32) for name in leaderboard["name"]])
    score_axes.set(title=metric, xlabel="Score, 95% interval", ylim=(len(leaderboard) - 0.5, -0.5))
    difference_axes.hlines(
        positions, leaderboard["difference_low"], leaderboard["difference_high"], colors=colors
    )
    difference_axes.scatter(
        leaderboard["difference"].mask(positions == 0, 0), positions, **marker_style
    )
    difference_axes.axvline(0, ls=":", color=GREY)
    difference_axes.axvline(signed_margin, ls="--", lw=1, color=GREY)
    difference_axes.set(title="Against the best", xlabel="Paired difference, 95% interval")
    for axes in (score_axes, difference_axes):
        axes.locator_params("x", nbins=5)


@as_picture
def plot_heat_map(figure: Figure, table: pd.DataFrame, title: str) -> None:
    """Plot the signed values of `table` on a colour scale that is centred on zero."""
    figure.subplots_adjust(left=0.27, bottom=0.2)
    axes = figure.subplots()
    values = table.to_numpy()
    color_limit = max(np.nanmax(np.abs(values)), 0.01)
    axes.imshow(values, cmap="PuOr_r", vmin=-color_limit, vmax=color_limit, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            color = "white" if abs(value) > 0.7 * color_limit else "black"
            font_size = min(10, 44 / table.shape[1])
            axes.text(
                column,
                row,
                format_number(value, "+.3f"),
                ha="center",
                va="center",
                c=color,
                size=font_size,
            )
    axes.set_xticks(range(table.shape[1]), table.columns, rotation=30, ha="right")
    axes.set_yticks(range(table.shape[0]), table.index)
    axes.set_title(title, x=-0.3)


def _make_line_styles(names: Iterable[str]) -> list[dict[str, Any]]:
    styles = zip(names, cycle(product(("-", "--"), PALETTE)), strict=False)
    return [
        {"ls": line_style, "color": color, "lw": 1.1, "label": truncate_label(name, 32)}
        for name, (line_style, color) in styles
    ]


@as_picture
def plot_decision_curves(figure: Figure, runs: Mapping[str, Predictions]) -> None:
    """Plot the net benefit of each of `runs`, which are keyed by name."""
    axes, thresholds = create_decision_axes(figure, next(iter(runs.values())))
    for run, style in zip(runs.values(), _make_line_styles(runs), strict=True):
        axes.plot(
            thresholds,
            curves.compute_net_benefit(run.outcome, run.risk, thresholds, run.weights),
            **style,
        )
    axes.legend(loc="upper right", fontsize=7.5)


@as_picture
def plot_curve_overlay(
    figure: Figure, title: str, lines: Mapping[str, Array], roc: bool = True
) -> None:
    """Plot `lines`, sampled at `curves.GRID`, as ROC curves or else as precision-recall curves."""
    axes = figure.subplots()
    for line, style in zip(lines.values(), _make_line_styles(lines), strict=True):
        if roc:
            draw_roc(axes, line, **style)
        else:
            axes.plot(curves.GRID, line, **style)
    axes.set(title=title, **(ROC_AXES if roc else PR_AXES))
    axes.legend(loc="lower right" if roc else "upper right", fontsize=7.5)
