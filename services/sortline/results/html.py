"""The templates and thumbnails of the self-contained HTML reports."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from sortline import __version__
from sortline.core.box_types import Size
from sortline.results.drawing import Canvas, get_category_colour
from sortline.schemas.reports import Language
from sortline.schemas.sorting import SortedItem
from sortline.sorting.rules import City

CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
THUMBNAIL_SIDE = 560


def load_template(name: str, language: Language, **template_globals: Any) -> jinja2.Template:
    """Return the autoescaping template `name`. Its macros can also read `template_globals`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"format_count": "{:,}".format, "format_percent": _format_percent}
    template_globals |= {
        "language": language,
        "translate": lambda en, zh: zh if language == "zh" else en,
        "content_security_policy": CONTENT_SECURITY_POLICY,
        "version": __version__,
    }
    environment.globals.update(template_globals)
    return environment.get_template(name)


def encode_thumbnail(
    image: bytes, items: Sequence[SortedItem], city: City, sorted_size: Size | None = None
) -> str:
    """Return a data URL of the file `image`, with `items` boxed in the colours of their bins.

    Args:
        sorted_size: The size that the boxes refer to, if `image` was scaled after the sort.

    Raises:
        SortlineError: `image` is invalid.
    """
    canvas = Canvas.from_bytes(image, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    if sorted_size:
        canvas = Canvas(canvas.image, sorted_size)
    for item in items:
        canvas.draw_box(item.box, get_category_colour(item.category, city), thickness=3)
    canvas.image.save(buffer := io.BytesIO(), "JPEG", quality=78)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def _format_percent(ratio: float | None, decimals: int = 0) -> str:
    """Format `ratio` so that only exactly 0 gives 0%, and only exactly 1 gives 100%."""
    if ratio is None:
        return "–"
    step = 10 ** -(decimals + 2)
    bound = min(max(ratio, step), 1 - step) if 0 < ratio < 1 else ratio
    sign = "<" if ratio < bound else ">" if ratio > bound else ""
    return f"{sign}{bound:.{decimals}%}"
