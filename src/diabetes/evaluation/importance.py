"""Permutation importance on held-out rows, by original column."""

import numpy as np

from diabetes.cohort.cohort import Cohort
from diabetes.designs.folds import draw_subsample_mask
from diabetes.inference.cells import Array
from diabetes.inference.decision import ModelOutput
from diabetes.inference.model import BATCH_ROWS, RiskModel

MAX_ROWS = 2_000
MAX_CELLS = 5_000_000  # in one batch of permuted matrices


def compute_permutation_importance(model: RiskModel, test: Cohort, seed: int) -> Array:
    """Return the decrease in the ROC AUC of `model` when each column of `test` is permuted.

    A `test` with more than `MAX_ROWS` rows is subsampled, unless that would lose a class.
    """
    if len(test) > MAX_ROWS:
        sample = test.take(draw_subsample_mask(test, MAX_ROWS / len(test), seed))
        test = sample if sample.count_classes().all() else test
    rng = np.random.default_rng(seed)

    def permute_column(column_index: int | None) -> Array:
        X = test.X.copy()
        if column_index is not None:
            X[:, column_index] = rng.permutation(X[:, column_index])
        return X

    # The permuted matrices are scored in batches, because call overhead dominates small ones.
    column_indices = [None, *range(test.X.shape[1])]  # None gives the baseline
    batch_size = max(1, min(BATCH_ROWS // len(test), MAX_CELLS // test.X.size))
    roc_aucs = []
    for start in range(0, len(column_indices), batch_size):
        batch = column_indices[start : start + batch_size]
        output = model.score(np.vstack([permute_column(index) for index in batch]))
        for arrays in zip(*(np.split(array, len(batch)) for array in output), strict=True):
            roc_aucs.append(test.outcome_type.compute_roc_auc(test.y, ModelOutput(*arrays)))
    return np.asarray(roc_aucs[0] - np.array(roc_aucs[1:]))
