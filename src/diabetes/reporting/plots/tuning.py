"""The figure of a run's hyperparameter searches."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from diabetes.evaluation.interpretation import SearchAnalysis
from diabetes.reporting.blocks import format_setting
from diabetes.reporting.plots.style import BLUE, GREY, ORANGE, as_picture, truncate_label
from diabetes.stats.metrics import METRICS
from diabetes.tuning.param_importance import PooledTrials

MAX_PANELS = 12
PANELS_PER_ROW = 4
TRIAL_NUMBER = "Trial number"
TRIAL_MARKERS: dict[str, dict[str, Any]] = {
    "Pruned trial": {"marker": "x", "color": ORANGE, "ms": 4, "alpha": 0.7, "ls": ""},
    "Complete trial": {"marker": "o", "color": BLUE, "ms": 4, "alpha": 0.8, "ls": ""},
}


@as_picture
def plot_searches(
    figure: Figure, name: str, analyses: Sequence[SearchAnalysis], metric: str
) -> None:
    """Draw each search's importances, and its trials' scores against each parameter."""
    sign = METRICS[metric].sign
    panels: list[Callable[[Any], None]] = []
    for search, importances in analyses:
        title = search.name if len(analyses) > 1 else ""
        if importances:
            panels.append(partial(_draw_importances, importances, title))
        columns = [search.values[key] for key in importances or search.values]
        if columns and len(analyses) == 1:
            columns.append(pd.Series(search.number, name=TRIAL_NUMBER, dtype=float))
        panels += [partial(_draw_trial_scores, search, column, sign, title) for column in columns]
    title_style = {"x": 0.02, "ha": "left", "weight": "bold"}
    if not panels:
        figure.suptitle(f"Tuning: {truncate_label(name)}", **title_style)
        has_trials = any(len(search.number) for search, _ in analyses)
        message = "Only one setting was tried." if has_trials else "Nothing was tuned."
        figure.text(0.5, 0.5, message, ha="center", color=GREY)
        return
    visible_panels = panels[:MAX_PANELS]
    row_count = math.ceil(len(visible_panels) / PANELS_PER_ROW)
    column_count = max(math.ceil(len(visible_panels) / row_count), 2)
    height = 2.35 * row_count + 0.6
    figure.set(size_inches=(2.7 * column_count, height), dpi=150)
    margins = {"left": 0.28 / column_count, "right": 0.98, "top": 1 - 0.85 / height}
    grid = figure.add_gridspec(
        row_count, column_count, bottom=0.55 / height, wspace=0.36, hspace=0.55, **margins
    )
    for index, draw_panel in enumerate(visible_panels):
        axes = figure.add_subplot(grid[index])
        draw_panel(axes)
        axes.xaxis.set_label_coords(0.5, -0.16)  # fixed positions avoid measuring every tick
        axes.yaxis.set_label_coords(0, 0)
    suffix = f" (first {MAX_PANELS} panels)" if len(panels) > MAX_PANELS else ""
    figure.suptitle(f"Tuning: {truncate_label(name)}{suffix}", y=1 - 0.1 / height, **title_style)
    figure.supylabel(f"Inner {METRICS[metric].title}, minus the best", x=0.005, size=9.5)
    handles = [
        Line2D([], [], label=label, **marker_style) for label, marker_style in TRIAL_MARKERS.items()
    ]
    figure.legend(handles=handles, loc="upper right", ncols=2, columnspacing=0.6, handletextpad=0)


def _draw_importances(importances: Mapping[str, float], title: str, axes: Any) -> None:
    axes.barh(range(len(importances)), list(importances.values()), height=0.3, color=BLUE)
    for index, (key, importance) in enumerate(importances.items()):
        axes.text(0.01, index - 0.2, f"{_format_parameter_name(key)} {importance:.0%}", size=8.5)
    axes.set(title=truncate_label(title), xlabel="Importance", ylim=(len(importances) - 0.5, -0.7))
    axes.set(xlim=(0, 1), xticks=[], yticks=[])


def _draw_trial_scores(
    search: PooledTrials, column: pd.Series, sign: float, title: str, axes: Any
) -> None:
    """Plot scores against `column`, with few explicit ticks: tick layout dominates the cost."""
    if column.dtype != float:
        x, labels = pd.factorize(column, sort=True)
        axes.set_xticks(
            range(len(labels)), [truncate_label(label, 24 // len(labels) + 2) for label in labels]
        )
        axes.margins(x=0.2)
    else:
        low = column.min()
        high = column.max()
        scale = np.log if 0 < 20 * low < high and column.name != TRIAL_NUMBER else np.asarray
        middle = float(f"{math.sqrt(low * high) if scale is np.log else (low + high) / 2:.2g}")
        is_integer = (column % 1 == 0).all()
        ticks = sorted({low, float(round(middle)) if is_integer else middle, high})
        x = scale(column.to_numpy())
        axes.set_xticks(
            scale(ticks), [format_setting(int(tick) if is_integer else tick) for tick in ticks]
        )
    for mask, marker_style in zip(
        (search.pruned, ~search.pruned), TRIAL_MARKERS.values(), strict=True
    ):
        axes.plot(x[mask], search.difference[mask], **marker_style)
    axes.set(title=truncate_label(title), xlabel=_format_parameter_name(str(column.name)))
    axes.locator_params("y", nbins=3)
    axes.tick_params(labelsize=8)
    axes.yaxis.set_inverted(sign < 0)  # better is always up


def _format_parameter_name(key: str) -> str:
    return truncate_label(key.removeprefix("model."))
