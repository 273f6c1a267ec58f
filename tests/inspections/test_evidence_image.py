import io
import random
from contextlib import suppress

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from sortline.core.errors import SortlineError
from sortline.inspections.evidence_image import create_thumbnail, get_media_type, prepare_evidence
from tests.inspections.support import encode_image

SECRET = b"private-location"


@pytest.fixture
def source():
    pixels = np.random.default_rng(0).integers(0, 256, (3, 5, 3), np.uint8)
    return Image.fromarray(pixels).resize((160, 96), Image.Resampling.BILINEAR)


def create_exif(orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = orientation, SECRET.decode()
    return exif.tobytes()


def decode_pixels(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"), int)


@pytest.mark.parametrize(
    "options",
    [{}, {"progressive": True}, {"restart_marker_blocks": 2}, {"keep_rgb": True}],
    ids=str,
)
def test_upright_jpeg_loses_metadata_and_keeps_exact_pixels(source, options):
    metadata = {"exif": create_exif(), "comment": SECRET, "xmp": SECRET, "icc_profile": SECRET}
    image = encode_image(source, **metadata, **options) + SECRET + encode_image()
    evidence = prepare_evidence(image)
    assert SECRET not in evidence
    assert evidence == encode_image(source, **options)


def test_jpeg_loses_comment_between_scans(source):
    image = encode_image(source, progressive=True)
    offset = image.rindex(b"\xff\xda")
    comment = b"\xff\xfe" + (len(SECRET) + 2).to_bytes(2) + SECRET
    assert prepare_evidence(image[:offset] + comment + image[offset:]) == image


def test_png_loses_metadata_and_keeps_exact_pixels(source):
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", SECRET)
    evidence = prepare_evidence(encode_image(source, "PNG", pnginfo=text, exif=create_exif()))
    assert evidence == encode_image(source, "PNG")
    assert get_media_type(evidence) == "image/png"


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
def test_evidence_is_upright_without_exif(source, image_format, orientation):
    image = encode_image(source, image_format, exif=create_exif(orientation), comment=SECRET)
    evidence = prepare_evidence(image)
    assert SECRET not in evidence
    assert not Image.open(io.BytesIO(evidence)).getexif()
    assert np.abs(decode_pixels(evidence) - decode_pixels(image)).mean() < 3


@pytest.mark.parametrize("orientation", [1, 6])
def test_jpeg_without_end_marker_becomes_complete_file(source, orientation):
    image = encode_image(source, exif=create_exif(orientation))
    assert np.abs(decode_pixels(prepare_evidence(image[:-2])) - decode_pixels(image)).mean() < 3


def test_corrupt_files_raise_only_sortline_error(source):
    generator = random.Random(0)
    images = [
        encode_image(source, image_format, exif=create_exif(orientation))
        for image_format in ("JPEG", "PNG")
        for orientation in (1, 6)
    ]
    accepted_count = 0
    for image in images * 100:
        data = bytearray(image[: generator.choice([None, generator.randrange(1, len(image))])])
        data[generator.randrange(min(len(data), 700))] = generator.choice([0, 0x7F, 0xFF])
        with suppress(SortlineError):
            accepted_count += bool(prepare_evidence(bytes(data)))
    assert 0 < accepted_count < 400


@pytest.mark.parametrize(("max_side", "expected_size"), [(80, (80, 48)), (500, (160, 96))])
def test_thumbnail_keeps_aspect_ratio_and_is_never_enlarged(source, max_side, expected_size):
    thumbnail = Image.open(io.BytesIO(create_thumbnail(encode_image(source, "PNG"), max_side)))
    assert (thumbnail.format, thumbnail.size) == ("JPEG", expected_size)
