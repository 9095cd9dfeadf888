"""Finding rows that lie on the line segment between two other rows, as SMOTE's rows do."""

from dataclasses import dataclass

import numpy as np

from diabetes.inference.cells import Array

NEAR_END_COUNT = 6  # neighbours that are candidates for a segment's nearer end
FAR_END_COUNT = 400
CANDIDATE_COUNT = 12  # the most collinear pairs of ends, which are checked column by column
TOLERANCE = 1.001  # in rounding steps: the most that rounding or truncation moves a row
CHUNK_CELLS = 4_000_000  # distances held at once
SINGLE_PRECISION = 4e-7  # relative; numbers stored in four bytes are exact to this


@dataclass(frozen=True)
class Segments:
    """For each tested row, the segment that it fits with the lowest p-value."""

    indices: Array  # of the tested rows; the next two hold row indices too
    neighbours: Array  # nearest first
    ends: Array
    p_values: Array  # approximate; infinite if no segment fits


class SegmentSearch:
    """Searches the distinct rows of one class, allowing for the rounding of each column."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        self.sorted = np.sort(rows.T, axis=1)
        self.step = np.array([_estimate_rounding_step(column) for column in self.sorted])
        self.max_mismatches = rows.shape[1] // 5  # columns added after oversampling
        self.mean = rows.mean(axis=0)
        self.std = rows.std(axis=0)
        self.scaled = self._standardize_points(rows)

    def find_segments(self, indices: Array) -> Segments:
        """Return the best segment through each of the rows at `indices`."""
        neighbours = self.find_neighbours(indices, FAR_END_COUNT)
        return Segments(
            indices, neighbours, *self._select_best_ends(self.rows[indices], neighbours)
        )

    def compute_decoy_p_values(self, segments: Segments) -> Array:
        """Return the p-values of decoy points near the tested rows, which fit only by chance.

        Each is shifted towards a neighbour, so it satisfies any linear relation between columns.
        """
        # The nearest neighbours of a synthetic row are often on segments from the same vertex.
        first_rank = max(NEAR_END_COUNT, segments.neighbours.shape[1] // 8)
        near = segments.neighbours[:, first_rank : first_rank + 7 * NEAR_END_COUNT]
        directions = _normalize_vectors(self.scaled[near] - self.scaled[segments.indices, None])
        cosines = np.einsum("ijk,ik->ij", directions, self.compute_directions(segments.ends))
        targets = near[np.arange(len(near)), np.abs(cosines).argmin(axis=1)]
        rows = self.rows[segments.indices]
        shift = np.round((self.rows[targets] - rows) / 2 / self.step) * self.step
        others = segments.neighbours[segments.neighbours != targets[:, None]].reshape(len(rows), -1)
        return self._select_best_ends(rows + shift, others)[1]

    def compute_directions(self, ends: Array) -> Array:
        """Return the unit vector from each segment's first end to its second."""
        return _normalize_vectors(self.scaled[ends[:, 1]] - self.scaled[ends[:, 0]])

    def find_neighbours(self, indices: Array, max_count: int) -> Array:
        """Return up to `max_count` neighbours of each row at `indices`, nearest first."""
        count = min(max_count, len(self.rows) - 1)
        neighbours = []
        half_norms = (self.scaled**2).sum(axis=1) / 2
        chunk_size = max(8, CHUNK_CELLS // len(self.rows))
        for chunk in np.split(indices, range(chunk_size, len(indices), chunk_size)):
            distance = half_norms - self.scaled[chunk] @ self.scaled.T
            distance[np.arange(len(chunk)), chunk] = np.inf
            near = distance.argpartition(count - 1, axis=1)[:, :count]
            order = np.take_along_axis(distance, near, 1).argsort(axis=1)
            neighbours.append(np.take_along_axis(near, order, 1))
        return np.concatenate(neighbours)

    def _standardize_points(self, points: Array) -> Array:
        return np.asarray((points - self.mean) / self.std, dtype=np.float32)

    def _select_best_ends(self, points: Array, neighbours: Array) -> tuple[Array, Array]:
        """Return each point's best two ends among its `neighbours`, and their p-value."""
        directions = _normalize_vectors(
            self.scaled[neighbours] - self._standardize_points(points)[:, None]
        )
        cosines = directions[:, :NEAR_END_COUNT] @ directions.transpose(0, 2, 1)
        pairs = cosines.reshape(len(points), -1).argpartition(CANDIDATE_COUNT, axis=1)[
            :, :CANDIDATE_COUNT
        ]
        ranks = np.stack(np.divmod(pairs, neighbours.shape[1]), axis=-1)
        point_indices = np.arange(len(points))
        ends = neighbours[point_indices[:, None, None], ranks]
        # The pivot is the column that changes by most steps, or the next if that one is a mismatch.
        pivot_count = 2 if self.max_mismatches else 1
        order = np.argsort(-np.abs(self._compute_span(ends)), axis=-1)[..., :pivot_count]
        pivots = order.reshape(len(points), -1)
        ends = ends.repeat(order.shape[-1], axis=1)
        rank_products = (ranks + 1).prod(axis=-1).repeat(order.shape[-1], axis=1)
        p_values = self._compute_column_p_values(
            points.repeat(pivots.shape[1], 0), ends.reshape(-1, 2), pivots.ravel()
        )
        p_values = p_values.reshape(*pivots.shape, -1)
        best = point_indices, (p_values.prod(axis=-1) * rank_products).argmin(axis=1)
        floor = self._compute_partial_fit_rate(neighbours, ends[best], pivots[best])
        return ends[best], np.maximum(p_values[best], floor).prod(axis=-1) * rank_products[best]

    def _compute_span(self, ends: Array) -> Array:
        return np.asarray((self.rows[ends[..., 1]] - self.rows[ends[..., 0]]) / self.step)

    def _project(self, points: Array, ends: Array, pivots: Array) -> tuple[Array, Array]:
        """Return the points' fractions of each segment's pivot column, and their residuals."""
        span = self._compute_span(ends)
        point_indices = np.arange(len(ends))
        offset = (points - self.rows[ends[:, 0], None]) / self.step
        length = np.where(span[point_indices, pivots], span[point_indices, pivots], np.inf)
        fraction = offset[point_indices, :, pivots] / length[:, None]
        return fraction, np.abs(offset - fraction[..., None] * span[:, None])

    def _compute_column_p_values(self, points: Array, ends: Array, pivots: Array) -> Array:
        """Return each column's probability that a point between two ends is so near their line."""
        fraction, residuals = (
            result[:, 0] for result in self._project(points[:, None], ends, pivots)
        )
        fits = (
            (fraction > 0)
            & (fraction < 1)
            & (np.sum(residuals > TOLERANCE, axis=1) <= self.max_mismatches)
        )
        fraction = fraction[fits, None]
        residuals = residuals[fits]
        span = self._compute_span(ends[fits])
        line = self.rows[ends[fits, 0]] + fraction * span * self.step
        margin = np.maximum(residuals, 0.5)
        # A near duplicate of one end is close to every line from that end, so its range is narrow.
        half_range = np.abs(span) * np.minimum(0.5, 2 * np.minimum(fraction, 1 - fraction)) + 1
        by_count = (self._count_within(line, margin) - 1) / np.maximum(
            self._count_within(line, half_range) - 1, 1
        )
        proximity = np.maximum(by_count, margin / half_range).clip(max=1)
        p_values = np.full(points.shape, np.inf)
        p_values[fits] = np.where(residuals > TOLERANCE, 2 * len(self.step), proximity)
        p_values[fits, pivots[fits]] = 1
        return p_values

    def _compute_partial_fit_rate(self, neighbours: Array, ends: Array, pivots: Array) -> Array:
        """Return each column's proportion of neighbours that fit there but not in all.

        A derived column does so: weight and BMI lie on one line for everyone of the same height.
        """
        residuals = self._project(self.rows[neighbours], ends, pivots)[1]
        # The tolerance is doubled because the ends are rounded too.
        is_off_line = residuals.max(axis=-1, keepdims=True) > 2 * TOLERANCE
        partial_fit_counts = np.sum((residuals <= TOLERANCE) & is_off_line, axis=1)
        return np.asarray(partial_fit_counts / neighbours.shape[1])

    def _count_within(self, centre: Array, steps: Array) -> Array:
        """Count the rows within `steps` rounding steps of `centre`, in each column."""
        radius = (steps + 0.001) * self.step
        bounds = zip(self.sorted, (centre - radius).T, (centre + radius).T, strict=True)
        return np.column_stack(
            [column.searchsorted(high) - column.searchsorted(low) for column, low, high in bounds]
        )


def _normalize_vectors(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("...k,...k->...", vectors, vectors))
    return np.asarray(vectors / (lengths[..., None] + 1e-12))


def _estimate_rounding_step(sorted_values: Array) -> float:
    """Return the spacing of a sorted column's values, ignoring a few that are off that grid."""
    spacings = np.diff(sorted_values)
    min_step = SINGLE_PRECISION * np.abs(sorted_values).max()
    spacings = np.sort(spacings[spacings > 0])
    typical = spacings[len(spacings) // 4]
    is_on_grid = np.isclose(spacings, typical, rtol=0.01, atol=0).mean() > 0.25
    return float(max(typical if is_on_grid else spacings[0], min_step))
