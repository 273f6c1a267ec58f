"""Simulated loads: real objects with known categories, composed into one image."""

import io
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from sortline.core.box_types import Box
from sortline.core.boxes import compute_areas, compute_intersections
from sortline.schemas.rules import Category
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.detection.cutouts import extract_cutout

LoadKind = Literal["clean", "dirty", "battery"]
Layout = Literal["tiled", "scattered"]

SIZE = 1024, 768
MIN_OBJECT_SIDE = 48  # in the object's source image
CONTEXT_MARGIN = 0.12
MIN_WRONG_SHARE = 0.13  # of a dirty load's area, clearly over the 0.1 that an audit tolerates
BATTERY_LENGTH = 0.1 * SIZE[0]
BIN_PROBABILITIES: dict[Category, float] = {"recyclable": 0.6, "kitchen": 0.3, "other": 0.1}


class SourceObject(NamedTuple):
    crop: Image.Image  # with some of its own background
    box: Box  # in `crop`
    cutout: Image.Image


class SimulatedLoad(NamedTuple):
    jpeg: bytes
    bin: Category
    kind: LoadKind
    layout: Layout
    boxes: list[Box]  # the wrong object's is the last


def collect_objects(
    samples: Iterable[tuple[LabelledImage, Mapping[int, Category]]],
) -> dict[Category, list[SourceObject]]:
    """Return, by category, the first large object of each sample that touches no other box."""
    objects = defaultdict(list)
    for sample, categories in samples:
        boxes = sample.ground_truth[:, :4]
        for box, label in zip(boxes, sample.ground_truth[:, 4].astype(int).tolist(), strict=True):
            margin = CONTEXT_MARGIN * np.tile(box[2:] - box[:2], 2) * (-1, -1, 1, 1)
            window = (box + margin).clip(0, sample.size * 2).astype(int)
            is_alone = np.count_nonzero(compute_intersections(window, boxes)) == 1
            if label in categories and is_alone and compute_areas(box)[0] >= MIN_OBJECT_SIDE**2:
                image, inner = sample.load_image(), box - np.tile(window[:2], 2)
                crop = image.crop(window.tolist())
                cutout = extract_cutout(image, box.tolist()) or _crop_rounded(image, box.tolist())
                objects[categories[label]].append(SourceObject(crop, tuple(inner.tolist()), cutout))
                break
    return objects


def compose_load(
    objects: Mapping[Category, list[SourceObject]], kind: LoadKind, rng: np.random.Generator
) -> SimulatedLoad:
    """Return three to six objects. One is of another bin if `kind` is `dirty`; if it is
    `battery`, a battery a tenth of the image wide lies anywhere, on an object or between them."""
    bins = list(BIN_PROBABILITIES)
    bin_ = bins[rng.choice(len(bins), p=list(BIN_PROBABILITIES.values()))]
    layout: Layout = "tiled" if rng.random() < 0.5 else "scattered"

    def sample_object(category: Category) -> SourceObject:
        return objects[category][rng.integers(len(objects[category]))]

    while True:
        categories = [bin_] * int(rng.choice([4, 6]) if layout == "tiled" else rng.integers(3, 7))
        if kind == "dirty":
            categories[-1] = [other for other in bins if other != bin_][rng.integers(2)]
        sources = [sample_object(category) for category in categories]
        image = _create_background(rng)
        boxes = _draw_objects(image, sources, layout, rng)
        if (
            kind != "dirty"
            or compute_areas(boxes)[-1] >= MIN_WRONG_SHARE * compute_areas(boxes).sum()
        ):
            break
    if kind == "battery":
        battery = sample_object("hazardous").cutout
        centre = rng.uniform(0.08, 0.92, 2) * SIZE
        boxes.append(_draw_cutout(image, battery, BATTERY_LENGTH, centre, rng))
    image.save(file := io.BytesIO(), "JPEG", quality=88)
    return SimulatedLoad(file.getvalue(), bin_, kind, layout, boxes)


def _crop_rounded(image: Image.Image, box: Box) -> Image.Image:
    """Return the contents of `box` as RGBA, with transparent corners."""
    crop = image.crop(box)
    mask = Image.new("L", crop.size)
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, *crop.size), min(crop.size) / 3, fill=255)
    crop.putalpha(mask)
    return crop


def _create_background(rng: np.random.Generator) -> Image.Image:
    """Return a mottled floor of a dull colour, from nearly black to nearly white."""
    colour = rng.uniform(35, 225) + rng.normal(0, 10, 3)
    mottle = colour + rng.normal(0, 7, (12, 16, 1))
    floor = Image.fromarray(mottle.clip(0, 255).astype(np.uint8)).resize(SIZE)
    grain = rng.normal(0, 4, (SIZE[1], SIZE[0], 1))
    return Image.fromarray((np.asarray(floor) + grain).clip(0, 255).astype(np.uint8))


def _draw_objects(
    image: Image.Image, objects: list[SourceObject], layout: Layout, rng: np.random.Generator
) -> list[Box]:
    columns = math.ceil(len(objects) / 2)
    cell_size = np.divide(SIZE, (columns, 2))
    boxes = []
    for source, cell in zip(objects, rng.permutation(2 * columns), strict=False):
        centre = (np.array([cell % columns, cell // columns]) + 0.5) * cell_size
        if layout == "scattered":  # neighbours often touch, and sometimes overlap
            length = cell_size.min() * rng.uniform(0.6, 1.1)
            centre += rng.uniform(-0.15, 0.15, 2) * cell_size
            boxes.append(_draw_cutout(image, source.cutout, length, centre, rng))
        else:
            tile = ImageOps.contain(source.crop, tuple(cell_size.astype(int).tolist()))
            corner = (centre - np.divide(tile.size, 2)).astype(int)
            image.paste(tile, corner.tolist())
            box = np.multiply(source.box, tile.width / source.crop.width) + np.tile(corner, 2)
            boxes.append(tuple(box.tolist()))
    return boxes


def _draw_cutout(
    image: Image.Image,
    cutout: Image.Image,
    length: float,
    centre: np.ndarray,
    rng: np.random.Generator,
) -> Box:
    cutout = ImageOps.contain(cutout, (int(length), int(length)))
    cutout = cutout.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
    cutout = cutout.crop(cutout.getbbox())
    left, top = (centre - np.divide(cutout.size, 2)).astype(int).tolist()
    image.paste(cutout, (left, top), cutout)
    return left, top, left + cutout.width, top + cutout.height
