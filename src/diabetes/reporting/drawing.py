"""A figure as vector paths and text, which any later release can render at any resolution.

Lengths are in points, from the bottom left corner. Colours are `#rrggbbaa`.
"""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class PathElement:
    """A filled or stroked vector path."""

    points: Sequence[float]  # x, y, x, y, …
    codes: str  # one digit per point: 1 move, 2 line, 3 and 4 Bézier curve, 0 close
    fill: str
    stroke: str
    width: float
    dashes: Sequence[float]
    cap: str
    join: str
    clip: Sequence[float]  # left, bottom, width and height; empty if unclipped


@dataclass(frozen=True)
class TextElement:
    """A string with its position and font style."""

    text: str
    x: float  # the start of its baseline
    y: float
    angle: float
    size: float
    bold: bool
    colour: str
    align: str  # the anchor that is fixed if the font is substituted: left, center or right


@dataclass(frozen=True)
class Drawing:
    """The size and the elements of a figure."""

    width: float
    height: float
    marks: Sequence[PathElement | TextElement]  # in ascending z-order


@dataclass(frozen=True)
class Picture:
    """A figure as a PNG image, as a vector `Drawing`, or as both."""

    png: bytes = b""
    drawing: Drawing | None = None
