"""Figures of one set of held-out predictions, for a binary or a multiclass outcome.

`name` is the run's name, which goes into the title. A threshold is on the scale of the risks.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from diabetes.inference.cells import Array
from diabetes.inference.formatting import format_percent
from diabetes.reporting.blocks import format_interval
from diabetes.reporting.plots.style import BLUE, GREY, ORANGE, PALETTE, as_picture, truncate_label
from diabetes.stats import curves
from diabetes.stats.estimate import Estimates, Z
from diabetes.stats.metrics import METRICS
from diabetes.stats.performance import Performance
from diabetes.stats.predictions import BasePredictions, Predictions
lazy from diabetes.evaluation.interpretation import fit_calibration_curve

UNIT_LIMITS = {"xlim": (-0.01, 1.01), "ylim": (-0.01, 1.01)}
ROC_AXES = {"xlabel": "1 − specificity", "ylabel": "Sensitivity", **UNIT_LIMITS}
PR_AXES = {"xlabel": "Recall (sensitivity)", "ylabel": "Precision (PPV)", **UNIT_LIMITS}

ByClass = Mapping[str, Performance]


def draw_roc(axes: Any, sensitivity: Array, **style: Any) -> None:
    """Draw a ROC curve from the origin, given its `sensitivity` at each point of `curves.GRID`."""
    axes.plot(np.r_[0, curves.GRID], np.r_[0, sensitivity], **style)


@as_picture
def plot_confusion_matrix(
    figure: Figure, name: str, predictions: BasePredictions, labels: tuple[str, ...]
) -> None:
    """Plot the counts and row proportions. `labels` names the classes in order."""
    counts = predictions.compute_confusion_matrix()
    proportions = counts / counts.sum(axis=1, keepdims=True)
    axes = figure.subplots()
    class_count = len(labels)
    edges = np.arange(class_count + 1) - 0.5
    font_size = min(6 + 12 / class_count, 54 / class_count)
    axes.pcolormesh(edges, edges, proportions, cmap="Blues", vmin=0, vmax=1)
    for (row, column), proportion in np.ndenumerate(proportions):
        text = f"{counts[row, column]:,.0f}\n{format_percent(proportion)}"
        if class_count < 4:
            text += " of row"
        color = "white" if proportion > 0.55 else "black"
        axes.text(column, row, text, ha="center", va="center", color=color, size=font_size)
    ticks = [truncate_label(label, min(20, 44 // class_count)) for label in labels]
    axes.set_xticks(range(class_count), ticks)
    axes.set_yticks(range(class_count), ticks, rotation=90, va="center")
    heading = "Weighted rows" if predictions.sampling.is_weighted else "Held-out rows"
    axes.set(title=f"{heading}: {truncate_label(name)}", xlabel="Predicted", ylabel="Observed")
    axes.set_ylim(class_count - 0.5, -0.5)
    axes.spines[:].set_visible(False)


def _draw_fold_range(axes: Any, fold_curves: Array) -> None:
    if len(fold_curves) > 1:
        low = fold_curves.min(axis=0)
        high = fold_curves.max(axis=0)
        label = f"Range of {len(fold_curves)} folds"
        axes.fill_between(curves.GRID, low, high, color=BLUE, alpha=0.18, lw=0, label=label)


@as_picture
def plot_roc_curve(figure: Figure, name: str, predictions: Predictions, scores: Estimates) -> None:
    """Plot the mean ROC curve, the range over folds, and the threshold's operating point."""
    axes = figure.subplots()
    fold_curves = curves.compute_roc_curves(predictions)
    draw_roc(
        axes,
        fold_curves.mean(axis=0),
        color=BLUE,
        label=f"AUC {format_interval(scores['roc_auc'])}",
    )
    _draw_fold_range(axes, fold_curves)
    axes.plot([0, 1], [0, 1], ":", color=GREY, label="Chance")
    point = 1 - scores["specificity"].value, scores["recall"].value
    axes.plot(*point, "o", color=ORANGE, label="Threshold")
    axes.set(title=f"ROC: {truncate_label(name, 36)}", **ROC_AXES)
    axes.legend(loc="lower right")


@as_picture
def plot_precision_recall(
    figure: Figure, name: str, predictions: Predictions, scores: Estimates
) -> None:
    """Plot the mean precision-recall curve, and the range over folds."""
    axes = figure.subplots()
    fold_curves = curves.compute_precision_recall_curves(predictions)
    label = f"AP {format_interval(scores['average_precision'])}"
    axes.plot(curves.GRID, fold_curves.mean(axis=0), color=BLUE, label=label)
    _draw_fold_range(axes, fold_curves)
    prevalence = predictions.prevalence
    axes.axhline(prevalence, ls=":", color=GREY, label="Chance")
    axes.set(title=f"Precision-recall: {truncate_label(name)}", **PR_AXES)
    axes.legend(loc="best" if fold_curves[:, 150].mean() > 0.7 else "upper right")


@as_picture
def plot_train_test_gap(
    figure: Figure, name: str, scores: Estimates, train_scores: Mapping[str, float]
) -> None:
    """Plot each metric's test estimate and interval beside its value in `train_scores`."""
    figure.subplots_adjust(left=0.31, bottom=0.17)
    axes = figure.subplots()
    metric_names = [metric for metric in scores if metric != "log_loss"]
    value, low, high = np.transpose([scores[metric] for metric in metric_names])
    positions = np.arange(len(metric_names))
    axes.hlines(positions, low, high, color=BLUE)
    axes.plot(value, positions, "o", color=BLUE, ms=5, label="Test, 95% interval")
    train_values = [train_scores[metric] for metric in metric_names]
    axes.plot(train_values, positions, "D", mec=ORANGE, mfc="none", mew=1.4, label="Train")
    axes.set_yticks(positions, [METRICS[metric].title for metric in metric_names])
    axes.set_xlim(min(0, low.min()) - 0.02, max(1, high.max()) + 0.02)
    axes.invert_yaxis()
    axes.grid(axis="y", color="#eceff2")
    axes.set_title(f"Train and test: {truncate_label(name)}", x=-0.4)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.09), ncols=2)


@as_picture
def plot_calibration(figure: Figure, series: Mapping[str, Predictions], threshold: float) -> None:
    """Plot observed against predicted risk for each of `series`, and smooth the first."""
    axes = figure.subplots()
    reported = next(iter(series.values()))
    risks, smooth, *band = fit_calibration_curve(reported, threshold)
    axes.plot(risks, smooth, color=BLUE, label="Smooth curve, 95% band")
    axes.fill_between(risks, *band, color=BLUE, alpha=0.18, lw=0)
    axis_limit = float(np.nanmax([risks[-1], smooth[-1]]))
    styles = ((BLUE, "o"), (ORANGE, "s--"))
    for (label, predictions), (color, marker) in zip(series.items(), styles, strict=False):
        bins = curves.compute_reliability_table(predictions)
        axes.vlines(bins["predicted"], bins["low"], bins["high"], color=color, lw=0.8)
        axes.plot(bins["predicted"], bins["observed"], marker, c=color, ms=3.5, lw=1, label=label)
        axis_limit = max(axis_limit, bins[["predicted", "high"]].max(axis=None))
    axes.plot([0, 1], [0, 1], ":", color=GREY, label="Perfect")
    axes.axvline(threshold, ls="--", lw=0.8, color=GREY, label="Threshold")
    axes.set(title="Calibration", xlabel="Predicted risk", ylabel="Observed proportion of cases")
    axes.set(xlim=(0, min(1.05 * axis_limit, 1)), ylim=(0, min(1.05 * axis_limit, 1)))
    axes.legend(loc="upper left", frameon=True, edgecolor="none", framealpha=0.85)


@as_picture
def plot_risk_distribution(figure: Figure, predictions: Predictions, threshold: float) -> None:
    """Plot a histogram of the predicted risks for each outcome."""
    axes = figure.subplots()
    edges = np.linspace(0, max(predictions.risk.max(), 0.01), 31)
    for label, name, color in ((0, "Negative", BLUE), (1, "Positive", ORANGE)):
        risk = predictions.risk[predictions.outcome == label]
        proportions = np.histogram(risk, edges)[0] / len(risk)
        axes.stairs(proportions, edges, color=color, fill=True, alpha=0.55, label=name)
    axes.axvline(threshold, ls="--", color=GREY, label="Threshold")
    axes.set(title="Risk by outcome", xlabel="Predicted risk", ylabel="Proportion of the class")
    axes.legend(loc="upper right")


def create_decision_axes(figure: Figure, predictions: Predictions) -> tuple[Any, Array]:
    """Return axes with the treat-all and treat-none lines, and the thresholds that they span."""
    y = predictions.outcome
    prevalence = predictions.prevalence
    max_threshold = np.clip(max(np.quantile(predictions.risk, 0.99), 2 * prevalence), 0.05, 0.95)
    thresholds = np.linspace(0.002, max_threshold, 100)
    axes = figure.subplots()
    treat_all = curves.compute_net_benefit(y, np.ones(len(y)), thresholds, predictions.weights)
    axes.plot(thresholds, treat_all, "-.", c=GREY, label="Treat all")
    axes.axhline(0, ls=":", color=GREY, label="Treat none")
    axes.set(title="Decision curve", xlabel="Risk threshold", ylabel="Net benefit")
    axes.set(xlim=(0, thresholds[-1]), ylim=(-0.2 * prevalence, 1.1 * prevalence))
    figure.subplots_adjust(left=0.16)
    return axes, thresholds


@as_picture
def plot_decision_curve(figure: Figure, predictions: Predictions) -> None:
    """Plot the net benefit against the risk threshold, with its 95% band."""
    axes, thresholds = create_decision_axes(figure, predictions)
    benefit = curves.compute_net_benefit(
        predictions.outcome, predictions.risk, thresholds, predictions.weights
    )
    half_width = Z * curves.estimate_net_benefit_errors(predictions, thresholds)
    axes.plot(thresholds, benefit, color=BLUE, label="Model, 95% band")
    axes.fill_between(
        thresholds, benefit - half_width, benefit + half_width, color=BLUE, alpha=0.18, lw=0
    )
    axes.legend(loc="upper right")


def _iter_class_styles(by_class: ByClass) -> Iterator[tuple[str, Performance, dict[str, Any]]]:
    styles = product(("-", "--"), PALETTE)
    for (label, performance), (line, color) in zip(by_class.items(), styles, strict=False):
        yield truncate_label(label, 18), performance, {"ls": line, "color": color}


@as_picture
def plot_class_roc_curves(figure: Figure, name: str, by_class: ByClass) -> None:
    """Plot the one-vs-rest ROC curve of each class."""
    axes = figure.subplots()
    for label, performance, style in _iter_class_styles(by_class):
        area = format_interval(performance.scores["roc_auc"], ".2f")
        line = curves.compute_roc_curves(performance.averaged).mean(axis=0)
        draw_roc(axes, line, label=f"{label}: AUC {area}", **style)
        point = 1 - performance.scores["specificity"].value, performance.scores["recall"].value
        axes.plot(*point, "o", color=style["color"])
    axes.plot([0, 1], [0, 1], ":", color=GREY, label="Chance")
    axes.set(title=f"ROC: {truncate_label(name, 36)}", **ROC_AXES)
    axes.legend(loc="lower right")


@as_picture
def plot_class_calibration(figure: Figure, by_class: ByClass) -> None:
    """Plot the one-vs-rest calibration curve of each class."""
    axes = figure.subplots()
    for label, performance, style in _iter_class_styles(by_class):
        risks, smooth, *band = fit_calibration_curve(performance.predictions)
        axes.plot(risks, smooth, label=label, **style)
        axes.fill_between(risks, *band, color=style["color"], alpha=0.15, lw=0)
        bins = curves.compute_reliability_table(performance.predictions)
        axes.plot(bins["predicted"], bins["observed"], "o", color=style["color"], ms=3)
    axes.plot([0, 1], [0, 1], ":", color=GREY, label="Perfect")
    axes.set(
        title="Calibration", xlabel="Predicted risk", ylabel="Observed proportion", **UNIT_LIMITS
    )
    axes.legend(loc="upper left")
