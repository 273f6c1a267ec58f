import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sortline_training.datasets.boxes import read_box_dataset
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.detection.batches import PADDING, BatchLoader, SceneBatches
from sortline_training.detection.canvas import Canvas
from sortline_training.detection.image_cache import GROUP, open_image_cache
from sortline_training.detection.labels import LabelPlan, merge_datasets
from sortline_training.detection.photometric import distort_images
from sortline_training.detection.scenes import FIXED_CAMERA, LOOSE_ITEMS, SceneComposer
from tests.training.synthetic_images import write_yolo_dataset

CHANNEL_BY_LABEL = [0, 2]  # the drawn objects are red and blue


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scenes")
    dataset = read_box_dataset(write_yolo_dataset(directory / "set", 40), ReadOptions())
    with open_image_cache(merge_datasets([dataset], LabelPlan())[1], directory) as opened:
        yield opened


def assert_boxes_contain_objects(pixels, truth):
    for x1, y1, x2, y2, label in truth[truth[:, 4] != PADDING].tolist():
        assert 0 <= x1 < x2 <= pixels.shape[1] and 0 <= y1 < y2 <= pixels.shape[0]
        window = pixels[int(y1) : int(y2) + 1, int(x1) : int(x2) + 1].astype(int)
        assert (window[..., CHANNEL_BY_LABEL[int(label)]] - window[..., 1] > 60).mean() > 0.1


@settings(derandomize=True, deadline=None, max_examples=200)
@given(seed=st.integers(0, 2**32), augmentation=st.sampled_from([LOOSE_ITEMS, FIXED_CAMERA]))
def test_every_scene_box_contains_its_object(cache, seed, augmentation):
    assert cache.cutouts
    scene = SceneComposer(cache, augmentation, 192).compose_scene(160, np.random.default_rng(seed))
    assert_boxes_contain_objects(scene.pixels, scene.truth)


def test_resumed_loader_returns_the_same_batches(cache):
    batches = SceneBatches(SceneComposer(cache, LOOSE_ITEMS, 160), [128] * 3 + [160] * 2, 2, 0)
    loader = BatchLoader(batches, torch.device("cpu"))
    for step in range(len(batches)):
        batch = loader.load_batch(step)
        copy = pickle.loads(pickle.dumps(batches))  # as a worker process receives it
        resumed = BatchLoader(copy, torch.device("cpu")).load_batch(step)
        assert all(map(torch.equal, batch, resumed, strict=True))
        assert len(batch.pixels) == 4
        for pixels, truth in zip(batch.pixels.numpy(), batch.truth.numpy(), strict=True):
            assert_boxes_contain_objects(pixels, truth)


def test_occluded_box_is_shrunk_or_dropped():
    canvas, complete = Canvas(64, (0, 0, 0), 1), np.ones(1, np.float32)
    truth = np.array([[0, 0, 40, 10, 0], [30, 20, 50, 30, 0]], np.float32)
    canvas.draw_view(Image.new("RGB", (64, 64)), (0, 0), truth, complete)
    canvas.draw_view(Image.new("RGB", (32, 64)), (32, 0), truth[:0], complete)
    assert canvas.to_scene().truth.tolist() == [[0, 0, 32, 10, 0]]


def test_group_masks_only_the_unlabelled_classes():
    canvas, group = Canvas(32, (0, 0, 0), 2), np.array([[0, 0, 16, 32, GROUP]], np.float32)
    canvas.draw_view(Image.new("RGB", (32, 32)), (0, 0), group, np.array([1, 0.5], np.float32))
    scene = canvas.to_scene()
    assert not len(scene.truth)
    assert scene.completeness[:, 0].tolist() == [[1, 1, 1, 1], [0, 0, 0.5, 0.5]]


def test_distortion_is_seeded_and_preserves_content():
    pixels = torch.zeros(8, 32, 32, 3, dtype=torch.uint8)
    for index in range(8):
        pixels[index, 4 * index : 4 * index + 4] = 255
    distorted = distort_images(pixels, 0.5, 1)
    assert torch.equal(distorted, distort_images(pixels, 0.5, 1))
    assert not torch.equal(distorted, distort_images(pixels, 0.5, 2))
    assert (distorted.mean((2, 3)).argmax(1) // 4).tolist() == list(range(8))
