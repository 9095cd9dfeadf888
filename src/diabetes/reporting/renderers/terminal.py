"""Progress and results in the terminal. Users' text is never read as markup or control codes."""

import os
import threading
import time
from pathlib import Path
from types import TracebackType
from typing import Self

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table as RichTable

from diabetes.caution import Caution
from diabetes.errors import strip_control_codes
from diabetes.reporting.blocks import Block, Section, Table

STATUS_INTERVAL_SECONDS = 15  # between progress lines, when the output is not a terminal


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Discard further output, as in `compare | head`, so that the command still finishes."""
        self.quiet = True
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), self.file.fileno())


class Terminal:
    """The `Reporter` of the commands. As a context manager, it also shows a progress bar."""

    def __init__(self) -> None:
        self.console = _Console(markup=False, highlight=False, emoji=False)
        if not self.console.is_terminal:
            self.console.width = 200
        self.bar = Progress(
            SpinnerColumn(),
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
            console=self.console,
            transient=True,
            refresh_per_second=4,
            disable=not self.console.is_terminal,
        )
        self.task_id = self.bar.add_task("", total=None, visible=False)
        self.total_count = 0
        self.completed_count = 0
        self.start_time = time.monotonic()
        self.last_status_time = self.start_time
        self.lock = threading.Lock()

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self.bar.start()
        return self

    def __exit__(self, error_type: object, error: object, traceback: TracebackType | None) -> None:
        self.total_count = 0
        if self.console.is_terminal:
            self.bar.stop()

    def add_tasks(self, task_count: int) -> None:
        if not self.total_count:
            self.start_time = time.monotonic()
            self.last_status_time = self.start_time
        self.total_count += task_count
        self.bar.update(self.task_id, total=self.total_count, visible=True, description="fitting")

    def complete_tasks(self, task_count: int) -> None:
        with self.lock:
            self.completed_count += task_count
            now = time.monotonic()
            is_running = self.completed_count < self.total_count
            remaining_count = self.total_count - self.completed_count
            remaining_seconds = round(
                (now - self.start_time) * remaining_count / self.completed_count
            )
            fraction = self.completed_count / max(self.total_count, self.completed_count)
            minutes, seconds = divmod(remaining_seconds, 60)
            status = f"{fraction:.0%} fitted, about {minutes}:{seconds:02} left"
            self.bar.update(
                self.task_id, completed=self.completed_count, description=status, visible=is_running
            )
            if (
                is_running
                and not self.console.is_terminal
                and now - self.last_status_time > STATUS_INTERVAL_SECONDS
            ):
                self.last_status_time = now
                _Console(stderr=True, highlight=False).print(status)

    def show(self, *blocks: Block | Section) -> None:
        """Print `blocks`, except for figures and histograms."""
        for block in blocks:
            if isinstance(block, Section) and block.blocks:
                self._print_line(f"\n{block.title}", "bold")
                self.show(*block.blocks)
            elif isinstance(block, Table):
                self._print_table(block)
            elif isinstance(block, Caution):
                self._print_line(str(block), "yellow")
            elif isinstance(block, str):
                self._print_line(block)

    def _print_line(self, text: str, style: str | None = None) -> None:
        self.console.print(strip_control_codes(text), style=style, soft_wrap=True)

    def _print_table(self, block: Table) -> None:
        table = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for index, name in enumerate(block.rows[0]):
            is_text = index < block.text_columns
            table.add_column(
                strip_control_codes(name), justify="left" if is_text else "right", overflow="fold"
            )
        for row in block.rows:
            table.add_row(*map(strip_control_codes, row.values()))
        self.console.print(table)
        if block.note:
            self._print_line(block.note, "dim")
