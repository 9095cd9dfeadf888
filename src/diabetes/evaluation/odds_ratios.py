"""Odds ratios with confidence intervals, from unpenalised logistic regression.

A penalised coefficient is biased on purpose, so no interval around it has its stated coverage.
"""

import numpy as np
from scipy.special import expit

from diabetes.inference.cells import Array
from diabetes.stats.estimate import UNDEFINED, Estimate, Z
from diabetes.stats.logistic import LogisticLikelihood

EVENTS_PER_COEFFICIENT = 5  # Wald intervals fail below this (Vittinghoff and McCulloch 2007)
MAX_COEFFICIENTS = 200
MIN_PATIENTS = 50  # for a sandwich variance
# Both variances are of a standardised column's coefficient.
FLAT_PRIOR_VARIANCE = 1e6
MAX_IDENTIFIED_VARIANCE = 100.0  # more indicates collinearity or separation


def has_enough_events(y: Array, patients: Array, coefficient_count: int) -> bool:
    """Return whether Wald intervals hold for `coefficient_count`, counting each patient once."""
    minority_count = min(len(np.unique(patients[y == label])) for label in (0, 1))
    max_count = min(minority_count / EVENTS_PER_COEFFICIENT, MAX_COEFFICIENTS)
    return len(np.unique(patients)) >= MIN_PATIENTS and 0 < coefficient_count <= max_count


def estimate_odds_ratios(X: Array, y: Array, patients: Array) -> list[Estimate]:
    """Return the odds ratio of `y` for one unit of each column of `X`, with its Wald interval.

    The variance is cluster-robust if any id in `patients` has several rows. A column that is
    collinear with the others, or that separates the outcomes, gets `UNDEFINED`.
    """
    scale = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
    design = np.column_stack([(X - X.mean(axis=0)) / scale, np.ones(len(y))])
    prior_variances = np.full(design.shape[1], FLAT_PRIOR_VARIANCE)
    fit = LogisticLikelihood(design, y, np.ones(len(y))).maximize_posterior(
        prior_variances, np.zeros(design.shape[1]), 60, 1e-10
    )
    variances = fit.compute_variances()
    is_identified = variances < MAX_IDENTIFIED_VARIANCE
    patient_codes = np.unique(patients, return_inverse=True)[1]
    patient_count = patient_codes.max() + 1
    if patient_count < len(y):
        residuals = y - expit(design @ fit.coefficients)
        scores = np.array([np.bincount(patient_codes, residuals * column) for column in design.T])
        influence = fit.inverse_information @ scores
        variances = (influence**2).sum(axis=1) * patient_count / (patient_count - 1)
    log_odds = fit.coefficients[:, None] + np.outer(Z * np.sqrt(variances), [0, -1, 1])
    return [
        Estimate(*np.exp((log_odds[index] / scale[index]).clip(max=700)))  # avoids overflow
        if is_identified[index]
        else UNDEFINED
        for index in range(X.shape[1])
    ]
