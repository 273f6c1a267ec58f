"""The timing of one rule's events. It has no clock: each sample brings its time."""

from datetime import datetime
from enum import Enum, auto


class Status(Enum):
    """A rule's status in one sample."""

    HOLDS = auto()
    APPEARED = auto()  # holds, but only for objects that the previous samples did not have
    CLEAR = auto()
    UNKNOWN = auto()  # the sample is unusable, or the object is occluded


class EventStateMachine:
    """Opens after `for_seconds` of `HOLDS`, and closes after `clear_seconds` of `CLEAR`.

    `UNKNOWN` pauses both timers. One `CLEAR` between two `HOLDS` only pauses the opening timer,
    whereas any `HOLDS` resets the closing timer.

    Attributes:
        is_open: Whether an event is open.
        pending_since: The time of the first sample that counts towards the next transition.
    """

    def __init__(self, for_seconds: float, clear_seconds: float) -> None:
        self._for_seconds, self._clear_seconds = for_seconds, clear_seconds
        self.is_open = False
        self.pending_since: datetime | None = None
        self._pending_seconds = 0.0
        self._previous_time: datetime | None = None
        self._was_clear = False

    def add_sample(self, time: datetime, status: Status) -> datetime | None:
        """Return None or, if this sample toggles `is_open`, the time since which that was due."""
        elapsed_seconds = max((time - (self._previous_time or time)).total_seconds(), 0)
        self._previous_time = time
        if status is Status.UNKNOWN or (status is Status.APPEARED and self.is_open):
            return None

        is_clear = status is Status.CLEAR
        was_clear, self._was_clear = self._was_clear, is_clear
        if is_clear != self.is_open:  # the sample agrees with the current state
            if self.is_open or was_clear:
                self.pending_since = None
            return None

        if self.pending_since is None or status is Status.APPEARED:
            self.pending_since, self._pending_seconds = time, 0
        else:
            self._pending_seconds += elapsed_seconds
        if self._pending_seconds < (self._clear_seconds if self.is_open else self._for_seconds):
            return None
        since, self.pending_since, self.is_open = self.pending_since, None, not self.is_open
        return min(since, time)

    def set_state(self, is_open: bool) -> None:
        """Set `is_open` with no transition. The timer is kept if that changes nothing."""
        if is_open != self.is_open:
            self.is_open, self.pending_since = is_open, None

    def reset_timer(self) -> None:
        """Discard the samples that count towards the next transition."""
        self.pending_since = None
