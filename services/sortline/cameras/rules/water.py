"""The condition of `water_litter`: a detector's boxes, confirmed by water-surface."""

from collections import deque
from collections.abc import Sequence

from sortline.cameras.frame import Frame
from sortline.cameras.rules.appearance import Appearance, View
from sortline.cameras.rules.conditions import DetectorCondition, Observation
from sortline.cameras.rules.config import WaterLitterRule
from sortline.cameras.rules.detections import SharedDetector
from sortline.cameras.rules.interfaces import Inference
from sortline.cameras.rules.state_machine import Status
from sortline.cameras.rules.stored_state import DetectedObject, RuleState
from sortline.cameras.rules.tracking import Presence, Thresholds
from sortline.cameras.rules.zones import Zone, convert_to_pixels
from sortline.core.boxes import compute_iou
from sortline.schemas.inference import InferenceOptions

CLASSIFIER = "water-surface"
MAX_CROPS_PER_FRAME = 24
MAX_CACHED_CROPS = 64
MIN_CACHE_IOU = 0.5


class WaterLitterCondition(DetectorCondition[WaterLitterRule]):
    """Holds while the zone has the rule's `min_count` and `min_share` of litter."""

    def __init__(
        self, rule: WaterLitterRule, zone: Zone, inference: Inference, detector: SharedDetector
    ) -> None:
        super().__init__(rule, zone, inference, detector)
        # Stones and banks are detected in every frame, and are classified only once.
        self._classified_crops: deque[tuple[Appearance, bool]] = deque(maxlen=MAX_CACHED_CROPS)

    async def observe_frame(
        self, frame: Frame, view: View, false_alarms: Sequence[RuleState]
    ) -> Observation:
        objects = (await super().observe_frame(frame, view, false_alarms)).objects
        share = self._measure_share(objects, frame)
        if self._reaches_limits(objects, frame):
            return Observation(Status.HOLDS, objects, {"count": len(objects), "share": share})
        hidden_objects = self._tracker.get_objects(Presence.OCCLUDED)
        may_hold = self._reaches_limits([*objects, *hidden_objects], frame)
        return Observation(Status.UNKNOWN if may_hold else Status.CLEAR)

    def _measure_share(self, objects: Sequence[DetectedObject], frame: Frame) -> float:
        boxes = [item.box for item in objects]
        return round(self._zone.measure_coverage(boxes, frame.preview.size), 6)

    def _reaches_limits(self, objects: Sequence[DetectedObject], frame: Frame) -> bool:
        rule = self._rule
        return len(objects) >= rule.min_count and (
            not rule.min_share or self._measure_share(objects, frame) >= rule.min_share
        )

    async def _verify_candidates(
        self,
        candidates: list[DetectedObject],
        detections: Sequence[DetectedObject],
        frame: Frame,
        view: View,
        thresholds: Thresholds,
    ) -> list[DetectedObject]:
        is_litter = {
            candidate: self._get_cached_result(candidate, view)
            for candidate in candidates
            if candidate.score >= thresholds.hold
        }
        unclassified = [candidate for candidate, result in is_litter.items() if result is None]
        if batch := unclassified[:MAX_CROPS_PER_FRAME]:
            options = InferenceOptions(
                boxes=[convert_to_pixels(candidate.box, frame.size) for candidate in batch]
            )
            result = await self._inference.classify_image(CLASSIFIER, frame, options)
            for candidate, crop in zip(batch, result.crops, strict=True):
                if not crop.warnings:
                    # `litter` is None for an unfamiliar crop, for which the detection stands.
                    is_litter[candidate] = is_confirmed = crop.litter is not False
                    self._classified_crops.append((Appearance(view, candidate.box), is_confirmed))
        return [candidate for candidate, result in is_litter.items() if result]

    def _get_cached_result(self, candidate: DetectedObject, view: View) -> bool | None:
        for appearance, is_litter in reversed(self._classified_crops):
            is_same_box = compute_iou(candidate.box, appearance.box)[0, 0] >= MIN_CACHE_IOU
            if is_same_box and appearance.matches_view(view):
                return is_litter
        return None
