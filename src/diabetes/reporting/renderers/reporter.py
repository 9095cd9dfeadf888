"""The interface through which a command reports its progress and results."""

from typing import Protocol

from diabetes.execution.batch import NoProgress, Progress
from diabetes.reporting.blocks import Block, Section


class Reporter(Progress, Protocol):
    """Displays progress, and the blocks and sections that are passed to `show`."""

    def show(self, *blocks: Block | Section) -> None: ...


class NullReporter(NoProgress):
    """A `Reporter` that discards everything."""

    def show(self, *blocks: Block | Section) -> None:
        pass
