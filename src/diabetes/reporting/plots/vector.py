"""Rendering a stored `Drawing` as PDF, SVG or a PNG at print resolution."""

import io
import math
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, Transform, TransformedBbox

from diabetes.errors import strip_control_codes
from diabetes.reporting.drawing import Drawing, PathElement, TextElement
from diabetes.reporting.plots.style import apply_style

PRINT_DPI = 300
# Text stays editable, and journals reject the default Type 3 fonts. Stored dashes are in points.
EXPORT_STYLE = {"svg.fonttype": "none", "pdf.fonttype": 42, "lines.scale_dashes": False}
# The fraction of a text's width that lies before its anchor, by alignment.
ANCHOR_FRACTIONS = {"left": 0.0, "center": 0.5, "right": 1.0}


def render_drawing(drawing: Drawing, file_format: Literal["pdf", "svg", "png"]) -> bytes:
    """Return the content of a file that shows `drawing` in `file_format`."""
    with apply_style(EXPORT_STYLE):
        figure = Figure(figsize=(drawing.width / 72, drawing.height / 72))
        transform = Affine2D().scale(1 / 72) + figure.dpi_scale_trans
        for zorder, element in enumerate(drawing.marks):
            artist: Artist
            if isinstance(element, PathElement):
                artist = _make_patch(element, transform)
            else:
                artist = _make_text(element, transform)
            artist.set_zorder(zorder)
            figure.add_artist(artist)
        file = io.BytesIO()
        figure.savefig(file, format=file_format, dpi=PRINT_DPI)
    return file.getvalue()


def _make_patch(element: PathElement, transform: Transform) -> PathPatch:
    codes = [int(digit) or int(Path.CLOSEPOLY) for digit in element.codes]
    style: dict[str, Any] = {
        "facecolor": element.fill,
        "edgecolor": element.stroke,
        "linewidth": element.width,
        "linestyle": (0, tuple(element.dashes)) if element.dashes else "-",
        "capstyle": element.cap,
        "joinstyle": element.join,
    }
    patch = PathPatch(
        Path(np.reshape(element.points, (-1, 2)), codes), transform=transform, **style
    )
    if element.clip:
        patch.set_clip_box(TransformedBbox(Bbox.from_bounds(*element.clip), transform))
    return patch


def _make_text(element: TextElement, transform: Transform) -> Text:
    font = FontProperties(size=element.size, weight="bold" if element.bold else "normal")
    text = strip_control_codes(element.text)
    width = text_to_path.get_text_width_height_descent(text, font, False)[0]
    anchor_offset = ANCHOR_FRACTIONS[element.align] * width
    angle = math.radians(element.angle)
    return Text(
        element.x + anchor_offset * math.cos(angle),
        element.y + anchor_offset * math.sin(angle),
        text,
        color=element.colour,
        horizontalalignment=element.align,  # type: ignore[arg-type]
        fontproperties=font,
        rotation=element.angle,
        rotation_mode="anchor",
        transform=transform,
    )
