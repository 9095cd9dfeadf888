"""The data profile page: the cohort table, and each predictor's histogram by outcome."""

from collections.abc import Sequence

import numpy as np

from diabetes.cohort import privacy
from diabetes.evaluation.interpretation import preprocess_sample
from diabetes.evaluation.results import Evaluation
from diabetes.inference.cells import Array
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.schema import Column
from diabetes.reporting.blocks import Block, Histogram, Section
from diabetes.reporting.renderers import html
from diabetes.reporting.sections.table_one import (
    ColumnSummary,
    build_cohort_table,
    iter_label_counts,
)

MAX_BINS = 20


def compute_bin_edges(values: Array) -> Array:
    """Return bin edges between the recorded `values`, at a multiple of their rounding step.

    Otherwise whole or rounded numbers would make every few bins look like a spike.
    """
    distinct = np.unique(values)
    if len(distinct) < 2:
        return np.histogram_bin_edges(values, 1)
    step = np.median(np.diff(distinct))
    width = step * np.ceil((np.ptp(distinct) + step) / step / MAX_BINS - 1e-6)
    return np.arange(distinct[0] - step / 2, distinct[-1] + width, width)


def build_histogram(title: str, values: Array, y: Array, patient_ids: Array) -> Histogram:
    """Build a histogram by outcome in which no bar or limit describes too few patients."""
    is_known = ~np.isnan(values)
    if not privacy.describes_enough_patients(is_known, patient_ids):
        return Histogram(title, ["too few patients"], [0.0], [0.0])
    class_sizes = np.maximum(np.bincount(y, minlength=2), 1)
    values = privacy.clip_extremes(values, patient_ids)[is_known]
    edges = compute_bin_edges(values)
    bin_indices = np.digitize(values, edges[1:-1])
    counts = np.column_stack(
        [np.bincount(bin_indices, y[is_known] == label, len(edges) - 1) for label in (0, 1)]
    )
    negative, positive = (
        _pool_sparse_bins(counts, bin_indices, patient_ids[is_known]) / class_sizes[:2]
    ).T.tolist()
    labels = [f"from {edge:.4g}" for edge in edges[:-1]]
    limits = f"{values.min():.4g}", f"{values.max():.4g}"
    return Histogram(title, labels, negative, positive, limits)


def _pool_sparse_bins(counts: Array, bin_indices: Array, patient_ids: Array) -> Array:
    """Replace each run of bins that only together have enough patients by its mean count.

    Clipping leaves enough patients in the last bin, so every run ends.
    """
    pooled = counts.copy()
    start = 0
    for stop in range(1, len(counts) + 1):
        row_mask = (bin_indices >= start) & (bin_indices < stop)
        if not row_mask.any() or privacy.describes_enough_patients(row_mask, patient_ids):
            pooled[start:stop] = counts[start:stop].mean(axis=0)
            start = stop
    return pooled


def build_label_histogram(column: Column, summaries: Sequence[ColumnSummary]) -> Histogram:
    """Build bars for Table 1's labels, as proportions of each class's non-missing rows."""
    counts = dict(iter_label_counts(column, summaries))
    negative, positive = (
        [
            label_counts[index] / max(summary.non_missing_count, 1)
            for label_counts in counts.values()
        ]
        for index, summary in enumerate(summaries)
    )
    return Histogram(column.title, list(counts), negative, positive)


def render_profile_page(name: str, result: Evaluation) -> bytes:
    """Render the HTML profile of run `name`, before and after preprocessing."""
    cohort = result.plan.cohort
    patient_ids = privacy.get_patient_ids(cohort)
    legend = (
        "Blue is the negative class and orange the positive, each as a proportion of its rows. The "
        f"{MIN_PATIENTS} most extreme patients at each end share a bar, and bars of fewer patients "
        "are averaged with their neighbours."
    )
    raw_histograms: list[Block] = [
        build_histogram(column.title, values, cohort.y, patient_ids)
        if column.kind == "number"
        else build_label_histogram(
            column,
            [
                ColumnSummary.from_values(column, values[mask], patient_ids[mask])
                for mask in (cohort.y == 0, cohort.y == 1)
            ],
        )
        for column, values in zip(cohort.schema.columns, cohort.X.T, strict=True)
    ]
    sample, numbers = preprocess_sample(result)
    names = [column.title for column in cohort.schema.columns if column.kind == "number"]
    if len(names) != numbers.shape[1]:  # a user's preprocessor may add or drop columns
        names = [f"output {index + 1}" for index in range(numbers.shape[1])]
    sample_ids = privacy.get_patient_ids(sample)
    preprocessed_histograms = [
        build_histogram(title, values, sample.y, sample_ids)
        for title, values in zip(names, numbers.T, strict=True)
    ]
    description = (
        "The numeric columns through the run's preprocessor. Categories become 0/1 columns."
    )
    return html.render_page(
        f"Data profile: {name}",
        [
            Section("Class balance and decisions", result.notes),
            Section("Columns and missing values", [build_cohort_table(cohort)]),
            Section("Before preprocessing", [legend, *raw_histograms]),
            Section("After preprocessing", [description, *preprocessed_histograms]),
        ],
    )
