"""Recording a figure's paths and text as a `Drawing`, in the same pass that renders its PNG.

`export` needs PDF and SVG files but has no data to plot, so a run must store vector figures.
`savefig` draws the figure again for each format, and embeds a font subset in each PDF. For the ten
figures of a training report (matplotlib 3.11, median CPU time of four runs), PNG with tracing takes
1.0 s, the same as `savefig` for PNG alone. `savefig` takes 1.3 s with SVG, and 4.1 s with PDF too.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.path import Path

from diabetes.reporting.drawing import Drawing, PathElement, TextElement

# The base class reduces collections and meshes to `draw_path`.
TRACED_METHODS = (
    *("draw_path", "draw_text", "draw_markers"),
    *("draw_path_collection", "draw_quad_mesh", "draw_image"),
)
TRANSPARENT = "#00000000"


class Tracer(RendererBase):
    """Wraps the `draw_*` methods of the Agg `renderer`, to record each call as well."""

    def __init__(self, renderer: Any) -> None:
        super().__init__()
        self.points_per_pixel = 72 / renderer.dpi
        self.size = renderer.width * self.points_per_pixel, renderer.height * self.points_per_pixel
        self.elements: list[PathElement | TextElement] = []
        self.has_image = False
        for name in TRACED_METHODS:
            setattr(
                renderer,
                name,
                partial(_render_and_trace, getattr(renderer, name), getattr(self, name)),
            )

    def get_drawing(self) -> Drawing | None:
        """Return the recorded drawing, or None if the figure contains a raster image."""
        return None if self.has_image else Drawing(*self.size, self.elements)

    def draw_image(self, *_: Any, **__: Any) -> None:
        self.has_image = True

    def draw_path(self, gc: Any, path: Any, transform: Any, rgbFace: Any = None) -> None:
        if element := self._make_path_element(gc, path, transform, rgbFace):
            self.elements.append(element)

    def _make_path_element(
        self, gc: Any, path: Any, transform: Any, fill: Any
    ) -> PathElement | None:
        cleaned = path.cleaned(transform, remove_nans=True, curves=True)
        points = cleaned.vertices[:-1]  # the last vertex has the code STOP
        codes = cleaned.codes[:-1]
        if not len(codes):
            return None
        clip_box = gc.get_clip_rectangle()
        forced_alpha = gc.get_alpha() if gc.get_forced_alpha() else None
        _, dashes = gc.get_dashes()
        return PathElement(
            self._convert_to_points(points),
            (np.where(codes == Path.CLOSEPOLY, 0, codes) + ord("0")).tobytes().decode(),
            TRANSPARENT if fill is None else _format_color(fill, forced_alpha),
            _format_color(gc.get_rgb(), forced_alpha),
            gc.get_linewidth(),
            [] if dashes is None else np.round(dashes, 2).tolist(),
            gc.get_capstyle(),
            gc.get_joinstyle(),
            self._convert_to_points(clip_box.bounds) if clip_box else [],
        )

    def draw_markers(
        self,
        gc: Any,
        marker_path: Any,
        marker_trans: Any,
        path: Any,
        trans: Any,
        rgbFace: Any = None,
    ) -> None:
        """Convert the marker once and translate it, as a figure has hundreds of ticks and dots."""
        if element := self._make_path_element(gc, marker_path, marker_trans, rgbFace):
            vertices = np.reshape(element.points, (-1, 2))
            for position in trans.transform(path.vertices) * self.points_per_pixel:
                if np.isfinite(position).all():
                    points = (vertices + position).round(2).ravel().tolist()
                    self.elements.append(replace(element, points=points))

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        x, y = self._convert_to_points(
            [x, self.size[1] / self.points_per_pixel - y]
        )  # Agg's y points down
        is_bold = prop.get_weight() == "bold"
        color = _format_color(gc.get_rgb())
        align = mtext.get_horizontalalignment() if mtext else "center"
        self.elements.append(
            TextElement(s, x, y, angle, prop.get_size_in_points(), is_bold, color, align)
        )

    def _convert_to_points(self, pixels: Any) -> list[float]:
        points: list[float] = (np.ravel(pixels) * self.points_per_pixel).round(2).tolist()
        return points


def _render_and_trace(
    render: Callable[..., None], trace: Callable[..., None], *args: Any, **kwargs: Any
) -> None:
    render(*args, **kwargs)
    trace(*args, **kwargs)


def _format_color(color: Any, alpha: float | None = None) -> str:
    """Return the RGB or RGBA `color` as `#rrggbbaa`. `alpha` overrides its opacity."""
    if alpha is None:
        alpha = color[3] if len(color) > 3 else 1
    return "#" + bytes(round(255 * float(channel)) for channel in (*color[:3], alpha)).hex()
