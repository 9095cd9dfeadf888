"""Self-contained HTML pages, with no scripts or external resources, and every value escaped."""

import base64
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from diabetes import __version__
from diabetes.caution import Caution
from diabetes.reporting.blocks import Block, Figure, Histogram, Section, Table

# The template and the style sheet select on these names.
BLOCK_KINDS = {Caution: "Caution", Table: "Table", Figure: "Figure", Histogram: "Histogram"}


def _get_block_kind(block: Block) -> str:
    return BLOCK_KINDS.get(type(block), "str")


@cache
def _get_jinja_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("diabetes.reporting.renderers"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["by_kind"] = lambda blocks: groupby(blocks, _get_block_kind)
    return environment


def render_template(template: str, **values: object) -> bytes:
    """Render the file `template` in templates/ with the variables `values`, as UTF-8."""
    return (
        _get_jinja_environment()
        .get_template(template)
        .render(version=__version__, **values)
        .encode()
    )


def render_page(title: str, sections: Sequence[Section]) -> bytes:
    """Return a page with the heading `title`, and those of `sections` that have blocks."""
    nonempty_sections = [section for section in sections if section.blocks]
    return render_template("page.html", title=title, sections=nonempty_sections)
