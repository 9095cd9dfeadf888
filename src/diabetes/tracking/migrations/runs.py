"""Upgrade the params and tags of a run of format 1 or 2, and the manifest of an unlogged one."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import yaml

from diabetes.errors import StoreError
from diabetes.settings.method import Method
from diabetes.tracking import fingerprints
from diabetes.tracking.migrations.configs import upgrade_config

if TYPE_CHECKING:
    from diabetes.tracking.record import Run


def upgrade_run(run: Run, read_artifact: Callable[[str], bytes]) -> Run:
    """Return `run` with the method params and fingerprints that its config yields today.

    `read_artifact` returns the content of one of the run's files by name.
    """
    is_evaluation = run.tags.get("kind") == "evaluation" and run.status == "FINISHED"
    if not is_evaluation or run.tags["format"] not in ("1", "2"):
        return run
    try:
        config = upgrade_config(fingerprints.parse_config(read_artifact("config.yaml")))
        method = Method.model_validate({key: config.get(key) for key in Method.model_fields})
    except StoreError, yaml.YAMLError, TypeError, ValueError:  # it is absent or corrupt
        return run  # its stored fingerprints still match other runs of its own release
    params = {key: str(value) for key, value in fingerprints.convert_to_params(method).items()}
    tags = fingerprints.compute_method_fingerprints(method)
    return replace(run, params=run.params | params, tags=run.tags | tags)


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return the manifest with the keys that formats 1 and 2 lack.

    Its tags keep their format number, because the files beside it are uploaded unchanged.
    """
    defaults: dict[str, Any] = {
        "description": "",
        "model_description": "",
        "dataset": None,
        "children": [],
    }
    return {"format": 3} | defaults | manifest
