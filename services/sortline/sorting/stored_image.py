"""A client's image as a server stores it: upright pixels, and no metadata."""

import io
import math
from typing import NamedTuple

from PIL import Image

from sortline.core.box_types import PixelBox
from sortline.inputs.images import SourceImage

# Re-encoding needs several copies of the pixels, which must fit in a gateway's memory limit.
MAX_PIXELS = 25_000_000
MAX_JPEG_SIDE = 65_500
LOSSLESS_FORMATS = ("PNG", "BMP", "GIF", "TIFF")


class StoredImage(NamedTuple):
    data: bytes
    extension: str
    reduction: int  # the original's sides are this many times as long

    def scale_box(self, box: PixelBox) -> PixelBox:
        """Convert a box on the original to one on this image."""
        left, top, right, bottom = (edge / self.reduction for edge in box)
        return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def strip_metadata(image: bytes) -> StoredImage:
    """Encode the upright pixels of `image` as a new file.

    Nothing else is copied, so no EXIF, XMP, comment, thumbnail, extra frame or trailer is stored.
    """
    source = SourceImage(image)
    reduction = math.ceil(math.sqrt(source.width * source.height / MAX_PIXELS))
    size = math.ceil(source.width / reduction), math.ceil(source.height / reduction)
    upright = Image.fromarray(source.crop_and_resize([source.clip_box(None)], size)[0])
    output = io.BytesIO()
    if Image.open(io.BytesIO(image)).format in LOSSLESS_FORMATS or max(size) > MAX_JPEG_SIDE:
        upright.save(output, "PNG", compress_level=3)
        return StoredImage(output.getvalue(), "png", reduction)
    upright.save(output, "JPEG", quality=95, subsampling=0)
    return StoredImage(output.getvalue(), "jpeg", reduction)
