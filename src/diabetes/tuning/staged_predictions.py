"""Strategies that score many tuning candidates from one fit: staged boosting, truncated forests."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)

from diabetes.inference.cells import Array
from diabetes.inference.estimators import compute_raw_score
from diabetes.preprocessing.factory import build_step
from diabetes.preprocessing.resampling import Resampled
from diabetes.settings.method import Method, Params, Range

# Returns the raw held-out scores for any parameter values that one fit covers.
StagedScorer = Callable[[Params], Array]
CHECKPOINT_COUNT = 12
MAX_STRIDE = 4  # the largest factor by which a trial raises the learning rate
MIN_ROUNDS = 5  # the minimum number of boosting rounds at a raised learning rate
LEARNING_RATE_KEY = "model.learning_rate"
MAX_DEPTH_KEY = "model.max_depth"
MIN_SPLIT_KEY = "model.min_samples_split"


class FitEachTrial:
    """The base strategy, valid for any model: one fit per trial, with no reuse."""

    reusable = False  # whether one trial's fit also serves later trials

    def list_candidates(self, params: Params) -> list[Params]:
        """Return the values that a fit of `params` can score, with the most expensive last."""
        return [params]

    def get_fit_params(self, params: Params) -> Params:
        """Return the values to fit so that one model scores every candidate of `params`."""
        return params

    def make_scorer(self, model: Any, X: Array, candidates: list[Params]) -> StagedScorer:
        """Return a function from any of `candidates` to the fitted `model`'s raw scores of `X`."""
        raw = compute_raw_score(model, X)
        return lambda _: raw

    def is_exact(self, params: Params) -> bool:
        """Return whether a trial's scores can substitute for a separate fit of `params`."""
        return True

    def describe(self) -> list[str]:
        """Return the methods-section sentences on any approximation that the strategy makes."""
        return []


class StagedBoosting(FitEachTrial):
    """Scores several round counts from the staged predictions of one boosted model.

    A trial whose learning rate is below `search_rate` is approximated with a higher rate and
    proportionally fewer rounds.

    Args:
        key: The search space key of the number of rounds.
        search_range: The range of `key`.
        rate: The learning rate, used if it is not in the search space.
        search_rate: The rate towards which trials raise a lower one, or None for exact trials.
    """

    def __init__(
        self, key: str, search_range: Range, rate: float, search_rate: float | None
    ) -> None:
        self.key = key
        self.low = int(search_range.low or 1)
        self.step = int(search_range.step or 1)
        self.rate = rate
        self.search_rate = search_rate or 0.0

    def compute_stride(self, params: Params) -> float:
        """Return the factor by which a trial of `params` raises the rate and divides the rounds."""
        rate = params.get(LEARNING_RATE_KEY, self.rate)
        rate_ratio = self.search_rate / rate if isinstance(rate, float) and rate > 0 else 1
        return float(max(1, min(rate_ratio, MAX_STRIDE, self.low / MIN_ROUNDS)))

    def get_fit_params(self, params: Params) -> Params:
        if (stride := self.compute_stride(params)) == 1:
            return params
        rate = params.get(LEARNING_RATE_KEY, self.rate) * stride
        return params | {self.key: round(params[self.key] / stride), LEARNING_RATE_KEY: rate}

    def is_exact(self, params: Params) -> bool:
        return self.compute_stride(params) == 1

    def describe(self) -> list[str]:
        sentence = (
            f"Trials raised a learning rate below {self.search_rate} up to {MAX_STRIDE} times, "
            "with rounds fewer in proportion; the chosen values were refitted as they stood."
        )
        return [sentence] if self.search_rate else []

    def list_candidates(self, params: Params) -> list[Params]:
        checkpoints = np.geomspace(self.low, params[self.key], CHECKPOINT_COUNT)
        counts = self.low + np.unique(np.rint((checkpoints - self.low) / self.step)) * self.step
        return [params | {self.key: int(count)} for count in counts]

    def make_scorer(self, model: Any, X: Array, candidates: list[Params]) -> StagedScorer:
        round_counts = sorted(
            {self.get_fit_params(candidate)[self.key] for candidate in candidates}
        )
        if hasattr(model, "booster_"):
            increments = [
                model.booster_.predict(X, start, stop - start, raw_score=True, num_threads=1)
                for start, stop in zip([0, *round_counts], round_counts, strict=False)
            ]
            margins = dict(zip(round_counts, np.cumsum(increments, axis=0), strict=True))
        else:
            stages = enumerate(model.staged_decision_function(X), start=1)
            margins = {count: margin.ravel() for count, margin in stages if count in round_counts}
        return lambda params: np.asarray(expit(margins[self.get_fit_params(params)[self.key]]))


class TruncatedForestScorer(FitEachTrial):
    """Scores shallower forests from one deep forest, by truncating each row's decision paths.

    With random feature subsets at each split, the result is a sample from the distribution of the
    shallower forest, but not the sample that the same seed would give.
    """

    reusable = True

    def __init__(self, space: dict[str, Range]) -> None:
        self.deepest_params: Params = {}
        if MAX_DEPTH_KEY in space:
            self.deepest_params[MAX_DEPTH_KEY] = space[MAX_DEPTH_KEY].high
        if MIN_SPLIT_KEY in space:
            self.deepest_params[MIN_SPLIT_KEY] = space[MIN_SPLIT_KEY].low

    def get_fit_params(self, params: Params) -> Params:
        return params | self.deepest_params

    def make_scorer(self, model: Any, X: Array, candidates: list[Params]) -> StagedScorer:
        trees = [member.tree_ for member in model.estimators_]
        node_offsets = np.cumsum([0] + [tree.node_count for tree in trees])
        parent = np.arange(node_offsets[-1], dtype=np.int32)
        X = np.ascontiguousarray(X, dtype=np.float32)
        leaves = np.empty((len(trees), len(X)), dtype=np.int32)
        for tree_index, (tree, offset) in enumerate(zip(trees, node_offsets, strict=False)):
            split_nodes = np.flatnonzero(tree.children_left >= 0)
            for children in (tree.children_left, tree.children_right):
                parent[offset + children[split_nodes]] = offset + split_nodes
            leaves[tree_index] = offset + tree.apply(X)
        depth = np.concatenate([tree.compute_node_depths() for tree in trees]).astype(np.int32) - 1
        parent_size = np.concatenate([tree.n_node_samples for tree in trees])[parent]
        positive_fraction = np.concatenate([tree.value[:, 0, 1] for tree in trees])
        return _ForestPaths(leaves, parent, depth, parent_size.astype(np.int32), positive_fraction)


@dataclass(frozen=True)
class _ForestPaths:
    """The leaf index of each held-out row in each tree, and four arrays indexed by node."""

    leaves: Array
    parent: Array
    depth: Array
    parent_size: Array
    positive_fraction: Array

    def __call__(self, params: Params) -> Array:
        is_too_deep = self.depth > params.get(MAX_DEPTH_KEY, np.inf)
        is_pruned = is_too_deep | (self.parent_size < params.get(MIN_SPLIT_KEY, 0))
        terminal_nodes = np.where(is_pruned, self.parent, np.arange(len(is_pruned), dtype=np.int32))
        for _ in range(int(self.depth.max()).bit_length()):
            terminal_nodes = terminal_nodes.take(
                terminal_nodes
            )  # pointer jumping: doubles the distance
        return np.asarray(
            self.positive_fraction.take(terminal_nodes).take(self.leaves).mean(axis=0)
        )


# By model class: the parameter for its number of rounds, and the values that staging needs.
BOOSTING_MODELS: dict[type, tuple[str, Params]] = {
    HistGradientBoostingClassifier: ("max_iter", {"early_stopping": False}),
    GradientBoostingClassifier: ("n_estimators", {"n_iter_no_change": None, "loss": "log_loss"}),
}

# LightGBM accepts any keyword, under many aliases, and some change the number or scale of rounds.
STAGING_SAFE_KEYWORDS = {"force_col_wise", "deterministic", "verbose", "max_bin", "min_data_in_bin"}

FOREST_MODELS = (RandomForestClassifier, ExtraTreesClassifier)

UNPRUNED_FOREST_PARAMS = {"max_leaf_nodes": None, "ccp_alpha": 0.0, "monotonic_cst": None}


def choose_reuse(method: Method) -> FitEachTrial:
    """Return the strategy with the most reuse whose scores are equivalent to separate fits."""
    model = build_step(method, "model", {})
    model_params = model.get_params()
    integer_ranges = {
        key: search_range for key, search_range in method.space.items() if search_range.is_whole
    }

    def has_fixed_params(required_params: Params) -> bool:
        return all(
            model_params.get(key) == value and f"model.{key}" not in method.space
            for key, value in required_params.items()
        )

    rounds_param, required_params = BOOSTING_MODELS.get(type(model), ("", {}))
    if type(model) is getattr(sys.modules.get("lightgbm"), "LGBMClassifier", None):
        keywords = {*model_params, *method.model.searched} - type(model)().get_params().keys()
        if keywords <= STAGING_SAFE_KEYWORDS:
            rounds_param = "n_estimators"
            required_params = {"boosting_type": "gbdt", "objective": None}
    if f"model.{rounds_param}" in integer_ranges and has_fixed_params(required_params):
        key = f"model.{rounds_param}"
        rate = model_params["learning_rate"]
        return StagedBoosting(key, integer_ranges[key], rate, method.model.search_rate)
    truncation_keys = method.space.keys() & {MAX_DEPTH_KEY, MIN_SPLIT_KEY}
    if (
        type(model) in FOREST_MODELS
        and truncation_keys
        and truncation_keys <= integer_ranges.keys()
        and has_fixed_params(UNPRUNED_FOREST_PARAMS)
    ):
        return TruncatedForestScorer(integer_ranges)
    return FitEachTrial()


def can_bin_features(method: Method) -> bool:
    """Return whether `bin_features` applies: histogram boosting, no selector, fixed `max_bins`."""
    has_fixed_bins = method.features.target is None and "model.max_bins" not in method.space
    return (
        has_fixed_bins and type(build_step(method, "model", {})) is HistGradientBoostingClassifier
    )


def bin_features(method: Method, rows: Resampled, test_X: Array) -> tuple[Resampled, Array]:
    """Replace the values of weighted `rows` and of `test_X` with histogram boosting's bin indices.

    The model grows identical trees from them. It computes weighted bin edges one at a time, which
    takes several times longer than growing the trees, so trials share this result. Unweighted rows
    gain nothing.
    """
    model = build_step(method, "model", {})
    bin_mapper = model.set_params(max_iter=1).fit(rows.X, rows.y, rows.weights)._bin_mapper
    binned_train, binned_test = (
        np.where(np.isnan(X), np.nan, bin_mapper.transform(X)) for X in (rows.X, test_X)
    )
    return replace(rows, X=binned_train), binned_test
