"""The conditions of the rules that use a detector: overflow, dumping and detection."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from sortline.cameras.frame import Frame
from sortline.cameras.rules.appearance import View
from sortline.cameras.rules.config import DetectionRule, DetectorRule
from sortline.cameras.rules.detections import FLOOR_FACTOR, SharedDetector, get_detect_spec
from sortline.cameras.rules.interfaces import Inference, LoadInspected
from sortline.cameras.rules.state_machine import Status
from sortline.cameras.rules.stored_state import DetectedObject, RuleState, is_false_alarm
from sortline.cameras.rules.tracking import ObjectTracker, Thresholds
from sortline.cameras.rules.zones import Zone
from sortline.core.box_types import Box
from sortline.core.boxes import compute_areas, compute_intersections, compute_iou
from sortline.core.errors import ErrorCode, SortlineError
from sortline.schemas.manifest import DetectSpec

BIN, OVERFLOWING_BIN = "bin", "overflowing-bin"
# The factors multiply the model's default score. They were set on simulated training videos.
HOLD_FACTOR, RISE_FACTOR = 0.7, 0.25
MIN_SAME_OBJECT_IOU = 0.5
MIN_INSIDE_BIN_SHARE = 0.6
BIN_BASE_HEIGHT = 0.2  # of a bin's box; a bag that reaches this low stands in front of the bin


@dataclass(frozen=True)
class Observation:
    """A condition's result for one frame."""

    status: Status
    objects: Sequence[DetectedObject] = ()
    details: dict[str, str | int | float] = field(default_factory=dict)
    inspection: LoadInspected | None = None


class Condition(Protocol):
    """Computes one rule's status in each frame."""

    async def observe_frame(
        self, frame: Frame, view: View, false_alarms: Sequence[RuleState]
    ) -> Observation:
        """Return the status in `frame`, whose view is `view`. Raises `SortlineError`."""

    def update_event(self, is_open: bool) -> None:
        """Record that an event is open after the last frame, or that it has just closed."""

    def export_state(self, view: View) -> RuleState:
        """Return the state to store with an event that the last frame opened."""

    def restore_state(self, state: RuleState, frame: Frame) -> None:
        """Continue an open event, before `frame` is observed."""


class DetectorCondition[Rule: DetectorRule]:
    """The `Condition` that holds while `detector` finds one of `labels` in `zone`."""

    labels: Collection[str] = ()  # empty for any label
    requires_stationary: ClassVar[bool] = False
    new_factor: ClassVar[float] = 1
    preexisting_factor: ClassVar[float] = 1

    def __init__(
        self, rule: Rule, zone: Zone, inference: Inference, detector: SharedDetector
    ) -> None:
        self._rule, self._zone, self._inference, self._detector = rule, zone, inference, detector
        self._tracker = ObjectTracker(
            rule.closing_seconds, rule.max_hidden_seconds, self.requires_stationary
        )

    async def observe_frame(
        self, frame: Frame, view: View, false_alarms: Sequence[RuleState]
    ) -> Observation:
        spec = await get_detect_spec(self._inference, self._rule.model)
        check_labels(self._rule.model, spec, self.labels)
        thresholds = self._compute_thresholds(spec.min_score)
        detections = await self._detector.detect_objects(frame)
        candidates = [
            detection
            for detection in detections
            if detection.score >= thresholds.floor
            and (not self.labels or detection.label in self.labels)
            and self._zone.contains_box(detection.box)
            and not is_false_alarm(detection.box, view, false_alarms)
        ]
        status = self._tracker.update_tracks(
            frame.taken_at,
            view,
            await self._verify_candidates(candidates, detections, frame, view, thresholds),
            thresholds,
            self._find_cleared_boxes(detections, spec.min_score),
        )
        return Observation(status, self._tracker.get_objects())

    def update_event(self, is_open: bool) -> None:
        if is_open:
            self._tracker.extend_event()
        else:
            self._tracker.end_event()

    def export_state(self, view: View) -> RuleState:
        return self._tracker.export_state(view)

    def restore_state(self, state: RuleState, frame: Frame) -> None:
        self._tracker.restore_state(state, frame.taken_at)

    def _compute_thresholds(self, default_score: float) -> Thresholds:
        min_score = self._rule.min_score
        base_score = min_score or default_score
        return Thresholds(
            floor=FLOOR_FACTOR * base_score,
            hold=HOLD_FACTOR * base_score,
            new=min_score or self.new_factor * default_score,
            preexisting=min_score or self.preexisting_factor * default_score,
            rise=RISE_FACTOR * base_score,
        )

    async def _verify_candidates(
        self,
        candidates: list[DetectedObject],
        detections: Sequence[DetectedObject],
        frame: Frame,
        view: View,
        thresholds: Thresholds,
    ) -> list[DetectedObject]:
        """Return the `candidates` that count, given all the `detections` in `frame`."""
        return candidates

    def _find_cleared_boxes(
        self, detections: Sequence[DetectedObject], min_score: float
    ) -> list[Box]:
        """Return the boxes of the `detections` that show that the condition does not hold."""
        return []


class DetectionCondition(DetectorCondition[DetectionRule]):
    """Holds while one of the rule's `labels` is detected, moving or not."""

    def __init__(
        self, rule: DetectionRule, zone: Zone, inference: Inference, detector: SharedDetector
    ) -> None:
        super().__init__(rule, zone, inference, detector)
        self.labels = rule.labels


class StationCondition(DetectorCondition[DetectorRule]):
    """Counts only stationary objects, and requires a higher score of a preexisting one."""

    requires_stationary = True
    new_factor, preexisting_factor = 0.8, 1.4


class OverflowCondition(StationCondition):
    """Holds while a bin scores higher as overflowing than as normal."""

    labels = (OVERFLOWING_BIN,)

    async def _verify_candidates(
        self,
        candidates: list[DetectedObject],
        detections: Sequence[DetectedObject],
        frame: Frame,
        view: View,
        thresholds: Thresholds,
    ) -> list[DetectedObject]:
        bins = [detection for detection in detections if detection.label == BIN]
        return [candidate for candidate in candidates if not _is_outscored(candidate, bins)]

    def _find_cleared_boxes(
        self, detections: Sequence[DetectedObject], min_score: float
    ) -> list[Box]:
        return [box for box, label, score in detections if label == BIN and score >= min_score]


class DumpingCondition(StationCondition):
    """Holds while a bag or a heap lies outside any bin."""

    labels = ("bag", "heap")

    async def _verify_candidates(
        self,
        candidates: list[DetectedObject],
        detections: Sequence[DetectedObject],
        frame: Frame,
        view: View,
        thresholds: Thresholds,
    ) -> list[DetectedObject]:
        bins = [detection for detection in detections if detection.label in (BIN, OVERFLOWING_BIN)]
        bin_boxes = [box for box, _, score in bins if score >= thresholds.hold]
        return [
            candidate
            for candidate in candidates
            if not _is_outscored(candidate, bins) and not _is_inside_bin(candidate.box, bin_boxes)
        ]


def check_labels(model: str, spec: DetectSpec, labels: Collection[str]) -> None:
    """Raise `SortlineError` if `model`, whose spec is `spec`, lacks one of `labels`."""
    if missing_labels := [label for label in labels if label not in spec.labels]:
        message = f"{model} has no label {missing_labels[0]!r}. It has: {', '.join(spec.labels)}."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)


def _is_outscored(candidate: DetectedObject, others: Sequence[DetectedObject]) -> bool:
    """Return whether one of `others` is the same object as `candidate`, with a higher score."""
    boxes = [other.box for other in others if other.score > candidate.score]
    return bool((compute_iou(candidate.box, boxes) >= MIN_SAME_OBJECT_IOU).any())


def _is_inside_bin(box: Box, bin_boxes: Sequence[Box]) -> bool:
    shares = compute_intersections(box, bin_boxes)[0] / compute_areas(box)[0]
    return any(
        share >= MIN_INSIDE_BIN_SHARE and box[3] < bottom - BIN_BASE_HEIGHT * (bottom - top)
        for share, (_, top, _, bottom) in zip(shares, bin_boxes, strict=True)
    )
