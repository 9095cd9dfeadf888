"""Selection of a points score's cut points, steps and integer points, to approximate log-odds.

A step is an indicator such as `age >= 50`, and an item is an input column with its steps. Selection
and rounding are weighted least squares on a covariance matrix that is computed once. Candidate cut
points are round numbers between a column's quantiles.
"""

import math
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Self

import numpy as np

from diabetes.inference.cells import Array

# The minimum fraction of the log-odds variance that a new item or step must explain.
MIN_ITEM_GAIN = 0.006
MIN_STEP_GAIN = 0.004
MAX_ROUNDING_LOSS = 0.01  # the explained variance that may be lost for smaller points

QUANTILES = (0.02, 0.07, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.93, 0.98)
MIN_CONTINUOUS_VALUES = 10  # distinct quantiles; a column with fewer is a count or a grade


@dataclass(frozen=True)
class StepCandidates:
    """Candidate steps, with their covariances. The log-odds are scaled to a variance of one."""

    items: Array  # the item that each step belongs to
    covariance: Array  # between steps
    target_covariance: Array  # of each step with the log-odds

    @classmethod
    def from_indicators(
        cls, indicators: Array, items: Array, log_odds: Array, weights: Array
    ) -> Self:
        """Compute the weighted covariances of `indicators` (rows by steps) and `log_odds`."""
        augmented = np.column_stack([indicators, log_odds])
        weights = weights / weights.sum()
        augmented = (augmented - weights @ augmented) * np.sqrt(weights)[:, None]
        augmented[:, -1] /= np.linalg.norm(augmented[:, -1]) or 1
        covariances = augmented.T @ augmented
        return cls(items, covariances[:-1, :-1] + 1e-6 * np.eye(len(items)), covariances[:-1, -1])

    def select_steps(self, max_items: int, max_steps: int) -> list[int]:
        """Return the sorted indices of the steps chosen by forward selection with swaps.

        After each addition, every selected step is replaced by the best alternative. The result has
        at most `max_items` items, each with at most `max_steps` steps.
        """
        selected: list[int] = []
        for _ in range(max_items * max_steps):
            extended = self._add_best_step(selected, max_items, max_steps)
            if len(extended) == len(selected):
                break
            selected = extended
            for step in extended:
                others = [other for other in selected if other != step]
                selected = self._add_best_step(others, max_items, max_steps)
        return sorted(selected)

    def _add_best_step(self, selected: list[int], max_items: int, max_steps: int) -> list[int]:
        """Return `selected` plus the step with the largest gain, if that exceeds its minimum."""
        projections = np.linalg.solve(
            self.covariance[np.ix_(selected, selected)], self.covariance[selected]
        )
        residual_variances = np.diag(self.covariance) - (
            projections * self.covariance[selected]
        ).sum(axis=0)
        gains = (
            self.target_covariance - self.target_covariance[selected] @ projections
        ) ** 2 / residual_variances.clip(1e-9)
        item_step_counts = (self.items[:, None] == self.items[selected]).sum(axis=1)
        gains -= np.where(item_step_counts, MIN_STEP_GAIN, MIN_ITEM_GAIN)
        is_full = len(set(self.items[selected])) >= max_items
        gains[(item_step_counts >= max_steps) | (is_full & (item_step_counts == 0))] = 0
        return [*selected, int(gains.argmax())] if gains.max(initial=0) > 0 else selected

    def round_points(self, selected: list[int], indicators: Array, max_points: int) -> Array:
        """Return integer points for the `selected` steps, with item ranges up to `max_points`.

        They have the smallest scale whose explained variance is within `MAX_ROUNDING_LOSS` of the
        best.
        """
        covariance = self.covariance[np.ix_(selected, selected)]
        target = self.target_covariance[selected]
        coefficients = np.linalg.solve(covariance, target)
        items = self.items[selected]
        patterns = [
            np.unique(indicators[:, selected] * (items == item), axis=0) for item in set(items)
        ]

        def compute_max_item_range(points: Array) -> float:
            return max((float(np.ptp(pattern @ points)) for pattern in patterns), default=0.0)

        def compute_explained_variance(points: Array) -> float:
            return (
                float((points @ target) ** 2 / (points @ covariance @ points))
                if points.any()
                else 0
            )

        scales = np.arange(1, max_points + 1, 0.25) / (compute_max_item_range(coefficients) or 1)
        candidates = [_round_coordinatewise(coefficients * scale, covariance) for scale in scales]
        candidates = [
            candidate for candidate in candidates if compute_max_item_range(candidate) <= max_points
        ] or [0 * coefficients]
        min_explained_variance = (
            max(map(compute_explained_variance, candidates)) - MAX_ROUNDING_LOSS
        )
        return next(
            candidate
            for candidate in candidates
            if compute_explained_variance(candidate) >= min_explained_variance
        )


def _round_coordinatewise(coefficients: Array, covariance: Array) -> Array:
    """Round `coefficients` by coordinate descent, so that each offsets the others' errors."""
    points = np.rint(coefficients)
    for index in [*range(len(coefficients))] * 3:
        points[index] += np.rint(
            covariance[index] @ (coefficients - points) / covariance[index, index]
        )
    return np.asarray(points)


def propose_cut_points(x: Array) -> list[float]:
    """Return the roundest number between each pair of adjacent quantiles of `x`, ascending."""
    edges = np.unique(np.quantile(x, QUANTILES, method="nearest"))
    if len(edges) == 1:  # nearly every row has one value
        edges = np.unique([x[x < edges[0]].max(initial=x.min()), edges[0], x.max()])
    # After a frequent value, cut near the next value: "1 or more", not "5 or more".
    is_frequent = [np.mean(x == edge) > 0.2 for edge in edges]
    cut_points = set()
    for (low, high), is_low_frequent in zip(pairwise(edges.tolist()), is_frequent, strict=False):
        cut_point = find_roundest_number(
            low, float(np.quantile(x[(x > low) & (x <= high)], 0.2)) if is_low_frequent else high
        )
        if (
            len(edges) >= MIN_CONTINUOUS_VALUES and not is_low_frequent
        ):  # may exceed `high`: 39 becomes 40
            step = get_round_step(2.5 * (high - low))
            cut_point = float(f"{round(cut_point / step) * step:.15g}")
        cut_points.add(cut_point)
    return sorted(cut_points)


def get_round_step(limit: float) -> float:
    """Return the largest number of the form 1 or 5 times a power of 10 that is at most `limit`."""
    power = 10.0 ** math.floor(math.log10(limit))
    return 5 * power if 5 * power <= limit else power


def find_roundest_number(low: float, high: float) -> float:
    """Return the number in (`low`, `high`] that is a multiple of the largest round step."""
    if low < 0 <= high:
        return 0.0
    powers = count(math.ceil(math.log10(max(abs(low), abs(high)))), -1)
    steps = (digit * 10.0**power for power in powers for digit in (5, 1))
    multiples = (float(f"{math.floor(high / step + 1e-9) * step:.15g}") for step in steps)
    return next((multiple for multiple in multiples if multiple > low), high)
