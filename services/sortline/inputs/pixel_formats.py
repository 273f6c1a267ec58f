"""Decoding to opaque 8-bit pixels. Conversion is by strips, so that its temporaries are small."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from sortline.core.box_types import PixelBox

STRIP_PIXELS = 2**19
# Industrial cameras store 10 or 12 bits in a 16-bit file.
WHITE_LEVELS = (1, 255, 1023, 4095, 65535)


def load_opaque_8_bit(image: Image.Image) -> Image.Image:
    """Decode `image` to mode L, RGB or RGBX, compositing any transparency on white."""
    if _is_rgba_png(image):
        return _load_rgba_png(image)
    image.load()
    if _is_high_bit_depth(image):
        return _scale_to_8_bit(image)
    if _is_opaque_8_bit(image):
        return image
    if not image.has_transparency_data:
        return image.convert("RGB")
    output = Image.new("RGB", image.size)
    for box in _iter_strips(image):
        output.paste(_composite_on_white(image.crop(box)), box)
    return output


def estimate_conversion_bytes(image: Image.Image) -> int:
    """Return the memory that `load_opaque_8_bit` needs in addition to the decoded pixels."""
    if _is_opaque_8_bit(image) or _is_rgba_png(image):
        return 0
    return math.prod(image.size) * (1 if _is_high_bit_depth(image) else 4)


def _is_opaque_8_bit(image: Image.Image) -> bool:
    return image.mode in ("RGB", "L") and not image.has_transparency_data


def _is_high_bit_depth(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_rgba_png(image: Image.Image) -> bool:
    return image.format == "PNG" and image.mode == "RGBA"


def _load_rgba_png(image: Image.Image) -> Image.Image:
    """Decode into an array and composite in place, which halves the peak memory."""
    pixels = np.zeros((image.height, image.width, 4), np.uint8)
    image.im = Image.frombuffer("RGBA", image.size, pixels, "raw", "RGBA", 0, 1).im
    image.load()
    for box in _iter_strips(image):
        if (rows := pixels[box[1] : box[3]])[..., 3].min() < 255:
            rows[:] = np.asarray(_composite_on_white(image.crop(box), "RGBX"))
    return Image.frombuffer("RGBX", image.size, pixels, "raw", "RGBX", 0, 1)


def _composite_on_white(image: Image.Image, mode: str = "RGB") -> Image.Image:
    foreground, background = image.convert("RGBA"), Image.new("RGB", image.size, "white")
    background.paste(foreground, mask=foreground)
    return background.convert(mode)


def _scale_to_8_bit(image: Image.Image) -> Image.Image:
    """Scale by the lowest of `WHITE_LEVELS` that no pixel exceeds."""
    boxes = list(_iter_strips(image))
    peak = max(np.nan_to_num(np.asarray(image.crop(box))).max() for box in boxes)
    scale = np.float32(255 / next((level for level in WHITE_LEVELS if peak <= level), peak))
    output = Image.new("L", image.size)
    for box in boxes:
        levels = np.nan_to_num(np.asarray(image.crop(box))).clip(0)
        output.paste(Image.fromarray((levels * scale + 0.5).astype(np.uint8)), box)
    return output


def _iter_strips(image: Image.Image) -> Iterator[PixelBox]:
    row_count = math.ceil(STRIP_PIXELS / image.width)
    for top in range(0, image.height, row_count):
        yield 0, top, image.width, min(top + row_count, image.height)
