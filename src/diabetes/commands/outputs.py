"""Writing a command's output files atomically, without overwriting a user's files."""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from diabetes.errors import StoreError, format_list
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.tracking import writer
from diabetes.tracking.record import Record
from diabetes.tracking.store import Store

# One line per file written to the directory: a hash of the command, the name and the content.
# Lines are only ever appended, so commands may share a directory, and a crash loses none.
CHECKSUM_FILE = ".diabetes-outputs"
# A file that is being written, with its process id. The second form is that of release 0.2.0.
PARTIAL_FILE = re.compile(r".+\.diabetes-(\d{1,9})\.part|\..+\.[a-z]+\.(\d{1,9})\.part")
MAX_WRITE_SECONDS = 3600


def check_output_path(path: Path, is_directory: bool) -> None:
    """Raise `StoreError` unless `path` can be written as a directory or a file, as requested."""
    if path.exists() and path.is_dir() != is_directory:
        raise StoreError(f"output={path} must be a {'directory' if is_directory else 'file'}.")
    ancestors = (path, *path.parents) if is_directory else path.parents
    existing_ancestor = next(ancestor for ancestor in ancestors if ancestor.exists())
    if not (existing_ancestor.is_dir() and os.access(existing_ancestor, os.W_OK)):
        raise StoreError(
            f"Cannot write to {path}: {existing_ancestor} is read-only, or not a directory."
        )


def check_replaceable(directory: Path, names: Iterable[str], command: str) -> None:
    """Raise `StoreError` if any of `names` exists and is not unmodified output of `command`."""
    try:
        checksums = _read_checksums(directory)
        protected_names = [
            name for name in names if not _is_replaceable(directory, name, command, checksums)
        ]
    except OSError as error:
        raise StoreError(f"Cannot write to {directory}: {error.strerror}.") from error
    if protected_names:
        raise StoreError(
            f"{directory} already has {format_list(protected_names)}, which this command did not "
            "write, or which has been edited since. Nothing was replaced. Move it away, or choose "
            "another output."
        )


def write_outputs(directory: Path, files: Mapping[str, bytes], command: str) -> None:
    """Write `files`, keyed by path relative to `directory`, as the output of `command`."""
    check_replaceable(directory, files, command)
    paths = {name: directory / name for name in files}
    suffix = f".diabetes-{os.getpid()}.part"
    partial_paths = {name: path.with_name(path.name + suffix) for name, path in paths.items()}
    try:
        for parent in {path.parent for path in paths.values()}:
            parent.mkdir(parents=True, exist_ok=True)
            _remove_stale_partial_files(parent)
        try:
            for name, content in files.items():
                partial_paths[name].write_bytes(content)
            new_checksums = {
                _compute_checksum(command, *file) for file in files.items()
            } - _read_checksums(directory)
            with (directory / CHECKSUM_FILE).open("ab") as checksum_file:
                checksum_file.write(b"".join(line + b"\n" for line in sorted(new_checksums)))
            for name, partial_path in partial_paths.items():
                partial_path.replace(paths[name])
        finally:
            for partial_path in partial_paths.values():
                partial_path.unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(f"Cannot write to {directory}: {error.strerror}.") from error


def _remove_stale_partial_files(directory: Path) -> None:
    """Remove the partial files of killed commands, which may hold patients' rows."""
    for path in directory.glob("*.part"):
        if match := PARTIAL_FILE.fullmatch(path.name):
            process_id = int(match[1] or match[2])
            with suppress(OSError):  # another user owns it, or has just removed it
                is_old = time.time() - path.stat().st_mtime > MAX_WRITE_SECONDS
                # Containers reuse process ids, so a live id does not prove a live writer.
                if is_old or process_id == os.getpid() or not psutil.pid_exists(process_id):
                    path.unlink()


def remove_stale_outputs(directory: Path, names: Iterable[str], command: str) -> None:
    """Remove those of `names` that are unmodified output of `command`."""
    try:
        checksums = _read_checksums(directory)
        for name in names:
            path = directory / name
            if path.is_file() and _compute_checksum(command, name, path.read_bytes()) in checksums:
                path.unlink()
    except OSError as error:
        raise StoreError(
            f"Cannot remove stale files from {directory}: {error.strerror}."
        ) from error


def publish_record(
    store: Store, record: Record, directory: Path, reporter: Reporter, run_id: str | None = None
) -> None:
    """Write the files of `record` to `directory`, and log it even if that write fails."""
    try:
        write_outputs(directory, record.files, record.header.kind)
    except StoreError as error:
        logged_run_id = writer.log_record(store, record, run_id)
        run_link = store.format_run_link(f"The results are in run {logged_run_id}", logged_run_id)
        raise StoreError(f"{error} {run_link}") from None
    (page,) = (name for name in record.files if name.endswith(".html"))
    reporter.show("", f"Wrote {directory / page}, with its tables and figures beside it.")
    logged_run_id = writer.log_record(store, record, run_id)
    reporter.show(store.format_run_link(f"Run {logged_run_id}", logged_run_id))


def _is_replaceable(directory: Path, name: str, command: str, checksums: set[bytes]) -> bool:
    path = directory / name
    if not path.is_file():
        return not os.path.lexists(path)
    content = path.read_bytes()  # an empty file, as mktemp makes, has nothing to lose
    return not content or _compute_checksum(command, name, content) in checksums


def _read_checksums(directory: Path) -> set[bytes]:
    path = directory / CHECKSUM_FILE
    return set(path.read_bytes().split()) if path.exists() else set()


def _compute_checksum(command: str, name: str, content: bytes) -> bytes:
    digest = hashlib.sha256(os.fsencode(f"{command}\0{name}\0"))
    digest.update(content)
    return digest.hexdigest().encode()
