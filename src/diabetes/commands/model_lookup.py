"""Resolving `run=` to a stored model, for every command that uses one."""

from dataclasses import dataclass
from pathlib import Path

from diabetes.commands.run_selection import select_best_run, select_runs
from diabetes.errors import StoreError
from diabetes.inference.model import RiskModel
from diabetes.settings.commands import Tracking
from diabetes.tracking import models
from diabetes.tracking.lineage import MODEL_KINDS, find_latest_model_run
from diabetes.tracking.location import Location
from diabetes.tracking.record import Run
from diabetes.tracking.store import Store


@dataclass(frozen=True)
class LoadedModel:
    model: RiskModel
    run: Run | None  # the run that logged it; None if that is not in the store


def find_model(name: str, tracking: Tracking) -> LoadedModel:
    """Load the model that `name` identifies: a run (see `find_run`), model URI or directory."""
    location = Location.from_settings(tracking)
    if ":/" not in name and (name in ("latest", "best") or not Path(name).exists()):
        run = find_run(name, Store(tracking, create=False))
        return LoadedModel(models.load_model(f"runs:/{run.id}/model", location)[0], run)
    needs_store = name.startswith(("runs:", "models:"))
    if not needs_store and location.database and not location.database.exists():
        return LoadedModel(models.load_model(name, location)[0], None)
    store = Store(tracking, create=False)
    model, run_id = models.load_model(name, location)
    try:
        return LoadedModel(model, store.get_run(run_id) if run_id else None)
    except StoreError:
        return LoadedModel(model, None)


def find_run(name: str, store: Store) -> Run:
    """Return the finished run with a model that `name` identifies: an id, "latest" or "best"."""
    if name == "best":
        return select_best_run(select_runs(store)[0], "roc_auc")
    run = find_latest_model_run(store) if name == "latest" else store.get_run(name)
    if run is None:
        raise StoreError(f"There is no finished run in '{store.experiment}'.")
    if run.status != "FINISHED" or run.tags.get("kind") not in MODEL_KINDS:
        raise StoreError(f"Run {name} ({run.name}, {run.status}) has no model to use.")
    return run
