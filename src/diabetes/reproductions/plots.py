"""Figures that compare published, leaky and leak-free scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from diabetes.inference.cells import Array
from diabetes.reporting.plots.comparison import set_height_by_rows
from diabetes.reporting.plots.style import BLUE, GREY, ORANGE, as_picture


@as_picture
def plot_rerun_scores(
    figure: Figure, title: str, reruns: Mapping[str, Array], published: Mapping[str, float]
) -> None:
    """Plot each experiment's `reruns` as dots, and its `published` accuracy as a diamond."""
    set_height_by_rows(figure, len(reruns), 2.3)
    axes = figure.subplots()
    for row_index, (name, values) in enumerate(reruns.items()):
        is_first = row_index == 0
        label = "Reruns as published" if is_first else None
        axes.plot(values, [row_index] * len(values), "o", c=BLUE, alpha=0.4, ms=5, label=label)
        if name in published:
            label = "Published" if is_first else None
            axes.plot(published[name], row_index, "D", mec="black", mfc=ORANGE, label=label)
    axes.set_yticks(range(len(reruns)), list(reruns))
    axes.set(title=title, xlabel="Accuracy", ylim=(len(reruns) - 0.5, -0.5))
    axes.grid(axis="y", color="#eceff2")
    figure.legend(loc="upper right", ncols=2)


@as_picture
def plot_leakage_effects(figure: Figure, real: pd.Series, shuffled: pd.Series, metric: str) -> None:
    """Plot each protocol's score on `real` and `shuffled` outcomes. The first is leak-free."""
    set_height_by_rows(figure, len(real) + 1, 3.0)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, scores, title in zip(panels, (real, shuffled), ("Real", "Shuffled"), strict=True):
        row_indices = np.arange(len(scores))
        leak_free = scores.iloc[0]
        axes.axvline(leak_free, ls=":", color=GREY)
        axes.hlines(row_indices, leak_free, scores, color=ORANGE, lw=2)
        axes.scatter(scores, row_indices, c=[BLUE] + [ORANGE] * (len(scores) - 1), zorder=3)
        for row_index, score in enumerate(scores):
            if not np.isnan(score):
                axes.annotate(
                    f"{score:.3f}",
                    (max(score, leak_free), row_index),
                    (7, -3),
                    textcoords="offset points",
                )
        axes.margins(x=0.3)
        axes.locator_params("x", nbins=4)
        axes.set(title=f"{title} outcomes", xlabel=metric, ylim=(len(scores) - 0.5, -0.5))
    panels[0].set_yticks(range(len(real)), real.index)
