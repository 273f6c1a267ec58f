"""Classifies each tracked item once, from its best observation, and assigns it a number."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sortline.core.box_types import Box, PixelBox
from sortline.core.boxes import compute_areas, compute_intersections, compute_iou
from sortline.inputs.video import Frame
from sortline.schemas.inference import Detections, ImageWarning
from sortline.schemas.sorting import SortedItem, SortResult
from sortline.sorting.crop_classification import MIN_CONTAINMENT
from sortline.streams.tracker import FloatArray, Track, Tracker

# A track with fewer hits than this, or with hits in under half of its frames, is a false positive.
MIN_HITS = 3
MIN_NESTED_SCORE = 0.5  # the mean detector score at which a box inside another counts separately
# A clipped item is classified once its best observation has not improved for this long.
OBSERVATION_TIMEOUT_SECONDS = 1.0
CROP_MARGIN = 0.15  # a fraction of the box's longer side


class NumberedItem(NamedTuple):
    """An item and its 1-based position in the count."""

    number: int
    item: SortedItem


class CountedItem(NamedTuple):
    """A newly counted item: its number, the frame it was classified in, and a one-item result."""

    number: int
    frame: Frame
    result: SortResult


class TrackedBox(NamedTuple):
    """A box in the latest frame. `label` is None until the item is classified."""

    box: PixelBox
    label: NumberedItem | None


@dataclass
class TrackObservation:
    """A track's box in one frame, and that frame's quality warnings."""

    frame: Frame
    box: PixelBox
    is_fully_visible: bool
    warnings: list[ImageWarning]

    @property
    def area(self) -> float:
        return float(compute_areas(self.box)[0])


class ItemCounter:
    """Counts the items in a sequence of frames. `sort_region` sorts one region of an image."""

    def __init__(self, sort_region: Callable[[bytes, Box], Awaitable[SortResult]]) -> None:
        self._sort_region, self._item_count, self._latest_seconds = sort_region, 0, 0.0
        self._region: PixelBox = (0, 0, 0, 0)
        self._tracker = Tracker(self._region)
        self._pending: dict[Track, TrackObservation] = {}  # the best of each unclassified track
        self._labels: dict[Track, NumberedItem | None] = {}  # None if the object is not waste

    async def process_frame(self, frame: Frame, detections: Detections) -> list[CountedItem]:
        """Update the tracks with the `detections` of `frame`, and return newly counted items."""
        counted_items = []
        if detections.region != self._region:  # the first frame, or a change of resolution
            counted_items = await self.flush_pending()
            self._region, self._tracker = detections.region, Tracker(detections.region)
        self._latest_seconds = frame.seconds
        ended_tracks = self._tracker.update_tracks(frame.seconds, detections.detections)
        for track in self._tracker.tracks:
            if not track.miss_count and track not in self._labels:
                self._update_observation(track, frame, detections.warnings)
        ready_tracks = [
            track
            for track, observation in self._pending.items()
            if not track.miss_count
            and (
                observation.is_fully_visible
                or frame.seconds - observation.frame.seconds > OBSERVATION_TIMEOUT_SECONDS
            )
        ]
        return counted_items + await self._classify_tracks(ready_tracks, ended_tracks)

    async def flush_pending(self) -> list[CountedItem]:
        """End all tracks, and return the items among those that were not yet classified."""
        return await self._classify_tracks([], self._tracker.tracks)

    def get_tracked_boxes(self) -> list[TrackedBox]:
        """Return the boxes to draw on the latest frame, with at most one for each counted item."""
        tracked_boxes, seen_numbers = [], set()
        for track in self._tracker.tracks:
            if track.miss_count > 1 or (track in self._pending and track.hit_count == 1):
                continue
            box = _round_box(self._tracker.predict_box(track, self._latest_seconds))
            if track in self._pending:
                tracked_boxes.append(TrackedBox(box, None))
            elif (label := self._labels[track]) and label.number not in seen_numbers:
                seen_numbers.add(label.number)
                tracked_boxes.append(TrackedBox(box, label))
        return [tracked for tracked in tracked_boxes if compute_areas(tracked.box)[0]]

    def _update_observation(self, track: Track, frame: Frame, warnings: list[ImageWarning]) -> None:
        is_fully_visible = not self._tracker.find_clipped_sides(track.box).any()
        latest = TrackObservation(frame, _round_box(track.box), is_fully_visible, warnings)
        best = self._pending.setdefault(track, latest)
        if (latest.is_fully_visible, latest.area) > (best.is_fully_visible, 1.05 * best.area):
            self._pending[track] = latest

    async def _classify_tracks(
        self, ready_tracks: list[Track], ended_tracks: list[Track]
    ) -> list[CountedItem]:
        counted_items = []
        tracks = filter(_is_confirmed, filter(self._pending.get, ready_tracks + ended_tracks))
        # Largest first, so that an item is counted before the boxes of its parts.
        for track in sorted(tracks, key=lambda track: -self._pending[track].area):
            observation = self._pending.pop(track)
            frame = observation.frame
            result = await self._sort_region(frame.jpeg, self._expand_box(observation.box))
            if not (item := _match_item(observation.box, result)):
                self._labels[track] = None
            elif duplicate := self._find_duplicate(item, track, frame.seconds):
                self._labels[track] = duplicate
            else:
                self._item_count += 1
                self._labels[track] = NumberedItem(self._item_count, item)
                item_result = result.model_copy(
                    update={"items": [item], "truncated": False, "warnings": observation.warnings}
                )
                counted_items.append(CountedItem(self._item_count, frame, item_result))
        for track in ended_tracks:
            self._pending.pop(track, None)
            self._labels.pop(track, None)
        return counted_items

    def _expand_box(self, box: PixelBox) -> Box:
        x1, y1, x2, y2 = box
        left, top, right, bottom = self._region
        pad = CROP_MARGIN * max(x2 - x1, y2 - y1)
        return max(x1 - pad, left), max(y1 - pad, top), min(x2 + pad, right), min(y2 + pad, bottom)

    def _find_duplicate(
        self, item: SortedItem, track: Track, seconds: float
    ) -> NumberedItem | None:
        """Return the counted item of which `item` is a part or a second detection, if any.

        A nested item of another material is separate if it is hazardous or has a high score.
        """
        is_distinct = item.category == "hazardous" or (
            item.category and track.score_sum >= MIN_NESTED_SCORE * track.hit_count
        )
        for other_track, label in self._labels.items():
            box = _round_box(self._tracker.predict_box(other_track, seconds))
            if label and _is_nested(item.box, box, MIN_CONTAINMENT):
                is_same_material = label.item.material == item.material
                if is_same_material or compute_iou(item.box, box)[0, 0] > 0.5 or not is_distinct:
                    return label
        return None


def _is_confirmed(track: Track) -> bool:
    return track.hit_count >= max(MIN_HITS, (track.frame_count - track.miss_count) / 2)


def _is_nested(box: PixelBox, other_box: PixelBox, min_overlap: float) -> bool:
    """Return whether the intersection exceeds `min_overlap` times the smaller box's area."""
    smaller_area = compute_areas([box, other_box]).min()
    return bool(compute_intersections(box, other_box)[0, 0] > min_overlap * smaller_area)


def _match_item(box: PixelBox, result: SortResult) -> SortedItem | None:
    """Return the item of `result` that corresponds to the track's `box`, with that box."""
    ious = compute_iou(box, [item.box for item in result.items])[0]
    if not ious.any():
        return None
    item = result.items[int(np.argmax(ious))]
    return item.model_copy(update={"box": box}) if _is_nested(box, item.box, 0.5) else None


def _round_box(box: FloatArray) -> PixelBox:
    x1, y1, x2, y2 = map(round, box.tolist())
    return x1, y1, x2, y2
