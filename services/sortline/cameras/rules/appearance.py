"""Comparison of a box's contents between frames, independent of the lighting.

It uses edge orientations without their polarity, since infrared can invert an object's contrast.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sortline.cameras.frame import Frame
from sortline.cameras.rules.zones import expand_box
from sortline.core.box_types import Box, Size

type View = Image.Image  # a frame in greyscale, at `VIEW_SIZE`
type Levels = NDArray[np.float32]
type Orientations = NDArray[np.complex64]

VIEW_SIZE = 480, 270
MIN_BOX_PIXELS = 16
PATCH_SIDE, PATCH_GRID = 24, 4
NOISE_GRADIENT = 3  # grey levels over two pixels
FLAT_CELL_ENERGY = 0.3  # relative to a patch's mean; cells with less are compared leniently
MAX_CELL_DISTANCE = 0.45
MAX_DIFFERENT_CELLS = 2


def create_view(frame: Frame) -> View:
    """Return the reduced copy of `frame` that comparisons use."""
    return frame.preview.convert("L").resize(VIEW_SIZE, Image.Resampling.BOX, reducing_gap=1)


def extract_levels(view: View, box: Box, size: Size) -> Levels:
    """Return the grey levels of `box`, resized to `size`."""
    x1, y1, x2, y2 = (edge * side for edge, side in zip(box, view.size * 2, strict=True))
    return np.asarray(view.resize(size, Image.Resampling.BILINEAR, (x1, y1, x2, y2)), np.float32)


def compute_orientations(levels: Levels) -> Orientations:
    """Return each inner pixel's gradient as a complex number with twice its angle."""
    gradients = levels[1:-1, 2:] - levels[1:-1, :-2] + 1j * (levels[2:, 1:-1] - levels[:-2, 1:-1])
    orientations: Orientations = gradients**2 / (np.abs(gradients) + NOISE_GRADIENT)
    return orientations


def sum_cells[Value: np.inexact](values: NDArray[Value], cell_side: int) -> NDArray[Value]:
    """Return the sum of each square cell of `values`."""
    cells = values.reshape(len(values) // cell_side, cell_side, -1, cell_side)
    sums: NDArray[Value] = cells.sum((1, 3))
    return sums


def enlarge_small_box(box: Box) -> Box:
    """Return `box`, with each side at least `MIN_BOX_PIXELS` of a view."""
    return expand_box(
        box,
        max(MIN_BOX_PIXELS / VIEW_SIZE[0] - box[2] + box[0], 0) / 2,
        max(MIN_BOX_PIXELS / VIEW_SIZE[1] - box[3] + box[1], 0) / 2,
    )


class Appearance:
    """The contents of `box` in `view`."""

    def __init__(self, view: View, box: Box) -> None:
        self.box = box
        levels = extract_levels(view, enlarge_small_box(box), (PATCH_SIDE + 2, PATCH_SIDE + 2))
        # Pooling tolerates a camera's vibration.
        orientations = sum_cells(compute_orientations(levels), 2) / 4
        contrast = float(np.sqrt(np.mean(np.abs(orientations) ** 2)))
        self.is_plain = contrast < NOISE_GRADIENT
        self._orientations = orientations / max(contrast, NOISE_GRADIENT / 2)

    def matches_view(self, view: View) -> bool:
        """Return whether the box has the same contents in `view`."""
        return self.matches_appearance(Appearance(view, self.box))

    def matches_appearance(self, other: Appearance) -> bool:
        """Return whether at most `MAX_DIFFERENT_CELLS` cells of the two patches differ."""
        first, second = self._orientations, other._orientations
        cell_side = len(first) // PATCH_GRID
        distances = sum_cells(np.abs(first - second) ** 2, cell_side)
        energies = sum_cells(np.abs(first) ** 2 + np.abs(second) ** 2 + FLAT_CELL_ENERGY, cell_side)
        return int(np.sum(distances > MAX_CELL_DISTANCE * energies)) <= MAX_DIFFERENT_CELLS
