"""Search for small column subsets that predict the outcome, with fast cross-validated models.

The search uses a class-balanced sample that does not depend on the table's row order.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
lazy from sklearn.tree import DecisionTreeRegressor

from diabetes.cohort.cohort import Cohort
from diabetes.inference.cells import Array
from diabetes.inference.schema import Column
from diabetes.stats.logistic import LogisticLikelihood
from diabetes.stats.metrics import MetricInputs

FOLD_COUNT = 5
RIDGE_VARIANCE = 10.0  # the prior variance of a standardized column's coefficient

SHORTLIST_SIZE = 4  # columns from each screening method


@dataclass(frozen=True)
class ScreeningSample:
    """A subsample of each class, with folds that are grouped by patient."""

    X: Array
    y: Array  # true for a case
    weights: Array  # sum to 1 over a patient's rows of one class
    folds: Array
    columns: tuple[Column, ...]

    @classmethod
    def from_cohort(cls, cohort: Cohort, max_rows_per_class: int) -> Self:
        order = np.argsort(hash_rows(cohort.X), kind="stable")
        rows = np.concatenate(
            [
                subsample_evenly(order[cohort.y[order] == label], max_rows_per_class)
                for label in (0, 1)
            ]
        )
        y = cohort.y[rows] == 1
        patients = pd.factorize(cohort.patients[rows])[0]
        strata = 2 * patients + y
        weights = 1 / np.bincount(strata)[strata]
        X = np.asfortranarray(cohort.X[rows])
        return cls(X, y, weights, patients % FOLD_COUNT, cohort.schema.columns)

    def encode_column(self, column_index: int, train_mask: Array) -> Array:
        """Return a column as numbers. Categories are target-encoded on the rows of `train_mask`."""
        if self.columns[column_index].kind != "category":
            return self.X[:, column_index]
        codes = pd.factorize(self.X[:, column_index], use_na_sentinel=False)[0]
        weights = self.weights * train_mask
        case_weights = np.bincount(codes, weights * self.y)
        total_weights = np.bincount(codes, weights)
        return np.asarray(
            (
                (case_weights + case_weights.sum() / max(total_weights.sum(), 1))
                / (total_weights + 1)
            )[codes]
        )


def hash_rows(X: Array) -> Array:
    """Return a 64-bit hash of each row of `X`."""
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(X, copy=False), index=False))


def subsample_evenly(rows: Array, max_count: int) -> Array:
    """Return up to `max_count` evenly spaced elements of `rows`."""
    positions = np.linspace(0, len(rows) - 1, min(max_count, len(rows))).round().astype(int)
    return np.asarray(rows[positions])


@dataclass(frozen=True)
class ColumnSet:
    """A subset of columns with its cross-validated ROC AUC."""

    column_indices: tuple[int, ...]
    roc_auc: float


def find_best_subsets(
    sample: ScreeningSample, column_indices: Iterable[int], min_roc_auc: float
) -> list[ColumnSet]:
    """Return the best subset of `column_indices` found for each size, smallest first.

    The search is backward elimination from a shortlist, and stops after the first subset that
    scores below `min_roc_auc`. Forward selection would miss columns that are only jointly
    predictive.
    """
    shortlist = _shortlist_columns(sample, np.array(list(column_indices), dtype=int))
    if not shortlist or min(len(set(sample.folds[sample.y == label])) for label in (0, 1)) < 2:
        return []
    evaluate_subset = _SubsetEvaluator(sample, shortlist)
    subsets = [evaluate_subset(shortlist)]
    while len(selected := subsets[-1].column_indices) > 1 and subsets[-1].roc_auc >= min_roc_auc:
        smaller = (
            evaluate_subset(selected[:position] + selected[position + 1 :])
            for position in range(len(selected))
        )
        subsets.append(max(smaller, key=lambda subset: subset.roc_auc))
    return subsets[::-1]


def _shortlist_columns(sample: ScreeningSample, column_indices: Array) -> tuple[int, ...]:
    """Return the top columns of a tree and a linear model, and the strongest interacting pair."""
    if len(column_indices) <= SHORTLIST_SIZE:
        return tuple(column_indices.tolist())
    X = np.column_stack(
        [
            sample.encode_column(column_index, sample.folds % 2 == 0)
            for column_index in column_indices
        ]
    )
    if any(sample.columns[column_index].kind == "category" for column_index in column_indices):
        swapped = np.column_stack(
            [
                sample.encode_column(column_index, sample.folds % 2 == 1)
                for column_index in column_indices
            ]
        )
        X = np.where(sample.folds[:, None] % 2 == 0, swapped, X)  # out-of-fold target encoding
    X = _standardize_columns(X)
    target = sample.y - sample.y.mean()
    signs = np.where(X > 0, 1, -1).astype(np.float32)
    signs -= signs.mean(axis=0)
    interactions = np.abs(np.triu((signs.T * target.astype(np.float32)) @ signs, 1))
    pair = np.array(np.unravel_index(interactions.argmax(), interactions.shape))
    tree_indices = _find_largest_indices(
        _fit_tree(X, sample.y).feature_importances_, SHORTLIST_SIZE
    )
    correlated = _find_largest_indices(X.T @ target, 50)
    linear_indices = correlated[
        _find_largest_indices(_fit_logistic(X[:, correlated], sample.y)[1:], SHORTLIST_SIZE)
    ]
    return tuple(
        column_indices[np.unique(np.concatenate([tree_indices, linear_indices, pair]))].tolist()
    )


class _SubsetEvaluator:
    """Scores a subset by the better of a logistic regression and a small tree, cross-validated."""

    def __init__(self, sample: ScreeningSample, column_indices: tuple[int, ...]) -> None:
        self.sample = sample
        self.column_indices = column_indices
        self.encoded_folds = [
            (
                train,
                _standardize_columns(
                    np.column_stack(
                        [sample.encode_column(index, train) for index in column_indices]
                    )
                ),
            )
            for train in (sample.folds != fold for fold in range(FOLD_COUNT))
            if not train.all()
        ]

    def __call__(self, column_indices: tuple[int, ...]) -> ColumnSet:
        y = self.sample.y
        positions = [self.column_indices.index(column_index) for column_index in column_indices]
        tree_risk, linear_risk = np.zeros((2, len(y)))
        for train, encoded in self.encoded_folds:
            X = encoded[:, positions]
            tree_risk[~train] = _fit_tree(X[train], y[train]).predict(X[~train], check_input=False)
            coefficients = _fit_logistic(X[train], y[train])
            linear_risk[~train] = expit(coefficients[0] + X[~train] @ coefficients[1:])
        weights = self.sample.weights[:, None]
        risks = (linear_risk, tree_risk + linear_risk / 2)  # the linear model breaks ties in a leaf
        return ColumnSet(
            column_indices,
            max(float(MetricInputs(y, risk, y, weights).roc_auc()[0]) for risk in risks),
        )


def _standardize_columns(X: Array) -> Array:
    """Scale the columns of `X` to mean 0 and standard deviation 1, with mean imputation."""
    is_observed = ~np.isnan(X)
    centred = np.where(
        is_observed, X - np.nansum(X, axis=0) / is_observed.sum(axis=0).clip(min=1), 0
    )
    return np.asarray(centred / (centred.std(axis=0) + 1e-12), dtype=np.float32)


def _find_largest_indices(weights: Array, count: int) -> Array:
    return np.argsort(-np.abs(weights), kind="stable")[:count]


def _fit_tree(X: Array, y: Array) -> Any:
    tree = DecisionTreeRegressor(max_leaf_nodes=12, max_depth=6, random_state=0)
    return tree.fit(X, y.astype(float), check_input=False)


def _fit_logistic(X: Array, y: Array) -> Array:
    """Return the intercept and slopes of a ridge regression, in at most 7 Newton steps."""
    ones = np.ones(len(X))
    likelihood = LogisticLikelihood(np.vstack([ones, X.T]).T, y.astype(float), ones)
    start = np.zeros(X.shape[1] + 1)
    solution = likelihood.maximize_posterior(start + RIDGE_VARIANCE, start, steps=7, tolerance=1e-3)
    return solution.coefficients
