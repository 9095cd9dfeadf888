"""Sections on a model's performance: discrimination, calibration, net benefit and thresholds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from diabetes.inference.formatting import format_number, format_percent
from diabetes.inference.schema import BaseOutcome
from diabetes.reporting.blocks import Block, Figure, Section, Table, format_interval
from diabetes.reporting.plots import performance as plots
from diabetes.reporting.plots.performance import plot_confusion_matrix
from diabetes.stats.curves import compute_operating_points
from diabetes.stats.estimate import UNDEFINED, Estimates
from diabetes.stats.metrics import METRICS, Metric
from diabetes.stats.performance import BasePerformance, Performance
from diabetes.stats.predictions import Predictions

CALIBRATION_TITLES = {
    "observed_expected": "Observed/expected (ideal 1)",
    "calibration_intercept": "Intercept (ideal 0)",
    "calibration_slope": "Slope (ideal 1)",
}

# Two thresholds are reported as equal if their risks are within both tolerances.
ABSOLUTE_TOLERANCE = 0.005
RELATIVE_TOLERANCE = 0.1


def build_train_test_table(
    scores: Estimates, train: Mapping[str, float], metrics: Mapping[str, Metric] = METRICS
) -> Table:
    return Table(
        [
            {
                "Metric": metrics[name].title,
                "Test (95% interval)": format_interval(test),
                "Train": format_number(train[name]),
                "Gap": format_number(train[name] - test.value, "+.3f"),
            }
            for name, test in scores.items()
        ]
    )


def build_gap_figure(name: str, scores: Estimates, train: Mapping[str, float]) -> Figure:
    caption = "Train is scored on the real training rows, never on resampled ones."
    return Figure(plots.plot_train_test_gap(name, scores, train), caption, file="gap.png")


def build_estimates_table(
    sources: Mapping[str, Estimates], titles: Mapping[str, str], format_spec: str
) -> Table:
    """Tabulate the measures in `titles`, with a column for each of `sources`."""
    return Table(
        [
            {"Measure": title}
            | {
                header: format_interval(estimates.get(name, UNDEFINED), format_spec)
                for header, estimates in sources.items()
            }
            for name, title in titles.items()
        ]
    )


def build_confusion_table(predictions: Predictions, labels: tuple[str, ...]) -> Table:
    headers = [f"Predicted {label}" for label in labels]
    rows = [
        {"": f"Observed {label}"}
        | {header: f"{count:,.0f}" for header, count in zip(headers, counts, strict=True)}
        for label, counts in zip(labels, predictions.compute_confusion_matrix(), strict=True)
    ]
    notes = ["Mean of the repeats."] if predictions.repeats > 1 else []
    notes += _describe_weighting(predictions)
    return Table(rows, " ".join(notes))


def _describe_weighting(predictions: Predictions) -> list[str]:
    sentence = "The counts are for as many people from the population as the table has rows."
    return [sentence] if predictions.sampling.is_weighted else []


def build_scores_section(
    name: str, performance: Performance, outcome: BaseOutcome, table: Table, *extra: Figure
) -> Section:
    """Build the section with `table`, the confusion matrix, `extra`, and the ROC and PR curves."""
    predictions = performance.predictions
    scores = performance.scores
    matrix = Figure(
        plots.plot_confusion_matrix(name, predictions, outcome.class_names),
        " ".join(_describe_weighting(predictions))
        or "Confusion matrix at the threshold, with each row once.",
        file="confusion_matrix.png",
    )
    roc = Figure(
        plots.plot_roc_curve(name, performance.averaged, scores),
        "ROC curve: sensitivity against the false positive rate, over all thresholds.",
        file="roc_curve.png",
    )
    precision = Figure(
        plots.plot_precision_recall(name, performance.averaged, scores),
        "Precision-recall curve: positive predictive value against sensitivity.",
        file="pr_curve.png",
    )
    return Section("Performance", [table, matrix, *extra, roc, precision])


def describe_scope(performance: Performance) -> str:
    """Return the note that says what the calibration measures can show."""
    if performance.pools_sites:
        return "These are means over sites. The curves below treat all sites as one table."
    if performance.is_shuffled:
        return (
            "Under shuffled folds, a calibrated model's observed/expected is near 1 and its "
            "intercept near 0 by construction. Only another place or time can test them. The "
            "slope's interval is for the final model."
        )
    return ""


def build_calibration_section(performance: Performance, threshold_risk: float) -> Section:
    """Build the calibration table and plot, the risk distribution and the decision curve."""
    predictions = performance.predictions
    measures = {"As reported": performance.calibration}
    series = {"As reported": predictions}
    if performance.recalibrated:
        measures["Without calibrator"] = performance.uncalibrated
        series["Without calibrator"] = predictions.remove_calibration()
    blocks: list[Block] = [
        replace(
            build_estimates_table(measures, CALIBRATION_TITLES, ".2f"),
            note=describe_scope(performance),
        ),
        Figure(
            plots.plot_calibration(series, threshold_risk),
            "Observed against predicted risk, as a cubic spline and in groups of equal size.",
            file="calibration.png",
        ),
        Figure(
            plots.plot_risk_distribution(predictions, threshold_risk),
            "Predicted risk among cases and among the others.",
        ),
        Figure(
            plots.plot_decision_curve(predictions),
            "Decision curve. The model is of use where it is above treating all and treating none.",
            file="decision_curve.png",
        ),
    ]
    return Section("Calibration and clinical usefulness", blocks)


def describe_threshold(threshold_risk: float, fold_threshold_risks: Sequence[float] = ()) -> str:
    """State `threshold_risk`, and the range of `fold_threshold_risks` if they differ from it."""
    sentence = f"The model flags a risk of {format_percent(threshold_risk)} or more."
    tolerance = min(ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE * threshold_risk)
    if all(abs(risk - threshold_risk) <= tolerance for risk in fold_threshold_risks):
        return sentence
    limits = dict.fromkeys(
        format_percent(risk) for risk in (min(fold_threshold_risks), max(fold_threshold_risks))
    )
    return (
        f"{sentence} Each held-out fold was scored at the threshold of its own training fold "
        f"({' to '.join(limits)}), so the figures describe that rule rather than this one risk."
    )


def is_threshold_changed(performance: BasePerformance) -> bool:
    """Return whether any decision differs from that at the classifier's default threshold."""
    return bool(
        (performance.at_default_threshold.decision != performance.predictions.decision).any()
    )


def build_threshold_section(
    name: str, performance: Performance, outcome: BaseOutcome, threshold_risk: float
) -> Section:
    """Tabulate the operating points at `threshold_risk` and at alternative thresholds."""
    rows = [
        {
            "Risk of at least": format_percent(point.risk)
            + (" (the model's)" if point.risk == threshold_risk else ""),
            "Flagged": format_percent(point.flagged),
            "Sensitivity": format_percent(point.sensitivity),
            "Specificity": format_percent(point.specificity),
            "PPV": format_percent(point.ppv),
        }
        for point in compute_operating_points(performance.predictions, threshold_risk)
    ]
    note = (
        "Each threshold is applied to all the held-out risks. Choose one by the harms of a missed "
        "case and of a false alarm: one picked for its figures here will do worse elsewhere."
    )
    blocks: list[Block] = [Table(rows, note)]
    if is_threshold_changed(performance):
        png = plot_confusion_matrix(
            f"{name}, own cut", performance.at_default_threshold, outcome.class_names
        )
        caption = (
            "At the classifier's own cut-off, before calibration, as papers on resampling report."
        )
        blocks.append(Figure(png, caption, file="confusion_matrix_own_cut.png"))
    return Section("Other thresholds", blocks)
