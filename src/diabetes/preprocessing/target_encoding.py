"""Target encoding of categories that have too many labels for one-hot encoding.

Each label becomes the log-odds of its outcome rate relative to the overall rate, shrunk by
empirical Bayes. scikit-learn's `TargetEncoder` is not used because it does not pool rare labels,
and does not shrink a label whose rows all have one outcome: it would store those outcomes.
"""

from typing import Self

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin

from diabetes.inference.cells import Array
from diabetes.inference.input_validation import MIN_PATIENTS

CROSS_FIT_FOLDS = 10
MIN_PRIOR_STRENGTH = 2.0  # in rows
MAX_PRIOR_STRENGTH = 10_000.0
MISSING_INDEX = -2
UNKNOWN_INDEX = -1


class LabelEffectEncoder(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replaces each label code with the label's effect on a binary outcome.

    Training rows must be encoded with `cross_fit_effects`, as `transform` would give each row an
    effect that includes its own outcome.

    Attributes:
        effects_: For each column, the effect of each code, then of a missing and an unknown label.
    """

    def fit(self, X: Array, y: Array) -> Self:
        """Estimate the effects of the label codes in each column of `X` on the outcomes `y`."""
        self.n_features_in_ = X.shape[1]
        self.effects_ = [_estimate_effects(codes, y) for codes in X.T]
        return self

    def transform(self, X: Array) -> Array:
        """Replace each label code in `X` with its effect."""
        return np.column_stack(list(map(_look_up_effects, self.effects_, X.T, strict=True)))


def cross_fit_effects(X: Array, y: Array, patient_ids: Array, seed: int) -> Array:
    """Encode each row of `X` with effects that were estimated without its patient's rows."""
    patient_indices = np.unique(patient_ids, return_inverse=True)[1]
    permutation = np.random.default_rng(seed).permutation(patient_indices.max() + 1)
    folds = permutation[patient_indices] % CROSS_FIT_FOLDS
    encoded = np.zeros(X.shape)
    for fold in np.unique(folds):
        is_held_out = folds == fold
        encoder = LabelEffectEncoder().fit(X[~is_held_out], y[~is_held_out])
        encoded[is_held_out] = encoder.transform(X[is_held_out])
    return encoded


def _estimate_effects(codes: Array, y: Array) -> Array:
    """Return one column's `effects_`. Labels of under `MIN_PATIENTS` rows count as unknown."""
    size = int(np.nanmax(codes, initial=0)) + 3
    if not 0 < y.sum() < len(y):
        return np.zeros(size)
    indices = np.nan_to_num(codes, nan=MISSING_INDEX).astype(int) % size
    is_rare = np.bincount(indices, minlength=size) < MIN_PATIENTS
    indices[is_rare[indices]] = size + UNKNOWN_INDEX
    row_counts = np.bincount(indices, minlength=size)
    case_counts = np.bincount(indices, y, minlength=size)
    prevalence = y.mean()
    prior_strength = _estimate_prior_strength(case_counts, row_counts)
    rates = (case_counts + prior_strength * prevalence) / (row_counts + prior_strength)
    effects = np.where(row_counts >= MIN_PATIENTS, logit(rates) - logit(prevalence), 0.0)
    effects[is_rare] = effects[UNKNOWN_INDEX]
    return np.asarray(effects)


def _estimate_prior_strength(case_counts: Array, row_counts: Array) -> float:
    """Return alpha + beta of the labels' beta distribution, by the method of moments."""
    case_counts = case_counts[row_counts > 0]
    row_counts = row_counts[row_counts > 0]
    total = row_counts.sum()
    prevalence = case_counts.sum() / total
    squared_residuals = (case_counts - row_counts * prevalence) ** 2 / row_counts
    excess = squared_residuals.sum() / (prevalence * (1 - prevalence)) - (len(row_counts) - 1)
    if excess <= 0 or len(row_counts) == 1:  # no variance beyond binomial sampling error
        return MAX_PRIOR_STRENGTH
    correlation = excess / (total - np.sum(row_counts**2) / total - (len(row_counts) - 1))
    return float(np.clip(1 / correlation - 1, MIN_PRIOR_STRENGTH, MAX_PRIOR_STRENGTH))


def _look_up_effects(effects: Array, codes: Array) -> Array:
    indices = np.nan_to_num(codes, nan=MISSING_INDEX).astype(int)
    indices[indices >= len(effects) + MISSING_INDEX] = UNKNOWN_INDEX
    return np.asarray(effects[indices])
