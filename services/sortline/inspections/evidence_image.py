"""Converts an uploaded image to evidence: upright, without metadata, and lossless if possible."""

import io
import re
import struct
from contextlib import closing, suppress

from PIL import Image

from sortline.inputs.image_headers import (
    EXIF_ORIENTATIONS,
    JPEG_FORMATS,
    UPRIGHT,
    estimate_decoding_bytes,
    open_image,
    read_header_orientation,
)
from sortline.inputs.images import SourceImage
from sortline.inputs.jpeg import END_MARKER, START_OF_SCAN
from sortline.inputs.memory_budget import DECODING_BUDGET
from sortline.sorting.stored_image import MAX_PIXELS, strip_metadata

JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # excludes stuffed bytes and restart markers
JPEG_CODING_MARKERS = {*range(0xC0, 0xD0), *range(0xDA, 0xE0)}
# These two segments determine the colour space, so their fixed-size headers are retained.
JFIF_SEGMENT = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
ADOBE_HEADER = b"\xff\xee\x00\x0e"
PNG_PIXEL_CHUNKS = b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"
ROTATED_JPEG_QUALITY = 90
# `ImageOps.exif_transpose` also rewrites the EXIF data, and raises if that is corrupt.
TRANSPOSITIONS = {
    EXIF_ORIENTATIONS[2]: Image.Transpose.FLIP_LEFT_RIGHT,
    EXIF_ORIENTATIONS[3]: Image.Transpose.ROTATE_180,
    EXIF_ORIENTATIONS[4]: Image.Transpose.FLIP_TOP_BOTTOM,
    EXIF_ORIENTATIONS[5]: Image.Transpose.TRANSPOSE,
    EXIF_ORIENTATIONS[6]: Image.Transpose.ROTATE_270,
    EXIF_ORIENTATIONS[7]: Image.Transpose.TRANSVERSE,
    EXIF_ORIENTATIONS[8]: Image.Transpose.ROTATE_90,
}


def prepare_evidence(image: bytes) -> bytes:
    """Return `image` as an upright JPEG or PNG file that contains only its pixels.

    Raises:
        SortlineError: `image` is invalid. Corrupt pixel data is not always detected.
    """
    SourceImage(image)  # validates the header
    # The general path below decodes any supported file, or reports why it is invalid.
    with closing(open_image(image)) as header, suppress(OSError, ValueError, struct.error):
        is_upright = read_header_orientation(header) == UPRIGHT
        if header.format in JPEG_FORMATS and header.mode in ("RGB", "L"):
            if is_upright:
                return _drop_jpeg_metadata(image)
            if header.width * header.height <= MAX_PIXELS:
                return _rotate_jpeg(header, image)
        if header.format == "PNG" and header.mode in ("RGB", "RGBA", "L", "P") and is_upright:
            return _drop_png_metadata(image)
    return strip_metadata(image).data


def get_media_type(evidence: bytes) -> str:
    """Return the media type of a result of `prepare_evidence`."""
    return "image/png" if evidence.startswith(b"\x89PNG") else "image/jpeg"


def create_thumbnail(evidence: bytes, max_side: int) -> bytes:
    """Return `evidence` as a JPEG whose longer side has at most `max_side` pixels."""
    source, output = SourceImage(evidence), io.BytesIO()
    scale = min(max_side / max(source.width, source.height), 1)
    size = max(round(source.width * scale), 1), max(round(source.height * scale), 1)
    Image.fromarray(source.crop_and_resize([source.clip_box(None)], size)[0]).save(output, "JPEG")
    return output.getvalue()


def _drop_jpeg_metadata(data: bytes) -> bytes:
    """Copy the coding segments and scans of the first image. Raises ValueError without its end."""
    parts, offset, scan_offset = [data[:2]], 2, None
    while marker := JPEG_MARKER.search(data, offset):
        if scan_offset is not None:
            parts.append(data[scan_offset : marker.start()])
        if marker[0] == END_MARKER:
            return b"".join([*parts, END_MARKER])
        code, start = marker[0][1], marker.end()
        offset = start + max(int.from_bytes(data[start : start + 2]), 2)
        payload = data[start + 2 : offset]
        if code in JPEG_CODING_MARKERS:
            parts.append(data[marker.start() : offset])
        elif code == 0xE0 and payload.startswith(b"JFIF\0"):
            parts.append(JFIF_SEGMENT)
        elif code == 0xEE and payload.startswith(b"Adobe") and len(payload) >= 12:
            parts.append(ADOBE_HEADER + payload[:12])
        scan_offset = offset if code == START_OF_SCAN else None
    raise ValueError("the JPEG has no end marker")


def _drop_png_metadata(data: bytes) -> bytes:
    """Copy the chunks of the default image. Raises struct.error without the IEND chunk."""
    parts, offset, chunk_type = [data[:8]], 8, b""
    while chunk_type != b"IEND":
        length, chunk_type = struct.unpack_from(">I4s", data, offset)
        if chunk_type in PNG_PIXEL_CHUNKS:
            parts.append(data[offset : offset + length + 12])
        offset += length + 12
    return b"".join(parts)


def _rotate_jpeg(image: Image.Image, data: bytes) -> bytes:
    """Re-encode the unloaded `image` upright, without the conversion to RGB and back."""
    image.draft("YCbCr", None)
    with DECODING_BUDGET.reserve(2 * estimate_decoding_bytes(image, data)):
        upright_image = image.transpose(TRANSPOSITIONS[read_header_orientation(image)])
        output = io.BytesIO()
        upright_image.info.clear()  # `save` would copy the comment and XMP
        upright_image.save(output, "JPEG", quality=ROTATED_JPEG_QUALITY)
    return output.getvalue()
