"""Read a pickle as data: NumPy arrays are rebuilt, and every other object becomes a record."""

import io
import pickle
from typing import Any

# The only callables that a pickle can reach.
ARRAY_CONSTRUCTORS = {
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}


class Record:
    """An object's pickled attributes, under its class's name and without its behaviour."""

    def __init__(self, *arguments: Any) -> None:
        """Ignore constructor arguments: no converter reads them."""

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            vars(self).update(state)

    def __setitem__(self, key: Any, value: Any) -> None:
        """Ignore the items of dict subclasses, such as OrderedDict: no converter reads them."""


class _RecordUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in ARRAY_CONSTRUCTORS:
            return super().find_class(module, name)
        return type(name, (Record,), {"__module__": module})


def load_records(payload: bytes) -> Any:
    """Unpickle `payload` without importing or calling anything that it names, NumPy aside.

    Raises pickle.UnpicklingError if its objects cannot be represented as records.
    """
    try:
        return _RecordUnpickler(io.BytesIO(payload)).load()
    except (AttributeError, TypeError, ValueError) as error:
        raise pickle.UnpicklingError(str(error)) from error
