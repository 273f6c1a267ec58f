"""Additional crops for a refit, so that neither background nor image quality predicts the label.

In the datasets, conveyor backgrounds occur only with containers, and batteries only in product
images. Objects are therefore degraded and pasted on other backgrounds, and backgrounds are also
cropped without an object.
"""

import io
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from sortline.core.box_types import Box, Size
from sortline.core.boxes import compute_areas, compute_intersections
from sortline.inference.tasks.crops import extract_crops
from sortline.inputs.images import Pixels, SourceImage
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.datasets.crop_compositing import (
    degrade_view,
    extract_ellipse,
    jitter_box,
    paste_cutout,
    sample_square,
)
from sortline_training.datasets.crops import BACKGROUND_LABEL, Crop, select_main_objects
from sortline_training.detection.cutouts import extract_cutout

POOL_SIZE = 80  # the number of images per dataset that supply backgrounds and clutter
MAX_IMAGE_SIDE = 1280
MIN_JITTERED_SIDE, MIN_PASTED_SIDE, MIN_BLOB_SIDE = 8, 24, 20
MIN_CROP_RESOLUTION, MIN_TILE_RESOLUTION = 36, 96
CANVAS_SIDE = 256
HAZARDOUS_PASTE_COUNT = 5
BLOB_CONTRAST = 60  # the minimum distance from the image's median colour, in any 8-bit channel


class CropAugmenter:
    """Generates augmented crops. `pools` has each dataset's images without hazardous items."""

    def __init__(self, pools: Sequence[Sequence[LabelledImage]], size: Size, seed: int) -> None:
        self._pools = [
            sorted(pool, key=lambda image: image.digest)[:POOL_SIZE] for pool in pools if pool
        ]
        self._size, self._seed = size, seed
        self._load_pooled = cache(_load_scaled_image)
        self._extract_pooled = cache(self._extract_clutter)

    def generate_crops(
        self, labelled_image: LabelledImage, is_hazardous: bool, is_partly_labelled: bool
    ) -> Iterator[Crop]:
        """Yield crops that depend only on the seed, `labelled_image` and the pools."""
        image, scale = _load_scaled_image(labelled_image)
        source = _wrap_image(image)
        ground_truth = labelled_image.ground_truth * np.array([scale] * 4 + [1])
        boxes: list[Box] = [tuple(box) for box in ground_truth[:, :4].tolist()]
        rngs = np.random.default_rng([self._seed, int(labelled_image.digest[:8], 16)]).spawn(4)

        candidates = ground_truth[compute_areas(boxes) >= MIN_JITTERED_SIDE**2]
        for row in rngs[0].permutation(candidates)[: 2 if len(candidates) > 3 else 1].tolist():
            view = self._render_box(source, jitter_box(tuple(row[:4]), rngs[0]), rngs[0])
            yield Crop(view, int(row[4]), "jittered")

        objects = [
            (label, _scale_box(box, scale))
            for label, box in select_main_objects(labelled_image)
            if compute_areas(box)[0] >= (MIN_PASTED_SIDE / scale) ** 2
        ]
        if objects and self._pools:
            label, box = objects[rngs[1].integers(len(objects))]
            yield from self._paste_object(image, box, label, is_hazardous, rngs[1])

        blobs = _find_blobs(image, boxes) if is_partly_labelled else []
        if is_partly_labelled or compute_areas(boxes).sum() < 0.2 * image.width * image.height:
            yield from self._crop_background(source, [*boxes, *blobs], rngs[2])
        if object_blobs := [box for box in blobs if _is_object_shaped(box, image.size)]:
            view = self._crop_box(source, object_blobs[rngs[3].integers(len(object_blobs))])
            yield Crop(view, BACKGROUND_LABEL, "unlabelled")

    def _crop_box(self, source: SourceImage, box: Box) -> Pixels:
        return extract_crops(source, source.clip_box(None), [source.clip_box(box)], self._size)[0]

    def _render_box(self, source: SourceImage, box: Box, rng: Generator) -> Pixels:
        return degrade_view(self._crop_box(source, box), MIN_CROP_RESOLUTION, rng)

    def _paste_object(
        self, image: Image.Image, box: Box, label: int, is_hazardous: bool, rng: Generator
    ) -> Iterator[Crop]:
        cutout = extract_cutout(image, box)
        count = HAZARDOUS_PASTE_COUNT if is_hazardous else 1
        if cutout is None:  # an ellipse keeps some of the old background, so it is used less
            cutout, count = extract_ellipse(image, box), int(rng.binomial(count, 0.6))
        for _ in range(count):
            canvas, _ = self._compose_background(rng)
            length = CANVAS_SIDE * rng.uniform(0.4, 0.6)
            pasted = paste_cutout(canvas, cutout, [CANVAS_SIDE / 2] * 2, length, rng)
            view = self._render_box(_wrap_image(canvas), jitter_box(pasted, rng), rng)
            yield Crop(view, label, "pasted")
            if rng.random() < (0.5 if is_hazardous else 0.35):
                yield Crop(self._compose_tile(cutout, rng), label, "tile")

    def _compose_tile(self, cutout: Image.Image, rng: Generator) -> Pixels:
        """Return an audit tile with `cutout` off centre, at 20% to 50% of the tile's width."""
        canvas, clutter = self._compose_background(rng)
        centre = (CANVAS_SIDE * rng.uniform(0.25, 0.75, 2)).tolist()
        pasted = paste_cutout(canvas, cutout, centre, CANVAS_SIDE * rng.uniform(0.2, 0.5), rng)
        painted = [
            box
            for box in clutter
            if rng.random() < 0.5 and not compute_intersections(box, pasted).any()
        ]
        source = _wrap_image(canvas)
        (view,) = extract_crops(source, source.clip_box(None), [], self._size, exclude=painted)
        return degrade_view(view, MIN_TILE_RESOLUTION, rng)

    def _compose_background(self, rng: Generator) -> tuple[Image.Image, list[Box]]:
        """Return a crop of a pooled image, and the boxes of up to four pasted distractors."""
        image, _ = self._load_pooled(self._choose_pooled(rng))
        window = sample_square(image.size, (0.2, 0.6), rng)
        canvas = image.resize((CANVAS_SIDE, CANVAS_SIDE), Image.Resampling.BILINEAR, window)
        boxes = []
        for _ in range(rng.choice([0, 0, 3, 4])):
            if cutout := self._extract_pooled(self._choose_pooled(rng)):
                offset = rng.uniform(0.3, 0.5) * np.exp(2j * np.pi * rng.random())
                centre = CANVAS_SIDE * (0.5 + offset.real), CANVAS_SIDE * (0.5 + offset.imag)
                length = CANVAS_SIDE * rng.uniform(0.3, 0.6)
                boxes.append(paste_cutout(canvas, cutout, centre, length, rng))
        return canvas, boxes

    def _choose_pooled(self, rng: Generator) -> LabelledImage:
        pool = self._pools[rng.integers(len(self._pools))]
        return pool[rng.integers(len(pool))]

    def _extract_clutter(self, labelled_image: LabelledImage) -> Image.Image | None:
        if not (objects := select_main_objects(labelled_image)):
            return None
        image, scale = self._load_pooled(labelled_image)
        box = _scale_box(objects[0][1], scale)
        if min(box[2] - box[0], box[3] - box[1]) < MIN_JITTERED_SIDE:
            return None
        return extract_cutout(image, box) or extract_ellipse(image, box)

    def _crop_background(
        self, source: SourceImage, boxes: list[Box], rng: Generator
    ) -> Iterator[Crop]:
        size = source.width, source.height
        window = sample_square(size, (0.06, 0.35), rng)
        if not compute_intersections(np.add(window, (-8, -8, 8, 8)), boxes).any():
            yield Crop(self._render_box(source, window, rng), BACKGROUND_LABEL, "background")
        if rng.random() < 0.3:
            region = source.clip_box(sample_square(size, (0.3, 1), rng))
            (view,) = extract_crops(source, region, [], self._size, exclude=boxes)
            yield Crop(view, BACKGROUND_LABEL, "painted")


def _load_scaled_image(labelled_image: LabelledImage) -> tuple[Image.Image, float]:
    """Return the image at no more than MAX_IMAGE_SIDE, and the scale that was applied."""
    scale = min(MAX_IMAGE_SIDE / max(labelled_image.size), 1)
    width, height = (max(round(side * scale), 1) for side in labelled_image.size)
    return labelled_image.load_image((width, height)), scale


def _scale_box(box: Box, scale: float) -> Box:
    return box[0] * scale, box[1] * scale, box[2] * scale, box[3] * scale


def _wrap_image(image: Image.Image) -> SourceImage:
    """Wrap `image` for the serving code's cropping, as a BMP, which can be cropped repeatedly."""
    file = io.BytesIO()
    image.save(file, "BMP")
    return SourceImage(file.getvalue())


def _find_blobs(image: Image.Image, boxes: Sequence[Box]) -> list[Box]:
    """Return the regions outside `boxes` that contrast with the median colour of `image`."""
    factor = max(max(image.size) // 128, 1)
    pixels = np.asarray(image.reduce(factor), np.int16)
    is_salient = np.abs(pixels - np.median(pixels[::3, ::3], (0, 1))).max(2) > BLOB_CONTRAST
    for left, top, right, bottom in (np.reshape(boxes, (-1, 4)) / factor).astype(int):
        is_salient[top : bottom + 1, left : right + 1] = False
    regions, _ = ndimage.label(ndimage.binary_opening(is_salient, np.ones((3, 3))))
    blobs = [
        _scale_box((x.start, y.start, x.stop, y.stop), factor)
        for y, x in ndimage.find_objects(regions)
    ]
    return [box for box in blobs if compute_areas(box)[0] <= 0.2 * image.width * image.height]


def _is_object_shaped(box: Box, size: Size) -> bool:
    short, long = sorted((box[2] - box[0], box[3] - box[1]))
    return short >= MIN_BLOB_SIDE and long <= min(2.5 * short, 0.35 * max(size))
