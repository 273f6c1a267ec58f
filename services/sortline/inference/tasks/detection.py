"""The detect task: a box, a label and a score for each object."""

import math
from typing import ClassVar

import numpy as np

from sortline.core import limits
from sortline.core.box_types import Box, PixelBox, Size
from sortline.core.boxes import compute_iou
from sortline.engine.session import Outputs, Tensor
from sortline.inference.image_quality import get_image_warnings
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.base import (
    InferenceStep,
    create_example_image,
    create_model_reference,
)
from sortline.inference.tasks.codecs import PydanticCodec, ResultCodec
from sortline.inference.tasks.detection_tiles import (
    MAX_GRID,
    Candidates,
    merge_tile_candidates,
    split_into_tiles,
)
from sortline.inference.tasks.resizing import (
    Offset,
    add_padding,
    compute_letterbox,
    open_source_image,
)
from sortline.schemas.inference import Detection, Detections, ImageSize
from sortline.schemas.manifest import DetectSpec, Manifest

MAX_CANDIDATES = 1500
MIN_VOTING_IOU = 0.6


class DetectionTask:
    """The `Task` for a `DetectSpec`."""

    codec: ClassVar[ResultCodec] = PydanticCodec(Detections)
    cacheable: ClassVar[bool] = True

    def __init__(self, manifest: Manifest, spec: DetectSpec) -> None:
        self._model_reference, self._spec = create_model_reference(manifest), spec
        self.option_names = {"region", "min_score", "detail", "precision"}

    def create_examples(self) -> list[Tensor]:
        return [create_example_image(size) for size in self._spec.sizes]

    def count_samples(self, request: InferenceRequest) -> int:
        return 1 + MAX_GRID**2 if request.options.detail == "high" else 1

    def prepare(self, request: InferenceRequest) -> InferenceStep:
        options = request.options
        image = open_source_image(request.image, self._spec.interpolation, request.decode_cache)
        image_size = ImageSize(width=image.width, height=image.height)
        left, top, right, bottom = region = image.clip_box(options.region)
        width, height = right - left, bottom - top
        input_size = min(
            self._spec.sizes, key=lambda size: abs(math.log(size[0] / size[1] * height / width))
        )
        tiles = split_into_tiles(region, input_size) if options.detail == "high" else []
        # A tile has the region's aspect ratio, so all crops share one letterbox.
        offset, crop_size = (
            compute_letterbox((width, height), input_size)
            if self._spec.letterbox
            else ((0, 0), input_size)
        )
        crops = image.crop_and_resize([region, *tiles], crop_size)
        warnings = get_image_warnings(crops[0], (width, height))
        min_score = self._spec.min_score if options.min_score is None else options.min_score

        def build_result(outputs: list[Outputs]) -> Detections:
            candidates = [
                _extract_candidates(output, offset, crop_size, crop_box, min_score / 2)
                for output, crop_box in zip(outputs, [region, *tiles], strict=True)
            ]
            boxes, scores, classes = merge_tile_candidates(candidates, tiles, region)
            detections = [
                Detection(
                    box=box,
                    label=self._spec.labels[classes[index]],
                    score=round(float(scores[index]), 4),
                )
                for index, box in apply_nms(boxes, scores, classes, min_score, self._spec)
            ]
            return Detections(
                **dict(self._model_reference),
                image=image_size,
                region=region,
                warnings=warnings,
                detections=detections,
            )

        return InferenceStep(
            [add_padding(crop, offset, input_size)[None] for crop in crops], build_result
        )


def _extract_candidates(
    output: Outputs, offset: Offset, crop_size: Size, crop_box: Box, min_score: float
) -> Candidates:
    """Return one crop's candidates above `min_score`, with boxes in image coordinates."""
    indices = (output["scores"][0] > min_score).nonzero()
    boxes, scores, classes = (output[name][0][indices] for name in Candidates._fields)
    left, top, right, bottom = crop_box
    normalized_boxes = np.minimum(np.maximum((boxes - offset * 2) / (crop_size * 2), 0), 1)
    return Candidates(
        normalized_boxes * ((right - left, bottom - top) * 2) + (left, top) * 2, scores, classes
    )


def apply_nms(
    boxes: Tensor, scores: Tensor, classes: Tensor, min_score: float, spec: DetectSpec
) -> list[tuple[int, PixelBox]]:
    """Apply per-class non-maximum suppression, with box voting if `spec` enables it.

    Voting averages the overlapping boxes by score, so that the result is stable when two
    candidates with nearly equal scores swap order.

    Returns:
        The index of each object's best candidate and its voted box, by descending score. There
        are at most `MAX_ITEMS + 1`, so that the caller can detect truncation.
    """
    sides = boxes[:, 2:] - boxes[:, :2]
    indices = (-scores).argsort()
    indices = indices[np.minimum(sides[:, 0], sides[:, 1])[indices] > 0.01][:MAX_CANDIDATES]
    detections: list[tuple[int, PixelBox]] = []
    while len(indices) and scores[indices[0]] >= min_score and len(detections) <= limits.MAX_ITEMS:
        best_index, remaining_boxes = indices[0], boxes[indices]
        is_same_class = classes[indices] == classes[best_index]
        iou = compute_iou(boxes[best_index], remaining_boxes)[0] * is_same_class
        box = boxes[best_index]
        if spec.box_voting:
            weights = np.maximum(scores[indices] - scores[best_index] / 2, 0) * (
                iou > MIN_VOTING_IOU
            )
            box = weights @ remaining_boxes / weights.sum(dtype=float)
        x1, y1, x2, y2 = map(round, box.tolist())
        if x1 < x2 and y1 < y2:
            detections.append((best_index, (x1, y1, x2, y2)))
        if spec.suppression == "diou":
            iou -= _compute_diou_penalty(boxes[best_index], remaining_boxes)
        indices = indices[1:][iou[1:] <= spec.max_overlap]
    return detections


def _compute_diou_penalty(box: Tensor, other_boxes: Tensor) -> Tensor:
    """Return the squared distance between centres over the enclosing box's squared diagonal."""
    offsets = (box[:2] + box[2:] - other_boxes[:, :2] - other_boxes[:, 2:]) / 2
    starts, ends = np.minimum(box[:2], other_boxes[:, :2]), np.maximum(box[2:], other_boxes[:, 2:])
    penalty: Tensor = (offsets**2).sum(1) / ((ends - starts) ** 2).sum(1)
    return penalty
