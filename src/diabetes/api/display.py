"""Notebook display of a result: a short summary, and its report and figures on request."""

import io
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import ClassVar

import pandas as pd
from PIL import Image

from diabetes.caution import Caution
from diabetes.errors import strip_control_codes
from diabetes.reporting.blocks import Block, Section, Table

CAUTION_STYLE = ' style="border-left:4px solid #e69f00;padding-left:.6em"'


@dataclass(frozen=True, repr=False)
class File:
    """An HTML page or a PNG image that a notebook can display."""

    name: str
    content: bytes

    def save(self, path: str | Path) -> None:
        """Write the content to `path`, replacing any existing file."""
        Path(path).expanduser().write_bytes(self.content)

    def __repr__(self) -> str:
        return f"<{self.name}, {len(self.content) / 1000:,.0f} kB; .save(path) writes it>"

    def _repr_png_(self) -> tuple[bytes, dict[str, int]] | None:
        if not self.name.endswith(".png"):
            return None
        return self.content, {"width": Image.open(io.BytesIO(self.content)).width * 3 // 5}

    def _repr_html_(self) -> str | None:
        if not self.name.endswith(".html"):
            return None
        # An iframe keeps the page's styles from affecting the notebook.
        page = escape(self.content.decode())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:700px;border:0"></iframe>'


class NotebookDisplay(ABC):
    """A mixin for results with a summary, and with files that are rendered on first access."""

    _REPORT_NAME: ClassVar[str]

    @abstractmethod
    def _build_summary(self) -> Section: ...

    @abstractmethod
    def _render_files(self) -> Mapping[str, bytes]: ...

    @cached_property
    def _files(self) -> Mapping[str, bytes]:
        return self._render_files()

    @property
    def report(self) -> File:
        """The full report, as one self-contained HTML page."""
        return File(self._REPORT_NAME, self._files[self._REPORT_NAME])

    @property
    def figures(self) -> dict[str, File]:
        """The figures, by artifact name without `.png`."""
        image_names = (name for name in self._files if name.endswith(".png"))
        return {name.removesuffix(".png"): File(name, self._files[name]) for name in image_names}

    def __repr__(self) -> str:
        summary = self._build_summary()
        return strip_control_codes("\n".join([summary.title, *map(_format_text, summary.blocks)]))

    def _repr_html_(self) -> str:
        summary = self._build_summary()
        body = f"<h4>{escape(summary.title)}</h4>{''.join(map(_format_html, summary.blocks))}"
        # These classes stop MathJax from interpreting a $ in a column name.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _format_text(block: Block) -> str:
    if isinstance(block, Table):
        return f"{pd.DataFrame(block.rows).to_string(index=False)}\n{block.note}".rstrip()
    return str(block)


def _format_html(block: Block) -> str:
    if isinstance(block, Table):
        return (
            f"{pd.DataFrame(block.rows).to_html(index=False, border=0)}{_format_html(block.note)}"
        )
    style = CAUTION_STYLE if isinstance(block, Caution) else ""
    return f"<p{style}>{escape(str(block))}</p>"
