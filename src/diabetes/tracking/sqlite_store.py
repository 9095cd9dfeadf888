"""Creating a SQLite store atomically, and repairing its paths after it has moved."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient

from diabetes.errors import StoreError
from diabetes.tracking.location import format_sqlite_uri

ARTIFACT_ROOT_TAG = "diabetes.artifact_root"
# MLflow stores these as absolute paths, and has no call that changes them.
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


def get_artifact_root(database: Path) -> Path:
    return database.parent / "mlruns"


def format_artifact_uri(path: Path) -> str:
    """Return `path` for MLflow, which decodes `%` escapes and splits at `?` and `#` in any path."""
    return path.as_uri() if set(str(path)) & set("%?#;") else str(path)


@contextmanager
def lock_database(database: Path) -> Iterator[None]:
    """Hold an inter-process lock on `database`, raising `StoreError` if it is read-only."""
    get_artifact_root(database).mkdir(parents=True, exist_ok=True)
    for path in (database.parent, get_artifact_root(database), database):
        if path.exists() and not os.access(path, os.W_OK):
            raise StoreError(
                f"{path} is read-only. Work in another directory, or set tracking.uri."
            )
    with FileLock(get_artifact_root(database) / ".lock"):
        yield


def create_database(database: Path) -> None:
    """Create `database` if it is missing, by renaming: a partial schema cannot be repaired."""
    with lock_database(database):
        if database.exists() and database.stat().st_size:
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            new_database = Path(directory) / "mlflow.db"
            MlflowClient(format_sqlite_uri(new_database)).search_experiments()
            shutil.copyfile(new_database, database.with_name(f"{database.name}.part")).replace(
                database
            )


def repair_artifact_paths(database: Path) -> None:
    """Update the stored paths after the database has moved, with or without its artifacts.

    New runs go beside the database. An earlier run's path changes only if its files are there too,
    or are no longer at the stored path.
    """
    root = get_artifact_root(database)
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
        old_roots = [
            Path(value) for (value,) in connection.execute(query, (ARTIFACT_ROOT_TAG, str(root)))
        ]
        updates = [
            (table, column, old_uri, new_uri)
            for table, column in PATH_COLUMNS
            for (old_uri,) in connection.execute(
                f"SELECT DISTINCT {column} FROM {table} WHERE instr({column}, ?) != 1",
                (format_artifact_uri(root) + "/",),
            )
            if (new_uri := _relocate_uri(old_uri, root, old_roots, table == "experiments"))
        ]
        if not (os.access(database, os.W_OK) and os.access(database.parent, os.W_OK)):
            if not all(old_root.is_dir() for old_root in old_roots):
                raise StoreError(
                    f"{database} has moved and is read-only, so its paths cannot be updated. Copy "
                    "it and its mlruns directory to a writable directory."
                )
            return
        for table, column, old_uri, new_uri in updates:
            statement = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
            connection.execute(statement, (new_uri, old_uri))
        if old_roots:
            statement = "UPDATE experiment_tags SET value = ? WHERE key = ?"
            connection.execute(statement, (str(root), ARTIFACT_ROOT_TAG))


def _relocate_uri(uri: str, root: Path, old_roots: list[Path], is_experiment: bool) -> str | None:
    """Return the URI under `root` that should replace `uri`, or None to keep it."""
    if not (uri.startswith("file:") or Path(uri).is_absolute()):
        return None
    old_path = Path.from_uri(uri) if uri.startswith("file:") else Path(uri)
    ancestors = (old_path, *old_path.parents)
    old_root = next((path for path in ancestors if path.name == root.name), None)
    if old_root is None:
        return None
    new_path = root / old_path.relative_to(old_root)
    if is_experiment:
        has_moved = old_root in old_roots
    else:
        has_moved = new_path.exists() or (old_root in old_roots and not old_path.exists())
    return format_artifact_uri(new_path) if has_moved else None
