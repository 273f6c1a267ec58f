"""The ways in which other libraries fit an image to a network's input."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from sortline.core.box_types import Box, PixelBox, Size
from sortline.inputs.decode_cache import DecodeCache
from sortline.inputs.images import Pixels, SourceImage
from sortline.schemas.manifest import Interpolation

Offset = tuple[int, int]  # left, top

MAX_ORDINARY_ASPECT_RATIO = 2.5
PADDING_LEVEL = 114  # the grey with which YOLO models are trained


class FullResolutionImage(SourceImage):
    """A `SourceImage` that is decoded at full resolution and resized once, with `interpolation`.

    Scaled JPEG decoding is faster, but does not give the pixels that timm and Transformers do.
    """

    def __init__(
        self, data: bytes, interpolation: Interpolation, cache: DecodeCache | None = None
    ) -> None:
        super().__init__(data, cache)
        self._resampling = Image.Resampling[interpolation.upper()]

    def _open_at_scale(self, min_scale: float) -> tuple[Image.Image, float]:
        return super()._open_at_scale(1)

    def _resize_box(self, image: Image.Image, box: Sequence[float], size: Size) -> Pixels:
        left, top, right, bottom = np.clip(box, 0, image.size * 2).tolist()
        # Pillow rounds to 8 bits between its two passes, so their order changes scores by up to
        # 0.02. For a whole image of ordinary shape, the upright horizontal pass is the first.
        if max(image.size) <= MAX_ORDINARY_ASPECT_RATIO * min(image.size):
            width, height = image.size
            if self._orientation.swap_axes:
                image = image.resize((width, size[1]), self._resampling, (0, top, width, bottom))
                top, bottom = 0, size[1]
            else:
                image = image.resize((size[0], height), self._resampling, (left, 0, right, height))
                left, right = 0, size[0]
        crop = image.resize(size, self._resampling, (left, top, right, bottom))
        return super()._resize_box(crop, (0, 0, *size), size)


def open_source_image(
    data: bytes, interpolation: Interpolation | None, cache: DecodeCache | None = None
) -> SourceImage:
    """Return the encoded image `data`, to be resized as a spec's `interpolation` requires."""
    if interpolation:
        return FullResolutionImage(data, interpolation, cache)
    return SourceImage(data, cache)


def compute_center_crop(region: PixelBox, size: Size, crop_fraction: float) -> Box:
    """Return the part of `region` that torchvision's `Resize` and `CenterCrop` to `size` select.

    The intermediate image covers `size / crop_fraction`, and is rounded as torchvision does.
    """
    left, top, right, bottom = region
    width, height = right - left, bottom - top
    min_width, min_height = (math.floor(side / crop_fraction + 1e-6) for side in size)

    def compute_interval(start: int, length: int, resized: int, cropped: int) -> list[float]:
        offset = round((resized - cropped) / 2)
        return [start + edge * length / resized for edge in (offset, offset + cropped)]

    x1, x2 = compute_interval(left, width, max(min_width, min_height * width // height), size[0])
    y1, y2 = compute_interval(top, height, max(min_height, min_width * height // width), size[1])
    return x1, y1, x2, y2


def compute_letterbox(image_size: Size, input_size: Size) -> tuple[Offset, Size]:
    """Return the offset and size of an image that is scaled to fit `input_size`, and centred."""
    scale = min(input_size[0] / image_size[0], input_size[1] / image_size[1])
    width, height = (max(round(side * scale), 1) for side in image_size)
    return ((input_size[0] - width) // 2, (input_size[1] - height) // 2), (width, height)


def add_padding(crop: Pixels, offset: Offset, size: Size) -> Pixels:
    """Return `crop` at `offset` on a grey image of `size`, or itself if it has that size."""
    (left, top), (height, width) = offset, crop.shape[:2]
    if (width, height) == size:
        return crop
    padded_crop = np.full((size[1], size[0], 3), PADDING_LEVEL, np.uint8)
    padded_crop[top : top + height, left : left + width] = crop
    return padded_crop
