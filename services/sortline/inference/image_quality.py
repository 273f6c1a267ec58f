"""Size, exposure and blur checks of a detector's input."""

import math

import numpy as np

from sortline.core.box_types import Size
from sortline.inputs.images import Pixels
from sortline.schemas.inference import ImageWarning

MIN_SIDE = 96
PIXEL_QUANTILE = 0.995
DARK_LEVEL = 60  # an image is dark if `PIXEL_QUANTILE` of its pixels are below this level
BRIGHT_LEVEL = 190  # and may be overexposed if they are above this one
MAX_CLIPPED_FRACTION, MAX_IRREGULAR_FRACTION = 0.4, 0.17
MIN_SHARPNESS, MIN_SHARP_FRACTION = 0.05, 0.002


def get_image_warnings(view: Pixels, original_size: Size) -> list[ImageWarning]:
    """Return at most one warning for the model input `view`, resized from `original_size`.

    Blur is measured after resizing, because blur below that resolution does not affect the model.
    """
    if min(original_size) < MIN_SIDE:
        return ["too_small"]
    if warning := get_exposure_warning(view):
        return [warning]
    return ["blurred"] if _is_blurred(view[..., 1], _measure_contrast(view[::4, ::4, 1])) else []


def get_exposure_warning(view: Pixels) -> ImageWarning | None:
    """Return `dark`, `overexposed` or None."""
    red, green, blue = view[::4, ::4].transpose(2, 0, 1).copy()
    max_levels = np.maximum(np.maximum(red, green), blue)
    # Quantiles rather than means, so that one item on a black belt or a white sheet passes.
    if _compute_fraction(max_levels < DARK_LEVEL) >= PIXEL_QUANTILE:
        return "dark"
    if _compute_fraction(is_clipped := max_levels >= 250) > MAX_CLIPPED_FRACTION:
        min_levels = np.minimum(np.minimum(red, green), blue)
        is_bright = _compute_fraction(min_levels > BRIGHT_LEVEL) > PIXEL_QUANTILE
        # Overexposure clips scattered pixels and single channels, unlike a white background.
        edge_fraction = _compute_fraction(is_clipped[1:] != is_clipped[:-1])
        partial_fraction = _compute_fraction(is_clipped & (min_levels < 240))
        if is_bright or edge_fraction + partial_fraction > MAX_IRREGULAR_FRACTION:
            return "overexposed"
    return None


def _is_blurred(levels: Pixels, contrast: int) -> bool:
    """Return whether either axis has too few pixels with high curvature relative to `contrast`."""
    min_curvature = math.ceil(MIN_SHARPNESS * max(contrast, 48))
    for lines in levels[::2], levels.T[::2]:
        threshold = MIN_SHARP_FRACTION * len(lines) * (lines.shape[1] - 2)
        # A sharp image exceeds the threshold in a quarter of its lines, which skips the full scan.
        subsets = lines[::4], lines
        if all(_count_sharp_pixels(subset, min_curvature) <= threshold for subset in subsets):
            return True
    return False


def _count_sharp_pixels(lines: Pixels, min_curvature: int) -> int:
    signed_lines = lines.astype(np.int16)
    curvature = np.abs(signed_lines[:, 2:] + signed_lines[:, :-2] - 2 * signed_lines[:, 1:-1])
    return int(np.count_nonzero(curvature >= min_curvature))


def _measure_contrast(levels: Pixels) -> int:
    cumulative_counts = np.bincount(levels.ravel()).cumsum()
    low, high = cumulative_counts.searchsorted([0.005 * levels.size, PIXEL_QUANTILE * levels.size])
    return int(high - low)


def _compute_fraction(mask: np.ndarray) -> float:
    return float(np.count_nonzero(mask) / mask.size)
