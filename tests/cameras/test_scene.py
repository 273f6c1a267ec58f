import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from sortline.cameras.frame import Frame
from sortline.cameras.scene import SceneMonitor
from tests.cameras.source_support import create_texture, encode_jpeg

START_TIME = datetime(2027, 1, 1, tzinfo=UTC)
SCENE = create_texture((960, 540))


def classify_images(images, interval_seconds=1, frozen_seconds=None, masks=()):
    monitor = SceneMonitor(frozen_seconds)
    times = (START_TIME + timedelta(seconds=index * interval_seconds) for index in range(100))
    return [
        monitor.classify_frame(Frame.from_bytes(encode_jpeg(image), taken_at, masks))
        for image, taken_at in zip(images, times, strict=False)
    ]


def add_noise(image, seed, deviation=5):
    noise = deviation * np.random.default_rng(seed).standard_normal((540, 960, 1), np.float32)
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def add_clock(image, seconds):
    text = f"{START_TIME + timedelta(seconds=seconds):%Y-%m-%d %a %H:%M:%S}"
    ImageDraw.Draw(image := image.copy()).text((20, 20), text, "white", ImageFont.load_default(22))
    return image


def add_bag(image, x, y):
    """Darken 1% of the width by 30 levels."""
    box = x, y, x + 10, y + 10
    (image := image.copy()).paste(image.crop(box).point(lambda level: level - 30), box)
    return image


def test_scene_is_unchanged_when_only_noise_differs():
    states = classify_images([add_noise(SCENE, seed) for seed in range(3)])
    assert states == ["changed", "unchanged", "unchanged"]


@pytest.mark.parametrize("position", [(0, 0), (477, 267), (949, 529)])
def test_scene_changes_when_small_object_appears(position):
    images = [SCENE, add_bag(SCENE, *position), add_bag(SCENE, *position)]
    assert classify_images(images) == ["changed", "changed", "unchanged"]


def test_scene_changes_when_slow_drift_accumulates():
    images = [
        SCENE.point(lambda level, offset=offset: level + offset) for offset in range(0, 10, 2)
    ]
    states = classify_images(images)
    assert states[1] == "unchanged" and "changed" in states[2:]


def test_scene_is_reevaluated_every_minute():
    states = classify_images([SCENE] * 4, interval_seconds=30)
    assert states == ["changed", "unchanged", "changed", "unchanged"]


def test_scene_changes_when_resolution_changes():
    assert classify_images([SCENE, SCENE.resize((400, 300))], frozen_seconds=1) == ["changed"] * 2


def test_scene_ignores_clock_but_not_nearby_object():
    images = [add_clock(SCENE, seconds) for seconds in range(8)]
    states = classify_images([*images, add_bag(add_clock(SCENE, 8), 400, 20)])
    assert states[4:] == ["unchanged"] * 4 + ["changed"]


def test_scene_ignores_changes_under_mask():
    masks = [[(0.4, 0.4), (0.6, 0.4), (0.6, 0.6), (0.4, 0.6)]]
    assert classify_images([SCENE, add_bag(SCENE, 477, 267)], masks=masks)[1] == "unchanged"


def test_scene_freezes_after_frozen_seconds_despite_clock():
    images = [add_clock(SCENE, seconds) for seconds in range(4)] + [add_bag(SCENE, 477, 267)]
    states = classify_images(images, frozen_seconds=3)
    assert [state == "frozen" for state in states] == [False, False, False, True, False]


def test_scene_is_not_frozen_when_sensor_noise_is_present():
    images = [add_noise(SCENE, seed, deviation=1) for seed in range(3)]
    assert "frozen" not in classify_images(images, frozen_seconds=1)


def test_scene_is_dark_despite_clock_but_not_at_dusk():
    night, dusk = SCENE.point(lambda level: level // 10), SCENE.point(lambda level: level // 4)
    assert classify_images([add_clock(night, 0), dusk]) == ["dark", "changed"]


def test_frame_masks_preview_and_full_resolution():
    data = encode_jpeg(Image.new("RGB", (1920, 1080), "white"))
    frame = Frame.from_bytes(data, START_TIME, [[(0.5, 0), (1, 0), (1, 1), (0.5, 1)]])
    full_image = Image.open(io.BytesIO(frame.encode_jpeg()))
    assert (frame.preview.size, full_image.size) == ((960, 540), (1920, 1080))
    for pixels in map(np.asarray, (frame.preview, full_image)):
        visible_half, masked_half = np.hsplit(pixels, 2)
        assert masked_half.max() == 0 and visible_half.min() == 255
    assert Frame.from_bytes(data, START_TIME).encode_jpeg() is data
