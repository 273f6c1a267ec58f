"""`detail=high`: run a detector on overlapping tiles as well as on the whole region."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from sortline.core.box_types import Box, PixelBox, Size
from sortline.core.boxes import compute_areas, compute_iou
from sortline.engine.session import Tensor

MIN_GRID, MAX_GRID = 2, 4  # tiles per side
# The next three are fractions of a tile's side.
OVERLAP = 0.2
EDGE_MARGIN = 0.01
MAX_OBJECT_SIDE = 0.45  # larger objects are detected in the whole region, with their context
# The whole region's box for a small object is imprecise, so NMS alone would keep it as a duplicate.
MIN_DUPLICATE_IOU = 0.25
MAX_COMPARED_CANDIDATES = 200  # per tile


class Candidates(NamedTuple):
    """A detector's outputs before non-maximum suppression, one row per candidate."""

    boxes: Tensor
    scores: Tensor
    classes: Tensor


def split_into_tiles(region: PixelBox, input_size: Size) -> list[Box]:
    """Return the smallest grid of tiles, up to `MAX_GRID`, that keeps the region's resolution."""
    left, top, right, bottom = region
    scale = math.sqrt(compute_areas(region)[0] / math.prod(input_size))
    grid_size = min(max(math.ceil((scale - OVERLAP) / (1 - OVERLAP)), MIN_GRID), MAX_GRID)
    width, height = np.array([right - left, bottom - top]) / (grid_size - OVERLAP * (grid_size - 1))
    xs = np.linspace(left, right - width, grid_size)
    ys = np.linspace(top, bottom - height, grid_size)
    return [(x, y, x + width, y + height) for y, x in product(ys.tolist(), xs.tolist())]


def merge_tile_candidates(
    candidates: Sequence[Candidates], tiles: Sequence[Box], region: PixelBox
) -> Candidates:
    """Concatenate the `candidates` of `region` (the first element) and of each of `tiles`.

    A tile's candidate is dropped if it is large or touches an edge that is inside `region`. A small
    candidate of `region` is dropped if it overlaps a tile's candidate with a higher score.
    """
    region_candidates, *tile_candidates = candidates
    parts = []
    for (boxes, scores, classes), tile in zip(tile_candidates, tiles, strict=True):
        sides = np.subtract(tile[2:], tile[:2])
        margins = EDGE_MARGIN * np.tile(sides, 2)
        is_inner_edge = np.abs(np.subtract(tile, region)) > margins
        is_truncated = ((np.abs(boxes - tile) < margins) & is_inner_edge).any(1)
        is_small = (boxes[:, 2:] - boxes[:, :2] <= MAX_OBJECT_SIDE * sides).all(1)
        mask = is_small & ~is_truncated
        parts.append(Candidates(boxes[mask], scores[mask], classes[mask]))
        region_candidates = _remove_duplicates(region_candidates, parts[-1], OVERLAP * sides)
    return Candidates(*map(np.concatenate, zip(region_candidates, *parts, strict=True)))


def _remove_duplicates(coarse: Candidates, fine: Candidates, max_sides: Tensor) -> Candidates:
    """Return `coarse` without its boxes within `max_sides` that a box of `fine` supersedes."""
    best = (-fine.scores).argsort()[:MAX_COMPARED_CANDIDATES]
    is_superseded = compute_iou(coarse.boxes, fine.boxes[best]) > MIN_DUPLICATE_IOU
    is_superseded &= coarse.scores[:, None] < fine.scores[best]
    is_superseded &= coarse.classes[:, None] == fine.classes[best]
    is_small = (coarse.boxes[:, 2:] - coarse.boxes[:, :2] <= max_sides).all(1)
    mask = ~(is_small & is_superseded.any(1))
    return Candidates(coarse.boxes[mask], coarse.scores[mask], coarse.classes[mask])
