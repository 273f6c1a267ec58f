import numpy as np
import pytest
from PIL import ImageFilter

from sortline.inference.image_quality import get_image_warnings
from tests.images import draw_scene


@pytest.mark.parametrize(
    ("degrade", "expected"),
    [
        (lambda image: image, []),
        (lambda image: image.point(lambda level: level // 8), ["dark"]),
        (lambda image: image.point(lambda level: min(255, 200 + level)), ["overexposed"]),
        (lambda image: image.filter(ImageFilter.GaussianBlur(5)), ["blurred"]),
    ],
)
def test_degraded_image_gets_matching_warning(degrade, expected):
    assert (
        get_image_warnings(np.asarray(degrade(draw_scene().resize((416, 320)))), (800, 600))
        == expected
    )


def test_thumbnail_gets_too_small_warning():
    assert get_image_warnings(np.asarray(draw_scene().resize((416, 320))), (64, 48)) == [
        "too_small"
    ]
