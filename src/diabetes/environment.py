"""Temporary environment variables, for libraries that cannot be configured in any other way."""

import os
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_lock = threading.Lock()
_override_counts: Counter[str] = Counter()
_original_values: dict[str, str | None] = {}


@contextmanager
def override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set `variables` in `os.environ` for the duration of the block.

    Blocks in different threads may overlap: a variable is restored when the last block that
    overrides it ends.
    """
    with _lock:
        for name, value in variables.items():
            _original_values.setdefault(name, os.environ.get(name))
            _override_counts[name] += 1
            os.environ[name] = value
    try:
        yield
    finally:
        with _lock:
            for name in variables:
                _override_counts[name] -= 1
                if _override_counts[name] == 0:
                    _restore_variable(name)


def _restore_variable(name: str) -> None:
    value = _original_values.pop(name)
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
