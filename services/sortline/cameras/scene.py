"""Tells whether a camera's scene has changed, or is frozen or too dark."""

import math
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sortline.cameras.frame import Frame
from sortline.cameras.morphology import dilate_mask

type Cells = NDArray[np.int16]  # rows, columns, RGB
type SceneState = Literal["changed", "unchanged", "frozen", "dark"]

CELLS_PER_SIDE = 160  # at 1080p, a cell averages 12×12 pixels
MIN_CELL_CHANGE = 8  # in levels of any channel; averaging leaves about 1 level of sensor noise
MAX_UNCHANGED_SECONDS = 60  # bounds the delay for a change that is below the threshold
DARK_LEVEL = 32
MAX_BRIGHT_FRACTION = 0.005  # of a dark frame: lamps and hot pixels
FINGERPRINT_STRIDE = 4
# Cameras draw their clock and name near the top or bottom edge.
OVERLAY_BAND_FRACTION, MAX_OVERLAY_FRACTION = 0.15, 0.03
CLOCK_RATE_WEIGHT, MIN_CLOCK_RATE = 0.25, 0.4  # of a moving average of changes per sample
CLOCK_MARGIN_CELLS = 2


class SceneMonitor:
    """Classifies the successive frames of one camera.

    A frame is compared with the last changed one, not the previous one, so a slow drift adds up.

    Args:
        frozen_seconds: Frames are frozen once they have been identical for this long, apart from
            an on-screen clock. None disables that.
    """

    def __init__(self, frozen_seconds: float | None = None) -> None:
        self._frozen_seconds = frozen_seconds
        self._reference: tuple[Cells, datetime] | None = None
        self._fingerprint: tuple[NDArray[np.uint8], datetime] | None = None
        self._previous_cells = np.zeros((0, 0, 3), np.int16)
        self._change_rates: NDArray[np.float32] = np.zeros((0, 0), np.float32)

    def classify_frame(self, frame: Frame) -> SceneState:
        """Return the state of `frame`. If it is `changed`, later frames are compared with it."""
        reduced_image = frame.preview.reduce(math.ceil(max(frame.preview.size) / CELLS_PER_SIDE))
        cells = np.asarray(reduced_image).astype(np.int16)
        if _is_only_overlay(_get_max_channel(cells) >= DARK_LEVEL, MAX_BRIGHT_FRACTION):
            return "dark"
        if self._is_frozen(frame):
            return "frozen"
        is_clock = self._locate_clock(cells)
        if self._reference and self._reference[0].shape == cells.shape:
            reference_cells, reference_time = self._reference
            is_recent = abs(frame.taken_at - reference_time).total_seconds() < MAX_UNCHANGED_SECONDS
            if is_recent and not (_find_changes(cells, reference_cells) & ~is_clock).any():
                return "unchanged"
        self._reference = cells, frame.taken_at
        return "changed"

    def _is_frozen(self, frame: Frame) -> bool:
        """Compare single pixels exactly, since noise changes some in every live frame."""
        if self._frozen_seconds is None:
            return False
        width, height = (math.ceil(side / FINGERPRINT_STRIDE) for side in frame.preview.size)
        samples = frame.preview.resize((width, height), Image.Resampling.NEAREST)
        pixels = np.asarray(samples.getchannel("G"))
        if self._fingerprint and self._fingerprint[0].shape == pixels.shape:
            first_pixels, first_time = self._fingerprint
            if _is_only_overlay(pixels != first_pixels):
                return (frame.taken_at - first_time).total_seconds() >= self._frozen_seconds
        self._fingerprint = pixels, frame.taken_at
        return False

    def _locate_clock(self, cells: Cells) -> NDArray[np.bool]:
        """Return the mask of a small area near an edge that changes in most samples."""
        if self._previous_cells.shape != cells.shape:
            self._previous_cells, self._change_rates = cells, np.zeros(cells.shape[:2], np.float32)
        # The rates of earlier frames, so that an object's first appearance is never part of it.
        is_volatile = self._change_rates > MIN_CLOCK_RATE
        changes, self._previous_cells = _find_changes(cells, self._previous_cells), cells
        self._change_rates += CLOCK_RATE_WEIGHT * (changes - self._change_rates)
        _get_central_rows(is_volatile)[:] = False
        is_clock = dilate_mask(is_volatile, CLOCK_MARGIN_CELLS)
        return is_clock if is_clock.mean() < MAX_OVERLAY_FRACTION else np.zeros_like(is_clock)


def _get_max_channel(cells: Cells) -> Cells:
    return np.maximum(np.maximum(cells[..., 0], cells[..., 1]), cells[..., 2])  # faster than `max`


def _find_changes(cells: Cells, other_cells: Cells) -> NDArray[np.bool]:
    return _get_max_channel(np.abs(cells - other_cells)) >= MIN_CELL_CHANGE


def _get_central_rows(mask: NDArray[np.bool]) -> NDArray[np.bool]:
    band_height = int(OVERLAY_BAND_FRACTION * len(mask))
    return mask[band_height : len(mask) - band_height]


def _is_only_overlay(mask: NDArray[np.bool], max_central_fraction: float = 0) -> bool:
    """Return whether `mask` covers no more than an on-screen clock and caption could."""
    central_fraction = _get_central_rows(mask).mean()
    return bool(central_fraction <= max_central_fraction and mask.mean() < MAX_OVERLAY_FRACTION)
