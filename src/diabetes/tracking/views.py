"""Saved views of MLflow's table of runs: which runs, in what order, with which columns and charts.

MLflow does not document their layout. It is what its "Save view" button writes, and
tests/system/test_mlflow_ui.py fails if a release reads it differently.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

TAG_PREFIX = "mlflow.sharedViewState."
# MLflow colours a run by a hash of its id, and often gives neighbours the same colour.
COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f"),
    *("#bcbd22", "#17becf", "#393b79", "#ffbb78", "#98df8a", "#ff9896", "#c5b0d5", "#637939"),
    *("#aec7e8", "#843c39", "#e7ba52", "#7b4173"),
)
HEADLINE_METRICS = ("test/roc_auc", "gap/roc_auc", "test/average_precision", "test/brier")
LEAD_METRIC = "inner/lead"  # a trial minus the best on the same folds; negative is worse
KIND_COLUMN = "tags.`diabetes.kind`"
NAME_COLUMN = "attributes.`Run Name`"
DATE_COLUMN = "runDateAndNestInfo"
FIXED_COLUMNS = (NAME_COLUMN, DATE_COLUMN)


@dataclass(frozen=True)
class View:
    """A filter, order, columns and charts, which MLflow stores as a tag of the experiment."""

    key: str
    title: str
    query: str
    columns: dict[str, int]  # MLflow's key for each column, and its width in pixels
    sorted_by: str | None = None  # a metric, highest first; else the newest run is first
    charts: tuple[dict[str, Any], ...] = ()
    charted_runs: str = "FIRST_20_RUNS"
    charts_per_row: int = 2

    @property
    def tag(self) -> str:
        return TAG_PREFIX + self.key

    def serialize(self, timestamp_ms: int) -> str:
        """Return the tag's value, with `timestamp_ms` as its creation time."""
        card = {"metricSectionId": "first", "deleted": False, "isGenerated": False}
        section = {"uuid": "first", "name": self.title, "display": True, "isReordered": True}
        section["columns"] = self.charts_per_row
        widths = {NAME_COLUMN: 200, DATE_COLUMN: 150, **self.columns}
        state = {
            "searchFilter": self.query,
            "orderByKey": _format_metric_column(self.sorted_by)
            if self.sorted_by
            else "attributes.start_time",
            "orderByAsc": False,
            "selectedColumns": [key for key in self.columns if key not in FIXED_COLUMNS],
            "columnOrder": list(widths),
            "columnWidths": widths,
            "runsHiddenMode": self.charted_runs,
            "compareRunSections": [section],
            "compareRunCharts": [
                card | chart | {"uuid": f"chart{index}"} for index, chart in enumerate(self.charts)
            ],
            "isAccordionReordered": True,  # or MLflow sorts the sections by name
        }
        return json.dumps(
            {"name": self.title, "createdAt": timestamp_ms, "state": json.dumps(state)}
        )


def _format_metric_column(name: str) -> str:
    return f"metrics.`{name}`"


def _make_leaderboard_view(key: str, title: str, query: str) -> View:
    # The first six fit beside the assistant's panel, which opens by itself, at 1,280 pixels.
    columns = {
        NAME_COLUMN: 150,
        DATE_COLUMN: 80,  # it cannot be hidden or moved
        _format_metric_column("test/roc_auc"): 120,
        _format_metric_column("gap/roc_auc"): 100,
        "params.`sampler`": 95,
        "params.`model`": 80,
        "attributes.`Dataset`": 180,
        _format_metric_column("test/average_precision"): 180,
        _format_metric_column("test/brier"): 110,
        "attributes.`Models`": 200,
    }
    charts = tuple({"type": "BAR", "metricKey": metric} for metric in HEADLINE_METRICS)
    return View(
        key, title, f"{KIND_COLUMN} = 'evaluation' AND {query}", columns, "test/roc_auc", charts
    )


def make_sweep_view(sweep_id: str) -> View:
    """Return the view of a sweep's jobs, including failed and skipped ones."""
    query = f"tags.`diabetes.sweeps` LIKE '%{sweep_id}%'"
    return _make_leaderboard_view(f"sweep-{sweep_id}", f"Sweep {sweep_id}", query)


def make_trials_view(run_id: str, name: str, params_by_search: Mapping[str, Sequence[str]]) -> View:
    """Return the view of a run's child runs, with a parallel-coordinates plot per search."""
    params = {f"params.`{key}`": 130 for keys in params_by_search.values() for key in keys}
    charts = tuple(
        {"type": "PARALLEL", "selectedParams": keys, "selectedMetrics": [LEAD_METRIC]}
        for keys in params_by_search.values()
    )
    columns = {_format_metric_column(LEAD_METRIC): 130, "tags.`diabetes.state`": 130, **params}
    query = f"tags.`mlflow.parentRunId` = '{run_id}'"
    title = f"Trials of {name} ({run_id[:8]})"
    return View(f"trials-{run_id}", title, query, columns, LEAD_METRIC, charts, "SHOW_ALL", 1)


def get_next_colour(previous: str | None) -> str:
    """Return the colour after `previous` in `COLOURS`, or the first if it is not one of them."""
    return COLOURS[(COLOURS.index(previous) + 1) % len(COLOURS) if previous in COLOURS else 0]


TRAINING = _make_leaderboard_view("training", "Training runs", "attributes.status = 'FINISHED'")

OTHER = View(
    "other",
    "Other runs",
    f"{KIND_COLUMN} != 'evaluation' AND {KIND_COLUMN} != 'trial'",
    {KIND_COLUMN: 130, "attributes.`Description`": 400},
)

UNFINISHED = View(
    "unfinished",
    "Unfinished runs",
    f"{KIND_COLUMN} != 'trial' AND attributes.status != 'FINISHED'",
    {"tags.`diabetes.reason`": 500},
)

STANDARD: tuple[View, ...] = (TRAINING, OTHER, UNFINISHED)
