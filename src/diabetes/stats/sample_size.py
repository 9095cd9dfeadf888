"""Sample sizes to develop a model (Riley et al. 2020) and to validate it (Riley et al. 2021)."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import entr, logit, ndtri

from diabetes.stats.estimate import Estimate, Estimates

MIN_SHRINKAGE = 0.9
MAX_OPTIMISM = 0.05  # in Nagelkerke's R²
MAX_RISK_ERROR = 0.05  # the half-width of the overall risk's interval
DEFAULT_NAGELKERKE_R_SQUARED = 0.15  # Riley et al. advise it in the absence of other information
# The required size is infinite at chance. A lower ROC AUC is therefore replaced by this one.
MIN_ROC_AUC = 0.55
VALIDATION_WIDTHS = {"roc_auc": 0.1, "observed_expected": 0.2, "calibration_slope": 0.2}


@dataclass(frozen=True)
class RequiredSampleSize:
    """The number of patients that each of Riley's criteria requires."""

    shrinkage: int
    optimism: int
    overall_risk: int

    @classmethod
    def from_r_squared(cls, parameter_count: int, prevalence: float, r_squared: float) -> Self:
        """Apply the criteria to a model whose expected Cox-Snell R² is `r_squared`."""

        def count_required_patients(shrinkage: float) -> int:
            denominator = (shrinkage - 1) * math.log1p(-r_squared / shrinkage)
            return math.ceil(parameter_count / denominator)

        max_optimism = MAX_OPTIMISM * compute_max_r_squared(prevalence)
        return cls(
            shrinkage=count_required_patients(MIN_SHRINKAGE),
            optimism=count_required_patients(r_squared / (r_squared + max_optimism)),
            overall_risk=math.ceil((1.96 / MAX_RISK_ERROR) ** 2 * prevalence * (1 - prevalence)),
        )

    @property
    def maximum(self) -> int:
        return max(self.shrinkage, self.optimism, self.overall_risk)


@dataclass(frozen=True)
class SampleSize:
    """The size of a development sample, and the size that its model requires."""

    patient_count: int
    prevalence: float
    parameter_count: int
    roc_auc: Estimate

    @property
    def default_requirement(self) -> RequiredSampleSize:
        """The requirement at `DEFAULT_NAGELKERKE_R_SQUARED`."""
        r_squared = DEFAULT_NAGELKERKE_R_SQUARED * compute_max_r_squared(self.prevalence)
        return RequiredSampleSize.from_r_squared(self.parameter_count, self.prevalence, r_squared)

    @property
    def assumed_roc_auc(self) -> float:
        return max(MIN_ROC_AUC, self.roc_auc.value)

    @property
    def measured_requirement(self) -> RequiredSampleSize:
        """The requirement at `assumed_roc_auc`."""
        r_squared = convert_auc_to_r_squared(self.assumed_roc_auc, self.prevalence)
        return RequiredSampleSize.from_r_squared(self.parameter_count, self.prevalence, r_squared)

    @property
    def required_count(self) -> int:
        """The number of patients that meets every criterion at `assumed_roc_auc`."""
        return self.measured_requirement.maximum

    @property
    def is_sufficient(self) -> bool:
        return self.patient_count >= self.required_count


def compute_max_r_squared(prevalence: float) -> float:
    """Return the Cox-Snell R² of a perfect model of an outcome with this `prevalence`."""
    return float(-np.expm1(-2 * (entr(prevalence) + entr(1 - prevalence))))


def convert_auc_to_r_squared(roc_auc: float, prevalence: float) -> float:
    """Return the Cox-Snell R² of binormal scores with this `roc_auc` (Riley et al. 2021)."""
    separation = np.sqrt(2) * ndtri(min(roc_auc, 1 - 1e-9))
    nodes, weights = hermegauss(80)
    log_odds = logit(prevalence) + separation * nodes
    non_case_losses = np.logaddexp(0, log_odds - separation**2 / 2)
    case_losses = np.logaddexp(0, -log_odds - separation**2 / 2)
    losses = (1 - prevalence) * non_case_losses + prevalence * case_losses
    null_loss = entr(prevalence) + entr(1 - prevalence)
    return float(-np.expm1(-2 * (null_loss - np.average(losses, weights=weights))))


def compute_validation_sample_sizes(estimates: Estimates, patient_count: int) -> dict[str, float]:
    """Return the number of patients that would give each interval its `VALIDATION_WIDTHS` entry.

    `estimates` come from `patient_count` patients, and a width falls with the square root of that.
    """
    sizes = {}
    for name, target_width in VALIDATION_WIDTHS.items():
        width = estimates[name].high - estimates[name].low
        sizes[name] = float(np.ceil(patient_count * (width / target_width) ** 2))
    return sizes
