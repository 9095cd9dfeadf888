"""Variances from influence values, and the patient counts on which they rest.

An `influences` argument has one row for each of some statistics of the same predictions' entries,
or is a single such row.
"""

import numpy as np

from diabetes.inference.cells import Array
from diabetes.stats.metrics import ALL_CELLS, FN, FP, TN, TP, BaseMetricInputs
from diabetes.stats.predictions import BasePredictions


def compute_influence(inputs: BaseMetricInputs, name: str) -> Array:
    """Return each row's influence on the metric `name`."""
    return inputs.metrics[name].compute_influence(inputs)


def compute_variance(predictions: BasePredictions, influence: Array) -> float:
    """Return the sampling variance of a statistic with this `influence`, for fixed models."""
    return float(predictions.sampling.compute_covariance(predictions, influence).item())


def compute_refit_covariance(predictions: BasePredictions, influences: Array) -> Array:
    """Return the covariance between folds that sampling their patients does not explain.

    It is a difference of two estimates, so a variance can be negative.
    """
    influences = np.atleast_2d(influences)
    fold_indices = predictions.get_fold_indices()
    row_count = np.count_nonzero(np.bincount(predictions.row))
    test_proportion = len(predictions) / len(fold_indices) / row_count
    if test_proportion >= 1:
        return np.zeros((len(influences),) * 2)
    sampling = predictions.sampling
    centered = sampling.center_within_classes(predictions, influences)
    fold_totals = np.array([centered[:, indices].sum(axis=1) for indices in fold_indices])
    between_folds = fold_totals.T @ fold_totals / (1 - test_proportion)
    within_folds = sum(
        sampling.compute_covariance(predictions.take(indices), centered[:, indices])
        for indices in fold_indices
    )
    return np.asarray((between_folds - within_folds) * len(fold_indices))


def count_patients(predictions: BasePredictions, cells: tuple[int, ...] = ()) -> int:
    """Count the patients in the confusion matrix's `cells`, or by default in the minority class."""
    if not cells:
        return min(
            count_patients(binary, class_cells)
            for binary in predictions.one_vs_rest
            for class_cells in ((TN, FP), (FN, TP))
        )
    patients = predictions.patient[_select_cells(predictions, cells)]
    return int(np.count_nonzero(np.bincount(patients)))


def compute_weight_ratio(predictions: BasePredictions, cells: tuple[int, ...]) -> float:
    """Return `SamplingDesign.compute_weight_ratio` for the confusion matrix's `cells`."""
    if not cells:
        return 1.0
    classes = {cell // 2 for cell in cells}
    mask = _select_cells(predictions, cells)
    return predictions.sampling.compute_weight_ratio(predictions, mask, classes)


def _select_cells(predictions: BasePredictions, cells: tuple[int, ...]) -> Array:
    """Return a mask of the entries in `cells`, which must be `ALL_CELLS` for multiclass ones."""
    if cells == ALL_CELLS:
        return np.ones(len(predictions), dtype=bool)
    is_selected = np.array([cell in cells for cell in ALL_CELLS])
    return np.asarray(is_selected[2 * predictions.outcome + predictions.decision])
