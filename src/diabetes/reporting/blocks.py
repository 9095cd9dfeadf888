"""The document model that the terminal, HTML and Word renderers share, and cell formatting."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from diabetes.caution import Caution
from diabetes.inference.formatting import format_number
from diabetes.reporting.drawing import Picture
from diabetes.stats.estimate import Estimate


@dataclass(frozen=True)
class Table:
    """Formatted `rows`, each a mapping from column header to cell text, with a footnote."""

    rows: Sequence[Mapping[str, str]]
    note: str = ""
    text_columns: int = 1  # the count of leading text columns; the others are numeric
    title: str = ""  # the caption in a manuscript; if empty, the section's title is used


@dataclass(frozen=True)
class Figure:
    """A picture with its caption."""

    picture: Picture
    caption: str
    wide: bool = False
    file: str = ""  # the artifact name, if the figure is also logged as a separate file

    @property
    def png(self) -> bytes:
        return self.picture.png


@dataclass(frozen=True)
class Histogram:
    """The fraction of each class's rows in each bin. `labels` describes the bins."""

    title: str
    labels: Sequence[str]
    negative: Sequence[float]
    positive: Sequence[float]
    axis: tuple[str, str] | None = None  # the labels of both ends, for a numeric column


Block = str | Caution | Table | Figure | Histogram


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    sections: Sequence[Section]

    def list_numbered[B: (Table, Figure)](
        self, block_type: type[B]
    ) -> list[tuple[int, Section, B]]:
        """Return each block of `block_type` with its number, from 1, and its section."""
        matches = [
            (section, block)
            for section in self.sections
            for block in section.blocks
            if isinstance(block, block_type)
        ]
        return [(number, section, block) for number, (section, block) in enumerate(matches, 1)]


def collect_figure_files(sections: Sequence[Section]) -> dict[str, bytes]:
    """Return the PNG of each figure in `sections` that has a `file`, by that name."""
    blocks = (block for section in sections for block in section.blocks)
    return {block.file: block.png for block in blocks if isinstance(block, Figure) and block.file}


def format_interval(estimate: Estimate, format_spec: str = ".3f") -> str:
    """Format `estimate` as "value (low to high)", or as a dash if its value is NaN.

    If `format_spec` is signed and the interval excludes zero, a number that would round to zero
    gets enough decimals to show its first significant digit.
    """
    if math.isnan(estimate.value):
        return "–"
    texts = [format_number(value, format_spec) for value in estimate]
    if format_spec.startswith("+") and estimate.low * estimate.high > 0:
        zero = format_number(0.0, format_spec)
        texts = [
            f"{value:+.{-math.floor(math.log10(abs(value)))}f}" if text == zero else text
            for value, text in zip(estimate, texts, strict=True)
        ]
    return "{} ({} to {})".format(*texts)


def format_p_value(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else format_number(p_value)


def format_setting(value: Any) -> str:
    """Format a hyperparameter `value`, with three significant digits if it is a float."""
    return f"{value:.3g}" if isinstance(value, float) else str(value)
