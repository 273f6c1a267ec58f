"""An audit's second pass, for small items that got no box of their own in the first.

A battery on a carton, or between two bottles, is a few pixels wide in the detector's input.
"""

from collections.abc import Sequence
from dataclasses import replace

from sortline.core.box_types import PixelBox
from sortline.core.boxes import compute_areas, compute_intersections, compute_iou
from sortline.schemas.inference import Detection
from sortline.sorting.audit import DetectedItem

MIN_CANDIDATE_SCORE = 0.17  # under the detector's default, since the classifier checks each box
MAX_CANDIDATE_COUNT = 8
MAX_AREA_SHARE = 0.04  # of the region; the first pass finds larger objects
SAME_BOX_IOU = 0.5
# Most candidates are caps, labels and texture, so their thresholds are above the first pass's.
HAZARDOUS_PROBABILITY, MAYBE_HAZARDOUS_PROBABILITY = 0.7, 0.4
MIN_ITEM_SCORE, MIN_ITEM_CONFIDENCE = 0.3, 0.8
MAX_COVERED_SHARE = 0.3  # with more of it inside listed boxes, a candidate may be a part of those


def select_candidates(
    detections: Sequence[Detection], classified_boxes: Sequence[PixelBox], region: PixelBox
) -> list[Detection]:
    """Return the highest-scoring small `detections` that are none of `classified_boxes`."""
    boxes = [detection.box for detection in detections]
    is_new = (compute_iou(boxes, classified_boxes) < SAME_BOX_IOU).all(1)
    is_selected = is_new & (compute_areas(boxes) < MAX_AREA_SHARE * compute_areas(region)[0])
    selected = [d for d, flag in zip(detections, is_selected, strict=True) if flag]
    return selected[:MAX_CANDIDATE_COUNT]


def select_items(
    candidates: Sequence[DetectedItem], listed_items: Sequence[DetectedItem]
) -> list[DetectedItem]:
    """Return the `candidates` that may be hazardous, or that are separate from `listed_items`."""
    items: list[DetectedItem] = []
    for candidate in candidates:
        _, prediction, score = candidate
        if _may_be_hazardous(candidate):
            others = [item for item in (*listed_items, *items) if _may_be_hazardous(item)]
            is_confident = prediction.get_probability("hazardous") >= HAZARDOUS_PROBABILITY
            candidate = candidate._replace(
                prediction=replace(prediction, is_confident=is_confident)
            )
        elif (score or 0) >= MIN_ITEM_SCORE and prediction.confidence >= MIN_ITEM_CONFIDENCE:
            others = [item for item in (*listed_items, *items) if item.score is not None]
        else:
            continue
        covered_area = compute_intersections(candidate.box, [item.box for item in others]).sum()
        if covered_area <= MAX_COVERED_SHARE * compute_areas(candidate.box)[0]:
            items.append(candidate)
    return items


def _may_be_hazardous(item: DetectedItem) -> bool:
    return item.prediction.get_probability("hazardous") >= MAYBE_HAZARDOUS_PROBABILITY
