"""What a camera showed before an object appeared."""

from datetime import datetime
from itertools import pairwise

from sortline.cameras.rules.appearance import Appearance, View
from sortline.core.box_types import Box

MAX_VIEW_COUNT = 5
MAX_SPACING_SECONDS = 600


class BackgroundHistory:
    """A few views, spread over the time since the first or over about the last hour."""

    def __init__(self) -> None:
        self._entries: list[tuple[datetime, View]] = []

    def add_view(self, time: datetime, view: View) -> None:
        """Store `view`, if enough time has passed since the last stored one."""
        entries = self._entries
        if len(entries) == MAX_VIEW_COUNT:
            gaps = [(second[0] - first[0]).total_seconds() for first, second in pairwise(entries)]
            spacing_seconds = min(sum(gaps) / len(gaps), MAX_SPACING_SECONDS)
            if abs((time - entries[-1][0]).total_seconds()) < spacing_seconds:
                return
            merged_gaps = [first + second for first, second in pairwise(gaps)]
            is_full_span = spacing_seconds == MAX_SPACING_SECONDS
            del entries[0 if is_full_span else 1 + merged_gaps.index(min(merged_gaps))]
        entries.append((time, view))

    def find_background(self, box: Box) -> View | None:
        """Return the view whose `box` matches the most other views, which excludes passers-by."""
        if not self._entries:
            return None
        appearances = [Appearance(view, box) for _, view in self._entries]
        match_counts = [sum(map(first.matches_appearance, appearances)) for first in appearances]
        return self._entries[match_counts.index(max(match_counts))][1]
