"""Converted classifiers give the scores of the original estimators."""

import pytest
from lightgbm import LGBMClassifier
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from diabetes.inference import trees
from diabetes.learners.conversion.classifiers import convert_classifier
from tests.support.conversion import LIGHTGBM, assert_equivalent

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("search_cost", [0, 10**6], ids=["binned", "unbinned"])
@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize(
    "classifier",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(min_samples_leaf=400),
        DecisionTreeClassifier(max_leaf_nodes=9, ccp_alpha=0.002, class_weight="balanced"),
        RandomForestClassifier(12, class_weight="balanced", random_state=0),
        ExtraTreesClassifier(12, random_state=0),
        HistGradientBoostingClassifier(max_iter=12, min_samples_leaf=2),
        HistGradientBoostingClassifier(max_iter=5, max_bins=7, monotonic_cst=[0, 0, 1, 0, 0]),
        LGBMClassifier(**LIGHTGBM),
        LGBMClassifier(**LIGHTGBM, sigmoid=0.7),
        LGBMClassifier(**LIGHTGBM, use_missing=False),
        LGBMClassifier(**LIGHTGBM, min_child_samples=400),
        LGBMClassifier(**LIGHTGBM, objective="cross_entropy"),
        LGBMClassifier(**LIGHTGBM, boosting_type="dart"),
        LGBMClassifier(**LIGHTGBM, boosting_type="rf", subsample=0.5, subsample_freq=1),
        DummyClassifier(),
        DummyClassifier(strategy="most_frequent"),
        DummyClassifier(strategy="uniform"),
        DummyClassifier(strategy="constant", constant=1),
    ],
    ids=str,
)
def test_converted_trees_give_the_estimators_scores(
    classifier, has_missing, search_cost, monkeypatch
):
    monkeypatch.setattr(trees, "SEARCH_STEP_COST", search_cost)
    assert_equivalent(classifier, convert_classifier, "predict_raw", has_missing)


@pytest.mark.parametrize(
    "classifier",
    [
        GradientBoostingClassifier(n_estimators=9),
        GradientBoostingClassifier(n_estimators=9, loss="exponential"),
        GradientBoostingClassifier(n_estimators=9, init="zero", subsample=0.5),
        LogisticRegression(),
        LinearSVC(fit_intercept=False),
        GaussianNB(priors=[0.9, 0.1]),
        *(SVC(kernel=kernel, coef0=0.3) for kernel in ("rbf", "linear", "poly", "sigmoid")),
        *(
            MLPClassifier((4, 3), activation, max_iter=5, random_state=0)
            for activation in ("relu", "tanh", "logistic", "identity")
        ),
    ],
    ids=str,
)
def test_other_converted_classifiers_give_the_estimators_scores(classifier):
    assert_equivalent(classifier, convert_classifier, "predict_raw", has_missing=False)
