"""Pruning of tree leaves that describe fewer than five patients."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from diabetes.evaluation.fit_diagnostics import check_disclosure
from diabetes.inference.transformers import Chain
from diabetes.inference.trees import LEAF, TreeEnsemble
from diabetes.learners.conversion.tree_pruning import iter_chains, prune_ensemble
from diabetes.learners.conversion.trees import convert_decision_tree
from tests.support.cohorts import load_visits
from tests.support.helpers import compose_settings, make_numeric_patients
from tests.support.models import fit_untuned_model


def get_min_leaf_patient_count(ensemble, X, patient_ids):
    """Walk each tree recursively, independently of the vectorised count."""
    split_indices = np.cumsum(ensemble.features != LEAF) - 1

    def get_subtree_minimum(node, rows):
        if ensemble.features[node] == LEAF:
            return len(set(patient_ids[rows]))
        split = split_indices[node]
        values = X[rows, ensemble.features[node]].astype(ensemble.precision)
        goes_left = values <= ensemble.thresholds[split]
        child = ensemble.tree_count + 2 * split
        return min(
            get_subtree_minimum(child, rows[goes_left]),
            get_subtree_minimum(child + 1, rows[~goes_left]),
        )

    return min(get_subtree_minimum(root, np.arange(len(X))) for root in range(ensemble.tree_count))


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("model", ["auto", "rf", "et", "tree", "gb", "gb_classic", "lightgbm"])
@pytest.mark.parametrize("sampler", ["none", "smote"])
def test_every_leaf_has_at_least_five_patients(model, sampler):
    cohort = load_visits().cohort
    smallest_leaves = {
        "auto": (),
        "tree": ("model.params.min_samples_leaf=5",),
        "gb": ("model.params.min_samples_leaf=5", "model.params.max_iter=15"),
        "gb_classic": ("model.params.min_samples_leaf=5", "model.params.n_estimators=15"),
        "lightgbm": ("model.params.min_child_samples=5", "model.params.n_estimators=15"),
    }.get(model, ("model.params.n_estimators=15",))
    fitted = fit_untuned_model(cohort, f"model={model}", f"sampler={sampler}", *smallest_leaves)
    sizes = [
        get_min_leaf_patient_count(ensemble, Chain(steps).transform(cohort.X), cohort.patients)
        for *steps, ensemble in (chain.steps for chain in iter_chains(fitted.predictor))
        if isinstance(ensemble, TreeEnsemble)
    ]
    assert min(sizes) >= 5
    assert not list(check_disclosure(fitted, cohort))


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("model", ["auto", "rf", "et", "tree", "gb", "gb_classic", "lightgbm"])
def test_no_search_space_allows_a_leaf_below_five_rows(model):
    step = compose_settings(f"model={model}").model
    sizes = [
        member.space[name].low if value == "tune" else value
        for member in (step, *step.members.values())
        for name, value in member.params.items()
        if name in ("min_samples_leaf", "min_child_samples")
    ]
    assert min(sizes) >= 5


def test_pruning_changes_only_the_rows_of_sparse_leaves():
    frame = make_numeric_patients()
    X = frame.drop(columns="outcome").to_numpy()
    tree = DecisionTreeClassifier(random_state=0).fit(X, frame.outcome)
    pruned = prune_ensemble(convert_decision_tree(tree), X, np.arange(len(X)))
    is_unpruned = tree.tree_.n_node_samples[tree.apply(X)] >= 5
    assert 0.5 < is_unpruned.mean() < 1
    np.testing.assert_array_equal(pruned.predict_raw(X[is_unpruned]), frame.outcome[is_unpruned])
    assert get_min_leaf_patient_count(pruned, X, np.arange(len(X))) >= 5
