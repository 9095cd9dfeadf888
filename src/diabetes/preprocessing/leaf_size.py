"""Privacy limits that base each leaf and knot of a model on at least `MIN_PATIENTS` patients."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin

from diabetes.cohort.privacy import compute_clip_bounds
from diabetes.inference.cells import Array
from diabetes.inference.input_validation import MIN_PATIENTS

LEAF_SIZE_PARAMS = ("min_samples_leaf", "min_child_samples")  # scikit-learn's and LightGBM's
# A fraction of the rows. A few very large groups must not reduce every tree to a stump.
MAX_LEAF_FRACTION = 0.05


def get_private_leaf_sizes(model: Any) -> dict[str, int]:
    """Return the leaf size parameters of `model` that are at least `MIN_PATIENTS`.

    A smaller size is an explicit user setting, so such a model is neither constrained nor pruned.
    """
    sizes = {name: getattr(model, name, None) for name in LEAF_SIZE_PARAMS}
    return {
        name: size for name, size in sizes.items() if isinstance(size, int) and size >= MIN_PATIENTS
    }


@dataclass(frozen=True)
class PatientLimits:
    """Patient-level privacy limits, converted to the row-level limits that an estimator accepts."""

    clip_bounds: Array  # the lower and the upper bound of each encoded column
    patient_row_counts: Array  # row counts, of shape (patients, classes)
    class_expansion: Array  # per class: row count after resampling / row count before

    @classmethod
    def from_rows(cls, X: Array, y: Array, patient_ids: Array) -> Self:
        """Compute the limits of encoded rows `X`, with binary outcomes `y`, by `patient_ids`."""
        _, indices = np.unique(patient_ids, return_inverse=True)
        row_counts = np.bincount(2 * indices + y, minlength=2 * indices.max() + 2).reshape(-1, 2)
        return cls(compute_clip_bounds(X, indices), row_counts, np.ones(2))

    def adjust_for_resampling(self, resampled_y: Array) -> Self:
        """Return the limits with row counts scaled by each class's growth in `resampled_y`."""
        expansion = np.bincount(resampled_y, minlength=2) / self.patient_row_counts.sum(axis=0)
        return replace(self, class_expansion=np.maximum(expansion, 1))

    @property
    def min_leaf_rows(self) -> int:
        """One row more than the `MIN_PATIENTS - 1` largest patients have, capped."""
        sizes = np.sort(self.patient_row_counts @ self.class_expansion)
        required_rows = math.ceil(sizes[1 - MIN_PATIENTS :].sum()) + 1
        max_rows = max(MIN_PATIENTS * sizes.mean(), MAX_LEAF_FRACTION * sizes.sum())
        return int(min(required_rows, math.ceil(max_rows)))

    def raise_leaf_size(self, model: Any) -> None:
        """Raise the leaf size of an unfitted tree model to `min_leaf_rows`."""
        for name, leaf_size in get_private_leaf_sizes(model).items():
            model.set_params(**{name: max(leaf_size, self.min_leaf_rows)})

    def clip_rows(self, X: Array, selector: Any) -> Array:
        """Clip the extreme patients' values in `X`, which has passed through any `selector`."""
        if selector is None:
            bounds = self.clip_bounds
        elif isinstance(selector, SelectorMixin):
            bounds = self.clip_bounds[:, selector.get_support()]
        else:  # projected columns have no per-patient bounds, so their tails are counted in rows
            tail_index = min(self.min_leaf_rows - 1, (len(X) - 1) // 2)
            bounds = np.sort(X, axis=0)[[tail_index, -1 - tail_index]]
        return np.asarray(np.clip(X, *bounds))
