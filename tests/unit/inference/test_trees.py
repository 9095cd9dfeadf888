"""Scoring with stored tree ensembles."""

from sklearn.ensemble import ExtraTreesClassifier

from diabetes.learners.conversion.classifiers import convert_classifier
from tests.support.conversion import make_matrices


def test_tree_score_does_not_depend_on_the_batch():
    X, y, new_rows = make_matrices(has_missing=True)
    ensemble = convert_classifier(ExtraTreesClassifier(40, min_samples_leaf=3).fit(X, y))
    single_scores = [ensemble.predict_raw(row[None])[0] for row in new_rows[-20:]]
    assert single_scores == ensemble.predict_raw(new_rows)[-20:].tolist()
