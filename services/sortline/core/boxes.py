"""Geometry of axis-aligned boxes, each (x1, y1, x2, y2)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sortline.core.box_types import Box as Box
from sortline.core.box_types import PixelBox as PixelBox
from sortline.core.box_types import Size as Size


def compute_areas(boxes: ArrayLike) -> NDArray[np.float64]:
    """Return the area of each box, which is 0 for an inverted one."""
    xyxy = np.asarray(boxes, float).reshape(-1, 4)
    sides: NDArray[np.float64] = np.maximum(xyxy[:, 2:] - xyxy[:, :2], 0)
    return sides[:, 0] * sides[:, 1]


def compute_intersections(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Return the matrix of intersection areas, with a row for each box of `first`."""
    first_xyxy = np.asarray(first, float).reshape(-1, 1, 4)
    second_xyxy = np.asarray(second, float).reshape(1, -1, 4)
    # Separate statements: mypy's time grows exponentially with the nesting of NumPy's overloads.
    top_left = np.maximum(first_xyxy[..., :2], second_xyxy[..., :2])
    bottom_right = np.minimum(first_xyxy[..., 2:], second_xyxy[..., 2:])
    sides = np.maximum(bottom_right - top_left, 0)
    intersections: NDArray[np.float64] = sides[..., 0] * sides[..., 1]
    return intersections


def compute_iou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Return the matrix of intersection over union, with a row for each box of `first`."""
    intersections = compute_intersections(first, second)
    unions = compute_areas(first)[:, None] + compute_areas(second) - intersections
    return intersections / np.maximum(unions, 1e-12)


def compute_visible_areas(boxes: ArrayLike) -> NDArray[np.float64]:
    """Return the area of each box, assigning every overlap to the smallest box that covers it."""
    xyxy = np.asarray(boxes, float).reshape(-1, 4)
    x_edges, y_edges = np.unique(xyxy[:, ::2]), np.unique(xyxy[:, 1::2])
    cell_areas = np.outer(np.diff(y_edges), np.diff(x_edges))
    box_indices = np.full(cell_areas.shape, len(xyxy))
    for index in np.argsort(-compute_areas(xyxy), kind="stable"):
        left, right = x_edges.searchsorted(xyxy[index, ::2])
        top, bottom = y_edges.searchsorted(xyxy[index, 1::2])
        box_indices[top:bottom, left:right] = index
    return np.bincount(box_indices.ravel(), cell_areas.ravel(), len(xyxy) + 1)[:-1].astype(float)
