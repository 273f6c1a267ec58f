"""The overflow and dumping rules on simulated videos, through change detection and the evaluator.

An incident succeeds if its video gives exactly one event of its type, opened while it lasted. The
evaluator is restarted once in each incident. Every event in a clean video is false.

Usage: python -m sortline_training.studies.incidents DATA_DIRECTORY [--split train] [--cache FILE]

Tune on `--split train`. With `--cache`, a repeated run does not run the detector again.
"""

import asyncio
import math
import shelve
from collections.abc import MutableMapping
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import cast

import typer

from sortline.artifacts.store import ModelStore
from sortline.cameras.frame import Frame, encode_image
from sortline.cameras.rules.config import DumpingRule, OverflowRule, Rule
from sortline.cameras.rules.evaluator import CameraEvaluator
from sortline.cameras.rules.interfaces import EventClosed, EventOpened, Inference, StoredEvent
from sortline.cameras.scene import SceneMonitor
from sortline.inference.local_model import LocalModel
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import Detections, InferenceOptions
from sortline.schemas.manifest import Manifest
from sortline_training.studies.incidents_videos import (
    INCIDENT_END,
    INCIDENT_START,
    INTERVAL_SECONDS,
    SAMPLE_COUNT,
    SimulatedVideo,
    compose_clean_videos,
    compose_incident_videos,
    read_image_pool,
)

RULES: list[Rule] = [OverflowRule(type="overflow"), DumpingRule(type="dumping")]
START_TIME = datetime(2026, 6, 1, 17, tzinfo=UTC)
VIDEO_HOURS = SAMPLE_COUNT * INTERVAL_SECONDS / 3600


@dataclass
class SimulatedEvent:
    """An event, with the indexes of the samples that opened and closed it."""

    type: str
    stored: StoredEvent
    score: float
    opened_index: int
    closed_index: int | None = None

    def __str__(self) -> str:
        return f"{self.type} {self.score:.2f} at {self.opened_index}-{self.closed_index or ''}"


class CachedDetector:
    """The part of `Inference` that `RULES` use, for the video whose key is `video_key`."""

    def __init__(self, model: LocalModel, cache: MutableMapping[str, str], video_key: str) -> None:
        self._model, self._cache, self._video_key = model, cache, video_key

    async def get_manifest(self, model: str) -> Manifest:
        return self._model.manifest

    async def detect_objects(
        self, model: str, frame: Frame, options: InferenceOptions
    ) -> Detections:
        key = f"{self._model.digest} {self._video_key} {frame.taken_at} {options}"
        if key not in self._cache:
            request = InferenceRequest(encode_image(frame.preview, "BMP"), options)
            self._cache[key] = cast(
                Detections, await self._model.predict(request)
            ).model_dump_json()
        return Detections.model_validate_json(self._cache[key])


async def watch_video(video: SimulatedVideo, inference: Inference) -> list[SimulatedEvent]:
    """Return the events of `video`, as a watcher with `RULES` would store them."""
    events: list[SimulatedEvent] = []
    first_restart_index = INCIDENT_START + 10
    restart_index = first_restart_index + video.seed % (INCIDENT_END - first_restart_index)
    monitor, evaluator = SceneMonitor(), CameraEvaluator(RULES, {}, inference)
    for index, image in enumerate(video.render_samples()):
        open_events = {event.stored.rule_key: event for event in events if not event.closed_index}
        if video.rule_type and index == restart_index:
            monitor, evaluator = SceneMonitor(), CameraEvaluator(RULES, {}, inference)
            evaluator.set_open_events(event.stored for event in open_events.values())
        frame = Frame.from_image(image, START_TIME + timedelta(seconds=index * INTERVAL_SECONDS))
        if (scene_state := monitor.classify_frame(frame)) in ("changed", "unchanged"):
            transitions = await evaluator.evaluate_frame(frame, scene_state == "changed")
        else:
            transitions = evaluator.evaluate_outage(frame.taken_at, scene_state)
        for transition in transitions:
            if isinstance(transition, EventOpened) and transition.boxes:
                stored = StoredEvent(transition.rule_key, transition.rule_state)
                score = max(box.score for box in transition.boxes)
                events.append(SimulatedEvent(transition.type, stored, score, index))
            elif isinstance(transition, EventClosed) and transition.rule_key in open_events:
                open_events[transition.rule_key].closed_index = index
    return events


def classify_outcome(video: SimulatedVideo, events: list[SimulatedEvent]) -> str:
    """Return what `events` amount to for the incident of `video`."""
    events = [event for event in events if event.type == video.rule_type]
    if not any(event.opened_index in video.incident_range for event in events):
        return "missed"
    if len(events) > 1:
        return "several events"
    if (closed_index := events[0].closed_index) is None:
        return "one event, not closed"
    return "one event, closed " + ("early" if closed_index < INCIDENT_END else "after the removal")


async def measure_rules(
    data_directory: Path,
    split: str,
    incident_count: int,
    clean_count: int,
    seed: int,
    cache: MutableMapping[str, str],
) -> None:
    """Print each video that fails, and the totals."""
    model = LocalModel(ModelStore().open("station-detector"), max_queue_seconds=math.inf)
    pool = read_image_pool(data_directory, split)

    async def collect_events(video: SimulatedVideo) -> list[SimulatedEvent]:
        detector = CachedDetector(model, cache, f"{split} {video.name} {video.seed}")
        return await watch_video(video, cast(Inference, detector))

    outcomes, false_event_count = [], 0
    for video in compose_incident_videos(pool, incident_count, seed):
        outcomes.append(outcome := classify_outcome(video, events := await collect_events(video)))
        if not outcome.endswith("after the removal"):
            print(f"{video.name}, {video.lighting}: {outcome}", *events, sep="; ")
    for video in compose_clean_videos(pool, clean_count, seed):
        if events := await collect_events(video):
            print(f"{video.name}, {video.lighting}: false", *events, sep="; ")
        false_event_count += len(events)

    print(f"\nSimulated from {split} images, with station-detector {model.manifest.version}:")
    for outcome in sorted(set(outcomes)):
        print(f"{outcome}: {outcomes.count(outcome)} of {incident_count} incidents")
    clean_hours = clean_count * VIDEO_HOURS
    print(f"false events: {false_event_count} in {clean_hours:g} hours of {clean_count} scenes")


def main(
    data_directory: Path,
    split: str = "val",
    incident_count: int = 50,
    clean_count: int = 96,
    seed: int = 0,
    cache: Path | None = None,
) -> None:
    """Measure the rules on videos composed from the images of one split."""
    with shelve.open(cache) if cache else nullcontext(dict[str, str]()) as detections:
        asyncio.run(
            measure_rules(data_directory, split, incident_count, clean_count, seed, detections)
        )


if __name__ == "__main__":
    typer.run(main)
