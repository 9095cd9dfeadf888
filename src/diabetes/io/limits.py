"""Limits on a table's size, which are lower on a machine with little memory."""

from contextlib import suppress
from pathlib import Path

import psutil

from diabetes.errors import DataError
from diabetes.inference.schema import MAX_ONE_HOT_LABELS, Column


def read_cgroup_limits(mount: Path, membership_file: Path) -> list[int]:
    """Return the memory limits of this process's cgroup and its ancestors, in cgroup v2 and v1.

    A container sees its own cgroup as the root, whereas a batch job's is nested.
    """
    cgroups = {Path()}
    with suppress(OSError):  # only Linux has it
        for line in membership_file.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                cgroup = Path(path.lstrip("/"))
                cgroups |= {cgroup, *cgroup.parents}
    limits = []
    for cgroup in cgroups:
        for file in (cgroup / "memory.max", "memory" / cgroup / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # the other version's file, or "max"
                limits.append(int((mount / file).read_text()))
    return limits


def _get_memory_limit() -> int:
    """Return the smallest of the machine's memory, a cgroup limit and a ulimit, in bytes."""
    memory_limits = [psutil.virtual_memory().total]
    memory_limits += read_cgroup_limits(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))
    with suppress(AttributeError):  # only Linux has it
        memory_limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(cap for cap in memory_limits if cap > 0))


GIGABYTES = max(1, _get_memory_limit() // 10**9)

ROWS = min(5_000_000, 250_000 * GIGABYTES)

COLUMNS = 2_000

CELLS = min(200_000_000, 4_000_000 * GIGABYTES)

CATEGORIES = 10_000

BYTES = min(1_000_000_000, 50_000_000 * GIGABYTES)  # decompressed


def check_limit(count: int, limit: int, unit: str) -> None:
    """Raise `DataError` if `count` exceeds `limit`. `unit` names what is counted."""
    if count > limit:
        raise DataError(f"The table has more than {limit:,} {unit}, which is the limit.")


def check_shape(rows: int, columns: int) -> None:
    check_limit(columns, COLUMNS, "columns")
    _check_memory_bound(rows, ROWS, "rows")
    _check_memory_bound(rows * columns, CELLS, "cells")


def check_encoded(rows: int, columns: list[Column]) -> None:
    """Raise if the predictors would not fit in memory after one-hot encoding."""
    # A column with more labels is still one-hot encoded if most of them turn out to be rare.
    width = sum(
        min(len(column.levels), MAX_ONE_HOT_LABELS) if column.kind == "category" else 1
        for column in columns
    )
    _check_memory_bound(rows * width, 2 * CELLS, "cells once each label has a column")


def check_bytes(count: int) -> None:
    _check_memory_bound(count, BYTES, "bytes when unpacked")


def _check_memory_bound(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise DataError(
            f"The table has more than {limit:,} {unit}, which is the limit with {GIGABYTES} GB of "
            "memory. Save only the rows and columns that you need."
        )
