"""A point estimate with its 95% confidence interval, and the textbook intervals."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

Z = float(ndtri(0.975))


class Estimate(NamedTuple):
    """A `value` with the limits of its 95% confidence interval."""

    value: float
    low: float
    high: float


Estimates = Mapping[str, Estimate]  # by measure name
UNDEFINED = Estimate(math.nan, math.nan, math.nan)


def tabulate_estimates(estimates: Estimates) -> pd.DataFrame:
    """Return one row for each of `estimates`, with the columns `test`, `ci_low` and `ci_high`."""
    return pd.DataFrame(estimates.values(), list(estimates), ["test", "ci_low", "ci_high"])


def get_t_quantile(degrees_of_freedom: int) -> float:
    """Return the 97.5% quantile of Student's t with `degrees_of_freedom`, or with at least 1."""
    return float(stdtrit(max(degrees_of_freedom, 1), 0.975))


def compute_wilson_interval(
    proportion: float, sample_size: float, quantile: float = Z
) -> tuple[float, float]:
    """Return Wilson's (1927) score interval for `proportion` in `sample_size` trials.

    `quantile` is the critical value. The tests compare the result with that of statsmodels, whose
    import would cost each worker 0.1 s.
    """
    if sample_size <= 0:
        return 0.0, 1.0
    shrinkage = quantile**2 / sample_size
    center = (proportion + shrinkage / 2) / (1 + shrinkage)
    radicand = proportion * (1 - proportion) * shrinkage + shrinkage**2 / 4
    half_width = np.sqrt(radicand) / (1 + shrinkage)
    # Rounding must not leave a proportion of exactly 0 or 1 outside its interval.
    return (
        float(np.clip(center - half_width, 0, proportion)),
        float(np.clip(center + half_width, proportion, 1)),
    )
