"""Draws boxes and captions on an image or a video frame."""

from PIL import Image, ImageDraw, ImageFont

from sortline.core.box_types import Box, Size
from sortline.inputs.images import SourceImage
from sortline.schemas.rules import Category
from sortline.sorting.rules import City

UNKNOWN_CATEGORY_COLOUR = "darkorange"


def get_category_colour(category: Category | None, city: City) -> str:
    """Return the CSS colour of the bin that `city` uses for `category`."""
    return city.bins[category].colour if category else UNKNOWN_CATEGORY_COLOUR


def clamp_size(size: Size, min_side: int, max_side: int) -> Size:
    """Scale `size` so that its longer side is between `min_side` and `max_side`."""
    scale = min(max(*size, min_side), max_side) / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


class Canvas:
    """A scaled copy of an image, which takes boxes in the pixels of `original_size`."""

    def __init__(self, image: Image.Image, original_size: Size) -> None:
        self.image = image
        self._scale = max(image.size) / max(original_size)
        self._draw = ImageDraw.Draw(image)
        self._line_width = max(2, max(image.size) // 300)
        self._font = ImageFont.load_default(8 * self._line_width)

    @classmethod
    def from_bytes(cls, data: bytes, min_side: int, max_side: int) -> Canvas:
        """Decode the image file `data`, with its longer side between `min_side` and `max_side`."""
        source = SourceImage(data)
        size = source.width, source.height
        (pixels,) = source.crop_and_resize(
            [source.clip_box(None)], clamp_size(size, min_side, max_side)
        )
        return cls(Image.fromarray(pixels), size)

    def draw_box(self, box: Box, colour: str, caption: str = "", thickness: int = 1) -> None:
        """Outline `box` with a line of `thickness` times the default width."""
        x1, y1, x2, y2 = (coordinate * self._scale for coordinate in box)
        # The white outline keeps a black box visible on a black background.
        self._draw.rectangle((x1 - 1, y1 - 1, x2 + 1, y2 + 1), outline="white")
        self._draw.rectangle((x1, y1, x2, y2), outline=colour, width=thickness * self._line_width)
        if caption:
            self._draw_caption(x1, y1, caption, colour)

    def draw_footer(self, text: str) -> None:
        """Draw `text` in the bottom left corner."""
        self._draw_caption(0, self.image.height, text, "black")

    def _draw_caption(self, left: float, bottom: float, text: str, colour: str) -> None:
        padding = self._line_width
        width, height = self._font.getlength(text) + 2 * padding, 11 * padding
        left, top = max(0, min(left, self.image.width - width)), max(0, bottom - height)
        self._draw.rectangle((left, top, left + width, top + height), colour)
        self._draw.text((left + padding, top + padding), text, "white", self._font)
