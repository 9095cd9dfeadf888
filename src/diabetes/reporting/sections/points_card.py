"""The card of a points score: the points of each item's answers, and the risk of each total."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from diabetes.evaluation.coefficients import Equation, EquationTerm
from diabetes.inference.additive import AdditivePredictor
from diabetes.inference.cells import Array
from diabetes.inference.formatting import format_percent
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.model import RiskModel
from diabetes.reporting.blocks import Table

MAX_LABELS_PER_ANSWER = 4


class Total(NamedTuple):
    """A possible total of points, with its risk and decision."""

    points: int
    risk: float
    is_flagged: bool
    is_extrapolated: bool  # fewer than MIN_PATIENTS training rows are this extreme

    @property
    def percent(self) -> str:
        if not 0.0005 <= self.risk < 0.9995:
            return "<0.1%" if self.risk < 0.5 else ">99.9%"
        return format_percent(self.risk)


@dataclass(frozen=True)
class PointsCard:
    equation: Equation
    totals: list[Total]

    def list_answers(self, item: EquationTerm) -> list[tuple[str, int]]:
        """Return the answers of `item` with their points. Labels with equal points are merged."""
        *coefficients, _ = item.coefficients
        if item.column.kind == "number":
            return [
                (coefficient.description, self.equation.to_points(coefficient))
                for coefficient in coefficients
            ]
        labels_by_points = defaultdict(list)
        display_labels = {"0": "no (0)", "1": "yes (1)"} if item.column.labels == ["0", "1"] else {}
        for coefficient in coefficients:
            labels_by_points[self.equation.to_points(coefficient)].append(
                display_labels.get(coefficient.description, coefficient.description)
            )
        if coefficients[-1].kind == "other":
            default_points = self.equation.to_points(coefficients[-1])
        else:
            default_points = max(labels_by_points, key=lambda points: len(labels_by_points[points]))
        if len(labels_by_points[default_points]) > MAX_LABELS_PER_ANSWER:
            del labels_by_points[default_points]
            labels_by_points[default_points] = ["any other"]
        return [("; ".join(labels), points) for points, labels in labels_by_points.items()]

    def get_missing_points(self, item: EquationTerm) -> int:
        return self.equation.to_points(item.coefficients[-1])

    @property
    def rule(self) -> str:
        flagged = [total.points for total in self.totals if total.is_flagged]
        return f"A total of {flagged[0]} or more is flagged." if flagged else "No total is flagged."

    def to_table(self) -> Table:
        rows = [
            {
                "Total points": f"{total.points}{'*' if total.is_extrapolated else ''}",
                "Risk": total.percent,
            }
            for total in self.totals
        ]
        return Table(rows, f"{self.rule} {self.footnote}".strip(), title="Risk by points")

    @property
    def footnote(self) -> str:
        if not any(total.is_extrapolated for total in self.totals):
            return ""
        return f"* Fewer than {MIN_PATIENTS} training rows went this far; the risk is extrapolated."

    def to_frame(self) -> pd.DataFrame:
        """Return the rows of points.csv: the answers, followed by the totals."""
        answers = [
            {"kind": "answer", "column": item.column.name, "answer": coefficient.description}
            | {"points": self.equation.to_points(coefficient)}
            for item in self.equation.items
            for coefficient in item.coefficients
        ]
        totals = [
            {
                "kind": "total",
                "points": total.points,
                "risk": total.risk,
                "flagged": total.is_flagged,
            }
            for total in self.totals
        ]
        return pd.DataFrame([*answers, *totals])


def build_points_card(model: RiskModel, equation: Equation, X: Array) -> PointsCard | None:
    """Build the card of a points score from its training rows `X`. Other models give None."""
    if not isinstance(score := model.predictor, AdditivePredictor) or not score.per_point:
        return None
    reachable_totals = {0}
    for item in equation.items:
        reachable_totals = {
            total + equation.to_points(coefficient)
            for total in reachable_totals
            for coefficient in item.coefficients
        }
    offset = sum(
        float(term(np.full(1, np.nan))[0])
        - score.per_point * equation.to_points(item.coefficients[-1])
        for term, item in zip(score.terms, equation.items, strict=True)
    )
    points = np.array(sorted(reachable_totals))
    log_odds = score.intercept + offset + score.per_point * points
    training_log_odds = np.sort(score.compute_log_odds(X))
    is_extrapolated = (log_odds < training_log_odds[MIN_PATIENTS - 1]) | (
        log_odds > training_log_odds[-MIN_PATIENTS]
    )
    _, risks, flagged = model.calibrate_and_classify(expit(log_odds))
    columns = (points, risks, flagged == 1, is_extrapolated)
    return PointsCard(
        equation, list(map(Total, *(column.tolist() for column in columns), strict=True))
    )
