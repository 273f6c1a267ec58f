"""Deterministic request bodies, distinct for each input index."""

import csv
import io
import math
import os
from functools import cache
from pathlib import Path

import numpy as np
import orjson
from PIL import Image, ImageOps

from sortline.artifacts.store import ModelStore
from sortline.core.box_types import Size
from sortline.inputs.images import list_images
from sortline.inputs.sample_image import draw_items
from sortline_training.simulators import piles

FULL_HD, EIGHT_MEGAPIXELS = (1920, 1080), (3264, 2448)
CAMERA_DATASET, SAND_DATASET, WATER_DATASET = "camera-photos", "sieved-sand", "water-boat"
# Training images would get higher confidences, and skip the slower low-confidence path.
WASTE_DATASET = "garbage-classification-3/val"
BELT_DATASET = "belt-farwest/val"
DATASETS = (CAMERA_DATASET, SAND_DATASET, WATER_DATASET, WASTE_DATASET, BELT_DATASET)
CUTOUT_COUNT = 40
# Consecutive frames show the same items. The first two of these have the mean number of boxes.
FIRST_BELT_FRAME, BELT_FRAME_STRIDE = 15, 45
NOISE_LEVEL = 4  # Gives a drawn image the file size of a camera's, and so its decoding time.


def get_dataset_path(dataset: str) -> Path:
    """Return the directory of `dataset` under SORTLINE_TEST_DATA."""
    return Path(os.environ["SORTLINE_TEST_DATA"], dataset)


def create_image(dataset: str, size: Size, input_index: int, item_count: int = 0) -> bytes:
    """Return a JPEG of `size`: a background from `dataset` with a grid of `item_count` cutouts."""
    paths = list_images(get_dataset_path(dataset))
    rng = np.random.default_rng([input_index, item_count])
    with Image.open(paths[input_index * 7 % len(paths)]) as background:
        image = ImageOps.fit(background, size, centering=tuple(rng.random(2)))
    _paste_grid(image, _load_cutouts(), item_count, rng)
    return _encode_jpeg(image)


def draw_image(size: Size, item_count: int, input_index: int) -> bytes:
    """Return a JPEG of `size` with `item_count` of the sample image's items. Needs no data set."""
    image, rng = Image.new("RGB", size, "#e9e6df"), np.random.default_rng(input_index)
    _paste_grid(image, draw_items(), item_count, rng)
    pixels = np.asarray(image) + rng.normal(0, NOISE_LEVEL, (size[1], size[0], 1))
    return _encode_jpeg(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))


def read_belt_frame(input_index: int) -> bytes:
    """Return a validation frame of a recycling plant's belt, as stored: a 320×320 WebP file."""
    paths = list_images(get_dataset_path(BELT_DATASET))
    return paths[(FIRST_BELT_FRAME + input_index * BELT_FRAME_STRIDE) % len(paths)].read_bytes()


def create_pile_image(size: Size, input_index: int) -> bytes:
    """Return a JPEG of a simulated pile, the only kind in the shipped grader's training data."""
    grains = list(piles.GRADES.values())[input_index % len(piles.GRADES)]
    rng = np.random.default_rng(input_index)
    image = piles.render_pile(grains, piles.ROCK_COLOURS[0], piles.SIZE, rng)
    return _encode_jpeg(image.resize(size))


def create_json_table(
    model: str, row_count: int, input_index: int, has_null: bool = False
) -> bytes:
    """Return an array of random rows, or an object if `row_count` is 1.

    With `has_null`, the first value of the middle row is null.
    """
    rows = _create_rows(model, row_count, input_index)
    if has_null:
        rows[row_count // 2][_load_fields(model)[0].name] = None
    return orjson.dumps(rows[0] if row_count == 1 else rows)


def create_csv_table(model: str, row_count: int, input_index: int) -> bytes:
    """Return a CSV file of random rows."""
    rows, buffer = _create_rows(model, row_count, input_index), io.StringIO()
    csv.writer(buffer).writerows([rows[0], *(row.values() for row in rows)])
    return buffer.getvalue().encode()


def _create_rows(model: str, row_count: int, input_index: int) -> list[dict]:
    rng, columns = np.random.default_rng([input_index, row_count]), {}
    for field in _load_fields(model):
        if field.kind == "choice":
            columns[field.name] = rng.choice([choice.name for choice in field.choices], row_count)
        else:
            low, high = field.range
            columns[field.name] = (low + (high - low) * rng.uniform(0.05, 0.95, row_count)).round(1)
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _paste_grid(
    image: Image.Image, cutouts: list[Image.Image], item_count: int, rng: np.random.Generator
) -> None:
    column_count = math.ceil(math.sqrt(item_count * image.width / image.height))
    for cell_index, cutout_index in enumerate(np.resize(rng.permutation(len(cutouts)), item_count)):
        width = image.width / column_count
        height = image.height / math.ceil(item_count / column_count)
        item = ImageOps.contain(cutouts[cutout_index], (int(0.8 * width), int(0.8 * height)))
        row, column = divmod(cell_index, column_count)
        x, y = (column + 0.5) * width - item.width / 2, (row + 0.5) * height - item.height / 2
        image.paste(item, (int(x), int(y)), item)


@cache
def _load_fields(model: str) -> list:
    return ModelStore(os.environ["SORTLINE_STORE"]).open(model, "demo").manifest.spec.fields


@cache
def _load_cutouts() -> list[Image.Image]:
    """Return images of single items on a white background, with the background transparent."""
    directory = get_dataset_path(WASTE_DATASET)
    cutouts, paths = [], list_images(directory)
    for index in np.random.default_rng(0).permutation(len(paths)):
        label_path = directory / "labels" / f"{paths[index].stem}.txt"
        if len(label_path.read_text().splitlines()) != 1:
            continue
        image = Image.open(paths[index]).convert("RGB")
        mask = np.asarray(image).min(2) < 240
        if not mask[[0, -1]].any() and not mask[:, [0, -1]].any() and mask.mean() > 0.2:
            image.putalpha(Image.fromarray(mask).convert("L"))
            cutouts.append(image.crop(image.getbbox()))
        if len(cutouts) == CUTOUT_COUNT:
            break
    return cutouts


def _encode_jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.convert("RGB").save(buffer, "JPEG", quality=90)
    return buffer.getvalue()
