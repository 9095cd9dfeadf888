"""Converters of fitted trees, forests and boosting, from scikit-learn and LightGBM."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import logit

from diabetes.inference.cells import Array
from diabetes.inference.trees import LEAF, TreeEnsemble
from diabetes.learners.conversion.base import get_class_key, require_parameters, require_supported

# The bit fields of `decision_type` in LightGBM's model text.
CATEGORICAL_BIT = 1
DEFAULT_LEFT_BIT = 2
ZERO_IS_MISSING_BIT = 4
NAN_IS_MISSING_BIT = 8


class Nodes(NamedTuple):
    """One tree, with an entry per node in each array. Node 0 is the root."""

    features: Array  # LEAF for a leaf
    thresholds: Array
    missing_left: Array
    left_children: Array
    right_children: Array
    values: Array


def build_ensemble(
    trees: Sequence[Nodes], precision: Literal["float32", "float64"]
) -> TreeEnsemble:
    """Join trees in breadth-first order. Sample counts and internal values are not kept."""
    nodes = Nodes(*map(np.concatenate, zip(*trees, strict=True)))
    sizes = np.array([len(tree.features) for tree in trees])
    roots = np.cumsum(sizes) - sizes
    children = np.column_stack([nodes.left_children, nodes.right_children]).astype(int)
    children += roots.repeat(sizes)[:, None]
    is_split: Array = nodes.features != LEAF
    levels = [roots]
    while len(level := levels[-1]):
        levels.append(children[level[is_split[level]]].ravel())
    order: Array = np.concatenate(levels)
    splits = order[is_split[order]]
    return TreeEnsemble(
        nodes.features[order].astype(np.int32),
        _round_down(nodes.thresholds[splits], precision),
        nodes.missing_left[splits].astype(bool),
        nodes.values[order[~is_split[order]]],
        precision,
    )


def _round_down(thresholds: Array, precision: str) -> Array:
    """Return the largest values of `precision` that split inputs of that precision identically."""
    rounded = thresholds.astype(precision)
    return np.where(rounded > thresholds, np.nextafter(rounded, -np.inf), rounded)


def build_constant(probability: float) -> TreeEnsemble:
    """Return a tree that is a single leaf."""
    no_splits = np.empty(0)
    return TreeEnsemble(
        np.array([LEAF]), no_splits, no_splits.astype(bool), np.array([probability]), "float64"
    )


def _read_tree(estimator: Any, scale: float = 1.0) -> Nodes:
    """Return a tree's nodes. A value is a positive proportion or a mean, times `scale`."""
    state = estimator.tree_.__getstate__()
    nodes = state["nodes"]
    return Nodes(
        np.where(nodes["left_child"] < 0, LEAF, nodes["feature"]),
        nodes["threshold"],
        nodes["missing_go_to_left"],
        nodes["left_child"],
        nodes["right_child"],
        scale * state["values"][:, 0, -1],
    )


def convert_decision_tree(tree: Any) -> TreeEnsemble:
    return build_ensemble([_read_tree(tree)], "float32")


def convert_forest(forest: Any) -> TreeEnsemble:
    trees = [_read_tree(tree) for tree in forest.estimators_]
    return replace(build_ensemble(trees, "float32"), divisor=float(len(trees)))


def convert_gradient_boosting(model: Any) -> TreeEnsemble:
    require_parameters(model, loss=("log_loss", "exponential"), init=(None, "zero"))
    intercept = 0.0
    if model.init is None:
        epsilon = np.finfo(float).eps
        intercept = float(logit(np.clip(model.init_.class_prior_[1], epsilon, 1 - epsilon)))
    # The exponential loss fits half the log-odds.
    scale = model.learning_rate * (2 if model.loss == "exponential" else 1)
    trees = [_read_tree(tree, scale) for tree in model.estimators_[:, 0]]
    return replace(build_ensemble(trees, "float32"), link="logistic", intercept=intercept)


def convert_histogram_boosting(model: Any) -> TreeEnsemble:
    require_supported(model, "loss", get_class_key(model._loss) == "sklearn.HalfBinomialLoss")
    require_supported(model, "categorical_features", model.is_categorical_ is None)
    trees = [
        Nodes(
            np.where(predictor.nodes["is_leaf"], LEAF, predictor.nodes["feature_idx"]),
            predictor.nodes["num_threshold"],
            predictor.nodes["missing_go_to_left"],
            predictor.nodes["left"],
            predictor.nodes["right"],
            predictor.nodes["value"],
        )
        for (predictor,) in model._predictors
    ]
    intercept = float(model._baseline_prediction.item())
    return replace(build_ensemble(trees, "float64"), link="logistic", intercept=intercept)


def convert_lightgbm(model: Any) -> TreeEnsemble:
    """Read the booster's model text, which is also what its pickle holds."""
    stops_early = any(name.startswith("pred") for name in model._other_params)
    require_supported(model, "prediction parameter", not stops_early)
    state = model._Booster.__getstate__()
    require_supported(model, "early stopping", state["best_iteration"] <= 0)
    sections = state["_handle"].partition("end of trees")[0].split("\nTree=")
    header, *tree_fields = map(_parse_fields, sections)
    objective, _, sigmoid = header.get("objective", "").partition(" sigmoid:")
    require_supported(model, "objective", objective in ("binary", "cross_entropy"))
    trees = [_read_lightgbm_tree(model, fields) for fields in tree_fields]
    divisor = (len(trees) if "average_output" in header else 1) / float(sigmoid or 1)
    return replace(build_ensemble(trees, "float64"), link="logistic", divisor=divisor)


def _parse_fields(section: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in section.splitlines())
    return {name: value for name, _, value in pairs}


def _read_lightgbm_tree(model: Any, fields: dict[str, str]) -> Nodes:
    """LightGBM lists splits and leaves apart, and refers to leaf `i` as child `~i`."""

    def parse_array(name: str, dtype: type) -> Array:
        return np.array(fields[name].split(), dtype=dtype)

    decisions = parse_array("decision_type", int)
    require_supported(model, "linear_tree", fields["is_linear"] == "0")
    require_supported(model, "categorical_feature", not (decisions & CATEGORICAL_BIT).any())
    require_supported(model, "zero_as_missing", not (decisions & ZERO_IS_MISSING_BIT).any())
    thresholds = parse_array("threshold", float)
    leaf_values = parse_array("leaf_value", float)
    # Where training had no missing value, LightGBM reads NaN as 0.
    missing_left = np.where(
        decisions & NAN_IS_MISSING_BIT, decisions & DEFAULT_LEFT_BIT, thresholds >= 0
    )
    children = np.array([parse_array("left_child", int), parse_array("right_child", int)])
    left, right = np.where(children < 0, len(thresholds) + ~children, children)
    leaves = np.full(len(leaf_values), LEAF)
    split_arrays = (parse_array("split_feature", int), thresholds, missing_left, left, right)
    padded = [np.concatenate([array, leaves]) for array in split_arrays]
    return Nodes._make([*padded, np.concatenate([np.zeros(len(thresholds)), leaf_values])])
