"""A run's machine-readable artifacts: its CSV tables and its config, written and read."""

import io
from typing import Any

import pandas as pd
import yaml

from diabetes.errors import redact_credentials
from diabetes.inference.schema import Schema
from diabetes.outcomes.registry import get_outcome_type, read_predictions
from diabetes.settings.commands import Train, Update
from diabetes.stats.performance import BasePerformance
from diabetes.stats.predictions import BasePredictions
from diabetes.tracking.fingerprints import as_yaml_types, parse_config
from diabetes.tracking.metric_keys import flatten_estimates
from diabetes.tracking.migrations.configs import upgrade_config
from diabetes.tracking.record import Run
lazy from diabetes.evaluation.results import Evaluation
lazy from diabetes.tracking.store import Store

CONFIG = "config.yaml"
PREDICTIONS = "predictions.csv"
COHORT = "cohort.json"


def build_evaluation_tables(result: Evaluation) -> dict[str, pd.DataFrame]:
    """Return the tables of a training run, by artifact name."""
    tables = build_performance_tables(result.performance, result.model.schema) | {
        "folds.csv": result.folds,
        "trials.csv": result.trials,
        "importance.csv": result.importance.reset_index(),
    }
    if result.breakdowns:
        tables[f"{result.breakdowns[0].unit}s.csv"] = _tabulate_breakdowns(result)
    if not result.members.empty:
        tables["members.csv"] = result.members.reset_index()
    return tables


def build_performance_tables(
    performance: BasePerformance, schema: Schema
) -> dict[str, pd.DataFrame]:
    """Return the held-out predictions and any subgroup results, by artifact name."""
    predictions = performance.predictions.to_frame()
    if len(schema.columns) == 1 and "raw_score" in predictions:
        # With model=score it is a patient's measurement. Ranks leave every ROC curve unchanged.
        predictions["raw_score"] = predictions["raw_score"].rank() / (len(predictions) + 1)
    if not performance.in_mean.all():
        predictions["in_mean"] = performance.in_mean
    class_cells = get_outcome_type(schema.outcome).class_cells
    by_class = zip(class_cells, performance.one_vs_rest, strict=True)
    subgroups = pd.DataFrame(
        {
            **class_cell,
            "column": group.column,
            "level": group.level,
            "rows": group.rows,
            "events": group.events,
            "too_small": group.is_too_small,
            **flatten_estimates(group.scores),
        }
        for class_cell, class_performance in by_class
        for group in class_performance.subgroups
    )
    tables = {PREDICTIONS: predictions}
    if not subgroups.empty:
        tables["subgroups.csv"] = subgroups
    return tables


def _tabulate_breakdowns(result: Evaluation) -> pd.DataFrame:
    """Return one row per site or period, and per class if there are more than two."""
    by_class = zip(result.plan.cohort.outcome_type.class_cells, result.breakdowns, strict=True)
    return pd.DataFrame(
        {
            **class_cell,
            breakdown.unit: stratum.name,
            "fold": stratum.fold,
            "rows": stratum.rows,
            "events": stratum.events,
            "expected": stratum.expected,
            **flatten_estimates(stratum.scores),
            "remark": stratum.remark,
        }
        for class_cell, breakdown in by_class
        for stratum in breakdown.strata
    )


def load_predictions(store: Store, run: Run) -> BasePredictions:
    """Return the held-out predictions of the folds that the scores of `run` average."""
    table = pd.read_csv(io.BytesIO(store.read_artifact(run.id, PREDICTIONS)), engine="pyarrow")
    return read_predictions(table[table["in_mean"]] if "in_mean" in table else table)


def serialize_config(settings: Train | Update) -> bytes:
    """Return a complete Hydra config, without the compute settings, store URI or registry name."""
    values = as_yaml_types(settings.model_dump(exclude={"compute"}))
    values |= {"register": None, "tracking": values["tracking"] | {"uri": None}}
    compute_defaults = [{"compute": "local"}] if isinstance(settings, Train) else []
    config = {"defaults": ["_self_", *compute_defaults], **values}
    text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    return redact_credentials(text).replace("${", r"\${").encode()


def load_config(store: Store, run: Run) -> dict[str, Any]:
    """Return the settings of a training run or an update, in the current format."""
    return dict(upgrade_config(parse_config(store.read_artifact(run.id, CONFIG))))
