"""Removing files that can disclose patients, and that MLflow's own commands leave behind."""

import tempfile
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mlflow.entities import ViewType
from mlflow.models import Model
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from diabetes.tracking.migrations.artifacts import MODEL_COPY_DIRECTORY, UNKEYED_DIGESTS_FILTER
from diabetes.tracking.row_digests import ROW_DIGESTS_FILE
from diabetes.tracking.store import Store, fetch_all_pages, wrap_store_errors


@dataclass
class OrphanedModels:
    """How many models of deleted runs were removed, and which had to stay."""

    removed: int = 0
    registered: list[str] = field(default_factory=list)  # URIs of the versions that need one


def remove_unkeyed_digests(store: Store) -> int:
    """Remove unkeyed row digests, from deleted runs too, and count the runs that had them."""
    with wrap_store_errors(f"remove {ROW_DIGESTS_FILE}"):
        runs = _search_runs(store, ViewType.ALL, UNKEYED_DIGESTS_FILTER)
        return sum(_remove_artifact(store, run.info.artifact_uri, ROW_DIGESTS_FILE) for run in runs)


def remove_orphaned_models(store: Store) -> OrphanedModels:
    """Remove this package's unregistered models whose run is deleted or garbage-collected."""
    client = store.client
    orphans = OrphanedModels()
    with wrap_store_errors("remove the models of deleted runs"):
        # List models before runs, so that a model logged in between does not seem orphaned.
        models = fetch_all_pages(partial(client.search_logged_models, [store.experiment_id]))
        runs = {run.info.run_id: run.info for run in _search_runs(store, ViewType.ALL)}
        for model in models:
            run = runs.get(model.source_run_id)
            if (run and run.lifecycle_stage == "active") or not _is_risk_model(store, model):
                continue
            if versions := _list_registered_versions(store, model):
                orphans.registered += versions
                continue
            if run:
                _remove_artifact(store, run.artifact_uri, MODEL_COPY_DIRECTORY)
            _open_repository(store, model.artifact_location).delete_artifacts()
            client.delete_logged_model(model.model_id)
            orphans.removed += 1
    return orphans


def _search_runs(store: Store, view_type: int, query: str = "") -> list[Any]:
    return fetch_all_pages(
        partial(store.client.search_runs, [store.experiment_id], query, view_type)
    )


def _list_registered_versions(store: Store, model: Any) -> list[str]:
    """Return the URIs of the registered versions that need the files of `model`."""
    return [
        f"models:/{version.name}/{version.version}"
        for version in fetch_all_pages(store.client.search_model_versions)
        if version.run_id == model.source_run_id
        or version.source in (model.artifact_location, model.model_uri)
    ]


def _is_risk_model(store: Store, model: Any) -> bool:
    repository = _open_repository(store, model.artifact_location)
    if not (model.source_run_id and _has_artifact(repository, "MLmodel")):
        return False
    with tempfile.TemporaryDirectory() as directory:
        mlflow_model = Model.load(repository.download_artifacts("MLmodel", directory))
    return "diabetes.format" in (mlflow_model.metadata or {})


def _remove_artifact(store: Store, artifact_uri: str, name: str) -> bool:
    repository = _open_repository(store, artifact_uri)
    if exists := _has_artifact(repository, name):
        repository.delete_artifacts(name)
    return exists


def _has_artifact(repository: Any, name: str) -> bool:
    return any(file.path == name for file in repository.list_artifacts())


def _open_repository(store: Store, artifact_uri: str) -> Any:
    """Return an artifact repository, which unlike MLflow's client can delete artifacts."""
    return get_artifact_repository(artifact_uri, tracking_uri=store.location.uri)
