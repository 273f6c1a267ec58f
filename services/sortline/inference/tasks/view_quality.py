"""Quality warnings for a classifier's views: whole images, crops and tiles.

The detector's blur test requires sharp edges, which calm water lacks. This one compares curvature
at two scales, so it accepts low-contrast texture.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
from PIL import Image

from sortline.core.box_types import Box
from sortline.inference.image_quality import get_exposure_warning
from sortline.inference.tasks.crops import MIN_SIDE
from sortline.inputs.images import Pixels
from sortline.schemas.inference import ImageWarning

# `featureless` is either calm water or complete blur; one view cannot distinguish them.
type Defect = ImageWarning | Literal["featureless"] | None

# A region this large is a whole scene, which always has some detail and some light. A smaller one
# can be a patch of smooth or shaded water.
MIN_SCENE_SIDE = 224
# (level, fraction): dark if `fraction` of the pixels are below `level`; the rest may be lamps.
SCENE_DARK_LIMITS, PATCH_DARK_LIMITS = [(60, 0.95)], [(60, 0.995), (30, 0.9)]
# A patch can consist entirely of reflected sky.
SCENE_CLIPPED_FRACTION, PATCH_CLIPPED_FRACTION = 0.5, 0.9

# Curvature is the peak second difference, in 8-bit levels.
PEAK_FRACTION = 0.002
SCENE_MIN_STEP, PATCH_MIN_STEP = 1, 2  # in pixels of the view
COARSE_STEP_FACTOR = 4
SCENE_MIN_CURVATURE, PATCH_MIN_CURVATURE = 3.5, 1.5  # rounding and JPEG alone give 2 to 3
SCENE_NOISE_CURVATURE = 1.8
CALM_WATER_CURVATURE = 20  # coarse; below it, the focus ratio measures only noise
MIN_FOCUS_RATIO = 0.15  # fine over coarse curvature: about 0.45 in focus, 1/16 when fully blurred
MIN_AXIS_RATIO = 0.25  # motion blur removes fine curvature along one axis only
BLOCK_SIZES = (2, 4)


def get_view_warnings(
    region: Box, views: Sequence[Pixels], boxes: Sequence[Box], is_outdoor: bool
) -> list[ImageWarning | None]:
    """Return one warning or None per view. `boxes` are the views' extents in one image.

    `is_outdoor` excludes black belts and white sheets, so it selects other exposure limits.
    A featureless view counts as blurred unless the other views show that the image is in focus.
    """
    is_scene = is_outdoor and _get_shortest_side(region) >= MIN_SCENE_SIDE
    check_exposure = (
        partial(_get_outdoor_exposure_warning, is_scene=is_scene)
        if is_outdoor
        else get_exposure_warning
    )
    defects = [
        check_exposure(view) or _find_focus_defect(view[..., 1], box, is_scene)
        for view, box in zip(views, boxes, strict=True)
    ]
    is_in_focus = defects.count(None) > defects.count("blurred")
    featureless_warning: ImageWarning | None = None if is_in_focus else "blurred"
    return [featureless_warning if defect == "featureless" else defect for defect in defects]


def summarize_warnings(region: Box, warnings: Sequence[ImageWarning | None]) -> list[ImageWarning]:
    """Return the views' `warnings`, most frequent first, if at least half of the views have one."""
    if _get_shortest_side(region) < MIN_SIDE:
        return ["too_small"]
    counts = Counter(warning for warning in warnings if warning)
    return [name for name, _ in counts.most_common()] if 2 * counts.total() >= len(warnings) else []


def _get_outdoor_exposure_warning(view: Pixels, is_scene: bool) -> ImageWarning | None:
    max_levels = view[::4, ::4].max(2)
    dark_limits = SCENE_DARK_LIMITS if is_scene else PATCH_DARK_LIMITS
    if any(np.mean(max_levels < level) >= fraction for level, fraction in dark_limits):
        return "dark"
    clipped_fraction = SCENE_CLIPPED_FRACTION if is_scene else PATCH_CLIPPED_FRACTION
    return "overexposed" if np.mean(max_levels >= 250) > clipped_fraction else None


def _find_focus_defect(levels: Pixels, box: Box, is_scene: bool) -> Defect:
    # An upscaled view has no detail finer than one pixel of the image.
    upscaling = round(min(levels.shape) / max(_get_shortest_side(box), MIN_SIDE))
    step = max(upscaling, SCENE_MIN_STEP if is_scene else PATCH_MIN_STEP)
    if min(levels.shape) <= 2 * COARSE_STEP_FACTOR * step:
        return None
    signed_levels = levels.astype(np.int16)
    # Summing pairs of adjacent lines halves both the noise variance and the work.
    axes = [lines[:-1:2] + lines[1::2] for lines in (signed_levels, signed_levels.T)]
    fine = [_measure_peak_curvature(lines, step) / 2 for lines in axes]
    if max(fine) < (SCENE_MIN_CURVATURE if is_scene else PATCH_MIN_CURVATURE):
        return "featureless"
    coarse = [_measure_peak_curvature(lines, COARSE_STEP_FACTOR * step) / 2 for lines in axes]
    noise = SCENE_NOISE_CURVATURE if is_scene else 0
    if max(fine) < MIN_FOCUS_RATIO * max(coarse) + noise:
        return "blurred"
    min_fine, min_coarse = min(zip(fine, coarse, strict=True))
    is_one_axis_smooth = min_fine < MIN_FOCUS_RATIO * min_coarse + noise
    if is_scene and is_one_axis_smooth and min_fine < MIN_AXIS_RATIO * max(fine):
        return "blurred"
    image = Image.fromarray(levels).convert("F")
    reductions = (np.asarray(image.reduce(size * step)) for size in BLOCK_SIZES)
    return "blurred" if any(map(_is_defocused, reductions)) else None


def _is_defocused(block_means: np.ndarray) -> bool:
    """Test focus at a larger scale, since noise hides strong blur at the scale of one pixel."""
    if min(block_means.shape) <= 2 * COARSE_STEP_FACTOR:
        return False
    fine, coarse = (
        max(_measure_peak_curvature(lines, step) for lines in (block_means, block_means.T))
        for step in (1, COARSE_STEP_FACTOR)
    )
    return coarse > CALM_WATER_CURVATURE and fine < MIN_FOCUS_RATIO * coarse


def _measure_peak_curvature(lines: np.ndarray, step: int) -> float:
    """Return the mean of the largest absolute second differences at a distance of `step` pixels."""
    curvature = np.abs(lines[:, 2 * step :] + lines[:, : -2 * step] - 2 * lines[:, step:-step])
    index = int((1 - PEAK_FRACTION) * curvature.size)
    return float(np.partition(curvature, index, axis=None)[index:].mean())


def _get_shortest_side(box: Box) -> float:
    return min(box[2] - box[0], box[3] - box[1])
