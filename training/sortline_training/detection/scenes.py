"""Geometric augmentation for detectors: random views, mosaics, insets and pasted objects."""

import math
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sortline.core.box_types import PixelBox
from sortline.core.boxes import compute_areas
from sortline_training.detection.canvas import Canvas, Scene
from sortline_training.detection.image_cache import CachedImage, ImageCache

SMALL_OBJECT_SIDE = 0.12  # as a share of its image's side
CLOSE_UP_PROBABILITY = 0.12
EMPTY_VIEW_PROBABILITY = 0.15  # that a view is not moved to include an object
MAX_PASTED_COUNT = 36
BILINEAR = Image.Resampling.BILINEAR


@dataclass(frozen=True)
class Augmentation:
    grid_probabilities: tuple[float, ...]  # of a mosaic of 1×1, 2×2, … views
    inset_probability: float = 0
    paste_probability: float = 0
    degradation_probability: float = 0  # of each of: greyscale, low light, blur
    upright: bool = False  # never transpose a view, and shrink small objects too


LOOSE_ITEMS = Augmentation(
    grid_probabilities=(0.62, 0.32, 0.06),
    inset_probability=0.1,
    paste_probability=0.27,
    degradation_probability=0.1,
)
FIXED_CAMERA = Augmentation(
    grid_probabilities=(0.3, 0.33, 0.22, 0.15),
    inset_probability=0.2,
    degradation_probability=0.2,
    upright=True,
)


class SceneComposer:
    """Composes square scenes. `served_side` is the side of the detector's input in serving."""

    def __init__(self, cache: ImageCache, augmentation: Augmentation, served_side: int) -> None:
        self._cache, self._augmentation, self._served_side = cache, augmentation, served_side
        self._image_weights = np.cumsum([entry.sampling_weight for entry in cache.images])
        self._cutout_weights = np.cumsum([entry.sampling_weight for entry in cache.cutouts])

    def compose_scene(self, side: int, rng: np.random.Generator) -> Scene:
        augmentation = self._augmentation
        grey = rng.integers(256)
        colour = (grey + rng.normal(0, rng.choice([0, 25]), 3)).clip(0, 255).astype(int)
        canvas = Canvas(side, tuple(colour.tolist()), len(self._cache.images[0].completeness))
        has_pastes = len(self._cache.cutouts) and rng.random() < augmentation.paste_probability
        probabilities = augmentation.grid_probabilities
        grid = 1 if has_pastes else 1 + rng.choice(len(probabilities), p=probabilities)

        if not has_pastes or rng.random() < 0.85:
            xs, ys = (_split_evenly(side, grid, rng) for _ in "xy")
            for (left, right), (top, bottom) in product(pairwise(xs), pairwise(ys)):
                self._draw_random_view(canvas, (left, top, right, bottom), rng)
        if rng.random() < augmentation.inset_probability:
            size = side * _sample_log_uniform(0.14, 0.5, rng) * rng.uniform(0.85, 1.15, 2)
            left, top = (rng.random(2) * (side - size)).astype(int).tolist()
            self._draw_random_view(
                canvas, (left, top, left + int(size[0]), top + int(size[1])), rng
            )
        _draw_decoys(canvas.image, rng)
        if has_pastes:
            self._paste_objects(canvas, rng)
        return canvas.to_scene()

    def _draw_random_view(self, canvas: Canvas, window: PixelBox, rng: np.random.Generator) -> None:
        entry = self._cache.images[_sample_index(self._image_weights, rng)]
        transposed = not self._augmentation.upright and rng.random() < 0.3
        axes = [1, 0] if transposed else [0, 1]
        window_size, size = np.subtract(window[2:], window[:2])[axes], np.array(entry.size)
        stretch = np.exp(rng.uniform(-0.18, 0.18) * np.array([1, -1]))
        zoom = self._sample_zoom(entry, math.sqrt(window_size.prod()), canvas.image.width, rng)
        scaled_size = np.maximum(size * zoom * stretch, 1).astype(int)
        scale = scaled_size / size
        truth = entry.truth * np.array([*scale, *scale, 1], np.float32)

        slack = window_size - scaled_size
        shift = slack * rng.random(2)
        if len(truth) and rng.random() > EMPTY_VIEW_PROBABILITY:
            box = truth[rng.integers(len(truth))]
            shift = np.minimum(np.maximum(shift, -box[:2]), window_size - box[2:4])
        shift = shift.clip(np.minimum(slack, 0), np.maximum(slack, 0)).astype(int)
        start, view_size = np.maximum(-shift, 0), np.minimum(scaled_size, window_size)
        source_box = *(start / scale), *np.minimum((start + view_size) / scale, size)
        view = self._cache.load_image(entry).resize(view_size.tolist(), BILINEAR, source_box)
        truth[:, :4] -= np.tile(start, 2)

        if transposed:
            view, truth = view.transpose(Image.Transpose.TRANSPOSE), truth[:, [1, 0, 3, 2, 4]]
        if rng.random() < 0.5:
            view = view.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            truth[:, [0, 2]] = view.width - truth[:, [2, 0]]
        left, top = (np.maximum(shift, 0)[axes] + window[:2]).tolist()
        canvas.draw_view(view, (left, top), truth, entry.completeness)

    def _sample_zoom(
        self, entry: CachedImage, window_side: float, scene_side: int, rng: np.random.Generator
    ) -> float:
        image_side = math.sqrt(math.prod(entry.size))
        close_up = rng.uniform(1, 2) if rng.random() < CLOSE_UP_PROBABILITY else 1
        object_sides = np.sqrt(compute_areas(entry.truth[:, :4])) / image_side
        is_small = len(object_sides) and np.median(object_sides) < SMALL_OBJECT_SIDE
        if is_small and not self._augmentation.upright:
            return close_up * rng.uniform(0.85, 1.6) * self._served_side / image_side
        # Scenes may be smaller than the served input, whose largest objects must be seen too.
        largest = 1.15 * self._served_side / scene_side
        return close_up * rng.uniform(0.75, largest) * window_side / image_side

    def _paste_objects(self, canvas: Canvas, rng: np.random.Generator) -> None:
        """Paste cutouts, from a few scattered ones to a pile in which they overlap."""
        side = canvas.image.width
        typical_side = side * _sample_log_uniform(0.06, 0.36, rng)
        max_count = min(MAX_PASTED_COUNT, 2.5 * (side / typical_side) ** 2)
        # A smaller extent packs the objects more densely.
        extent = min(side, typical_side * math.sqrt(max_count) * rng.uniform(0.55, 1.5))
        origin = rng.random(2) * (side - extent)
        for _ in range(math.ceil(max_count * rng.uniform(0.1, 1))):
            entry = self._cache.cutouts[_sample_index(self._cutout_weights, rng)]
            zoom = min(typical_side * _sample_log_uniform(0.5, 1.7, rng) / max(entry.size), 2.5)
            size = np.maximum(np.array(entry.size) * zoom * rng.uniform(0.85, 1.15, 2), 2)
            cutout = self._cache.load_image(entry).resize(size.astype(int).tolist(), BILINEAR)
            cutout = cutout.rotate(rng.uniform(0, 360), BILINEAR, expand=True)
            corner = origin + rng.random(2) * extent - np.array(cutout.size) / 2
            left, top = corner.astype(int).tolist()
            canvas.draw_cutout(cutout, (left, top), float(entry.truth[0, 4]))


def _draw_decoys(image: Image.Image, rng: np.random.Generator) -> None:
    """Change the exposure of random rectangles, as some exports do inside each labelled box."""
    for _ in range(rng.integers(5)):
        size = image.width * _sample_log_uniform(0.03, 0.3, rng) * rng.uniform(0.6, 1.4, 2)
        corner = rng.random(2) * (image.width - size)
        left, top, right, bottom = (int(edge) for edge in (*corner, *(corner + size + 1)))
        patch = np.asarray(image.crop((left, top, right, bottom))) * np.float32(
            rng.uniform(0.8, 1.2)
        )
        image.paste(Image.fromarray(np.minimum(patch, 255).astype(np.uint8)), (left, top))


def _split_evenly(side: int, count: int, rng: np.random.Generator) -> list[int]:
    """Return the edges of `count` intervals of roughly equal length."""
    inner = (np.arange(1, count) + rng.uniform(-0.25, 0.25, count - 1)) * side / count
    return [0, *inner.astype(int).tolist(), side]


def _sample_index(cumulative_weights: NDArray[np.float64], rng: np.random.Generator) -> int:
    return int(cumulative_weights.searchsorted(rng.random() * cumulative_weights[-1], "right"))


def _sample_log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
