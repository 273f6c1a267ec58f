"""What an image file's header determines: its format, orientation and decoding cost."""

import io
import math
import struct
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, ImageMode, TiffImagePlugin

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs import jpeg

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = limits.MAX_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `open_image` raises instead

Tag = ExifTags.Base

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
JPEG_FORMATS = ("JPEG", "MPO")
RAW_HINT = "Camera raw formats (DNG, NEF, CR2, ARW and others) are not decoded. Export a JPEG."
RAW_PHOTOMETRIC_INTERPRETATIONS = (32803, 34892)  # colour filter array, linear raw
SAMPLES_PER_PIXEL = {420: 1.5, 422: 2, 444: 3}  # by chroma subsampling
BYTES_PER_LINE = 32  # row pointers and line buffers, which dominate at extreme aspect ratios


class Orientation(NamedTuple):
    """The operations, in order, that turn a stored image upright."""

    swap_axes: bool
    mirror_x: bool
    mirror_y: bool


UPRIGHT = Orientation(False, False, False)
EXIF_ORIENTATIONS = {
    2: Orientation(False, True, False),
    3: Orientation(False, True, True),
    4: Orientation(False, False, True),
    5: Orientation(True, False, False),
    6: Orientation(True, True, False),
    7: Orientation(True, True, True),
    8: Orientation(True, False, True),
}


def open_image(data: bytes) -> ImageFile.ImageFile:
    """Parse the header of `data`, and select its first full-resolution image.

    Raises:
        SortlineError: It is a camera raw file.
        Exception: One of Pillow's, if the header is invalid or declares over `MAX_PIXELS`.
    """
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    # Decode in one block, because the decoder reacquires the GIL after each.
    image.decodermaxblock = len(data)
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        _seek_full_resolution_page(image, data)
    elif image.format == "PNG" and (exif := _find_png_exif(data)):
        image.info["exif"] = exif
    if math.prod(image.size) > limits.MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def read_header_orientation(image: Image.Image) -> Orientation:
    """Return the EXIF orientation, or `UPRIGHT` if the EXIF data is missing or corrupt."""
    with suppress(Exception):
        # PNG's override of `getexif` would decode the pixels to reach the chunks after them.
        return EXIF_ORIENTATIONS[Image.Image.getexif(image)[Tag.Orientation]]
    return UPRIGHT


def estimate_decoding_bytes(image: Any, data: bytes, draft_scale: float = 1) -> int:
    """Return the peak memory of `image.load()`, where a JPEG was drafted at `draft_scale`.

    The figures for each format were measured as the increase in peak RSS.
    """
    pixel_count, mode = math.prod(image.size), ImageMode.getmode(image.mode)
    has_alpha = image.mode.endswith("A")
    stored_bytes = np.dtype(mode.typestr).itemsize if len(mode.bands) == 1 else 4
    bytes_per_pixel: float = stored_bytes
    match image.format:
        case "JPEG" | "MPO" if jpeg.is_multi_scan(image, data):
            # Two bytes for each coefficient, at full resolution whatever the draft scale.
            block_counts = [horizontal * vertical for _, horizontal, vertical, _ in image.layer]
            bytes_per_pixel += 2 * sum(block_counts) / max(block_counts) / draft_scale**2
        case "WEBP":
            bytes_per_pixel = 17 if image.is_animated else 13
        case "AVIF":  # Pillow reports no bit depth or subsampling, so assume 10-bit 4:4:4
            bytes_per_pixel = 16 if has_alpha else 13
        case "HEIF":
            sample_count = SAMPLES_PER_PIXEL.get(image.info.get("chroma"), 3) + has_alpha
            plane_bytes = sample_count * math.ceil(image.info["bit_depth"] / 8)
            bytes_per_pixel = max(2 * plane_bytes + 5, 8)
        case "TIFF":
            is_transposed = image.tag_v2.get(Tag.Orientation, 1) != 1
            bytes_per_pixel += stored_bytes * is_transposed
            bytes_per_pixel += _estimate_tiff_strip_bytes(image.tag_v2) / pixel_count
    return int(pixel_count * bytes_per_pixel + BYTES_PER_LINE * sum(image.size) + len(data))


def _estimate_tiff_strip_bytes(tags: Any) -> int:
    """Return the size of libtiff's buffer for one strip or tile, which can be the whole image."""
    height = tags[Tag.ImageLength]
    row_count = tags.get(Tag.TileLength) or min(tags.get(Tag.RowsPerStrip, height), height)
    column_count = tags.get(Tag.TileWidth) or tags[Tag.ImageWidth]
    bit_count = max(tags.get(Tag.BitsPerSample, [1])) * tags.get(Tag.SamplesPerPixel, 1)
    # libtiff expands YCbCr to RGBA, so a three-sample pixel can take four samples.
    return int(row_count * column_count * bit_count / 8 * 4 / 3)


def _seek_full_resolution_page(image: TiffImagePlugin.TiffImageFile, data: bytes) -> None:
    """Skip leading thumbnails. Raises for camera raw, of which Pillow decodes only a preview."""
    tags = image.tag_v2
    if (
        Tag.DNGVersion in tags
        or data[8:11] == b"CR\x02"
        or tags.get(Tag.PhotometricInterpretation) in RAW_PHOTOMETRIC_INTERPRETATIONS
        or (_is_thumbnail(image) and Tag.SubIFDs in tags)
    ):
        message = f"This is a camera raw file, or a TIFF that starts with its preview. {RAW_HINT}"
        raise SortlineError(ErrorCode.NOT_AN_IMAGE, message, 415)
    try:
        while _is_thumbnail(image):
            image.seek(image.tell() + 1)
    except EOFError:  # a single level that was extracted from a pyramid keeps its flag
        image.seek(0)


def _is_thumbnail(image: TiffImagePlugin.TiffImageFile) -> bool:
    tags = image.tag_v2
    return bool(tags.get(Tag.NewSubfileType, 0) & 1 or tags.get(Tag.SubfileType) == 2)


def _find_png_exif(data: bytes) -> bytes | None:
    """Return the eXIf chunk, which may follow the pixels."""
    offset = 8
    while offset + 8 <= len(data):
        length, chunk_type = struct.unpack_from(">I4s", data, offset)
        if chunk_type == b"eXIf":
            return data[offset + 8 : offset + 8 + length]
        offset += length + 12
    return None
