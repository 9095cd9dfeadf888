"""A warning that is part of a result: printed, logged and shown in the report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Caution:
    """A reason to doubt a result. The code is stable; the wording is not."""

    code: str
    message: str

    def __str__(self) -> str:
        return f"Caution [{self.code}]: {self.message}"
