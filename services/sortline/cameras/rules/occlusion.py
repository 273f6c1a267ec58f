"""Distinguishes an object's removal from its occlusion, by the outline of the changed pixels.

Whatever is in front has an edge along that outline. If the edge is in the earlier frame, something
was removed; if it is in the later frame, something was added.
"""

from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from sortline.cameras.morphology import dilate_mask
from sortline.cameras.rules.appearance import (
    Levels,
    View,
    compute_orientations,
    enlarge_small_box,
    extract_levels,
    sum_cells,
)
from sortline.cameras.rules.zones import FULL_FRAME, expand_box, get_box_slices
from sortline.core.box_types import Box

type Mask = NDArray[np.bool_]

FRAME_SIZE, WINDOW_SIZE = (130, 74), (72, 72)
CELL_SIDE = 8
MIN_CELL_CORRELATION, MIN_CELL_ENERGY, MIN_MATCHING_CELLS = 0.8, 100, 3
MIN_LEVEL_CHANGE = 14  # at full brightness
MIN_NOISE_LEVEL = 5
MAX_UNVERIFIED_GAIN = 1.25
MIN_NEW_SCENE_SHARE, MIN_EDGE_SHARE = 0.85, 0.03
MAX_UNCHANGED_SHARE = 0.04
NOISE_STEP = 2  # in grey levels
MIN_TEXTURE_RATIO = 0.3
OUTLINE_SENSITIVITY = 0.6  # an outline is traced at this fraction of `MIN_LEVEL_CHANGE`
MIN_OUTLINE_PIXELS = 24
MIN_REMOVAL_VOTE, MAX_OCCLUSION_VOTE = 0.52, 0.42


class Change(Enum):
    """What happened to a box between two frames."""

    NONE = auto()
    REMOVED = auto()
    OCCLUDED = auto()
    REPLACED = auto()  # by something that neither frame's edges identify as nearer
    NEW_SCENE = auto()  # the whole frame differs: the camera moved, or a vehicle fills the frame


class ViewComparison:
    """The differences between `reference` and `current`, apart from a change of lighting."""

    def __init__(self, reference: View, current: View) -> None:
        self._views = reference, current
        before, after = (extract_levels(view, FULL_FRAME, FRAME_SIZE) for view in self._views)
        is_matching = _find_matching_pixels(before, after)
        self._has_common_structure = is_matching.sum() >= MIN_MATCHING_CELLS * CELL_SIDE**2
        if self._has_common_structure:
            before, after = before[1:-1, 1:-1][is_matching], after[1:-1, 1:-1][is_matching]
            self._gain = float((after.std() + 1) / (before.std() + 1))
            self._offset = float(np.median(after - self._gain * before))
        else:
            # Any two plain frames differ by a gain, so a large one indicates an occluder.
            gain = float(np.median((after + 1) / (before + 1)))
            is_lighting = 1 / MAX_UNVERIFIED_GAIN < gain < MAX_UNVERIFIED_GAIN
            self._gain, self._offset = gain if is_lighting else 1, 0
        self._min_change = max(MIN_LEVEL_CHANGE * min(self._gain, 1.5), MIN_NOISE_LEVEL)

    def measure_change(self, box: Box) -> float:
        """Return the share of the pixels of `box` that changed."""
        before, after = self._extract_pair(enlarge_small_box(box), WINDOW_SIZE)
        return float(np.mean(np.abs(after - before) > self._min_change))

    def classify_change(self, box: Box) -> Change:
        """Return what happened to the object that was in `box`."""
        if self.measure_change(box) <= MAX_UNCHANGED_SHARE:
            return Change.NONE
        x1, y1, x2, y2 = box = enlarge_small_box(box)
        # The window resolves a small object's outline, and the full frame a large occluder's.
        for window, size in (
            (expand_box(box, x2 - x1, y2 - y1), WINDOW_SIZE),
            (FULL_FRAME, FRAME_SIZE),
        ):
            before, after = self._extract_pair(window, size)
            origin, sides = np.tile(window[:2], 2), np.tile(np.subtract(window[2:], window[:2]), 2)
            left, top, right, bottom = ((box - origin) / sides).tolist()
            seeds = np.zeros(before.shape, bool)
            seeds[get_box_slices((left, top, right, bottom), size)] = True
            region = _find_changed_region(
                before, after, OUTLINE_SENSITIVITY * self._min_change, seeds
            )
            if not _touches_inner_border(region, window):
                break
        if not region.any():
            return Change.NONE
        if not self._has_common_structure and region.mean() > MIN_NEW_SCENE_SHARE:
            return Change.NEW_SCENE if _has_edges(after, region) else Change.OCCLUDED
        if _is_plainer_than_surroundings(after, region):
            return Change.OCCLUDED
        vote = _compute_removal_vote(before, after, region)
        if vote >= MIN_REMOVAL_VOTE:
            return Change.REMOVED
        return Change.OCCLUDED if vote <= MAX_OCCLUSION_VOTE else Change.REPLACED

    def _extract_pair(self, box: Box, size: tuple[int, int]) -> tuple[Levels, Levels]:
        """Return `box` of both views, in the lighting of the current one."""
        before, after = (extract_levels(view, box, size) for view in self._views)
        return (before * self._gain + self._offset).clip(0, 255), after


def _find_matching_pixels(before: Levels, after: Levels) -> Mask:
    """Return which inner pixels are in a cell that has the same edges in both images."""
    first, second = compute_orientations(before), compute_orientations(after)
    products = sum_cells((first * second.conj()).real, CELL_SIDE)
    energies = np.sqrt(
        sum_cells(np.abs(first) ** 2, CELL_SIDE) * sum_cells(np.abs(second) ** 2, CELL_SIDE)
    )
    is_matching: Mask = (products > MIN_CELL_CORRELATION * energies) & (energies > MIN_CELL_ENERGY)
    return is_matching.repeat(CELL_SIDE, 0).repeat(CELL_SIDE, 1)


def _find_changed_region(before: Levels, after: Levels, min_change: float, seeds: Mask) -> Mask:
    """Return the changed pixels that are connected to `seeds`, with their gaps filled."""
    is_changed = np.abs(after - before) > min_change
    closed = ~dilate_mask(~dilate_mask(is_changed, 2), 2)
    # The opening removes the thin lines that vibration leaves along edges.
    opened = dilate_mask(~dilate_mask(~closed, 1), 1)
    region = _flood_mask(seeds, opened)
    # Where an occluder has the brightness of what it covers, the outline would have notches.
    return _fill_columns(region) | _fill_columns(region.T).T


def _fill_columns(mask: Mask) -> Mask:
    """Return `mask` with every pixel set that is between two set pixels of its column."""
    filled: Mask = np.maximum.accumulate(mask) & np.maximum.accumulate(mask[::-1])[::-1]
    return filled


def _flood_mask(seeds: Mask, limits: Mask) -> Mask:
    """Return the connected components of `limits` that contain one of `seeds`."""
    region = seeds & limits
    while not np.array_equal(region, grown_region := dilate_mask(region, 1) & limits):
        region = grown_region
    return region


def _touches_inner_border(region: Mask, window: Box) -> bool:
    """Return whether `region` reaches a side of `window` that is not a side of the frame."""
    sides = region[:, 0], region[0], region[:, -1], region[-1]
    return any(side.any() and 0 < edge < 1 for side, edge in zip(sides, window, strict=True))


def _compute_removal_vote(before: Levels, after: Levels, region: Mask) -> float:
    """Return the mean share of the contrast across the outline of `region` that is in `before`."""
    before_steps, after_steps = (
        np.concatenate([np.abs(np.diff(levels, axis=a))[np.diff(region, axis=a)] for a in (0, 1)])
        + NOISE_STEP
        for levels in (before, after)
    )
    if len(before_steps) < MIN_OUTLINE_PIXELS:
        return 0.5
    return float(np.mean(before_steps / (before_steps + after_steps)))


def _has_edges(levels: Levels, region: Mask) -> bool:
    """Return whether the interior of `region` has more structure than a plain surface."""
    gradients = np.abs(compute_orientations(levels))[~dilate_mask(~region[1:-1, 1:-1], 3)]
    return int(np.sum(gradients > MIN_NOISE_LEVEL)) > MIN_EDGE_SHARE * len(gradients)


def _is_plainer_than_surroundings(levels: Levels, region: Mask) -> bool:
    """Return whether `region` lacks the texture that the ground around it has."""
    gradients, region = np.abs(compute_orientations(levels)) + 0.1, region[1:-1, 1:-1]
    inside = gradients[~dilate_mask(~region, 3)]
    outside = gradients[dilate_mask(region, 8) & ~dilate_mask(region, 2)]
    return bool(
        len(inside) and len(outside) and np.median(inside) < MIN_TEXTURE_RATIO * np.median(outside)
    )
