"""Drawn scenes, and a camera whose models return scripted results."""

import asyncio
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
from PIL import Image, ImageDraw
from pydantic import TypeAdapter

from sortline.cameras.frame import Frame
from sortline.cameras.rules.config import Rule
from sortline.cameras.rules.evaluator import CameraEvaluator
from sortline.cameras.rules.interfaces import EventClosed, EventOpened, StoredEvent
from sortline.schemas.inference import Crop, Detection, Detections, ImageSize
from sortline.schemas.manifest import DetectSpec

SIZE = 480, 270
START_TIME = datetime(2026, 6, 1, 12, tzinfo=UTC)
INTERVAL_SECONDS = 10
BAG_BOX, BIN_BOX = (300, 170, 360, 230), (80, 70, 180, 230)
LABELS = ["bin", "heap", "overflowing-bin", "bag"]


def create_texture(size, seed, low=60, high=180, cell_side=6):
    shape = size[1] // cell_side, size[0] // cell_side
    levels = np.random.default_rng(seed).integers(low, high, shape, np.uint8)
    return Image.fromarray(levels).resize(size, Image.Resampling.BICUBIC).convert("RGB")


def draw_object(scene, box, seed=1):
    """Return `scene` with a dark textured ellipse in `box`."""
    size = box[2] - box[0], box[3] - box[1]
    mask, scene = Image.new("L", size), scene.copy()
    ImageDraw.Draw(mask).ellipse((0, 0, *size), fill=255)
    scene.paste(create_texture(size, seed, 0, 70), box, mask)
    return scene


def draw_occluder(scene, box, margin=30, is_textured=False):
    x1, y1, x2, y2 = box = box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin
    scene = scene.copy()
    scene.paste(create_texture((x2 - x1, y2 - y1), 9, 170, 255) if is_textured else "gray", box)
    return scene


def draw_bin(scene, is_overflowing):
    x1, y1, x2, y2 = BIN_BOX
    if is_overflowing:
        scene = draw_object(scene, (x1, y1, x2, y1 + 100))
    scene = scene.copy()
    ImageDraw.Draw(scene).rectangle((x1, y1 + 60, x2, y2), "lightgreen", "black", 4)
    return scene


def scale_brightness(scene, gain):
    return scene.point(lambda level: level * gain)


STREET = create_texture(SIZE, seed=0)
BAG_SCENE = draw_object(STREET, BAG_BOX)


class ScriptedInference:
    """Returns `detections`, `sort_result` and `litter_boxes`, and records its requests."""

    def __init__(self):
        self.detections, self.litter_boxes, self.sort_result, self.error = [], [], None, None
        self.detect_options, self.classified_boxes, self.sorted_frames = [], [], []

    async def get_manifest(self, model):
        return SimpleNamespace(spec=DetectSpec(labels=LABELS, sizes=[SIZE], min_score=0.3))

    async def detect_objects(self, model, frame, options):
        if self.error:
            raise self.error
        self.detect_options.append(options)
        return Detections(
            model=model,
            version="1",
            trained_on="real",
            image=ImageSize(width=frame.size[0], height=frame.size[1]),
            region=(0, 0, *frame.size),
            warnings=[],
            detections=[
                Detection(label=label, box=box, score=score)
                for label, box, score in sorted(self.detections, key=lambda item: -item[2])
                if score >= options.min_score
            ],
        )

    async def classify_image(self, model, frame, options):
        self.classified_boxes += options.boxes
        crops = [Crop(box=box, litter=box in self.litter_boxes) for box in options.boxes]
        return SimpleNamespace(crops=crops)

    async def sort_image(self, frame, options):
        self.sorted_frames.append(frame)
        return self.sort_result


class SimulatedCamera:
    """Feeds an evaluator one noisy frame every `INTERVAL_SECONDS`, and keeps its transitions."""

    def __init__(self, *rules, zones=None, timezone="UTC"):
        self.inference, self.transitions, self.time = ScriptedInference(), [], START_TIME
        self._arguments = TypeAdapter(list[Rule]).validate_python(rules), zones or {}
        self._timezone, self._open_events = timezone, {}
        self._noise = np.random.default_rng(0).integers(-4, 5, (3, SIZE[1], SIZE[0], 1), np.int16)
        self.restart_evaluator()

    @property
    def openings(self):
        return [item for item in self.transitions if isinstance(item, EventOpened)]

    @property
    def event_counts(self):
        """The numbers of opened and of closed events."""
        return len(self.openings), sum(isinstance(item, EventClosed) for item in self.transitions)

    def restart_evaluator(self):
        self.evaluator = CameraEvaluator(*self._arguments, self.inference, self._timezone)
        self.evaluator.set_open_events(self._open_events.values())

    def mark_false_alarms(self):
        events = [StoredEvent(item.rule_key, item.rule_state) for item in self.openings]
        self.evaluator.set_false_alarms(events)

    def send_frames(self, scene, *detections, count=1, is_changed=True):
        """Send `count` frames of `scene`, with `detections`, each (label, box, score)."""
        self.inference.detections = detections
        for index in range(count):
            pixels = (np.asarray(scene) + self._noise[index % 3]).clip(0, 255).astype(np.uint8)
            frame = Frame.from_image(Image.fromarray(pixels), self.time)
            self._record_transitions(asyncio.run(self.evaluator.evaluate_frame(frame, is_changed)))

    def send_outages(self, reason, count=1):
        for _ in range(count):
            self._record_transitions(self.evaluator.evaluate_outage(self.time, reason))

    def _record_transitions(self, transitions):
        self.time += timedelta(seconds=INTERVAL_SECONDS)
        self.transitions += transitions
        for item in transitions:
            if isinstance(item, EventOpened):
                self._open_events[item.rule_key] = StoredEvent(item.rule_key, item.rule_state)
            elif isinstance(item, EventClosed):
                del self._open_events[item.rule_key]
