import io

import numpy as np
import pytest
from PIL import Image

from sortline.core import limits
from sortline.inputs import images
from sortline.inputs.decode_cache import BYTES_PER_PIXEL, DecodeCache
from sortline.inputs.images import SourceImage

SIZE = 320, 240
WHOLE_BOX, SMALL_BOX = (0, 0, *SIZE), (10, 20, 42, 52)


def encode_noise(image_format, mode="RGB"):
    pixels = np.random.default_rng(0).integers(256, size=(*SIZE[::-1], 4), dtype=np.uint8)
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), image_format)
    return file.getvalue()


def crop_image(data, box, cache):
    return SourceImage(data, cache).crop_and_resize([box], (32, 32))[0]


@pytest.fixture
def decoded_sizes(monkeypatch):
    sizes, load_image = [], images.load_opaque_8_bit

    def record_decoding(image):
        sizes.append(image.size)
        return load_image(image)

    monkeypatch.setattr(images, "load_opaque_8_bit", record_decoding)
    return sizes


@pytest.mark.parametrize(
    ("image_format", "mode", "expected_sizes"),
    [
        ("JPEG", "RGB", [SIZE, (40, 30)]),
        ("JPEG", "CMYK", [SIZE, (40, 30)]),
        ("PNG", "RGBA", [SIZE]),
        ("PNG", "P", [SIZE]),
        ("WEBP", "RGB", [SIZE]),
        ("TIFF", "L", [SIZE]),
    ],
)
def test_cache_decodes_once_per_scale_and_keeps_pixels_identical(
    decoded_sizes, image_format, mode, expected_sizes
):
    data, cache, boxes = encode_noise(image_format, mode), DecodeCache(), [SMALL_BOX, WHOLE_BOX] * 2
    actual = [crop_image(data, box, cache) for box in boxes]
    assert decoded_sizes == expected_sizes
    assert np.array_equal(actual, [crop_image(data, box, None) for box in boxes])


def test_cache_stores_nothing_when_other_caches_fill_the_limit(monkeypatch):
    image_bytes = SIZE[0] * SIZE[1] * BYTES_PER_PIXEL
    monkeypatch.setattr(limits, "MAX_DECODE_CACHE_BYTES", DecodeCache._total_bytes + image_bytes)
    data, first_cache, second_cache = encode_noise("PNG"), DecodeCache(), DecodeCache()
    crop_image(data, SMALL_BOX, first_cache)
    crop_image(data, SMALL_BOX, second_cache)
    assert first_cache.get_image(1) and not second_cache.get_image(1)
    del first_cache
    crop_image(data, SMALL_BOX, second_cache)
    assert second_cache.get_image(1)
