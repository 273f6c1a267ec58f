"""Geometry of zones. All coordinates are fractions of the frame."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from sortline.cameras.rules.config import Point
from sortline.core.box_types import Box, PixelBox, Size

FULL_FRAME: Box = (0, 0, 1, 1)
BASE_HEIGHT = 0.05  # of a box: its base point is inside a zone that ends at its bottom edge


class Zone:
    """The polygon with the corners `points`, or the whole frame for None."""

    def __init__(self, points: Sequence[Point] | None = None) -> None:
        self.points = list(points or [(0, 0), (1, 0), (1, 1), (0, 1)])
        xs, ys = zip(*self.points, strict=True)
        self.bounds: Box = min(xs), min(ys), max(xs), max(ys)

    def contains_box(self, box: Box) -> bool:
        """Return whether the centre of `box`, or the centre of its base, is in the zone."""
        x, height = (box[0] + box[2]) / 2, box[3] - box[1]
        return any(self._contains_point(x, box[3] - share * height) for share in (BASE_HEIGHT, 0.5))

    def create_mask(self, size: Size) -> NDArray[np.bool_]:
        """Return which pixels of a frame of `size` are in the zone."""
        image = Image.new("1", size)
        ImageDraw.Draw(image).polygon([(x * size[0], y * size[1]) for x, y in self.points], fill=1)
        return np.asarray(image)

    def measure_coverage(self, boxes: Iterable[Box], size: Size) -> float:
        """Return the share of the zone that `boxes` cover, in a frame of `size`."""
        zone_mask = self.create_mask(size)
        is_covered = np.zeros_like(zone_mask)
        for box in boxes:
            is_covered[get_box_slices(box, size)] = True
        return float(is_covered[zone_mask].mean()) if zone_mask.any() else 0

    def _contains_point(self, x: float, y: float) -> bool:
        edges = zip(self.points, [*self.points[1:], self.points[0]], strict=True)
        crossing_count = sum(
            (y1 > y) != (y2 > y) and x < x1 + (y - y1) * (x2 - x1) / (y2 - y1)
            for (x1, y1), (x2, y2) in edges
        )
        return crossing_count % 2 == 1


def enclose_boxes(boxes: Iterable[Box]) -> Box:
    """Return the smallest box that contains all of `boxes`."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def expand_box(box: Box, x_margin: float, y_margin: float) -> Box:
    """Return `box` with a margin on each side, clipped to the frame."""
    x1, y1, x2, y2 = box
    return (
        max(x1 - x_margin, 0),
        max(y1 - y_margin, 0),
        min(x2 + x_margin, 1),
        min(y2 + y_margin, 1),
    )


def convert_to_pixels(box: Box, size: Size) -> PixelBox:
    """Return `box` in the pixels of a frame of `size`. Each side is at least one pixel."""
    x1, y1, x2, y2 = (round(edge * side) for edge, side in zip(box, size * 2, strict=True))
    x1, y1 = min(x1, size[0] - 1), min(y1, size[1] - 1)
    return x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)


def convert_to_fractions(box: PixelBox, size: Size) -> Box:
    """Return the pixel `box` as fractions of a frame of `size`."""
    return box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1]


def get_box_slices(box: Box, size: Size) -> tuple[slice, slice]:
    """Return the rows and columns of `box` in an array of `size`."""
    x1, y1, x2, y2 = convert_to_pixels(box, size)
    return slice(y1, y2), slice(x1, x2)
