"""Calibration of raw scores to risks, and the decision threshold."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, logit

from .cells import Array
from .formatting import format_percent


class ModelOutput(NamedTuple):
    """A model's raw score, calibrated risk and predicted class for each row."""

    raw: Array
    risk: Array
    decision: Array  # the class index


LOGIT_EPSILON = 1e-4

EXACT_LOGIT_EPSILON = 1e-12  # for a logistic model, so that its calibrated log-odds are still a sum


def to_log_odds(probability: Array, epsilon: float = LOGIT_EPSILON) -> Array:
    """Return the logit of `probability` after rescaling it to [`epsilon`, 1 - `epsilon`].

    The result is finite at 0 and 1. Unlike clipping, rescaling preserves the ranking.
    """
    return np.asarray(logit(epsilon + (1 - 2 * epsilon) * probability))


class RiskCalibrator(Protocol):
    """A mapping from raw scores to risks, for any type of outcome."""

    @property
    def method(self) -> str:
        """One of "none", "sigmoid" and "isotonic"."""

    @property
    def margin(self) -> bool:
        """Whether raw scores are margins rather than probabilities."""

    def __call__(self, raw: Array) -> Array:
        """Return the risks, with the shape of `raw`."""


class DecisionRule(Protocol):
    """A mapping from raw scores and risks to a predicted class, for any type of outcome."""

    def __call__(self, raw: Array, risk: Array) -> Array:
        """Return each row's class index."""

    def as_risk(self, calibrator: RiskCalibrator) -> float:
        """Return the threshold on the risk scale of `calibrator`; NaN if the rule has none."""

    def describe(self, calibrator: RiskCalibrator) -> str:
        """Return a phrase for reports that states the rule."""


@dataclass(frozen=True)
class Calibrator:
    """The `RiskCalibrator` of a binary model.

    Attributes:
        method: "none", "sigmoid" or "isotonic".
        margin: Whether raw scores are margins rather than probabilities.
        slope: The sigmoid's slope on the margin or the log-odds.
        intercept: The sigmoid's intercept.
        knots: The raw scores between which an isotonic calibrator interpolates.
        risks: The risk at each of `knots`.
        epsilon: The `epsilon` of `to_log_odds` for raw probabilities.
    """

    method: str = "none"
    margin: bool = False
    slope: float = 1.0
    intercept: float = 0.0
    knots: tuple[float, ...] = ()
    risks: tuple[float, ...] = ()
    epsilon: float = LOGIT_EPSILON

    def __call__(self, raw: Array) -> Array:
        if self.method == "isotonic":
            return np.asarray(np.interp(raw, self.knots, self.risks))
        return raw if self.method == "none" else np.asarray(expit(self.compute_log_odds(raw)))

    def compute_log_odds(self, raw: Array) -> Array:
        """Return the calibrated log-odds of `raw`, finite even for a probability of 0 or 1."""
        if self.method == "isotonic":
            return to_log_odds(self(raw), EXACT_LOGIT_EPSILON)
        scores = raw if self.margin else to_log_odds(raw, self.epsilon)
        return np.asarray(self.slope * scores + self.intercept)

    def recalibrate(self, intercept: float, slope: float = 1.0) -> Calibrator:
        """Return a calibrator whose log-odds are `intercept` plus `slope` times this one's.

        An isotonic calibrator is transformed at its knots, and remains linear between them.
        """
        if (intercept, slope) == (0, 1):
            return self
        if self.method == "isotonic":
            risks = expit(intercept + slope * self.compute_log_odds(np.array(self.knots)))
            return replace(self, risks=tuple(risks.tolist()))
        intercept += slope * self.intercept
        return replace(self, method="sigmoid", intercept=intercept, slope=slope * self.slope)


@dataclass(frozen=True)
class DecisionThreshold:
    """A row is positive if its raw score, or its risk if `on_risk`, is at least `value`."""

    value: float
    on_risk: bool = False

    def __call__(self, raw: Array, risk: Array) -> Array:
        return ((risk if self.on_risk else raw) >= self.value).astype(int)

    def as_risk(self, calibrator: RiskCalibrator) -> float:
        """Return the threshold on the risk scale of `calibrator`."""
        return self.value if self.on_risk else float(calibrator(np.array([self.value]))[0])

    def describe(self, calibrator: RiskCalibrator) -> str:
        """Return a phrase for reports that states the decision rule."""
        return f"a prediction at a risk of {format_percent(self.as_risk(calibrator))}"


def get_default_threshold(margin: bool) -> DecisionThreshold:
    """Return the classifier's default rule: a score above 0 if `margin`, else above 0.5."""
    return DecisionThreshold(np.finfo(float).tiny.item() if margin else float(np.nextafter(0.5, 1)))
