"""One detector pass for all the rules of a camera that use the same model."""

from collections.abc import Iterable

from sortline.cameras.frame import Frame
from sortline.cameras.rules.interfaces import Inference
from sortline.cameras.rules.stored_state import DetectedObject
from sortline.cameras.rules.zones import (
    Zone,
    convert_to_fractions,
    convert_to_pixels,
    enclose_boxes,
    expand_box,
)
from sortline.core.box_types import PixelBox
from sortline.core.errors import ErrorCode, SortlineError
from sortline.schemas.inference import Detail, Detections, InferenceOptions
from sortline.schemas.manifest import DetectSpec

FLOOR_FACTOR = 0.5  # of a rule's `min_score`
ZONE_MARGIN = 0.1  # of the frame, for objects that stand in a zone and extend beyond it
MAX_CROP_AREA = 0.6  # of the frame; a larger crop does not repay decoding at full resolution
MIN_CROP_PIXELS = 256


async def get_detect_spec(inference: Inference, model: str) -> DetectSpec:
    """Return the spec of `model`. Raises `SortlineError` if it is unknown or not a detector."""
    spec = (await inference.get_manifest(model)).spec
    if not isinstance(spec, DetectSpec):
        message = f"{model} is not a detector: its task is {spec.task}."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    return spec


class SharedDetector:
    """Runs `model` on the part of a frame that contains `zones`, and caches the result.

    Args:
        inference: Serves `model`.
        model: The name of a detector.
        detail: The detector's option.
        zones: The zone of each rule.
        min_scores: The `min_score` of each rule, which is None for the model's default.

    Attributes:
        last_result: The model's last result, with the detections that reach its default score.
    """

    def __init__(
        self,
        inference: Inference,
        model: str,
        detail: Detail,
        zones: Iterable[Zone],
        min_scores: Iterable[float | None],
    ) -> None:
        self._inference, self._model, self._detail = inference, model, detail
        self._min_scores = list(min_scores)
        self._bounds = expand_box(
            enclose_boxes(zone.bounds for zone in zones), ZONE_MARGIN, ZONE_MARGIN
        )
        self._detections: list[DetectedObject] | None = None
        self.last_result: Detections | None = None

    def invalidate_cache(self) -> None:
        """Make the next `detect_objects` run the model."""
        self._detections = None

    async def detect_objects(self, frame: Frame) -> list[DetectedObject]:
        """Return the detections by descending score. Raises `SortlineError`."""
        if self._detections is None:
            default_score = (await get_detect_spec(self._inference, self._model)).min_score
            options = InferenceOptions(
                region=self._select_region(frame),
                min_score=FLOOR_FACTOR * min(score or default_score for score in self._min_scores),
                detail="high" if self._detail == "high" else None,
            )
            result = await self._inference.detect_objects(self._model, frame, options)
            confident_items = [item for item in result.detections if item.score >= default_score]
            self.last_result = result.model_copy(update={"detections": confident_items})
            self._detections = [
                DetectedObject(convert_to_fractions(item.box, frame.size), item.label, item.score)
                for item in result.detections
            ]
        return self._detections

    def _select_region(self, frame: Frame) -> PixelBox | None:
        """Return the region to crop, or None where cropping would enlarge objects too little."""
        x1, y1, x2, y2 = self._bounds
        # A crop is widened to an aspect ratio of at most 2, beyond which objects are distorted.
        width, height = (x2 - x1) * frame.size[0], (y2 - y1) * frame.size[1]
        min_side = max(width / 2, height / 2, MIN_CROP_PIXELS)
        x1, x2 = _widen_interval(x1, x2, min_side / frame.size[0])
        y1, y2 = _widen_interval(y1, y2, min_side / frame.size[1])
        if (x2 - x1) * (y2 - y1) > MAX_CROP_AREA:
            return None
        return convert_to_pixels((x1, y1, x2, y2), frame.size)


def _widen_interval(start: float, end: float, min_length: float) -> tuple[float, float]:
    """Return the interval with at least `min_length`, shifted to lie within 0 to 1."""
    length = min(max(end - start, min_length), 1)
    start = min(max((start + end - length) / 2, 0), 1 - length)
    return start, start + length
