"""Performance in each held-out site, as a forest plot, and in each period, over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from diabetes.reporting.plots.style import BLUE, GREY, ORANGE, as_picture, truncate_label
from diabetes.stats.heterogeneity import Breakdown, Stratum

TITLES = {
    "roc_auc": "ROC AUC",
    "observed_expected": "Observed/expected",
    "calibration_slope": "Calibration slope",
}
REFERENCE_VALUES = {"roc_auc": 0.5, "observed_expected": 1, "calibration_slope": 1}
AXIS_LIMITS = {"roc_auc": (0, 1), "observed_expected": (1 / 8, 8), "calibration_slope": (-1, 3)}
MAX_PLOTTED_STRATA = 30


def select_largest_strata(breakdown: Breakdown) -> list[Stratum]:
    """Return the `MAX_PLOTTED_STRATA` largest strata of `breakdown`, in their original order."""
    by_size = sorted(breakdown.strata, key=lambda stratum: -stratum.rows)
    names = {stratum.name for stratum in by_size[:MAX_PLOTTED_STRATA]}
    return [stratum for stratum in breakdown.strata if stratum.name in names]


@as_picture
def plot_site_forest(figure: Figure, breakdown: Breakdown) -> None:
    """Plot each site's metrics, with the pooled estimate and its prediction interval."""
    strata = select_largest_strata(breakdown)
    labels = [truncate_label(stratum.name, 24) for stratum in strata]
    if breakdown.ranges:
        labels += ["Pooled", "At a new site"]
    height = 0.9 + 0.27 * max(len(labels), 4)
    figure.set_size_inches(8, height)
    left_margin = 0.04 + 0.0095 * max(map(len, labels))
    figure.subplots_adjust(left_margin, 0.4 / height, 0.98, 1 - 0.4 / height, wspace=0.15)
    for axes, metric in zip(figure.subplots(1, 3, sharey=True), TITLES, strict=True):
        _draw_strata(axes, strata, metric, vertical=False)
        if metric in breakdown.ranges:
            value, low, high = breakdown.pooled[metric].mean
            row = len(strata)
            axes.fill([low, value, high, value], row + np.array([0, 0.3, 0, -0.3]), color=ORANGE)
            axes.hlines(row + 1, *breakdown.ranges[metric], color=ORANGE, lw=4)
            axes.axhline(row - 0.5, color=GREY, lw=0.5)
        axes.axvline(REFERENCE_VALUES[metric], ls=":", color=GREY)
        _set_axis_scale(axes, "x", metric)
        axes.set_yticks(range(len(labels)), labels)
        axes.tick_params("y", length=0)
        axes.set(title=TITLES[metric], ylim=(len(labels) - 0.4, -0.6))


@as_picture
def plot_period_trend(figure: Figure, breakdown: Breakdown) -> None:
    """Plot each period's metrics in time order."""
    strata = breakdown.strata
    figure.set_size_inches(8, 6.4)
    figure.subplots_adjust(0.08, 0.14, 0.98, 0.95, hspace=0.35)
    for axes, metric in zip(figure.subplots(3, 1, sharex=True), TITLES, strict=True):
        _draw_strata(axes, strata, metric, vertical=True)
        axes.axhline(REFERENCE_VALUES[metric], ls=":", color=GREY)
        _set_axis_scale(axes, "y", metric)
        axes.set(title=TITLES[metric], xlim=(-0.5, len(strata) - 0.5))
    step = len(strata) // MAX_PLOTTED_STRATA + 1
    if len(strata) > 8:
        labels = [stratum.name.partition(" ")[0] for stratum in strata]
        rotation = 90
    else:
        labels = [stratum.name.replace(" ", "\n", 1) for stratum in strata]
        rotation = 0
    axes.set_xticks(range(0, len(strata), step), labels[::step], rotation=rotation)


def _draw_strata(axes: Any, strata: Sequence[Stratum], metric: str, vertical: bool) -> None:
    """Draw estimates with intervals: hollow if too small to pool, a triangle if off the axis."""
    estimates = np.transpose([stratum.scores[metric] for stratum in strata])
    values, lows, highs = np.clip(estimates, *AXIS_LIMITS[metric])
    positions = np.arange(len(strata))
    fills = np.where([metric in stratum.effects for stratum in strata], BLUE, "#ffffff")
    if vertical:
        axes.vlines(positions, lows, highs, color=BLUE, lw=1.2)
        axes.plot(positions, values, color=BLUE, lw=0.8, alpha=0.5)
    else:
        axes.hlines(positions, lows, highs, color=BLUE, lw=1.2)
    markers = {0: "o", -1: "v" if vertical else "<", 1: "^" if vertical else ">"}
    for direction, marker in markers.items():
        mask = np.sign(estimates[0] - values) == direction
        points = (positions[mask], values[mask]) if vertical else (values[mask], positions[mask])
        style = {"facecolors": fills[mask], "edgecolors": BLUE, "clip_on": False, "zorder": 3}
        axes.scatter(*points, s=24, marker=marker, **style)


def _set_axis_scale(axes: Any, axis_name: str, metric: str) -> None:
    """Fit the x or y axis to the data, within `AXIS_LIMITS`. A ratio gets a log scale."""
    if metric == "observed_expected":
        axes.set(**{f"{axis_name}scale": "log"})
    axis = getattr(axes, f"{axis_name}axis")
    min_limit, max_limit = AXIS_LIMITS[metric]
    low, high = axis.get_view_interval()
    low = max(low, min_limit)
    high = min(high, max_limit + 0.01)
    if metric == "observed_expected":
        low = min(low, 0.78)
        high = max(high, 1.28)
        ticks = [0.8, 1, 1.25] if high / low < 3 else [0.25, 0.5, 1, 2, 4]
        axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
        axis.set_minor_locator(NullLocator())
    axes.set(**{f"{axis_name}lim": (low, high)})
