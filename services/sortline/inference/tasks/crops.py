"""The crops and tiles of an image that a classifier receives, in both serving and training."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sortline.core.box_types import Box, PixelBox, Size
from sortline.inputs.images import Pixels, SourceImage

MARGIN = 0.08  # added to each edge of a box, as a fraction of its side
MIN_ASPECT_RATIO = 0.5
MIN_SIDE = 32


def extract_crops(
    image: SourceImage,
    region: Box,
    boxes: Sequence[Box],
    size: Size,
    exclude: Sequence[Box] | None = None,
) -> list[Pixels]:
    """Return a crop of each of `boxes`, with a margin, resized to `size`.

    If `exclude` is not None, the list ends with a crop of `region` in which its boxes are masked.
    """
    expanded_boxes = [_expand_box(box, image) for box in boxes]
    if exclude is None:
        return image.crop_and_resize(expanded_boxes, size) if expanded_boxes else []
    *crops, region_crop = image.crop_and_resize([*expanded_boxes, region], size)
    return [*crops, _mask_boxes(region_crop, region, exclude) if exclude else region_crop]


def compute_tile_boxes(region: PixelBox, grid_size: int) -> list[Box]:
    """Split `region` into `grid_size` × `grid_size` tiles, in row-major order."""
    xs, ys = (np.linspace(*edges, grid_size + 1).tolist() for edges in (region[::2], region[1::2]))
    return [(x1, y1, x2, y2) for y1, y2 in pairwise(ys) for x1, x2 in pairwise(xs)]


def _mask_boxes(crop: Pixels, region: Box, boxes: Sequence[Box]) -> Pixels:
    """Return a copy of the `crop` of `region` with `boxes` set to the other pixels' median."""
    height, width = crop.shape[:2]
    left, top, right, bottom = region
    scale = np.tile([width / (right - left), height / (bottom - top)], 2)
    mask = np.zeros((height, width), bool)
    for box in boxes:
        # Padded by 4 pixels, since a detected box often excludes an edge of its object.
        edges = (np.subtract(box, (left, top, left, top)) * scale + (-4, -4, 5, 5)).clip(0)
        x1, y1, x2, y2 = edges.astype(int)
        mask[y1:y2, x1:x2] = True
    masked_crop = crop.copy()
    masked_crop[mask] = 128 if mask.all() else np.median(crop[~mask][::7], 0)
    return masked_crop


def _expand_box(box: Box, image: SourceImage) -> Box:
    x1, y1, x2, y2 = box
    width, height = (x2 - x1) * (1 + 2 * MARGIN), (y2 - y1) * (1 + 2 * MARGIN)
    # Limits the distortion of a narrow box and the upscaling of a small one.
    min_side = max(MIN_ASPECT_RATIO * max(width, height), MIN_SIDE)
    dx, dy = max(width, min_side) / 2, max(height, min_side) / 2
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    return image.clip_box((x - dx, y - dy, x + dx, y + dy), "box")
