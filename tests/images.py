"""Synthetic images, encoded as cameras and editors encode them."""

import io
from functools import cache

from PIL import ExifTags, Image

from sortline.inputs.sample_image import draw_sample

# The transposition from the upright image to the stored one, for each EXIF orientation.
ORIENTATION_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}

CAN_BOX, BATTERY_BOX = (40, 40, 260, 340), (280, 70, 550, 300)

draw_scene = cache(draw_sample)


def encode_image(image, image_format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, image_format, **options, **({} if image_format == "TIFF" else {"quality": 95}))
    return file.getvalue()


def encode_with_orientation(image, orientation, image_format="JPEG"):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored_image = (
        image.transpose(ORIENTATION_TRANSPOSES[orientation]) if orientation > 1 else image
    )
    return encode_image(stored_image, image_format, exif=exif.tobytes())


@cache
def encode_can_image():
    return encode_image(draw_scene().crop(CAN_BOX))


@cache
def draw_distant_can():
    """Return an image whose only object is too small for `detail=standard`."""
    image = Image.new("RGB", (2400, 1800), draw_scene().getpixel((0, 0)))
    image.paste(draw_scene().crop(CAN_BOX).resize((33, 45)), (200, 300))
    return image
