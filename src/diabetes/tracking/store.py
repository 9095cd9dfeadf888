"""Opening a store, and reading runs from it."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import requests
from mlflow import MlflowClient, MlflowException

from diabetes.errors import DiabetesError, StoreError, summarize_error
from diabetes.overrides import format_override
from diabetes.settings.commands import Tracking
from diabetes.tracking import sqlite_store, views
from diabetes.tracking.location import Location
from diabetes.tracking.migrations.runs import upgrade_run
from diabetes.tracking.record import Run

NO_RESPONSE_ERRORS = (requests.ConnectionError, requests.Timeout, requests.exceptions.RetryError)
# Without this tag, MLflow shows its pages for generative models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
ARTIFACT_SIZES = "diabetes.artifact_sizes"  # a tag: each file's size in bytes, as JSON


@contextmanager
def ignore_mlflow_error(code: str) -> Iterator[None]:
    """Suppress an `MlflowException` with the error `code`, such as RESOURCE_ALREADY_EXISTS."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise


@contextmanager
def wrap_store_errors(action: str) -> Iterator[None]:
    """Convert any error of MLflow, its database, HTTP or the disk to "Cannot `action`: ..."."""
    try:
        yield
    except DiabetesError:
        raise
    except Exception as error:
        if isinstance(error.__context__, NO_RESPONSE_ERRORS):
            cause = "the server does not answer"
        else:  # SQLAlchemy keeps the database driver's shorter error in `orig`
            cause = summarize_error(getattr(error.__cause__, "orig", None) or error)
        raise StoreError(f"Cannot {action}: {cause}.") from None


def fetch_all_pages(search: Callable[..., Any]) -> list[Any]:
    """Return the results of every page of `search`, one of MLflow's paginated functions."""
    results = list(page := search())
    while page.token:
        results += (page := search(page_token=page.token))
    return results


def _has_valid_ending(name: str, content: bytes) -> bool:
    """Return whether a file ends as its type does. Formats 1 and 2 did not record sizes."""
    match Path(name).suffix:
        case ".json":
            with suppress(ValueError):
                return isinstance(json.loads(content), dict)
            return False
        case ".csv" | ".yaml":
            return content.endswith(b"\n")
        case ".html":
            return content.rstrip().endswith(b"</html>")
        case _:  # row_digests.bin, an array of 8-byte integers
            return bool(content) and not (name.endswith(".bin") and len(content) % 8)


class Store:
    """One experiment in an MLflow tracking store."""

    def __init__(self, tracking: Tracking, create: bool = True) -> None:
        """Open the store. If `create` is false, a missing store or experiment is a `StoreError`."""
        self.location = Location.from_settings(tracking)
        self.experiment = tracking.experiment
        self.location.check_reachable()
        database = self.location.database
        if database and not (create or database.exists()):
            raise StoreError(
                f"There are no runs in {database}. Run python -m diabetes.train first."
            )
        with wrap_store_errors(f"open the store at {self.location}"):
            if database and create:
                sqlite_store.create_database(database)
            self.client = MlflowClient(self.location.uri, self.location.uri)
            with sqlite_store.lock_database(database) if database and create else nullcontext():
                if database:
                    sqlite_store.repair_artifact_paths(database)
                self._experiment_id = self._find_experiment(create)
                if create:
                    with suppress(StoreError):  # on a server, clients can race
                        self.save_views(*views.STANDARD)

    @property
    def experiment_id(self) -> str:
        if self._experiment_id is None:
            raise StoreError(
                f"There is no experiment '{self.experiment}' at {self.location}. "
                "Run python -m diabetes.train first, or set tracking.experiment."
            )
        return self._experiment_id

    def _find_experiment(self, create: bool) -> str | None:
        experiment = self.client.get_experiment_by_name(self.experiment)
        if experiment is None and create:
            database = self.location.database
            root = (
                sqlite_store.format_artifact_uri(sqlite_store.get_artifact_root(database))
                if database
                else None
            )
            with ignore_mlflow_error("RESOURCE_ALREADY_EXISTS"):  # created by another client
                self.client.create_experiment(self.experiment, root, EXPERIMENT_TAGS)
            experiment = self.client.get_experiment_by_name(self.experiment)
        if experiment is None:
            return None
        if experiment.lifecycle_stage != "active":
            raise StoreError(
                f"The experiment '{self.experiment}' was deleted, and MLflow keeps its name. Set "
                "tracking.experiment=NAME, or restore it: mlflow experiments restore "
                f"--experiment-id {experiment.experiment_id}"
            )
        if (
            create
            and self.location.database
            and sqlite_store.ARTIFACT_ROOT_TAG not in experiment.tags
        ):
            root = str(sqlite_store.get_artifact_root(self.location.database))
            self.client.set_experiment_tag(
                experiment.experiment_id, sqlite_store.ARTIFACT_ROOT_TAG, root
            )
        return str(experiment.experiment_id)

    def list_runs(self, status: str = "FINISHED", query: str | None = None) -> list[Run]:
        """Return the training runs with `status` that match the filter `query`, newest first."""
        terms = ["tags.`diabetes.kind` = 'evaluation'", f"attributes.status = '{status}'", query]
        with wrap_store_errors("search the runs" + (f" with filter={query}" if query else "")):
            filter_string = " AND ".join(filter(None, terms))
            search = partial(self.client.search_runs, [self.experiment_id], filter_string)
            return [self._read_run(run) for run in fetch_all_pages(search)]

    def get_run(self, run_id: str) -> Run:
        """Return the run `run_id`, upgraded to the current format."""
        with wrap_store_errors(f"read run {run_id}"):
            return self._read_run(self.client.get_run(run_id))

    def _read_run(self, mlflow_run: Any) -> Run:
        run = Run.from_mlflow(mlflow_run)
        return upgrade_run(run, partial(self.read_artifact, run.id))

    def has_artifact(self, run_id: str, name: str) -> bool:
        with wrap_store_errors(f"list the files of run {run_id}"):
            return any(file.path == name for file in self.client.list_artifacts(run_id))

    def read_artifact(self, run_id: str, name: str) -> bytes:
        """Return the content of an artifact, raising `StoreError` if it is missing or truncated."""
        with (
            wrap_store_errors(f"read {name} of run {run_id}"),
            tempfile.TemporaryDirectory() as directory,
        ):
            content = Path(self.client.download_artifacts(run_id, name, directory)).read_bytes()
            sizes = json.loads(self.client.get_run(run_id).data.tags.get(ARTIFACT_SIZES, "{}"))
        is_complete = (
            len(content) >= sizes[name] if name in sizes else _has_valid_ending(name, content)
        )
        if not is_complete:
            raise StoreError(
                f"{name} of run {run_id} is truncated ({len(content):,} bytes). Restore it from a "
                "backup, or delete the run."
            )
        return content

    def format_run_link(self, subject: str, run_id: str | None = None) -> str:
        """Return `subject`, followed by the command or URL that opens the runs or `run_id`."""
        if not self.location.is_server:
            return f"{subject}. Open it with: {self.format_ui_command()}"
        server = str(self.location)
        page = (
            f"{self._format_experiment_url(server)}/{run_id}"
            if run_id
            else self.format_view_link(server)
        )
        return f"{subject}. Open it with: {page}"

    def format_ui_command(self, *extra_arguments: str) -> str:
        """Return the shell command that serves this store's pages."""
        return " ".join(["python -m diabetes.ui", *self.get_overrides(), *extra_arguments])

    def format_view_link(self, server: str, view: views.View = views.TRAINING) -> str:
        """Return the URL of `view` on `server`. MLflow's front page lists no runs."""
        page = f"{self._format_experiment_url(server)}?workflowType=machine_learning"
        try:
            self.save_views(view)
        except StoreError:  # the user has read-only access
            return f"{page}&searchFilter={quote(view.query)}"
        return f"{page}&viewStateShareKey={view.key}"

    def save_views(self, *required_views: views.View) -> None:
        """Save the views that the experiment lacks. Existing ones may hold a user's changes."""
        with wrap_store_errors("save a view"):
            for view in required_views:
                if not self.has_view(view):
                    serialized = view.serialize(int(time.time() * 1000))
                    self.client.set_experiment_tag(self.experiment_id, view.tag, serialized)

    def has_view(self, view: views.View) -> bool:
        with wrap_store_errors("read the saved views"):
            return view.tag in self.client.get_experiment(self.experiment_id).tags

    def _format_experiment_url(self, server: str) -> str:
        return f"{server}/#/experiments/{self.experiment_id}/runs"

    def get_overrides(self) -> list[str]:
        """Return the shell arguments that select this store, without credentials."""
        arguments = []
        if self.location != Location.from_settings(Tracking()):
            arguments.append(format_override("tracking.uri", str(self.location)))
        if self.experiment != "diabetes":
            arguments.append(format_override("tracking.experiment", self.experiment))
        return arguments
