"""Upright RGB crops of an image file, decoded at the lowest sufficient resolution."""

import math
import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from sortline.core import limits
from sortline.core.box_types import Box, PixelBox, Size
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs import jpeg
from sortline.inputs.decode_cache import DecodeCache
from sortline.inputs.directories import list_files
from sortline.inputs.image_headers import FORMATS as FORMATS
from sortline.inputs.image_headers import (
    JPEG_FORMATS,
    RAW_HINT,
    Orientation,
    estimate_decoding_bytes,
    open_image,
    read_header_orientation,
)
from sortline.inputs.image_headers import UPRIGHT as UPRIGHT
from sortline.inputs.memory_budget import DECODING_BUDGET
from sortline.inputs.pixel_formats import estimate_conversion_bytes, load_opaque_8_bit

Pixels = NDArray[np.uint8]  # height, width, RGB

SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif"),
    *(".heic", ".heif", ".hif", ".tif", ".tiff", ".bmp", ".gif"),
}
# Upsampling by a tenth does not affect predictions, and often halves the decoding time.
MIN_DRAFT_RESOLUTION = 0.9
RESIZE_BYTES_PER_PIXEL = 24  # intermediate images, for each pixel of one output


def list_images(directory: Path) -> list[Path]:
    """Return the sorted paths of the image files in `directory`, recursively."""
    return [path for path in list_files(directory) if path.suffix.lower() in SUFFIXES]


def read_orientation(image: Image.Image) -> Orientation:
    """Return the EXIF orientation of an image that Pillow opened. A PNG may have to be decoded."""
    with suppress(Exception):
        image.getexif()
    return read_header_orientation(image)


class SourceImage:
    """An encoded image. `width`, `height` and all boxes refer to its upright orientation.

    The constructor parses only the header, and raises `SortlineError` if that is invalid.
    `cache`, if given, must be used for no other `data`.
    """

    def __init__(self, data: bytes, cache: DecodeCache | None = None) -> None:
        if not data:
            raise SortlineError(ErrorCode.IMAGE_EMPTY, "The image is empty: it has 0 bytes.", 400)
        with _translate_decoder_errors():
            image = open_image(data)
        self._data, self._cache = data, cache
        # Pillow's TIFF decoder applies the orientation itself.
        self._orientation = UPRIGHT if image.format == "TIFF" else read_header_orientation(image)
        self.width, self.height = self._swap_axes(image.size)
        # Other decoders allocate their buffers when they are opened, so they are not kept.
        self._unloaded_jpeg = image if image.format in JPEG_FORMATS else None

    def clip_box(self, box: Box | None, name: str = "region") -> PixelBox:
        """Return the intersection of `box` with the image, or the whole image for None.

        Raises:
            SortlineError: The intersection is empty. The message calls the box `name`.
        """
        x1, y1, x2, y2 = box or (0, 0, self.width, self.height)
        left, top = max(math.floor(x1), 0), max(math.floor(y1), 0)
        right, bottom = min(math.ceil(x2), self.width), min(math.ceil(y2), self.height)
        if left >= right or top >= bottom:
            raise SortlineError(
                ErrorCode.BOX_OUTSIDE_IMAGE,
                f"The {name} {x1:g},{y1:g},{x2:g},{y2:g} lies outside the image, "
                f"which is {self.width}×{self.height} pixels.",
            )
        return left, top, right, bottom

    def crop_and_resize(self, boxes: Sequence[Box], size: Size) -> list[Pixels]:
        """Decode the image, and return each of `boxes` resized to `size`.

        Unless the cache has the pixels, this blocks until `DECODING_BUDGET` has the memory.

        Raises:
            SortlineError: The pixel data is corrupt or truncated, or it exceeds the budget.
        """
        size = self._swap_axes(size)
        stored_boxes = [self._to_stored_coordinates(box) for box in boxes]
        scale = max(
            max(size[0] / (x2 - x1), size[1] / (y2 - y1)) for x1, y1, x2, y2 in stored_boxes
        )
        output_bytes = math.prod(size) * (RESIZE_BYTES_PER_PIXEL + 3 * len(boxes))
        with _translate_decoder_errors():
            image, draft_scale = self._open_at_scale(min(MIN_DRAFT_RESOLUTION * scale, 1))
            with self._decode_image(image, draft_scale, output_bytes) as decoded_image:
                return [
                    self._resize_box(decoded_image, [draft_scale * edge for edge in box], size)
                    for box in stored_boxes
                ]

    @contextmanager
    def _decode_image(
        self, image: Image.Image, draft_scale: float, output_bytes: int
    ) -> Iterator[Image.Image]:
        """Yield the pixels of the unloaded `image`, with `output_bytes` more memory reserved."""
        if self._cache and (cached_image := self._cache.get_image(draft_scale)):
            image.close()
            with DECODING_BUDGET.reserve(output_bytes):
                yield cached_image
            return
        decoding_bytes = _check_decoding_bytes(image, self._data, draft_scale)
        with (
            DECODING_BUDGET.reserve(decoding_bytes + output_bytes),
            closing(image),
            closing(load_opaque_8_bit(image)) as decoded_image,
        ):
            if self._cache:
                self._cache.add_image(draft_scale, decoded_image)
            yield decoded_image

    def _open_at_scale(self, min_scale: float) -> tuple[Image.Image, float]:
        """Return the unloaded image and its scale, which is below 1 only for a JPEG."""
        image, self._unloaded_jpeg = self._unloaded_jpeg or open_image(self._data), None
        if image.format not in JPEG_FORMATS:
            return image, 1
        if not jpeg.has_end_marker(self._data):
            image = open_image(_repair_jpeg(image, self._data))
        width, height = image.size
        min_size = max(1, int(width * min_scale)), max(1, int(height * min_scale))
        draft = image.draft("RGB", min_size)
        return image, draft[1][2] / width if draft else 1

    def _resize_box(self, image: Image.Image, box: Sequence[float], size: Size) -> Pixels:
        left, right = _snap_interval(box[0], box[2], size[0], image.width)
        top, bottom = _snap_interval(box[1], box[3], size[1], image.height)
        edges = left, top, right, bottom
        crop = image.resize(size, Image.Resampling.BILINEAR, edges, reducing_gap=2)
        pixels = np.asarray(crop if crop.mode == "RGB" else crop.convert("RGB"))
        swap_axes, mirror_x, mirror_y = self._orientation
        pixels = pixels.swapaxes(0, 1) if swap_axes else pixels
        return np.ascontiguousarray(pixels[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])

    def _swap_axes(self, size: Size) -> Size:
        return (size[1], size[0]) if self._orientation.swap_axes else size

    def _to_stored_coordinates(self, box: Box) -> Box:
        x1, y1, x2, y2 = box
        if self._orientation.mirror_x:
            x1, x2 = self.width - x2, self.width - x1
        if self._orientation.mirror_y:
            y1, y2 = self.height - y2, self.height - y1
        return (y1, x1, y2, x2) if self._orientation.swap_axes else (x1, y1, x2, y2)


def _snap_interval(start: float, end: float, length: int, limit: int) -> tuple[float, float]:
    """Round an interval that is within a pixel of `length`, as tiles often are, to integers.

    Pillow then crops it, which is much faster than resampling.
    """
    if abs(end - start - length) < 1 and length <= limit:
        start = min(round(start), limit - length)
        return start, start + length
    return start, min(end, limit)


def _repair_jpeg(image: Image.Image, data: bytes) -> bytes:
    """Return a decodable form of a JPEG that has no end marker."""
    if not jpeg.is_multi_scan(image, data):
        return jpeg.pad_single_scan(data)
    with DECODING_BUDGET.reserve(_check_decoding_bytes(image, data)):
        return jpeg.terminate_multi_scan(data, len(image.getbands()))


def _check_decoding_bytes(image: Image.Image, data: bytes, draft_scale: float = 1) -> int:
    """Return the peak memory of decoding `image`. Raises if that exceeds the whole budget."""
    byte_count = estimate_decoding_bytes(image, data, draft_scale) + estimate_conversion_bytes(
        image
    )
    if byte_count > limits.MAX_DECODING_BYTES:
        message = (
            f"Decoding this {image.format} image needs {byte_count // 2**20} MB of memory, and the "
            f"limit is {limits.MAX_DECODING_BYTES // 2**20} MB. "
            "Scale it down, or save it as a baseline JPEG."
        )
        raise SortlineError(ErrorCode.IMAGE_TOO_LARGE, message, 413)
    return byte_count


@contextmanager
def _translate_decoder_errors() -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        message = f"The image has more than {limits.MAX_PIXELS // 10**6} megapixels. Scale it down."
        raise SortlineError(ErrorCode.IMAGE_TOO_LARGE, message, 413) from None
    except UnidentifiedImageError:
        message = (
            f"This is not an image, or its header is corrupt. Send {', '.join(FORMATS)}. {RAW_HINT}"
        )
        raise SortlineError(ErrorCode.NOT_AN_IMAGE, message, 415) from None
    except SortlineError, MemoryError:
        raise
    except Exception as error:  # decoders raise many exception types for a corrupt file
        traceback.clear_frames(error.__traceback__)  # their locals may include the pixel buffer
        if "truncated" in str(error).lower() or isinstance(error, EOFError):
            message = "The image is truncated: the file ends early. Send the complete file."
            raise SortlineError(ErrorCode.IMAGE_TRUNCATED, message, 400) from None
        message = f"The image is corrupt or truncated ({str(error).strip()}). Save it again."
        raise SortlineError(ErrorCode.IMAGE_DAMAGED, message, 400) from None
