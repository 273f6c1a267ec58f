"""Classifier training batches: the tiles used in serving, with flips and colour jitter."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortline.engine.executors import get_decode_executor
from sortline.inference.tasks.crops import compute_tile_boxes
from sortline.inputs.images import Pixels, SourceImage
from sortline.schemas.manifest import ClassifySpec
from sortline_training.datasets.image_folder import ClassImage

TILES_PER_DECODE = 2


class Batch(NamedTuple):
    """Augmented tiles and their class indices."""

    views: NDArray[np.uint8]
    classes: NDArray[np.int64]


class ClassificationAugmenter:
    """Samples augmented tiles at the serving scale. Images are decoded on demand, uncached."""

    def __init__(self, images: Sequence[ClassImage], spec: ClassifySpec) -> None:
        self._spec, self._tiles_per_side = spec, spec.tiles or 1
        self.distinct_view_count = len(images) * self._tiles_per_side**2
        images_by_label = defaultdict(list)
        for image in images:
            images_by_label[image.label].append(image)
        self._class_images = list(images_by_label.values())

    def sample_batch(self, count: int, rng: np.random.Generator) -> Batch:
        """Return a class-balanced batch of `count` tiles."""
        views_per_image = min(TILES_PER_DECODE, self._tiles_per_side**2)
        class_indices = np.resize(
            rng.permutation(len(self._class_images)), -(-count // views_per_image)
        )
        images = [
            self._class_images[index][rng.integers(len(self._class_images[index]))]
            for index in class_indices
        ]
        image_views = get_decode_executor().map(
            self._sample_views, images, [views_per_image] * len(images), rng.spawn(len(images))
        )
        views = np.stack([view for views in image_views for view in views])
        classes = np.repeat(
            [self._spec.labels.index(image.label) for image in images], views_per_image
        )
        return Batch(views[:count], classes[:count])

    def _sample_views(self, file: ClassImage, count: int, rng: np.random.Generator) -> list[Pixels]:
        image = SourceImage(file.path.read_bytes())
        tiles = compute_tile_boxes(image.clip_box(None), self._tiles_per_side)
        selected_tiles = [tiles[index] for index in rng.choice(len(tiles), count, replace=False)]
        return [
            _jitter_colour(view, rng)[:, :: rng.choice([1, -1])]
            for view in image.crop_and_resize(selected_tiles, self._spec.size)
        ]


def _jitter_colour(view: Pixels, rng: np.random.Generator) -> Pixels:
    """Randomize the exposure, white balance, saturation and contrast of `view`."""
    gains = np.exp(rng.uniform(-0.3, 0.3) + rng.uniform(-0.08, 0.08, 3))
    saturation, contrast = rng.uniform(0.7, 1.3), rng.uniform(0.8, 1.25)
    mixing = contrast * gains * (saturation * np.eye(3) + (1 - saturation) / 3)
    offset = (1 - contrast) * view.mean() * gains
    pixels = view.reshape(-1, 3) @ mixing.astype(np.float32) + offset.astype(np.float32)
    return np.array(pixels.clip(0, 255), np.uint8).reshape(view.shape)
