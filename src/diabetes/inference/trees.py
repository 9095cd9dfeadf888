"""One tree ensemble for single trees, forests and gradient boosting."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import expit

from .cells import Array

LEAF = -1
MAX_ROW_BITS = 11  # rows are traversed in batches of at most 2**MAX_ROW_BITS
BATCH_SIZE = 16_384  # (tree, row) pairs traversed at once; their arrays fit in the L2 cache
COMPACTION_INTERVAL = 3  # levels between checks for pairs that have reached a leaf
SEARCH_STEP_COST = 5  # one step of a binary search costs what binning saves in this many levels


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """Binary trees whose score is `link(intercept + sum of leaf values / divisor)`.

    Nodes are in breadth-first order over the whole ensemble: first the `tree_count` roots, then the
    two children of each split in turn. The children of split `k` are therefore the nodes
    `tree_count + 2k` and `tree_count + 2k + 1`. A value goes left if it is at most the threshold.
    """

    features: Array  # per node: the input column, or LEAF
    thresholds: Array  # per split
    missing_left: Array  # per split: whether NaN goes left
    leaf_values: Array  # per leaf
    precision: Literal["float32", "float64"]  # inputs are rounded to it before comparison
    link: Literal["identity", "logistic"] = "identity"
    intercept: float = 0.0
    divisor: float = 1.0

    @property
    def tree_count(self) -> int:
        return len(self.leaf_values) - len(self.thresholds)

    def predict_raw(self, X: Array) -> Array:
        with np.errstate(over="ignore"):  # beyond float32's range, infinity takes the same branch
            rounded = X.astype(self.precision, copy=False)
        score = self.intercept + self._traversal.sum_leaf_values(rounded) / self.divisor
        return np.asarray(expit(score) if self.link == "logistic" else score)

    @cached_property
    def _traversal(self) -> _Traversal:
        """Bin the inputs only if enough comparisons share the cost of doing so."""
        traversal = _Traversal(self)
        split_counts = np.bincount(self.features[self.features != LEAF])
        binning_cost = SEARCH_STEP_COST * np.log2(split_counts + 1).sum()
        return _BinnedTraversal(self) if traversal.depths.sum() > binning_cost else traversal


class _Traversal:
    """Branch-free traversal of many (tree, row) pairs at once, one level at a time.

    A batch's inputs are held twice for each column: in an even slot where NaN goes right, and in an
    odd slot where it goes left. A node is one int64, with its left child in the high bits and its
    slot's offset in the low bits. A leaf is its own left child, and no input exceeds its threshold.
    """

    input_type: type = np.float64

    def __init__(self, ensemble: TreeEnsemble, bin_bits: int = 0) -> None:
        self.is_split = is_split = ensemble.features != LEAF
        node_count = len(is_split)
        left_children = np.arange(node_count, dtype=np.int64)
        left_children[is_split] = ensemble.tree_count + 2 * np.arange(is_split.sum())
        self.depths = _compute_depths(left_children, is_split, ensemble.tree_count)
        self.values = np.zeros(node_count)
        self.values[~is_split] = ensemble.leaf_values
        self.thresholds = np.full(node_count, np.inf)
        # A threshold of infinity splits off only the missing values, which become infinity.
        self.thresholds[is_split] = ensemble.thresholds.astype(float).clip(max=np.finfo(float).max)

        self.columns, self.column_ranks = np.unique(
            ensemble.features[is_split], return_inverse=True
        )
        self.slots = np.zeros(node_count, dtype=np.int64)
        self.slots[is_split] = 2 * self.column_ranks + ensemble.missing_left
        slot_bits = (2 * len(self.columns)).bit_length()
        self.row_bits = min(MAX_ROW_BITS, 63 - node_count.bit_length() - bin_bits - slot_bits)
        if self.row_bits < 0:
            raise ValueError(f"A tree ensemble of {node_count} nodes is too large to score.")
        self.offset_bits = slot_bits + self.row_bits
        self.child_shift = self.offset_bits + bin_bits
        self.nodes = left_children << self.child_shift | self.slots << self.row_bits

    def sum_leaf_values(self, X: Array) -> Array:
        """Add the trees in their order, so that a row's sum does not depend on its batch."""
        totals = np.zeros(len(X))
        batch_rows = 2**self.row_bits
        inputs: Array = np.zeros((max(2 * len(self.columns), 1), batch_rows), self.input_type)
        for start in range(0, len(X), batch_rows):
            batch_totals = totals[start : start + batch_rows]
            row_count = len(batch_totals)
            columns = np.ascontiguousarray(
                X[start : start + row_count].T[self.columns], dtype=float
            )
            self._fill_inputs(columns, inputs[: 2 * len(columns), :row_count])
            group_size = min(BATCH_SIZE // row_count, len(self.depths))
            rows = np.tile(np.arange(row_count), group_size)
            for first in range(0, len(self.depths), group_size):
                roots = np.arange(first, min(first + group_size, len(self.depths)))[:, None]
                # At the roots, each tree reads one whole slot, which needs no look-up per row.
                root_inputs = inputs[self.slots[roots[:, 0]], :row_count]
                children = self._select_children(roots, self.nodes[roots], root_inputs).ravel()
                depth = self.depths[roots].max() - 1
                leaves = self._find_leaves(children, rows[: len(children)], inputs.ravel(), depth)
                for tree_values in _look_up(self.values, leaves).reshape(len(roots), -1):
                    batch_totals += tree_values
        return totals

    def _find_leaves(self, indices: Array, rows: Array, inputs: Array, depth: int) -> Array:
        """Move each (node index, row) pair down `depth` levels, or to a leaf."""
        for level in range(1, depth + 1):
            nodes = _look_up(self.nodes, indices)
            offsets = nodes & (2**self.offset_bits - 1)
            offsets += rows
            children = self._select_children(indices, nodes, _look_up(inputs, offsets))
            if level % COMPACTION_INTERVAL == 0 and depth - level >= COMPACTION_INTERVAL:
                has_moved = children != indices
                if 2 * np.count_nonzero(has_moved) < len(children):
                    active = np.flatnonzero(has_moved)
                    children[active] = self._find_leaves(
                        children[active], rows[active], inputs, depth - level
                    )
                    return children
            indices = children
        return indices

    def _fill_inputs(self, columns: Array, inputs: Array) -> None:
        np.fmin(columns, np.inf, out=inputs[0::2])  # replaces NaN by infinity
        inputs[1::2] = columns

    def _select_children(self, indices: Array, nodes: Array, inputs: Array) -> Array:
        goes_right = inputs > _look_up(self.thresholds, indices)
        return np.asarray((nodes >> self.child_shift) + goes_right)


class _BinnedTraversal(_Traversal):
    """A traversal that needs no look-up of thresholds, for ensembles with many levels in all.

    Each input is replaced by its bin: the number of that column's thresholds below it. Between its
    child and its offset, a split has a bit field with the complement of its threshold's bin. Adding
    the input's bin there carries into the child exactly when the input exceeds the threshold.
    """

    input_type = np.int64

    def __init__(self, ensemble: TreeEnsemble) -> None:
        split_counts = np.unique_counts(ensemble.features[ensemble.features != LEAF]).counts
        bin_bits = int(split_counts.max()).bit_length()
        super().__init__(ensemble, bin_bits)
        self.bin_edges = []
        bins = np.zeros(len(self.column_ranks), dtype=np.int64)
        for splits in np.split(self.column_ranks.argsort(), split_counts.cumsum()[:-1]):
            edges, bins[splits] = np.unique(ensemble.thresholds[splits], return_inverse=True)
            self.bin_edges.append(edges.astype(float))
        self.nodes[self.is_split] |= (2**bin_bits - 1 - bins) << self.offset_bits

    def _fill_inputs(self, columns: Array, inputs: Array) -> None:
        for values, edges, bins in zip(columns, self.bin_edges, inputs[0::2], strict=True):
            np.left_shift(edges.searchsorted(values), self.offset_bits, out=bins)  # NaN sorts last
        inputs[1::2] = inputs[0::2]
        inputs[1::2][np.isnan(columns)] = 0

    def _select_children(self, indices: Array, nodes: Array, inputs: Array) -> Array:
        inputs += nodes
        inputs >>= self.child_shift
        return inputs


def _look_up(table: Array, indices: Array) -> Array:
    """Return `table[indices]`. The indices are in range, and "wrap" is NumPy's fastest mode."""
    return np.asarray(table.take(indices, mode="wrap"))


def _compute_depths(left_children: Array, is_split: Array, tree_count: int) -> Array:
    """Return each tree's number of splits on its longest path."""
    depths = np.zeros(tree_count, dtype=int)
    nodes = trees = np.arange(tree_count)
    while len(nodes):
        trees = trees[is_split[nodes]]
        children = left_children[nodes[is_split[nodes]]]
        depths[trees] += 1  # once per tree, however often it is repeated
        nodes = np.concatenate([children, children + 1])
        trees = np.tile(trees, 2)
    return depths
