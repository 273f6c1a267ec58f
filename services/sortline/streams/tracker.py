"""Associates detections across frames, assuming that items on a conveyor share one velocity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sortline.core.box_types import Box
from sortline.core.boxes import compute_areas, compute_iou
from sortline.schemas.inference import Detection

FloatArray = NDArray[np.float64]

BORDER_MARGIN = 0.015  # a fraction of the region; a box side within it may be clipped
# A track ends once it has been unmatched for both this many seconds and this many frames.
TRACK_TIMEOUT_SECONDS, MAX_MISSES = 2.0, 3
# The maximum distance between a predicted and a detected centre, in multiples of the box length.
MAX_DISTANCE, MAX_NEW_TRACK_DISTANCE = 0.6, 1.5
VELOCITY_SMOOTHING = 0.4  # the weight of the latest measurement


@dataclass(eq=False)
class Track:
    """The state of one tracked object."""

    box: FloatArray
    last_seen_seconds: float
    velocity: FloatArray | None = None  # pixels per second
    hit_count: int = 1
    miss_count: int = 0  # since the last hit
    frame_count: int = 1  # since the first hit
    score_sum: float = 0  # of the matched detections


class Tracker:
    """Maintains `tracks` for the detections within `region`."""

    def __init__(self, region: Box) -> None:
        self.tracks: list[Track] = []
        self._lower_bounds, self._upper_bounds = np.tile(region[:2], 2), np.tile(region[2:], 2)
        self._median_velocity: FloatArray | None = None  # the estimate for a new track

    def update_tracks(self, seconds: float, detections: Sequence[Detection]) -> list[Track]:
        """Match the `detections` of the frame at `seconds`, and return the tracks that ended."""
        boxes = np.array([detection.box for detection in detections], float).reshape(-1, 4)
        for track in self.tracks:
            track.miss_count, track.frame_count = track.miss_count + 1, track.frame_count + 1
        matches = self._match_boxes(seconds, boxes)
        for index, box in enumerate(boxes):
            if index in matches:
                self._record_hit(track := matches[index], box, seconds)
            else:
                self.tracks.append(track := Track(box, seconds))
            track.score_sum += detections[index].score
        velocities = [
            track.velocity
            for track in matches.values()
            if track.hit_count > 2 and track.velocity is not None
        ]
        if velocities:
            self._median_velocity = np.median(velocities, 0)
        ended_tracks = [
            track
            for track in self.tracks
            if track.miss_count >= MAX_MISSES
            and seconds - track.last_seen_seconds > TRACK_TIMEOUT_SECONDS
        ]
        self.tracks = [track for track in self.tracks if track not in ended_tracks]
        return ended_tracks

    def predict_box(self, track: Track, seconds: float) -> FloatArray:
        """Extrapolate the box of `track` to `seconds`. Its area is 0 once it leaves the region."""
        velocity = self._estimate_velocity(track)
        elapsed_seconds = seconds - track.last_seen_seconds
        offset = 0 if velocity is None else np.tile(velocity, 2) * elapsed_seconds
        box: FloatArray = (track.box + offset).clip(self._lower_bounds, self._upper_bounds)
        return box

    def find_clipped_sides(self, box: FloatArray) -> NDArray[np.bool_]:
        """Return whether each coordinate of `box` is at the border of the region."""
        margins = np.minimum(box - self._lower_bounds, self._upper_bounds - box)
        min_margins = BORDER_MARGIN * (self._upper_bounds - self._lower_bounds)
        is_clipped: NDArray[np.bool_] = margins < min_margins
        return is_clipped

    def _estimate_velocity(self, track: Track) -> FloatArray | None:
        return self._median_velocity if track.velocity is None else track.velocity

    def _match_boxes(self, seconds: float, boxes: FloatArray) -> dict[int, Track]:
        """Assign tracks to indexes of `boxes` greedily, in order of ascending cost."""
        predicted_boxes = np.array([self.predict_box(track, seconds) for track in self.tracks])
        predicted_boxes = predicted_boxes.reshape(-1, 4)
        track_starts, track_ends = predicted_boxes[:, None, :2], predicted_boxes[:, None, 2:]
        box_starts, box_ends = boxes[None, :, :2], boxes[None, :, 2:]
        centre_offsets = (track_starts + track_ends - box_starts - box_ends) / 2
        lengths = np.maximum(track_ends - track_starts, box_ends - box_starts).max(2)
        distances = np.linalg.norm(centre_offsets, axis=2) / lengths
        is_new = np.array([track.hit_count == 1 for track in self.tracks], bool)
        max_distances = np.where(is_new, MAX_NEW_TRACK_DISTANCE, MAX_DISTANCE)[:, None]
        is_candidate = (distances < max_distances) & (compute_areas(predicted_boxes) > 0)[:, None]
        # A track with one hit may be a false positive, so the last term gives it a lower priority.
        costs = distances - compute_iou(predicted_boxes, boxes) + (max_distances - MAX_DISTANCE) / 3
        matches: dict[int, Track] = {}
        candidates = sorted(np.argwhere(is_candidate).tolist(), key=lambda pair: costs[*pair])
        for track_index, box_index in candidates:
            if box_index not in matches and self.tracks[track_index] not in matches.values():
                matches[box_index] = self.tracks[track_index]
        return matches

    def _record_hit(self, track: Track, box: FloatArray, seconds: float) -> None:
        # A clipped side does not move with the object, so it is excluded from the displacement.
        is_clipped = self.find_clipped_sides(track.box) | self.find_clipped_sides(box)
        weights = ~is_clipped.reshape(2, 2)
        displacement = ((box - track.box).reshape(2, 2) * weights).sum(0) / weights.sum(0).clip(1)
        velocity = displacement / max(seconds - track.last_seen_seconds, 1e-3)
        if (previous_velocity := self._estimate_velocity(track)) is not None:
            velocity = previous_velocity + VELOCITY_SMOOTHING * (velocity - previous_velocity)
        track.box, track.velocity, track.last_seen_seconds = box, velocity, seconds
        track.hit_count, track.miss_count = track.hit_count + 1, 0
