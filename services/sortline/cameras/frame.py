"""One sample of a camera, with its masks applied."""

import io
import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Self

from PIL import Image, ImageDraw

from sortline.core.box_types import Size
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs import jpeg
from sortline.inputs.images import SourceImage

type Masks = Sequence[Sequence[tuple[float, float]]]  # polygons, in fractions of the frame

MAX_FRAME_PIXELS = 40_000_000  # an 8K frame has 33 million
MIN_PREVIEW_SIDE = 800  # exceeds the input width of the shipped detectors
JPEG_QUALITY = 90
JPEG_SIGNATURE = b"\xff\xd8\xff"


class Frame:
    """A frame, of which only masked pixels are accessible. Decoding blocks, so use a thread.

    Args:
        taken_at: When the frame was received.
        size: The full resolution, to which all boxes refer.
        render_image: Returns a new RGB image of the unmasked frame, at the size that it is given.
        masks: The polygons to black out.
        source_jpeg: The frame as the camera encoded it, if that is a JPEG file.

    Attributes:
        preview: The frame, halved as often as leaves `MIN_PREVIEW_SIDE` on its longer side.
    """

    def __init__(
        self,
        taken_at: datetime,
        size: Size,
        render_image: Callable[[Size], Image.Image],
        masks: Masks = (),
        source_jpeg: bytes | None = None,
    ) -> None:
        if math.prod(size) > MAX_FRAME_PIXELS:
            message = f"The frame has over {MAX_FRAME_PIXELS // 10**6} megapixels."
            raise SortlineError(ErrorCode.IMAGE_TOO_LARGE, message, 413)
        self.taken_at, self.size = taken_at, size
        self._render_image, self._masks = render_image, masks
        self._jpeg = None if masks else source_jpeg
        divisor = 1 << max((max(size) // MIN_PREVIEW_SIDE).bit_length() - 1, 0)
        self.preview = self._render_masked((-(-size[0] // divisor), -(-size[1] // divisor)))

    @classmethod
    def from_bytes(cls, data: bytes, taken_at: datetime, masks: Masks = ()) -> Self:
        """Decode an image file. Raises `SortlineError` if it is invalid or truncated."""
        is_jpeg = data.startswith(JPEG_SIGNATURE)
        # libjpeg fills a scan with grey if the end marker cuts it short, and reports no error.
        source = SourceImage(data.removesuffix(jpeg.END_MARKER) if is_jpeg else data)

        def render_image(size: Size) -> Image.Image:
            return Image.fromarray(source.crop_and_resize([source.clip_box(None)], size)[0])

        size = source.width, source.height
        return cls(taken_at, size, render_image, masks, data if is_jpeg else None)

    @classmethod
    def from_image(cls, image: Image.Image, taken_at: datetime, masks: Masks = ()) -> Self:
        """Return the frame of an RGB image, which is not modified."""
        return cls(taken_at, image.size, lambda size: image.resize(size, reducing_gap=1), masks)

    def encode_jpeg(self) -> bytes:
        """Return the frame as a JPEG file at full resolution. The result is cached."""
        if self._jpeg is None:
            is_full_size = self.preview.size == self.size
            image = self.preview if is_full_size else self._render_masked(self.size)
            self._jpeg = encode_image(image, "JPEG", quality=JPEG_QUALITY)
        return self._jpeg

    def _render_masked(self, size: Size) -> Image.Image:
        image = self._render_image(size)
        for polygon in self._masks:
            points = [(x * size[0], y * size[1]) for x, y in polygon]
            ImageDraw.Draw(image).polygon(points, fill="black")
        return image


def encode_image(image: Image.Image, image_format: str, **options: int) -> bytes:
    """Return `image` as a file of `image_format`, with Pillow's encoder `options`."""
    image.save(output := io.BytesIO(), image_format, **options)
    return output.getvalue()
