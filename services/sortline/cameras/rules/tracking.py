"""Follows a rule's objects across samples, by their boxes and their appearance.

The detector decides that an object exists. Once it has, the pixels decide that it is gone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from sortline.cameras.rules.appearance import Appearance, View
from sortline.cameras.rules.background import BackgroundHistory
from sortline.cameras.rules.occlusion import MAX_UNCHANGED_SHARE, Change, ViewComparison
from sortline.cameras.rules.state_machine import Status
from sortline.cameras.rules.stored_state import DetectedObject, RuleState
from sortline.core.box_types import Box
from sortline.core.boxes import compute_iou

MIN_MATCH_IOU = 0.3
MAX_TRACK_COUNT = 32
MAX_APPEARANCE_COUNT = 3
MAX_BACKGROUND_CHANGE = 0.2  # the share of a box's pixels
UNCERTAIN_CLEAR_FACTOR = 2  # an uncertain removal takes this many more `clear_seconds`


class Thresholds(NamedTuple):
    """The scores that a rule applies. A track's score is the mean of its detections."""

    floor: float  # the lowest score that is requested from the detector
    hold: float  # sustains an object whose appearance has changed
    new: float  # accepts an object that the background does not have
    preexisting: float  # accepts any other object
    rise: float  # the increase over a rejected track that identifies another object in its box


class Presence(Enum):
    """Whether an accepted object is in one sample."""

    VISIBLE = auto()
    OCCLUDED = auto()
    UNCERTAIN = auto()
    ABSENT = auto()


@dataclass(eq=False)
class Track:
    """One object. Only an accepted track keeps `view`, since a view takes 130 kB."""

    detection: DetectedObject
    appearances: list[Appearance]  # the first, and the latest distinct ones
    updated_at: datetime  # when it was last visible, or when it became occluded or went missing
    is_new: bool | None = None  # None until its score is high enough for that to matter
    background: View | None = None  # set if it is new
    view: View | None = None  # the last in which it was visible
    score_sum: float = 0
    score_count: int = 0
    is_stationary: bool = False
    is_in_event: bool = False
    presence: Presence = Presence.VISIBLE

    @property
    def mean_score(self) -> float:
        return self.score_sum / self.score_count

    def add_score(self, score: float) -> None:
        """Include `score` in `mean_score`."""
        self.score_sum += score
        self.score_count += 1

    def set_background(self, background: View | None, view: View) -> None:
        """Set `is_new`, which is true if the object's box differs in `background` and `view`."""
        appearance = Appearance(view, self.detection.box)
        self.is_new = background is not None and not appearance.matches_view(background)
        self.background = background if self.is_new else None

    def set_presence(self, presence: Presence, time: datetime) -> None:
        """Set `presence`. `ABSENT` and `UNCERTAIN` share one timer."""
        states = {self.presence, presence}
        if Presence.VISIBLE in states or (Presence.OCCLUDED in states and len(states) > 1):
            self.updated_at = time
        self.presence = presence

    def matches_view(self, view: View) -> bool:
        """Return whether `view` shows the object as it appeared earlier."""
        return any(appearance.matches_view(view) for appearance in self.appearances)


class ObjectTracker:
    """The tracks of one rule.

    Args:
        clear_seconds: The rule's setting, after which an absent track is discarded.
        max_hidden_seconds: The time after which an occluded track is discarded.
        requires_stationary: Whether an object counts only from its second sample in one box.
    """

    def __init__(
        self, clear_seconds: float, max_hidden_seconds: float, requires_stationary: bool
    ) -> None:
        self._timeouts = {
            Presence.ABSENT: clear_seconds,
            Presence.UNCERTAIN: UNCERTAIN_CLEAR_FACTOR * clear_seconds,
            Presence.OCCLUDED: max_hidden_seconds,
        }
        self._requires_stationary = requires_stationary
        self._history = BackgroundHistory()
        self._tracks: list[Track] = []

    def get_objects(self, presence: Presence = Presence.VISIBLE) -> list[DetectedObject]:
        """Return the accepted objects that had `presence` in the last sample."""
        return [track.detection for track in self._get_accepted_tracks(presence)]

    def update_tracks(
        self,
        time: datetime,
        view: View,
        detections: Sequence[DetectedObject],
        thresholds: Thresholds,
        cleared_boxes: Sequence[Box] = (),
    ) -> Status:
        """Add one sample, and return the rule's status in it.

        Args:
            time: The time of the sample.
            view: Its frame.
            detections: The rule's objects with at least `thresholds.floor`, by descending score.
            thresholds: The rule's scores.
            cleared_boxes: Where the detector found the opposite, such as a bin with no overflow.
        """
        previous_tracks = {track for track in self._tracks if track.view}
        matches = self._match_detections(time, view, detections, thresholds)
        for track in self._tracks:
            if track in matches or track.view:
                self._update_track(track, time, view, matches.get(track), thresholds, cleared_boxes)
        self._discard_tracks(time)

        if visible_tracks := self._get_accepted_tracks(Presence.VISIBLE):
            is_continued = not self._requires_stationary or previous_tracks & {*visible_tracks}
            return Status.HOLDS if is_continued else Status.APPEARED
        if self.get_objects(Presence.OCCLUDED) or self.get_objects(Presence.UNCERTAIN):
            return Status.UNKNOWN
        if not any(track.is_in_event for track in self._tracks):
            self._history.add_view(time, view)
        return Status.CLEAR

    def extend_event(self) -> None:
        """Add the visible objects to the open event, after which low scores do not reject them."""
        for track in self._get_accepted_tracks(Presence.VISIBLE):
            track.is_in_event = True

    def end_event(self) -> None:
        """Discard the accepted tracks."""
        self._tracks = [track for track in self._tracks if not track.view]

    def export_state(self, view: View) -> RuleState:
        """Return the state of the objects that are visible in `view`, the last sample."""
        tracks = self._get_accepted_tracks(Presence.VISIBLE)
        background = next((track.background for track in tracks if track.background), None)
        return RuleState.from_views(self.get_objects(), view, background)

    def restore_state(self, state: RuleState, time: datetime) -> None:
        """Add the objects of an open event, as if they had been visible at `time`."""
        if not state.objects:
            return
        view, background = state.decode_view(), state.decode_background()
        for detection in state.objects:
            track = self._create_track(detection, time, view)
            track.set_background(background, view)
            track.view, track.is_stationary, track.is_in_event = view, True, True
            track.add_score(detection.score)

    def _get_accepted_tracks(self, presence: Presence) -> list[Track]:
        return [track for track in self._tracks if track.view and track.presence is presence]

    def _create_track(self, detection: DetectedObject, time: datetime, view: View) -> Track:
        self._tracks.append(track := Track(detection, [Appearance(view, detection.box)], time))
        return track

    def _match_detections(
        self,
        time: datetime,
        view: View,
        detections: Sequence[DetectedObject],
        thresholds: Thresholds,
    ) -> dict[Track, DetectedObject]:
        """Return the best detection of each detected track, creating tracks as needed."""
        matches: dict[Track, DetectedObject] = {}
        for detection in detections[:MAX_TRACK_COUNT]:
            overlaps = compute_iou(detection.box, [track.detection.box for track in self._tracks])
            candidates = [
                self._tracks[index]
                for index in overlaps[0].argsort()[::-1]
                if overlaps[0, index] >= MIN_MATCH_IOU
            ]
            track = _select_track(candidates, detection, view, thresholds) or self._create_track(
                detection, time, view
            )
            matches.setdefault(track, detection)
        return matches

    def _update_track(
        self,
        track: Track,
        time: datetime,
        view: View,
        detection: DetectedObject | None,
        thresholds: Thresholds,
        cleared_boxes: Sequence[Box],
    ) -> None:
        is_unchanged = not track.score_count or track.matches_view(view)
        track.is_stationary |= is_unchanged and track.score_count > 0
        score = detection.score if detection else 0
        if is_unchanged or not track.view:  # a rejected track is only updated if it is detected
            presence = Presence.VISIBLE
        elif _shows_background(track, view):
            presence = Presence.ABSENT
        elif score >= thresholds.hold:
            presence = Presence.VISIBLE
        elif track.is_stationary or (self._requires_stationary and track.is_in_event):
            presence = _classify_absence(track, track.view, view, cleared_boxes)
        else:
            presence = Presence.ABSENT
        track.set_presence(presence, time)
        if presence is not Presence.VISIBLE:
            return

        track.add_score(max(score, thresholds.floor))
        if track.is_new is None and track.mean_score >= thresholds.new:
            track.set_background(self._history.find_background(track.detection.box), view)
        min_score = thresholds.new if track.is_new else thresholds.preexisting
        track.view = view if track.is_in_event or track.mean_score >= min_score else None
        if detection and track.view and score >= thresholds.new:
            track.detection = detection
            if not is_unchanged:
                del track.appearances[1 : 2 - MAX_APPEARANCE_COUNT]
                track.appearances.append(Appearance(view, detection.box))

    def _discard_tracks(self, time: datetime) -> None:
        """Discard the tracks that have timed out, and the oldest beyond `MAX_TRACK_COUNT`."""
        tracks = [
            track
            for track in self._tracks
            if track.presence is Presence.VISIBLE
            or (time - track.updated_at).total_seconds() < self._timeouts[track.presence]
        ]
        tracks.sort(key=lambda track: (bool(track.view), track.updated_at), reverse=True)
        self._tracks = tracks[:MAX_TRACK_COUNT]


def _select_track(
    candidates: Sequence[Track], detection: DetectedObject, view: View, thresholds: Thresholds
) -> Track | None:
    """Return which of the overlapping `candidates` is `detection`, or None for a new object."""
    for track in sorted(candidates, key=lambda track: not track.view):
        if track.view or not track.score_count or track.matches_view(view):
            return track
    return next(
        (track for track in candidates if detection.score < track.mean_score + thresholds.rise),
        None,
    )


def _shows_background(track: Track, view: View) -> bool:
    if not track.background:
        return False
    ground = Appearance(track.background, track.detection.box)
    has_same_edges = ground.matches_view(view)
    if has_same_edges and not ground.is_plain:
        return True
    # Edges do not distinguish plain ground from a plain vehicle, and noise distorts faint ones.
    changed_share = ViewComparison(track.background, view).measure_change(ground.box)
    return changed_share <= (MAX_BACKGROUND_CHANGE if has_same_edges else MAX_UNCHANGED_SHARE)


def _classify_absence(
    track: Track, last_view: View, view: View, cleared_boxes: Sequence[Box]
) -> Presence:
    """Return the presence of an undetected `track` whose box no longer matches it."""
    box = track.detection.box
    is_cleared = (compute_iou(box, cleared_boxes) >= MIN_MATCH_IOU).any()
    match ViewComparison(last_view, view).classify_change(box):
        case Change.NONE:
            return Presence.UNCERTAIN if is_cleared else Presence.VISIBLE
        case Change.REMOVED:
            return Presence.ABSENT
        case Change.OCCLUDED:
            return Presence.OCCLUDED
        case Change.REPLACED if is_cleared:
            return Presence.ABSENT
        case Change.REPLACED:  # a removal would have revealed the background, if that is known
            return Presence.OCCLUDED if track.background else Presence.UNCERTAIN
        case Change.NEW_SCENE:
            return Presence.ABSENT if cleared_boxes else Presence.UNCERTAIN
