"""Converts an image cell of a table to a feature: the mean level of its sample region."""

from pathlib import Path

from sortline.core.box_types import Size
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs.cells import Cell
from sortline.inputs.images import SourceImage
from sortline.schemas.manifest import SampleRegion

MAX_SIDE = 2048  # a larger region is downscaled, with a negligible effect on its mean


def is_image(cell: Cell) -> bool:
    """Return whether `cell` contains an image file's bytes or path."""
    return isinstance(cell, bytes | Path)


def open_image(source: bytes | Path) -> SourceImage:
    """Open an image cell. Raise `SortlineError` if it is unreadable or not an image."""
    try:
        return SourceImage(source.read_bytes() if isinstance(source, Path) else source)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}."
        raise SortlineError(ErrorCode.UNREADABLE_FILE, message) from None


def compute_image_mean(source: bytes | Path, region: SampleRegion | None) -> float:
    """Return the mean RGB level, from 0 to 255, inside `region` or of the whole image.

    Raises:
        SortlineError: If the image is invalid, or its size does not match `region`.
    """
    image = open_image(source)
    if region:
        _check_image_size((image.width, image.height), region)
    left, top, right, bottom = box = image.clip_box(region.box if region else None)
    size = min(right - left, MAX_SIDE), min(bottom - top, MAX_SIDE)
    return float(image.crop_and_resize([box], size)[0].mean())


def _check_image_size(size: Size, region: SampleRegion) -> None:
    """Reject a mismatch, because cropping the wrong area gives a plausible but wrong mean."""
    if region.photo_size and region.photo_size != size:
        reason = "the frame is set for {}×{}".format(*region.photo_size)
    elif min(region.box) < 0 or region.box[2] > size[0] or region.box[3] > size[1]:
        reason = "the frame {:g},{:g},{:g},{:g} does not fit in it".format(*region.box)
    else:
        return
    message = f"The image is {size[0]}×{size[1]} pixels, and {reason}."
    raise SortlineError(ErrorCode.WRONG_PHOTO_SIZE, message)
