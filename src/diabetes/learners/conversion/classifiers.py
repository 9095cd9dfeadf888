"""Converters of fitted binary classifiers."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from diabetes.inference.cells import Array
from diabetes.inference.classifiers import DenseNetwork, GaussianNaiveBayes, SupportVectorMachine
from diabetes.inference.transformers import Chain
from diabetes.learners.conversion import trees
from diabetes.learners.conversion.base import (
    UnsupportedEstimatorError,
    get_class_key,
    require_parameters,
    require_supported,
)
from diabetes.learners.conversion.transformers import convert_transformer


class Classifier(Protocol):
    def predict_raw(self, X: Array) -> Array:
        """Return each row's probability of the positive class, or its margin."""


def convert_classifier(estimator: Any) -> Classifier:
    """Return the equivalent of a fitted classifier, or raise UnsupportedEstimatorError."""
    key = get_class_key(estimator)
    if key not in _CONVERTERS:
        raise UnsupportedEstimatorError(type(estimator).__name__)
    return _CONVERTERS[key](estimator)


def _convert_pipeline(pipeline: Any) -> Chain:
    *transformers, classifier = (step for _, step in pipeline.steps)
    return Chain([*map(convert_transformer, transformers), convert_classifier(classifier)])


def _convert_linear(model: Any, activation: str) -> DenseNetwork:
    bias = np.atleast_1d(np.asarray(model.intercept_, dtype=float))
    return DenseNetwork([model.coef_.T], [bias], [activation])


def _convert_mlp(model: Any) -> DenseNetwork:
    activations = [model.activation] * (len(model.coefs_) - 1) + [model.out_activation_]
    return DenseNetwork(model.coefs_, model.intercepts_, activations)


def _convert_naive_bayes(model: Any) -> GaussianNaiveBayes:
    return GaussianNaiveBayes(model.class_prior_, model.theta_, model.var_)


def _convert_svc(model: Any) -> SupportVectorMachine:
    require_parameters(model, kernel=("rbf", "linear", "poly", "sigmoid"))
    require_supported(model, "probability", model.probability in (False, "deprecated"))
    require_supported(model, "sparse input", not model._sparse)
    return SupportVectorMachine(
        model.support_vectors_,
        model.dual_coef_[0],
        float(model.intercept_[0]),
        model.kernel,
        float(model._gamma),
        int(model.degree),
        float(model.coef0),
    )


def _convert_dummy(model: Any) -> Classifier:
    probabilities = {
        "prior": model.class_prior_[1],
        "most_frequent": model.class_prior_.argmax(),
        "uniform": 0.5,
        "constant": model.constant == model.classes_[1],
    }
    require_parameters(model, strategy=tuple(probabilities))
    return trees.build_constant(float(probabilities[model.strategy]))


_CONVERTERS: dict[str, Callable[[Any], Classifier]] = {
    "sklearn.Pipeline": _convert_pipeline,
    "sklearn.DummyClassifier": _convert_dummy,
    "sklearn.LogisticRegression": lambda model: _convert_linear(model, "logistic"),
    "sklearn.LinearSVC": lambda model: _convert_linear(model, "identity"),
    "sklearn.MLPClassifier": _convert_mlp,
    "sklearn.GaussianNB": _convert_naive_bayes,
    "sklearn.SVC": _convert_svc,
    "sklearn.DecisionTreeClassifier": trees.convert_decision_tree,
    "sklearn.RandomForestClassifier": trees.convert_forest,
    "sklearn.ExtraTreesClassifier": trees.convert_forest,
    "sklearn.GradientBoostingClassifier": trees.convert_gradient_boosting,
    "sklearn.HistGradientBoostingClassifier": trees.convert_histogram_boosting,
    "lightgbm.LGBMClassifier": trees.convert_lightgbm,
}
