import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, TiffImagePlugin

from sortline.core import limits
from sortline.core.errors import SortlineError
from sortline.inputs.images import SourceImage, list_images
from tests.images import CAN_BOX, draw_scene, encode_image, encode_with_orientation


def decode_crop(data, box=None, size=(96, 64)):
    image = SourceImage(data)
    return image.crop_and_resize([image.clip_box(box)], size)[0].astype(int)


def assert_pixels_close(first, second):
    assert np.abs(first - second).mean() < 5


def get_decoding_error(data):
    with pytest.raises(SortlineError) as error_info:
        decode_crop(data)
    return error_info.value.status, error_info.value.code


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_box_uses_upright_coordinates(orientation, image_format):
    small_image = draw_scene().reduce(4)
    data, box = (
        encode_with_orientation(small_image, orientation, image_format),
        [edge / 4 for edge in CAN_BOX],
    )
    assert (SourceImage(data).width, SourceImage(data).height) == small_image.size
    assert_pixels_close(decode_crop(data, box), decode_crop(encode_image(small_image, "PNG"), box))


@pytest.mark.parametrize(
    ("mode", "image_format", "options"),
    [
        ("CMYK", "JPEG", {}),
        ("RGB", "JPEG", {"progressive": True}),
        ("RGB", "MPO", {"save_all": True, "append_images": [Image.new("RGB", (80, 60))]}),
        ("RGB", "BMP", {}),
        ("RGB", "GIF", {}),
        ("RGB", "AVIF", {"speed": 10}),
        ("RGBA", "WEBP", {}),
    ],
)
def test_formats_decode_to_the_same_pixels(mode, image_format, options):
    assert_pixels_close(
        decode_crop(encode_image(draw_scene().convert(mode), image_format, **options)),
        decode_crop(encode_image(draw_scene(), "PNG")),
    )


def test_scaled_decoding_crops_the_same_box_as_full_decoding():
    large_image = draw_scene().resize((3203, 2401))
    box = [edge * 4 for edge in CAN_BOX]
    assert_pixels_close(
        decode_crop(encode_with_orientation(large_image, 7), box),
        decode_crop(encode_image(large_image, "BMP"), box),
    )


@pytest.mark.parametrize(
    ("box", "corner"), [((9.4, 0.2, 29, 10), (9, 0)), ((20.6, 20.6, 40, 30), (20, 20))]
)
def test_box_is_not_resampled_when_within_a_pixel_of_output_size(box, corner):
    noise = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    (tile,) = SourceImage(encode_image(Image.fromarray(noise), "PNG")).crop_and_resize(
        [box], (20, 10)
    )
    assert (tile == noise[corner[1] :, corner[0] :][:10, :20]).all()


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparent_pixels_are_composited_on_white(mode):
    options = {"transparency": 0} if mode == "P" else {}
    assert (decode_crop(encode_image(Image.new(mode, (50, 50)), "PNG", **options)) == 255).all()


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
@pytest.mark.parametrize("gain", [257, 16])
def test_12_and_16_bit_greyscale_is_scaled_to_8_bits(image_format, gain):
    grey_image = draw_scene().convert("L")
    high_depth_image = Image.fromarray(np.asarray(grey_image).astype(np.uint16) * gain)
    assert_pixels_close(
        decode_crop(encode_image(high_depth_image, image_format)),
        decode_crop(encode_image(grey_image)),
    )


@pytest.mark.parametrize("size", [(1, 1), (1, 4000), (4000, 1)])
def test_image_with_one_pixel_side_is_resized(size):
    assert_pixels_close(
        decode_crop(encode_image(Image.new("RGB", size, "red"))), np.full((64, 96, 3), (255, 0, 0))
    )


def test_invalid_file_raises_specific_error_code():
    assert get_decoding_error(b"") == (400, "image_empty")
    assert get_decoding_error(b"%PDF-1.7 and so on") == (415, "not_an_image")
    for image_format in "JPEG", "PNG":
        data = encode_image(draw_scene(), image_format)
        assert get_decoding_error(data[: len(data) // 2]) == (400, "image_truncated")


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_image_is_rejected_when_header_exceeds_pixel_limit(side):
    data = bytearray(encode_image(Image.new("L", (8, 8)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    assert get_decoding_error(bytes(data)) == (413, "image_too_large")


def test_corrupt_exif_is_ignored():
    assert_pixels_close(
        decode_crop(encode_image(draw_scene(), exif=b"Exif\0\0garbled", dpi=(72, 72))),
        decode_crop(encode_image(draw_scene())),
    )


def test_list_images_excludes_system_files(tmp_path):
    system_files = (
        "._b.JPG",
        "Thumbs.db",
        ".cache/c.jpg",
        "@eaDir/b.JPG/THUMB.jpg",
        "$RECYCLE.BIN/d.jpg",
    )
    for name in "b.JPG", "子/瓶.heic", *system_files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(tmp_path) == [tmp_path / "b.JPG", tmp_path / "子/瓶.heic"]


def test_list_images_follows_symlinks_without_cycles(tmp_path):
    for name, linked_name in ("a", "b"), ("b", "a"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.jpg").touch()
        (tmp_path / name / "other").symlink_to(tmp_path / linked_name)
        (tmp_path / name / "up").symlink_to(tmp_path)
    assert list_images(tmp_path / "a") == [tmp_path / "a/a.jpg", tmp_path / "a/other/b.jpg"]


def test_rgba_png_is_composited_like_other_formats():
    pixels = np.random.default_rng(0).integers(256, size=(900, 700, 4), dtype=np.uint8)
    pixels[:800, :, 3] = 255  # the first strip is opaque
    image = Image.fromarray(pixels)
    expected = Image.new("RGB", image.size, "white")
    expected.paste(image, mask=image)
    for image_format in "PNG", "TIFF":
        assert (decode_crop(encode_image(image, image_format), size=image.size) == expected).all()


def test_png_orientation_is_read_when_exif_follows_pixels():
    data = encode_with_orientation(draw_scene(), 6, "PNG")
    start, end = data.index(b"eXIf") - 4, data.index(b"IDAT") - 4
    reordered_data = data[:start] + data[end:-12] + data[start:end] + data[-12:]
    assert (decode_crop(reordered_data) == decode_crop(data)).all()


@pytest.mark.parametrize("image_format", ["JPEG", "PNG"])
def test_second_call_decodes_at_its_own_scale(image_format):
    data, size = encode_image(draw_scene(), image_format), draw_scene().size
    image = SourceImage(data)
    image.crop_and_resize([image.clip_box(None)], (16, 12))
    assert (
        image.crop_and_resize([image.clip_box(None)], size) == decode_crop(data, None, size)
    ).all()


@pytest.mark.parametrize(
    ("mode", "image_format", "options"),
    [
        ("RGB", "WEBP", {}),
        ("RGB", "AVIF", {"speed": 10}),
        ("RGB", "JPEG", {"progressive": True, "subsampling": 0}),
        ("RGB", "TIFF", {"compression": "tiff_lzw", "strip_size": 2**30}),
        ("LA", "PNG", {}),
    ],
)
def test_image_is_rejected_when_its_format_exceeds_decoding_budget(
    monkeypatch, mode, image_format, options
):
    image = Image.new("RGB", (640, 480), "red")
    monkeypatch.setattr(limits, "MAX_DECODING_BYTES", 5 * image.width * image.height)
    for data in encode_image(image), encode_image(image.convert("RGBA"), "PNG"):
        assert_pixels_close(decode_crop(data), (255, 0, 0))
    data = encode_image(image.convert(mode), image_format, **options)
    assert get_decoding_error(data) == (413, "image_too_large")


JPEG_VARIANTS = [
    ("RGB", {}),
    ("RGB", {"subsampling": 0, "optimize": True}),
    ("RGB", {"restart_marker_rows": 1}),
    ("RGB", {"progressive": True}),
    ("RGB", {"comment": b"\xff\xd9 as in a thumbnail"}),
    ("L", {}),
    ("L", {"progressive": True}),
    ("CMYK", {}),
]


@pytest.mark.parametrize(("mode", "options"), JPEG_VARIANTS)
@pytest.mark.parametrize("missing_byte_count", [1, 2])
def test_jpeg_without_end_marker_decodes_identically(mode, options, missing_byte_count):
    data = encode_image(draw_scene().convert(mode), **options)
    for size in (96, 64), draw_scene().size:
        expected = decode_crop(data, size=size)
        assert (decode_crop(data[:-missing_byte_count], size=size) == expected).all()


@pytest.mark.parametrize(("mode", "options"), JPEG_VARIANTS)
def test_jpeg_is_rejected_when_scan_data_is_missing(mode, options):
    data = encode_image(draw_scene().convert(mode), **options)
    lengths = [len(data) // 2, len(data) * 9 // 10, len(data) - 40]
    if "progressive" in options:
        lengths.append(data.rindex(b"\xff\xc4"))  # exactly at the end of a scan
    for length in lengths:
        assert get_decoding_error(data[:length]) == (400, "image_truncated")


@pytest.mark.parametrize(
    "tags",
    [
        {ExifTags.Base.DNGVersion: b"\1\4\0\0"},
        {ExifTags.Base.NewSubfileType: 1, ExifTags.Base.SubIFDs: 8},
    ],
    ids=["DNG", "NEF"],
)
def test_camera_raw_is_rejected_instead_of_decoding_its_thumbnail(tags):
    with pytest.raises(SortlineError, match=r"camera raw file.*DNG") as error_info:
        SourceImage(encode_image(Image.new("RGB", (160, 120)), "TIFF", tiffinfo=tags))
    assert error_info.value.status == 415


def test_tiff_thumbnail_page_is_skipped():
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file) as writer:
        Image.new("RGB", (16, 12)).save(writer, "TIFF", tiffinfo={ExifTags.Base.NewSubfileType: 1})
        writer.newFrame()
        draw_scene().save(writer, "TIFF")
        writer.newFrame()
        data = file.getvalue()
    assert SourceImage(data).width == draw_scene().width
    assert (decode_crop(data) == decode_crop(encode_image(draw_scene(), "PNG"))).all()
