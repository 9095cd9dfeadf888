"""Counting a table's overlap with a run's training rows, from digests that disclose no row.

An attacker could hash every possible row of a table with few distinct values. So the digests are
keyed with a secret in the user's home directory, outside the store. Without that key, only the
whole table can be recognised, by one digest of all its rows.
"""

import hashlib
import os
import secrets
from pathlib import Path

import numpy as np
from filelock import FileLock

from diabetes.cohort.cohort import compute_row_digests, normalize_floats
from diabetes.inference.cells import Array
from diabetes.tracking.migrations.artifacts import has_unkeyed_digests
from diabetes.tracking.record import Run
from diabetes.tracking.store import Store

ROW_DIGESTS_FILE = "row_digests.bin"
TABLE_DIGEST_FILE = "table_digest.txt"
DIGEST_BYTES = 5  # enough to count overlap; false matches are one in a million at a million rows


def build_digest_files(X: Array) -> dict[str, bytes]:
    """Return the digest of `X` and, if a key is available, those of its rows, by artifact name."""
    files = {TABLE_DIGEST_FILE: _compute_table_digest(X)}
    if (key := _load_or_create_key()) is not None:
        files[ROW_DIGESTS_FILE] = (
            _compute_key_id(key) + np.unique(_compute_digests(X, key)).tobytes()
        )
    return files


def is_training_table(store: Store, run: Run, X: Array) -> bool:
    """Return whether `X` has exactly the run's training rows, in any order. It needs no key."""
    if not store.has_artifact(run.id, TABLE_DIGEST_FILE):
        return False
    return store.read_artifact(run.id, TABLE_DIGEST_FILE) == _compute_table_digest(X)


def _compute_table_digest(X: Array) -> bytes:
    rows = normalize_floats(X).view(f"V{8 * X.shape[1]}").ravel()
    return hashlib.sha256(np.sort(rows).tobytes()).hexdigest().encode()


def find_training_rows(store: Store, run: Run, X: Array) -> Array | None:
    """Return a mask of the rows of `X` that equal a training row of `run`.

    Returns None if the run's digests have been removed, or were computed with another key.
    """
    if not store.has_artifact(run.id, ROW_DIGESTS_FILE):
        return None
    stored = store.read_artifact(run.id, ROW_DIGESTS_FILE)
    key = b"" if has_unkeyed_digests(run) else _load_or_create_key()
    if key is None or not stored.startswith(_compute_key_id(key)):
        return None
    training_digests = np.frombuffer(stored.removeprefix(_compute_key_id(key)), "<u8")
    return np.isin(_compute_digests(X, key), training_digests)


def _compute_digests(X: Array, key: bytes) -> Array:
    return compute_row_digests(X, DIGEST_BYTES, key).astype("<u8")


def _compute_key_id(key: bytes) -> bytes:
    """Return the prefix that identifies `key` in a digest file; empty for an empty key."""
    return key and hashlib.blake2b(key, digest_size=8).digest()


def _load_or_create_key() -> bytes | None:
    try:
        config_directory = (
            Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "diabetes"
        )
        config_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = config_directory / "row_key"
        with FileLock(config_directory / "row_key.lock"):
            if not (path.exists() and path.stat().st_size):
                path.write_bytes(secrets.token_bytes(32))
            return path.read_bytes()[:32]
    except OSError, RuntimeError:  # the home directory is missing or read-only
        return None
