"""The style that all figures share, and their rendering to `Picture` objects."""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from inspect import signature
from typing import Any, Concatenate

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from diabetes.reporting.drawing import Drawing, Picture, TextElement
from diabetes.reporting.plots.tracing import Tracer

# Okabe and Ito's colour-blind-safe palette.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
GREY = "#6b7480"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
STYLE: Any = {
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.02,  # a fixed position avoids measuring every tick
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "text.parse_math": False,  # dollar signs in labels are literal
}

MAIN_FIGURES = ("roc_curve.png", "confusion_matrix.png", "pr_curve.png", "calibration.png")


@contextmanager
def apply_style(overrides: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Apply `STYLE`, and then the rcParams in `overrides`, during the block."""
    with matplotlib.rc_context(STYLE | (overrides or {})), warnings.catch_warnings():
        # The bundled font lacks some scripts; tables beside the figures carry the same labels.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def as_picture[**P](draw: Callable[Concatenate[Figure, P], None]) -> Callable[P, Picture]:
    """Decorate `draw(figure, ...)`, so that it takes the other arguments and returns a `Picture`.

    If `draw` has a `name` parameter, its title must be `Title: name`. The PNG keeps the run name,
    to tell runs apart in MLflow. The drawing is for a manuscript, so its title omits the name.
    """
    has_run_name = "name" in signature(draw).parameters

    @wraps(draw)
    def render_picture(*args: P.args, **kwargs: P.kwargs) -> Picture:
        with apply_style():
            # Fixed margins: automatic layout would draw everything twice.
            figure = Figure(figsize=(5, 4.2), dpi=200)
            figure.subplots_adjust(left=0.14, right=0.96, bottom=0.13, top=0.91)
            canvas: Any = FigureCanvasAgg(figure)
            draw(figure, *args, **kwargs)
            renderer = canvas.get_renderer()
            tracer = Tracer(renderer)
            figure.draw(renderer)
        image = Image.frombuffer("RGBA", canvas.get_width_height(), renderer.buffer_rgba())
        png = io.BytesIO()
        image.convert("RGB").save(png, "png", compress_level=3, dpi=(200, 200))
        drawing = tracer.get_drawing()
        if drawing and has_run_name:
            drawing = _remove_run_name(drawing)
        return Picture(png.getvalue(), drawing)

    return render_picture


def _remove_run_name(drawing: Drawing) -> Drawing:
    elements = [
        replace(element, text=element.text.partition(": ")[0])
        if isinstance(element, TextElement) and element.bold
        else element
        for element in drawing.marks
    ]
    return replace(drawing, marks=elements)


def truncate_label(label: str, max_length: int = 28) -> str:
    """Shorten `label` to `max_length` in the middle, because run names differ at their ends."""
    if len(label) <= max_length:
        return label
    return f"{label[: max_length // 2]}…{label[1 - max_length // 2 :]}"


def compose_summary_image(figures: Mapping[str, bytes]) -> bytes:
    """Return one PNG with the `MAIN_FIGURES` in `figures`, two to a row, at half size.

    MLflow compares runs one file at a time. Pasting the PNGs is far faster than drawing again.
    """
    tiles = [
        Image.open(io.BytesIO(figures[name])).reduce(2) for name in MAIN_FIGURES if name in figures
    ]
    width = max(tile.width for tile in tiles)
    height = max(tile.height for tile in tiles)
    image = Image.new("RGB", (2 * width, math.ceil(len(tiles) / 2) * height), "white")
    for index, tile in enumerate(tiles):
        image.paste(tile, (index % 2 * width, index // 2 * height))
    png = io.BytesIO()
    image.save(png, "png", compress_level=3)
    return png.getvalue()
