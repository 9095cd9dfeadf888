"""The base class of this project's classifiers, their conversion, and rank-based extra trees."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import QuantileTransformer

from diabetes.cohort.cohort import Cohort
from diabetes.inference.cells import Array
from diabetes.inference.predictor import PipelinePredictor, Predictor
from diabetes.learners.tabulation import can_tabulate, tabulate_linear_model

QUANTILE_COUNT = 11
LEAF_SHRINKAGE = 0.05
# These two limits bound each tree's fit time and size.
MAX_ROWS_PER_TREE = 5_000
MAX_FEATURES_PER_SPLIT = 20


class NativeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier defined in this project, which must be converted to a `Predictor` for storage.

    A stored model loads without this package, so it cannot contain a pickle of this class.
    """

    description = ""  # for the methods paragraph
    # True if it stores quantiles as knots and is constant beyond them: it is fitted on clipped `X`.
    stores_quantiles = False

    def to_predictor(self, steps: Pipeline, train: Cohort) -> Predictor:
        """Return a predictor of unencoded rows, given the `steps` fitted on `train` before it."""
        raise NotImplementedError


def to_predictor(fitted: Pipeline, train: Cohort) -> Predictor:
    """Convert the pipeline `fitted` on `train` to the predictor that is evaluated and stored."""
    classifier: Any = fitted[-1]
    if isinstance(classifier, NativeClassifier):
        return classifier.to_predictor(fitted[:-1], train)
    steps = fitted[:1] if type(fitted.named_steps.get("features")) is PCA else fitted[:-1]
    if type(classifier) is LogisticRegression and can_tabulate(steps, train):
        return tabulate_linear_model(fitted, train)
    return PipelinePredictor(fitted)


class RankedTrees(NativeClassifier):
    """Extra trees on quantile-transformed features.

    Without the transform, uniformly drawn thresholds would fall mostly in a skewed feature's tail.
    Each leaf is shrunk towards the prevalence by `LEAF_SHRINKAGE`, so log-odds are finite.
    """

    description = "extremely randomised trees on the predictors' ranks"
    stores_quantiles = True

    def __init__(
        self,
        n_estimators: int = 100,
        min_samples_leaf: int = 10,
        max_features: float = 0.5,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.random_state = random_state

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        rank_transformer = QuantileTransformer(
            n_quantiles=min(QUANTILE_COUNT, len(y)), subsample=None
        )
        trees = ExtraTreesClassifier(
            self.n_estimators,
            min_samples_leaf=self.min_samples_leaf,
            max_features=min(max(round(self.max_features * X.shape[1]), 1), MAX_FEATURES_PER_SPLIT),
            bootstrap=len(y) > MAX_ROWS_PER_TREE,
            max_samples=MAX_ROWS_PER_TREE if len(y) > MAX_ROWS_PER_TREE else None,
            random_state=self.random_state,
        ).fit(rank_transformer.fit_transform(X), y, sample_weight)
        for tree in trees.estimators_:
            class_fractions = tree.tree_.value
            class_fractions += LEAF_SHRINKAGE * (
                class_fractions[0] - class_fractions
            )  # the root has the prevalence
        self.classes_ = trees.classes_
        self.pipeline_ = Pipeline([("ranks", rank_transformer), ("model", trees)])
        return self

    def predict_proba(self, X: Array) -> Array:
        return np.asarray(self.pipeline_.predict_proba(X))

    def to_predictor(self, steps: Pipeline, train: Cohort) -> Predictor:
        return PipelinePredictor(Pipeline([*steps.steps, *self.pipeline_.steps]))
