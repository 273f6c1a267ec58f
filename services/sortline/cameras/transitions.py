"""Converts between the transitions of the rules and the documents that are stored."""

import uuid
from collections.abc import Iterable, Mapping
from datetime import datetime

from sortline.cameras.config import CameraConfig
from sortline.cameras.rules.interfaces import (
    EventClosed,
    EventOpened,
    LoadInspected,
    StoredEvent,
    Transition,
)
from sortline.schemas import transitions as stored
from sortline.schemas.events import Observation
from sortline.schemas.inference import ImageSize


def convert_transition(
    transition: Transition,
    camera: CameraConfig,
    sample_time: datetime,
    min_purities: Mapping[str, float],
) -> stored.Transition:
    """Return the document of `transition`. This blocks while it encodes the evidence.

    `min_purities` has each city's default.
    """
    match transition:
        case EventOpened():
            return _convert_opening(transition, camera, sample_time)
        case EventClosed(rule_key, ended_at):
            return stored.EventClosing(camera=camera.id, rule_key=rule_key, ended_at=ended_at)
        case LoadInspected(options=options, result=result):
            default_purity = min_purities[result.city]
            return stored.LoadRecording(
                id=uuid.uuid7().hex,
                camera=camera.id,
                site=camera.site,
                taken_at=transition.taken_at,
                evidence=transition.frame.encode_jpeg(),
                min_purity=default_purity if options.min_purity is None else options.min_purity,
                result=result,
            )


def convert_stored_events(events: Iterable[stored.RuleEvent]) -> list[StoredEvent]:
    """Return `events` in the form from which the rules restore their state."""
    return [StoredEvent(event.rule_key, event.context.rule_state) for event in events]


def _convert_opening(
    opening: EventOpened, camera: CameraConfig, opened_at: datetime
) -> stored.EventOpening:
    frame, result = opening.frame, opening.detector_result
    observation = Observation.model_validate(
        {
            "type": opening.type,
            "camera": camera.id,
            "site": camera.site,
            "zone": opening.zone,
            "started_at": opening.started_at,
            "opened_at": opened_at,
            "image": frame and ImageSize(width=frame.size[0], height=frame.size[1]),
            "boxes": opening.boxes,
            **opening.details,
        }
    )
    context = stored.EventContext(
        rule_state=opening.rule_state,
        model=result.model if result else None,
        region=result.region if result else None,
        detections=result.detections if result else [],
    )
    return stored.EventOpening(
        id=uuid.uuid7().hex,
        rule_key=opening.rule_key,
        observation=observation,
        context=context,
        evidence=frame.encode_jpeg() if frame else None,
    )
