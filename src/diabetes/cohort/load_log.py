"""The notes and cautions that are collected while a table is loaded."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from diabetes.caution import Caution
from diabetes.inference.cells import Array


class Quotation(NamedTuple):
    """A message that quotes cell values, and its replacement if too few patients have them."""

    message: str
    redacted_message: str
    row_mask: Array


@dataclass
class LoadLog:
    """The messages about a table's loading, and the cell values that they quote."""

    notes: list[str] = field(default_factory=list)
    cautions: list[Caution] = field(default_factory=list)
    quotations: list[Quotation] = field(default_factory=list)

    def register_quotation(self, message: str, redacted_message: str, row_mask: Array) -> str:
        """Record that `message` quotes the rows of `row_mask`, and return it."""
        self.quotations.append(Quotation(message, redacted_message, row_mask))
        return message

    def redact(self, quotation: Quotation) -> None:
        """Replace the message of `quotation` with its redacted form, in the notes and cautions."""
        original = quotation.message
        redacted = quotation.redacted_message
        self.notes[:] = [redacted if note == original else note for note in self.notes]
        self.cautions[:] = [
            replace(caution, message=redacted) if caution.message == original else caution
            for caution in self.cautions
        ]
