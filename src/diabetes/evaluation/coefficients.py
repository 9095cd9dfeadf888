"""An additive model's equation in the original columns and units, with its odds ratios."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from diabetes.cohort.cohort import Cohort
from diabetes.evaluation.odds_ratios import estimate_odds_ratios, has_enough_events
from diabetes.inference.additive import AdditivePredictor, LabelTerm, NumberTerm
from diabetes.inference.cells import Array
from diabetes.inference.explain import get_calibrated_terms
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.model import RiskModel
from diabetes.inference.schema import RARE, Column
from diabetes.learners.points_selection import get_round_step
from diabetes.learners.splines import SplineLogistic
from diabetes.preprocessing.encoding import is_affine_preprocessor
from diabetes.preprocessing.factory import build_step
from diabetes.settings.method import Method
from diabetes.stats.estimate import UNDEFINED, Estimate

CoefficientKind = Literal["slope", "knot", "band", "label", "other", "missing"]


@dataclass(frozen=True)
class Coefficient:
    """The log-odds contribution of one value of a column or, for a slope, of one unit."""

    kind: CoefficientKind
    log_odds: float
    value: float = np.nan  # a knot, a band's start, a label's code, or a slope's step
    label: str = ""
    end: float = np.inf  # of a band
    is_reference: bool = False
    odds_ratio: float = np.nan  # against the column's reference level, or for a slope's step
    unpenalised: Estimate = UNDEFINED

    @property
    def description(self) -> str:
        value = f"{self.value:z.12g}"
        end = f"{self.end:z.12g}"
        if self.kind == "band":
            start = f"{value} to " if np.isfinite(self.value) else ""
            if np.isfinite(self.end):
                return f"{start}under {end}"
            return f"{value} or more" if start else "any value"
        return {
            "slope": "× its value",
            "knot": f"at {value}",
            "label": self.label,
            "other": "(any other label)",
            "missing": "(missing)",
        }[self.kind]


@dataclass(frozen=True)
class EquationTerm:
    """The coefficients of one column."""

    column: Column
    coefficients: Sequence[Coefficient]
    spread: float  # the standard deviation of its log-odds over the training rows


@dataclass(frozen=True)
class Equation:
    """The log-odds of an additive model, as an intercept plus one term for each column."""

    intercept: float
    items: Sequence[EquationTerm]
    per_point: float  # the log-odds of one point; 0 unless the model is a points score
    is_calibrated: bool  # False if an isotonic calibrator must be applied afterwards

    def to_points(self, coefficient: Coefficient) -> int:
        return round(coefficient.log_odds / self.per_point)

    def to_frame(self) -> pd.DataFrame:
        """Return the table of equation.csv."""
        rows = [{"column": "", "kind": "intercept", "value": "", "log_odds": self.intercept}]
        for term in self.items:
            for coefficient in term.coefficients:
                is_number = coefficient.kind in ("knot", "band") and np.isfinite(coefficient.value)
                rows.append(
                    {
                        "column": term.column.name,
                        "kind": coefficient.kind,
                        "value": coefficient.value if is_number else coefficient.label,
                        "log_odds": coefficient.log_odds,
                        "odds_ratio": coefficient.odds_ratio,
                        "per": coefficient.value if coefficient.kind == "slope" else np.nan,
                        "unpenalised": coefficient.unpenalised.value,
                        "ci_low": coefficient.unpenalised.low,
                        "ci_high": coefficient.unpenalised.high,
                    }
                )
        return pd.DataFrame(rows)


def build_equation(model: RiskModel, X: Array) -> Equation | None:
    """Return the equation of `model`, whose training rows are `X`; None unless it is additive."""
    if not isinstance(model.predictor, AdditivePredictor):
        return None
    calibrated = get_calibrated_terms(model)
    if calibrated is None and not model.binary_calibrator.knots:
        return None
    predictor = calibrated or model.predictor
    intercept = predictor.intercept
    equation_terms = []
    for column, term, values in zip(model.schema.columns, predictor.terms, X.T, strict=True):
        if isinstance(term, LabelTerm):
            coefficients = list(_iter_label_coefficients(column, term, values))
        else:
            coefficients = _list_number_coefficients(term, values)
        coefficients.append(Coefficient("missing", term.missing))
        if coefficients[0].kind == "slope":
            baseline = float(term(np.zeros(1))[0])
            coefficients[1] = replace(coefficients[1], log_odds=term.missing - baseline)
        else:
            baseline, coefficients = _subtract_reference(
                coefficients, column, use_minimum=bool(predictor.per_point)
            )
        if np.isnan(values).sum() < MIN_PATIENTS:  # the effect is imputed, not estimated
            coefficients[-1] = replace(coefficients[-1], odds_ratio=np.nan)
        intercept += baseline
        equation_terms.append(EquationTerm(column, coefficients, float(term(values).std())))
    return Equation(intercept, equation_terms, predictor.per_point, calibrated is not None)


def _list_number_coefficients(term: NumberTerm, training_values: Array) -> list[Coefficient]:
    knots = term.knots
    values = term.values
    if term.shape == "curve":
        return [Coefficient("knot", value, knot) for knot, value in zip(knots, values, strict=True)]
    if term.shape == "steps":
        bands = zip(values, [-np.inf, *knots[1:]], [*knots[1:], np.inf], strict=True)
        return [Coefficient("band", value, start, end=end) for value, start, end in bands]
    slope = (values[1] - values[0]) / (knots[1] - knots[0])
    observed = training_values[~np.isnan(training_values)]
    min_step = 1.0 if (observed % 1 == 0).all() else 0.0
    step = get_round_step(max(1.25 * observed.std() or 1, min_step))
    return [Coefficient("slope", slope, step, odds_ratio=float(np.exp(slope * step)))]


def _iter_label_coefficients(
    column: Column, term: LabelTerm, training_values: Array
) -> Iterator[Coefficient]:
    """Yield a coefficient for each label. Those under `MIN_PATIENTS` rows are pooled as `other`."""
    other = None
    for code, (label, value) in enumerate(zip(term.labels, term.values, strict=True)):
        if label == RARE or np.sum(training_values == code) < MIN_PATIENTS:
            other = Coefficient("other", value if column.kind == "binary" else term.other)
        else:
            yield Coefficient("label", value, code, label)
    if other:
        yield other


def _subtract_reference(
    coefficients: list[Coefficient], column: Column, use_minimum: bool
) -> tuple[float, list[Coefficient]]:
    """Return the reference level's log-odds, and `coefficients` as differences from it.

    The reference has the lowest log-odds if `use_minimum`, and is otherwise the nearest to the
    typical value of `column`.
    """
    distances = [
        coefficient.log_odds if use_minimum else abs(coefficient.value - (column.typical or 0))
        for coefficient in coefficients
    ]
    reference = coefficients[int(np.nan_to_num(distances, nan=np.inf).argmin())]
    baseline = reference.log_odds
    return baseline, [
        replace(
            coefficient,
            log_odds=coefficient.log_odds - baseline,
            is_reference=coefficient is reference,
            odds_ratio=float(np.exp(coefficient.log_odds - baseline)),
        )
        for coefficient in coefficients
    ]


class UnpenalisedFit(NamedTuple):
    """The result of refitting an equation's coefficients by ordinary logistic regression."""

    equation: Equation | None  # with `unpenalised` estimates; None if there were too few events
    complete_cases: Cohort
    coefficient_count: int


def is_prespecified_regression(method: Method) -> bool:
    """Return whether `method` fixes the model's form in advance, as valid intervals require."""
    return _get_classifier_type(method) is LogisticRegression and method.features.target is None


def find_nonadditive_step(method: Method) -> Literal["preprocess", "features"] | None:
    """Return the step that left a model without an equation; None if its classifier has none."""
    if _get_classifier_type(method) not in (LogisticRegression, SplineLogistic):
        return None
    preprocessor = build_step(method, "preprocess", {}) or "passthrough"
    return "features" if is_affine_preprocessor(preprocessor) else "preprocess"


def _get_classifier_type(method: Method) -> type:
    return type(build_step(method, "model", {}))


def fit_unpenalised(equation: Equation, cohort: Cohort) -> UnpenalisedFit:
    """Estimate the odds ratios of `equation`, with intervals, on the complete cases of `cohort`."""
    rows = cohort.take(np.flatnonzero(~np.isnan(cohort.X).any(axis=1)))
    estimated = [
        (index, coefficient)
        for index, term in enumerate(equation.items)
        for coefficient in term.coefficients
        if coefficient.kind != "missing" and not coefficient.is_reference
    ]
    if not has_enough_events(rows.y, rows.patients, len(estimated)):
        return UnpenalisedFit(None, rows, len(estimated))
    design = [
        _build_regressor(equation.items[index], coefficient, rows.X[:, index])
        for index, coefficient in estimated
    ]
    ratios = estimate_odds_ratios(np.column_stack(design), rows.y, rows.patients)
    ratio_by_id = {
        id(coefficient): ratio for (_, coefficient), ratio in zip(estimated, ratios, strict=True)
    }

    def add_ratio(coefficient: Coefficient) -> Coefficient:
        return replace(coefficient, unpenalised=ratio_by_id.get(id(coefficient), UNDEFINED))

    terms = [
        replace(term, coefficients=list(map(add_ratio, term.coefficients)))
        for term in equation.items
    ]
    return UnpenalisedFit(replace(equation, items=terms), rows, len(estimated))


def _build_regressor(term: EquationTerm, coefficient: Coefficient, values: Array) -> Array:
    if coefficient.kind == "slope":
        return values / coefficient.value
    if coefficient.kind == "label":
        return np.asarray(values == coefficient.value, dtype=float)
    return 1.0 - np.isin(values, [other.value for other in term.coefficients])
