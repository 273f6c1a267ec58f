"""The scans of a JPEG file, and recovery of a file that lacks only its end marker."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from PIL import Image

END_MARKER = b"\xff\xd9"
START_OF_SCAN = 0xDA
COEFFICIENT_COUNT = 64
# libjpeg's bit buffer reads this far past the last block, unless it finds a marker first.
LOOKAHEAD_BYTES = 8

_SEGMENT_START = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)


class Scan(NamedTuple):
    """The header of one scan."""

    data_offset: int
    component_ids: bytes
    completed_coefficients: range  # those whose last bit is in this scan


def iter_scans(data: bytes) -> Iterator[Scan]:
    """Yield the header of each scan, skipping thumbnails, which are inside other segments."""
    offset = 0
    while segment := _SEGMENT_START.search(data, offset):
        offset = segment.start(2) + int.from_bytes(segment[2])
        if segment[1][0] == START_OF_SCAN and len(header := data[segment.end() : offset]) >= 6:
            first, last, bit_positions = header[-3:]
            has_last_bit = bit_positions & 0x0F == 0
            yield Scan(offset, header[1:-3:2], range(first, last + 1) if has_last_bit else range(0))


def is_multi_scan(image: Image.Image, data: bytes) -> bool:
    """Return whether libjpeg must buffer every coefficient before it outputs the first row."""
    scan = next(iter_scans(data), None)
    is_interleaved = scan is not None and len(scan.component_ids) == len(image.getbands())
    return "progressive" in image.info or not is_interleaved


def has_end_marker(data: bytes) -> bool:
    """Return whether an end marker follows the first scan's header."""
    return data.endswith(END_MARKER) or any(
        data.rfind(END_MARKER, scan.data_offset) >= 0 for scan in islice(iter_scans(data), 1)
    )


def pad_single_scan(data: bytes) -> bytes:
    """Return `data` in a form that decodes without an end marker, if the scan is complete.

    Appending the marker would make libjpeg fill a truncated scan with grey and report no error.
    """
    return data.removesuffix(b"\xff") + bytes(LOOKAHEAD_BYTES)


def terminate_multi_scan(data: bytes, component_count: int) -> bytes:
    """Return `data` with an end marker. Raises EOFError if a scan is missing or incomplete."""
    data = data.removesuffix(b"\xff")
    completed = {
        (component_id, coefficient)
        for scan in iter_scans(data)
        for component_id in scan.component_ids
        for coefficient in scan.completed_coefficients
    }
    if len(completed) < component_count * COEFFICIENT_COUNT:
        raise EOFError
    # libjpeg skips padding after a complete scan, and decodes it after an incomplete one.
    first_histogram, second_histogram = (
        Image.open(io.BytesIO(data + padding + END_MARKER)).histogram()
        for padding in (bytes(255), bytes(range(255)))
    )
    if first_histogram != second_histogram:
        raise EOFError
    return data + END_MARKER
