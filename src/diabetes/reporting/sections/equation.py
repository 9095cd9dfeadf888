"""The equation section of a report, and the equation files of trained and updated models."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from diabetes.cohort.cohort import Cohort
from diabetes.evaluation.coefficients import (
    Coefficient,
    Equation,
    EquationTerm,
    build_equation,
    find_nonadditive_step,
    fit_unpenalised,
    is_prespecified_regression,
)
from diabetes.evaluation.results import Evaluation
from diabetes.inference.additive import AdditivePredictor
from diabetes.inference.cells import Array
from diabetes.inference.decision import Calibrator
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.model import RiskModel
from diabetes.reporting.blocks import Block, Section, Table, format_interval
from diabetes.reporting.renderers import html, spreadsheet
from diabetes.reporting.sections.points_card import PointsCard, build_points_card

MAX_LINES = 300  # in the report
INSTRUCTIONS_BY_KIND = {
    "slope": "Multiply each number by its log-odds; for a missing one, add its (missing) line.",
    "knot": "For a number between two lines, interpolate straight between them; beyond the first "
    "or the last, use that line.",
}


class EquationReport(NamedTuple):
    section: Section
    files: dict[str, bytes]  # by artifact name


def build_equation_report(name: str, result: Evaluation) -> EquationReport:
    """Build the equation section and files of run `name`. A non-additive model has no files."""
    model = result.model
    cohort = result.model_cohort
    method = result.plan.method
    if (equation := build_equation(model, cohort.X)) is None:
        return EquationReport(Section("No equation", explain_missing_equation(result)), {})
    interval_note = "There are no intervals, as the same rows chose the model's form."
    if is_prespecified_regression(method):
        equation, interval_note = _add_odds_ratio_intervals(equation, cohort)
    blocks: list[Block] = [
        _describe_equation_use(equation, result),
        _build_coefficient_table(equation, interval_note),
    ]
    if not equation.is_calibrated:
        blocks.append(_build_isotonic_table(model.binary_calibrator))
    card = build_points_card(model, equation, cohort.X)
    files = render_equation_files(equation, model.binary_calibrator, card)
    if card:
        blocks.append(card.to_table())
        files["card.html"] = _render_card_page(name, card, result)
    return EquationReport(Section("Equation", blocks), files)


def render_equation_files(
    equation: Equation, calibrator: Calibrator, card: PointsCard | None
) -> dict[str, bytes]:
    """Return equation.csv and, where they apply, equation_calibration.csv and points.csv."""
    frames = {"equation.csv": equation.to_frame()}
    if not equation.is_calibrated:
        steps = {"raw_score": calibrator.knots, "risk": calibrator.risks}
        frames["equation_calibration.csv"] = pd.DataFrame(steps)
    if card:
        frames["points.csv"] = card.to_frame()
    return {name: spreadsheet.render_csv(frame) for name, frame in frames.items()}


def explain_missing_equation(result: Evaluation) -> list[str]:
    """Return a sentence if a preprocessing or feature step makes the model non-additive."""
    method = result.plan.method
    group = find_nonadditive_step(method)
    if group is None or isinstance(result.model.predictor, AdditivePredictor):
        return []
    step = f"{group}={method.steps[group].name}"
    alternative = "features=all" if group == "features" else "preprocess=standard"
    return [
        f"This model has no equation and no calculator: {step} does more than fill and scale each "
        f"column by itself, so a column's effect cannot be written down alone. Use {alternative}."
    ]


def _describe_case(result: Evaluation) -> str:
    outcome = result.model.schema.outcome
    case = outcome.class_names[1]
    return case if case.startswith(outcome.name) else f"{outcome.name} {case}"


def _add_odds_ratio_intervals(equation: Equation, cohort: Cohort) -> tuple[Equation, str]:
    """Return `equation` with intervals if `cohort` supports them, and a note on their method."""
    fitted, complete_cases, coefficient_count = fit_unpenalised(equation, cohort)
    sample = (
        f"{len(complete_cases):,} rows with no missing value ({complete_cases.y.sum():,} cases)"
    )
    if fitted is None:
        return equation, (
            f"There are no intervals, as the {sample} do not support an unpenalised regression "
            f"with {coefficient_count:,} coefficients."
        )
    robust_clause = (
        ", made robust to a patient's repeated rows" if complete_cases.is_grouped else ""
    )
    return fitted, (
        "A penalised estimate has no valid interval, so the last column is from an ordinary "
        f"logistic regression on the {sample}, without resampling. It has Wald "
        f"intervals{robust_clause}. It is not the model that was validated."
    )


def _describe_equation_use(equation: Equation, result: Evaluation) -> str:
    kinds = {coefficient.kind for item in equation.items for coefficient in item.coefficients}
    risk = f"the risk ({_describe_case(result)})"
    sentences = ["Add the intercept and one line's log-odds for each column."]
    sentences += [text for kind, text in INSTRUCTIONS_BY_KIND.items() if kind in kinds]
    if equation.is_calibrated:
        sentences.append(
            f"Then {risk} is 1 / (1 + exp(−sum)). Scaling and any calibration are included."
        )
    else:
        sentences.append(
            f"Then the raw score is 1 / (1 + exp(−sum)), and the next table gives {risk}."
        )
    if equation.per_point:
        sentences.append(
            "Or add up the points, and look the total up in the last table; card.html has both on "
            "one page."
        )
    return " ".join(sentences)


def _build_coefficient_table(equation: Equation, interval_note: str) -> Table:
    """Tabulate the coefficients, keeping the strongest columns that fit in `MAX_LINES`."""
    items = equation.items
    lengths = [len(item.coefficients) for item in equation.items]
    note = (
        "Odds ratios hold the other columns fixed. They are penalised"
        f"{'' if equation.is_calibrated else ', precede calibration'}, and describe associations, "
        f"not causes. {interval_note}"
    )
    if sum(lengths) > MAX_LINES:
        order = np.argsort([-item.spread for item in items], kind="stable")
        displayed_indices = order[np.cumsum(np.take(lengths, order)) <= MAX_LINES]
        items = [items[index] for index in sorted(displayed_indices)]
        note = (
            f"These are only the {len(items)} strongest of {len(lengths):,} columns: compute risks "
            f"from equation.csv, which has all. {note}"
        )
    digits = 4 if equation.is_calibrated else 8  # an isotonic table can be very steep
    rows = [
        _format_coefficient_row(equation, item, coefficient, digits)
        for item in items
        for coefficient in item.coefficients
    ]
    intercept_row = {
        "Column": "Intercept",
        "Value": "",
        "Log-odds": f"{equation.intercept:z.{digits}f}",
    }
    all_rows = [intercept_row, *rows]
    candidate_headers = rows[0] if rows else intercept_row
    headers = [header for header in candidate_headers if any(row.get(header) for row in all_rows)]
    return Table([{header: row.get(header, "") for header in headers} for row in all_rows], note, 2)


def _build_isotonic_table(calibrator: Calibrator) -> Table:
    """Tabulate the isotonic calibration curve from raw score to risk."""
    steps = zip(calibrator.knots, calibrator.risks, strict=True)
    rows = [{"Raw score": f"{raw:.10g}", "Risk": f"{risk:.6f}"} for raw, risk in steps]
    note = "Interpolate straight between two lines; beyond the first or the last, use that line."
    return Table(rows, note, 0)


def _format_coefficient_row(
    equation: Equation, item: EquationTerm, coefficient: Coefficient, digits: int
) -> dict[str, str]:
    ratio = "" if math.isnan(coefficient.odds_ratio) else _format_odds_ratio(coefficient.odds_ratio)
    if coefficient.kind == "slope":  # the rounding error is multiplied by the predictor's value
        digits += max(math.ceil(math.log10(max(abs(item.column.low), abs(item.column.high)))), 0)
        ratio += f" per {coefficient.value:.12g}"
    value, low, high = coefficient.unpenalised
    unpenalised = ""
    if not math.isnan(value):
        unpenalised = (
            f"{_format_odds_ratio(value)} ({_format_odds_ratio(low)} to {_format_odds_ratio(high)})"
        )
    return {
        "Column": item.column.title if coefficient is item.coefficients[0] else "",
        "Value": coefficient.description,
        "Points": str(equation.to_points(coefficient)) if equation.per_point else "",
        "Log-odds": f"{coefficient.log_odds:z.{digits}f}",
        "Odds ratio": "reference" if coefficient.is_reference else ratio,
        "Unpenalised (95% interval)": unpenalised,
    }


def _format_odds_ratio(value: float) -> str:
    return f"{value:.2f}" if 0.095 <= value < 1000 else f"{value:.2g}"


def _render_card_page(name: str, card: PointsCard, result: Evaluation) -> bytes:
    cohort = result.plan.cohort
    scores = result.performance.scores
    evidence = (
        f"Made from {len(cohort):,} rows with {cohort.y.sum():,} cases. In "
        f"{result.plan.design.describe()}, cards made in this way had a ROC AUC of "
        f"{format_interval(scores['roc_auc'])}, flagged {scores['recall'].value:.0%} of cases and "
        f"cleared {scores['specificity'].value:.0%} of the others. Check it in your own patients "
        "first."
    )
    return html.render_template(
        "card.html",
        title=f"Risk score: {_describe_case(result)}",
        name=name,
        card=card,
        evidence=evidence,
        cautions=result.cautions,
    )


def render_updated_equation_files(model: RiskModel, X: Array) -> dict[str, bytes]:
    """Return the equation files of an updated `model`, if it has an equation.

    `X` holds the rows of the update, since the training rows are no longer available.
    """
    if (equation := build_equation(model, _pad_with_all_labels(model, X))) is None:
        return {}
    return render_equation_files(
        equation, model.binary_calibrator, build_points_card(model, equation, X)
    )


def _pad_with_all_labels(model: RiskModel, X: Array) -> Array:
    """Return a matrix with every label and training range limit, even if `X` lacks them."""
    columns = model.schema.columns
    row_count = max(len(X), *(MIN_PATIENTS * len(column.levels) for column in columns))
    padded_columns = []
    for column, values in zip(columns, X.T, strict=True):
        if column.levels:
            padded_columns.append(np.resize(np.arange(len(column.levels)), row_count))
        else:
            padded_columns.append(np.resize(np.r_[column.low, column.high, values], row_count))
    return np.column_stack(padded_columns).astype(float)
