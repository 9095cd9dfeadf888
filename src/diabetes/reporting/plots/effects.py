"""The figure of each main column's effect on the log-odds."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from diabetes.evaluation.interpretation import Effect
from diabetes.reporting.plots.style import BLUE, GREY, ORANGE, as_picture, truncate_label

PANELS_PER_ROW = 4


@as_picture
def plot_column_effects(figure: Figure, effects: Sequence[Effect]) -> None:
    """Plot one panel for each of `effects`, all on the same log-odds scale."""
    row_count = math.ceil(len(effects) / PANELS_PER_ROW)
    height = 2.1 * row_count + 0.1
    figure.set_size_inches(10, height)
    figure.set_dpi(140)
    figure.subplots_adjust(0.07, 0.6 / height, 0.99, 1 - 0.3 / height, wspace=0.1, hspace=0.75)
    all_log_odds = np.concatenate([[0], *(effect.log_odds for effect in effects)])
    limits = (
        all_log_odds.min() - 0.1 * np.ptp(all_log_odds),
        all_log_odds.max() + 0.05 * np.ptp(all_log_odds),
    )
    for index, effect in enumerate(effects):
        axes = figure.add_subplot(row_count, PANELS_PER_ROW, index + 1, ylim=limits)
        axes.set_title(truncate_label(effect.column.title, 26))
        axes.axhline(0, color=GREY, lw=0.6)
        axes.tick_params(labelsize=8)
        if index % PANELS_PER_ROW:
            axes.set_yticks([])
        else:
            axes.set_ylabel("Log-odds")
            axes.locator_params("y", nbins=5)
        if effect.column.kind == "number":
            _draw_numeric_effect(axes, effect)
        else:
            _draw_category_effect(axes, effect)


def _draw_numeric_effect(axes: Axes, effect: Effect) -> None:
    _, values, log_odds, training_values = effect
    axes.plot(values, log_odds, color=BLUE, lw=1.8)
    axes.locator_params("x", nbins=4)
    deciles = np.nanquantile(training_values, np.arange(1, 10) / 10)
    axes.plot(deciles, [0.03] * 9, "|", color=GREY, transform=axes.get_xaxis_transform())
    if np.isnan(values[-1]):
        axes.axhline(log_odds[-1], color=ORANGE, lw=1, ls="--")


def _draw_category_effect(axes: Axes, effect: Effect) -> None:
    codes = effect.values
    labels = list(effect.column.levels.values())
    names = ["missing" if np.isnan(code) else labels[int(code)] for code in codes]
    colors = [ORANGE if np.isnan(code) else BLUE for code in codes]
    axes.bar(range(len(codes)), effect.log_odds, 0.6, color=colors)
    axes.set_xticks(range(len(codes)), [truncate_label(name, 14) for name in names])
    if len(names) * max(map(len, names)) > 28:
        for label in axes.get_xticklabels():
            label.set(rotation=25, ha="right", rotation_mode="anchor")
