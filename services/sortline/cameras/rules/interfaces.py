"""The inputs and outputs of `CameraEvaluator`."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from sortline.cameras.frame import Frame
from sortline.schemas.inference import Classification, Detection, Detections, InferenceOptions
from sortline.schemas.manifest import Manifest
from sortline.schemas.sorting import SortOptions, SortResult


class Inference(Protocol):
    """The models that rules use. Every method raises `SortlineError` on failure.

    Boxes and regions are in the pixels of `Frame.size`.
    """

    async def get_manifest(self, model: str) -> Manifest:
        """Return the manifest of the default version. It is called for each frame, so cache it."""

    async def detect_objects(
        self, model: str, frame: Frame, options: InferenceOptions
    ) -> Detections:
        """Run the detector `model`."""

    async def classify_image(
        self, model: str, frame: Frame, options: InferenceOptions
    ) -> Classification:
        """Run the classifier `model`."""

    async def sort_image(self, frame: Frame, options: SortOptions) -> SortResult:
        """Sort and audit `frame`, and store nothing."""


@dataclass(frozen=True)
class StoredEvent:
    """An open event or a false alarm, with the `rule_state` of its `EventOpened`."""

    rule_key: str
    rule_state: bytes


@dataclass(frozen=True)
class EventOpened:
    """A rule has held for its `for_seconds`, since `started_at`."""

    rule_key: str
    type: str
    zone: str | None
    started_at: datetime
    frame: Frame | None  # the evidence; None for `camera_offline`
    boxes: list[Detection] = field(default_factory=list)  # in the pixels of `frame`
    details: dict[str, str | int | float] = field(default_factory=dict)
    rule_state: bytes = b""  # opaque, under 100 kB
    detector_result: Detections | None = None  # everything found at the model's default score


@dataclass(frozen=True)
class EventClosed:
    """A rule has been clear for its `clear_seconds`, since `ended_at`."""

    rule_key: str
    ended_at: datetime


@dataclass(frozen=True)
class LoadInspected:
    """A `contamination` rule has audited a new load, which is to be recorded as one inspection."""

    rule_key: str
    taken_at: datetime
    frame: Frame
    options: SortOptions
    result: SortResult


Transition = EventOpened | EventClosed | LoadInspected
