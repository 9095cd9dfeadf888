"""Building a run's header: its settings as params, and the fingerprints that identify it."""

import hashlib
import json
from dataclasses import replace
from typing import Any

import numpy as np
import yaml

from diabetes import __version__
from diabetes.inference.serialization import encode_schema
from diabetes.settings.base import Settings, flatten_settings, get_import_path
from diabetes.settings.commands import Train
from diabetes.settings.method import STEPS, Method
from diabetes.tracking.record import Header, build_caution_tags

# Opening a store imports this module, and must not import scikit-learn.
lazy from diabetes.evaluation.plan import Plan
lazy from diabetes.evaluation.results import Evaluation


def convert_to_params(settings: Settings) -> dict[str, object]:
    """Return `settings` as flat params, with each group's option under the group's name."""
    excluded_keys = {
        "tracking",
        "compute",
        "resume",
        "child_runs",
        "register_as",
        "output",
        "margin",
    }
    flat = flatten_settings(as_yaml_types(settings.model_dump(exclude=excluded_keys)))
    return {
        sanitize_key(key.removesuffix(".name") if key.count(".") == 1 else key): value
        for key, value in flat.items()
        if value not in (None, []) and not key.endswith(".instead") and ".published." not in key
    }


def build_evaluation_header(
    name: str, settings: Train, plan: Plan | None, sweep_id: str | None, table_fingerprint: str = ""
) -> Header:
    """Return the header of a training run. `plan` is None for a job that failed validation."""
    values = convert_to_params(settings)
    tags = {"sweep": sweep_id} if sweep_id else {}
    if plan:
        values["data.rows"] = len(plan.cohort)
        events = [int(view.y.sum()) for view in plan.cohort.one_vs_rest]
        values["data.events"] = events if len(events) > 1 else events[0]
        values["data.columns"] = len(plan.cohort.schema.columns)
        tags |= compute_method_fingerprints(settings)
        tags |= {
            "data": plan.cohort.fingerprint,
            "table": table_fingerprint,
            "folds": plan.fingerprint,
        }
        # The schema and the data settings change no fit, but do change the model and the report.
        data_keys = {"subgroups", "prevalence", "allow_proxies"}
        tags["job"] = _compute_fingerprint(
            {
                "config": tags["config"],
                "data": tags["data"],
                "version": __version__,
                "schema": encode_schema(plan.cohort.schema),
                "settings": as_yaml_types(settings.data.model_dump(include=data_keys)),
            }
        )
    return Header(name, "evaluation", values, tags)


def complete_header(header: Header, result: Evaluation) -> Header:
    """Return `header` with the params and caution tags that are known only after fitting."""
    params = dict(header.params)
    for key, value in result.best.items():
        params[f"best.{sanitize_key(key.removeprefix('model.'))}"] = value
    if result.best:
        params["tuning.rows_used"] = result.tuning_rows
    if result.plan.approximates_neighbours:
        params["sampler.neighbours"] = "approximate"
    selected_columns = result.model.schema.columns
    if len(selected_columns) < len(result.plan.cohort.schema.columns):
        params["best.columns"] = [column.name for column in selected_columns]
    return replace(header, params=params, tags=header.tags | build_caution_tags(result.cautions))


def compute_method_fingerprints(method: Method) -> dict[str, str]:
    """Return the tags `config`, which identifies `method`, and `setup`, which ignores its sampler.

    Settings at their defaults are omitted, so a release that adds one changes neither tag.
    """
    values = as_yaml_types(
        method.model_dump(include=set(Method.model_fields), exclude_defaults=True)
    )
    for step in [*(values[group] for group in STEPS), *values["model"].get("members", {}).values()]:
        if "space" in step:  # the order of its keys affects the search, unlike that of other keys
            step["space"] = list(step["space"].items())
    return {
        "config": _compute_fingerprint(values),
        "setup": _compute_fingerprint(values | {"sampler": None}),
    }


def parse_config(content: bytes) -> dict[str, Any]:
    """Parse a stored config.yaml, in which Hydra's interpolations are escaped."""
    return dict(yaml.safe_load(content.decode().replace(r"\${", "${")))


def build_leaky_header(name: str, kind: str, settings: Settings) -> Header:
    """Return the header of a leaky protocol's run, which logs no model and no `test/` metric."""
    return mark_leaky(Header(name, kind, convert_to_params(settings)))


def mark_leaky(header: Header) -> Header:
    """Return `header` marked as leaky, with a kind that no leaderboard selects."""
    kind = "leaky_evaluation" if header.kind == "evaluation" else header.kind
    tags = header.tags | {"leaky": "true"}
    return replace(header, name=f"LEAKY {header.name}", kind=kind, tags=tags)


def as_yaml_types(value: Any) -> Any:
    """Convert `value` to YAML's types. An estimator becomes its `_target_` and parameters."""
    if isinstance(value, dict):
        return {
            key if isinstance(key, int) else str(key): as_yaml_types(v) for key, v in value.items()
        }
    if isinstance(value, list | tuple):
        return [as_yaml_types(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "get_params") and not isinstance(value, type):
        target = get_import_path(value)
        return {"_target_": target, **as_yaml_types(value.get_params(deep=False))}
    return value if isinstance(value, str | int | float | None) else str(value)


def sanitize_key(key: str) -> str:
    """Return `key` within MLflow's limits on characters and length."""
    return "".join(c if c.isalnum() or c in "_-. " else "_" for c in key)[:250]


def _compute_fingerprint(values: Any) -> str:
    with_string_keys = json.loads(json.dumps(values))  # int and str keys cannot be sorted together
    return hashlib.sha256(json.dumps(with_string_keys, sort_keys=True).encode()).hexdigest()[:16]
