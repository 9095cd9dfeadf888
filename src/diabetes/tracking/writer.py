"""Starting, logging and ending runs. A run is FINISHED only once all of it is stored."""

import getpass
import json
import os
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil
from mlflow.entities import (
    Dataset,
    DatasetInput,
    InputTag,
    Metric,
    Param,
    RunTag,
)

from diabetes.errors import DiabetesError, StoreError, redact_credentials, summarize_error
from diabetes.inference.model import FORMAT
from diabetes.overrides import format_override
from diabetes.tracking import child_runs, descriptions, models, views
from diabetes.tracking.migrations.runs import upgrade_manifest
from diabetes.tracking.models import register_model
from diabetes.tracking.record import MANIFEST, Header, Record, Run
from diabetes.tracking.store import (
    ARTIFACT_SIZES,
    Store,
    ignore_mlflow_error,
    wrap_store_errors,
)

UNLOGGED_DIRECTORY = Path("unlogged")
COLOUR_TAG = "mlflow.runColor"
HEARTBEAT_TAG = "diabetes.heartbeat"
HEARTBEAT_SECONDS = 60
HEARTBEAT_TIMEOUT_SECONDS = 900  # allows for a busy machine and for clock skew
MODEL_METRIC_PREFIXES = ("test/", "gap/", "threshold/", "validation/", "after/")


def start_run(store: Store, header: Header) -> str:
    """Create a RUNNING run that is tagged with this process, and return its id."""
    process_tags = {
        "diabetes.process": f"{socket.gethostname()}:{os.getpid()}",
        HEARTBEAT_TAG: _format_current_time(),
    }
    with wrap_store_errors(f"start a run at {store.location}"):
        return str(_create_run(store, header.name, header.all_tags | process_tags).info.run_id)


def _create_run(store: Store, name: str, tags: dict[str, str]) -> Any:
    """Create a run with its source, its user, and the next colour for its kind."""
    same_kind_query = f"tags.`diabetes.kind` = '{tags['diabetes.kind']}'"
    last_runs = store.client.search_runs([store.experiment_id], same_kind_query, max_results=1)
    mlflow_tags = {
        COLOUR_TAG: views.get_next_colour(
            last_runs[0].data.tags.get(COLOUR_TAG) if last_runs else None
        ),
        "mlflow.source.name": Path(sys.argv[0]).name,
        "mlflow.source.type": "LOCAL",
    }
    with suppress(KeyError, OSError):  # a container's user may have no name
        mlflow_tags["mlflow.user"] = getpass.getuser()
    return store.client.create_run(store.experiment_id, None, tags | mlflow_tags, name)


def join_sweep(store: Store, run: Run, sweep_id: str) -> None:
    """Add a finished `run` to the view of the later sweep that skips its job."""
    sweep_ids = [*run.tags.get("sweeps", "").split()[-500:], sweep_id]
    with wrap_store_errors(f"tag run {run.id}"):
        store.client.set_tag(run.id, "diabetes.sweeps", " ".join(sweep_ids))


def end_run(
    store: Store, run_id: str, status: str, reason: str, header: Header | None = None
) -> None:
    """Give an unfinished run its `status`, a `reason` and the params of `header`.

    Store errors are suppressed, so that they do not mask the error that ended the run.
    """
    params = [Param(*item) for item in header.all_params.items()] if header else []
    reason = redact_credentials(reason)
    tags = [
        RunTag("diabetes.reason", reason),
        RunTag(descriptions.TAG, descriptions.escape_markdown(reason)),
    ]
    with suppress(StoreError), wrap_store_errors("end the run"):
        if store.get_run(run_id).status == "FINISHED":
            return  # the error occurred after logging had completed
        store.client.set_terminated(run_id, status)
        store.client.log_batch(run_id, params=params, tags=tags)


@contextmanager
def track_run(store: Store, header: Header, must_start: bool = True) -> Iterator[str | None]:
    """Start a run and yield its id. An exception in the block ends it as FAILED or KILLED.

    If the store fails and `must_start` is false, yield None instead of raising `StoreError`.
    """
    try:
        close_abandoned(store)
        run_id = start_run(store, header)
    except StoreError:
        if must_start:
            raise
        yield None  # fitting has begun, and `log_record` will preserve its results
        return
    try:
        with _send_heartbeats(store, run_id):
            yield run_id
    except Exception as error:
        reason = str(error) if isinstance(error, DiabetesError) else summarize_error(error)
        end_run(store, run_id, "FAILED", reason, header)
        raise
    except BaseException:
        end_run(store, run_id, "KILLED", "Interrupted.", header)
        raise


@contextmanager
def _send_heartbeats(store: Store, run_id: str) -> Iterator[None]:
    """Update `HEARTBEAT_TAG` periodically, so that other hosts can tell that the run is active."""
    stopped = threading.Event()

    def send_until_stopped() -> None:
        while not stopped.wait(HEARTBEAT_SECONDS):
            with suppress(StoreError), wrap_store_errors("send a heartbeat"):
                store.client.set_tag(run_id, HEARTBEAT_TAG, _format_current_time())

    threading.Thread(target=send_until_stopped, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def _format_current_time() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def close_abandoned(store: Store) -> None:
    """Mark as KILLED the RUNNING runs whose process has died.

    A process on another host, such as a finished container, is judged by its heartbeat's age. A
    run that was only suspended still becomes FINISHED when it is logged.
    """
    query = "attributes.status = 'RUNNING' AND tags.`diabetes.process` LIKE '%'"
    with wrap_store_errors("search the runs"):
        unfinished = store.client.search_runs([store.experiment_id], query)
    for run in map(Run.from_mlflow, unfinished):
        host, _, pid = run.tags["process"].rpartition(":")
        heartbeat_age = datetime.now(UTC) - datetime.fromisoformat(
            run.tags.get("heartbeat", _format_current_time())
        )
        if host == socket.gethostname() and not psutil.pid_exists(int(pid)):
            end_run(store, run.id, "KILLED", "Its process died.")
        elif heartbeat_age.total_seconds() > HEARTBEAT_TIMEOUT_SECONDS:
            end_run(store, run.id, "KILLED", f"No sign of life since {run.tags['heartbeat']}.")


def log_record(store: Store, record: Record, run_id: str | None = None) -> str:
    """Log `record`, into the started run `run_id` if there is one, and return the run's id.

    Raises:
        StoreError: If logging fails. The record is then preserved on disk, and the message gives
            the command that uploads it.
    """
    with wrap_store_errors("write the results to the temporary directory"):
        directory = Path(tempfile.mkdtemp(prefix="run-"))
    with ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, directory, ignore_errors=True)
        with wrap_store_errors(f"write the results to {directory}"):
            if record.model:
                models.save_model(record.model, directory / "model")
            record.write(directory, run_id)
        try:
            return upload_record(store, directory)
        except StoreError as error:
            cleanup.pop_all()
            command = [
                "python -m diabetes.upload",
                format_override("path", _preserve_directory(directory)),
            ]
            command_line = " ".join([*command, *store.get_overrides()])
            raise StoreError(
                f"{error} The results are kept. To log them, run: {command_line}"
            ) from None


def _preserve_directory(directory: Path) -> Path:
    """Move `directory` under `UNLOGGED_DIRECTORY` if that is writable, and return its path."""
    destination = UNLOGGED_DIRECTORY.absolute() / directory.name
    try:
        shutil.copytree(directory, destination)
    except OSError:
        shutil.rmtree(destination, ignore_errors=True)
        return directory
    shutil.rmtree(directory)
    return destination


def upload_record(store: Store, directory: Path) -> str:
    """Log the record staged in `directory`, and return the run's id.

    It continues the run in its manifest if `store` has that run, so a retry adds no duplicate.
    """
    with wrap_store_errors(f"read the kept results in {directory}"):
        manifest = upgrade_manifest(json.loads((directory / MANIFEST).read_text()))
        if manifest["format"] > FORMAT:
            raise StoreError(f"{directory} was written by a newer version. Upgrade to upload it.")
    client = store.client
    with wrap_store_errors(f"log to {store.location}"):
        started_run = _find_active_run(store, manifest["run_id"])
        if started_run and started_run.info.status == "FINISHED":
            return str(started_run.info.run_id)
        run = started_run or _create_run(store, manifest["name"], manifest["tags"])
        run_id = str(run.info.run_id)
        if not started_run:  # so that a retry continues this run
            with suppress(OSError):  # a read-only directory can still be uploaded
                partial_path = directory / f"{MANIFEST}.part"
                partial_path.write_text(json.dumps(manifest | {"run_id": run_id}))
                partial_path.replace(directory / MANIFEST)
        client.log_artifacts(run_id, str(directory / "artifacts"))
        model_directory = directory / "model"
        model_id = (
            models.log_model(store, run, model_directory, manifest)
            if model_directory.exists()
            else None
        )
        description = manifest["description"]
        if children := manifest["children"]:
            description += f"\n\n{child_runs.log_children(store, run.info, children)}"
        sizes = {
            path.name: path.stat().st_size
            for path in (directory / "artifacts").iterdir()
            if path.suffix != ".png"  # no command reads these
        }
        tags = manifest["tags"] | {descriptions.TAG: description, ARTIFACT_SIZES: json.dumps(sizes)}
        client.log_batch(
            run_id,
            [
                Metric(*metric, model_id if metric[0].startswith(MODEL_METRIC_PREFIXES) else None)
                for metric in manifest["metrics"]
            ],
            [Param(*item) for item in manifest["params"].items()],
            [RunTag(*item) for item in tags.items()],
        )
        if dataset := manifest["dataset"]:
            context_tag = InputTag("mlflow.data.context", "training" if model_id else "evaluation")
            client.log_inputs(run_id, [DatasetInput(Dataset(**dataset), [context_tag])])
        if "diabetes.reason" in run.data.tags:
            client.delete_tag(run_id, "diabetes.reason")
        if manifest["register"]:
            register_model(store, run_id, manifest["register"])
        client.set_terminated(run_id, "FINISHED")
    return run_id


def _find_active_run(store: Store, run_id: str | None) -> Any:
    with ignore_mlflow_error("RESOURCE_DOES_NOT_EXIST"):
        if run_id and (run := store.client.get_run(run_id)).info.lifecycle_stage == "active":
            return run
    return None
