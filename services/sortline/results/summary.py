"""Aggregates sort records into the report's statistics, one record at a time."""

import re
from bisect import insort
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo

from sortline.core.access import normalize_site
from sortline.core.yaml_loader import LocalizedText
from sortline.results.ranking import OutcomeCounter
from sortline.schemas.results import SortRecord
from sortline.schemas.rules import Category, Material
from sortline.schemas.sorting import SortedItem

MAX_THUMBNAILS = 12  # per section
MAX_LISTED_ERRORS = 50


class TopEntries[Entry]:
    """Keeps the `max_size` entries with the lowest sort keys, and counts all that were added."""

    def __init__(self, max_size: int) -> None:
        self._max_size, self.total_count = max_size, 0
        self._keyed_entries: list[tuple[tuple[float, ...], Entry]] = []

    def add_entry(self, entry: Entry, *sort_key: float) -> None:
        """Add `entry`. Entries with an equal `sort_key` keep their insertion order."""
        self.total_count += 1
        insort(self._keyed_entries, (sort_key, entry), key=lambda pair: pair[0])
        del self._keyed_entries[self._max_size :]

    @property
    def entries(self) -> list[Entry]:
        return [entry for _, entry in self._keyed_entries]


@dataclass
class GroupStatistics:
    """The counts for one site, for one day, or for all records."""

    image_count: int = 0
    item_count: int = 0
    hazardous_count: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)

    def add_record(self, record: SortRecord) -> None:
        items = record.items or []
        self.image_count += record.seconds is None
        self.item_count += len(items)
        self.hazardous_count += sum(item.category == "hazardous" for item in items)
        if record.audit:
            self.verdicts[record.audit.verdict] += 1

    @property
    def pass_rate(self) -> float | None:
        """The fraction of audits with the verdict `pass`; None if there are no audits."""
        return self.verdicts["pass"] / self.verdicts.total() if self.verdicts else None


class Summary:
    """The statistics of the records dated from `since` to `until`, both inclusive.

    Records are grouped into days in `timezone`, or in the system's time zone if it is None.
    """

    def __init__(self, timezone: tzinfo | None, since: date | None, until: date | None) -> None:
        self._timezone, self._since, self._until = timezone, since, until
        self.totals = GroupStatistics()
        self.video_item_count = self.dated_by_file_count = 0
        self.sites: dict[str | None, GroupStatistics] = defaultdict(GroupStatistics)
        self.days: dict[date | None, GroupStatistics] = defaultdict(GroupStatistics)
        self.outcomes = OutcomeCounter()
        self.cities: Counter[str] = Counter()
        self.categories: Counter[Category | None] = Counter()
        self.materials: Counter[Material] = Counter()
        self.misplaced_names: Counter[LocalizedText] = Counter()
        self.hazardous_names: Counter[LocalizedText] = Counter()
        self.review_reasons: Counter[str] = Counter()
        self.failed_audits = TopEntries[SortRecord](MAX_THUMBNAILS)
        self.hazardous_items = TopEntries[tuple[SortRecord, SortedItem]](MAX_THUMBNAILS)
        self.errors = TopEntries[SortRecord](MAX_LISTED_ERRORS)

    def get_local_time(self, record: SortRecord) -> datetime | None:
        """Return the record's time. One with no UTC offset, as most cameras write, is unchanged."""
        timestamp = record.taken_at or record.logged_at or record.modified_at
        if timestamp is None or not 1971 <= timestamp.year < 9999:  # an unset camera clock
            return None
        return timestamp.astimezone(self._timezone) if timestamp.tzinfo else timestamp

    def add_record(self, record: SortRecord) -> None:
        """Count `record` if it is an error or its date is in range."""
        if record.error is not None:
            self.errors.add_entry(record)
            return
        day = timestamp.date() if (timestamp := self.get_local_time(record)) else None
        is_in_range = day and (self._since or day) <= day <= (self._until or day)
        if (self._since or self._until) and not is_in_range:
            return
        for statistics in self.totals, self.sites[record.site or None], self.days[day]:
            statistics.add_record(record)
        self.video_item_count += record.seconds is not None and bool(record.items)
        self.dated_by_file_count += bool(record.modified_at and not record.taken_at)
        self.cities.update(filter(None, [record.city]))
        items = record.items or []
        self.categories.update(item.category for item in items)
        self.materials.update(item.material for item in items if item.category)
        self._count_violations(record)
        if record.seconds is None:  # an item in a video is not a load
            verdict = record.audit.verdict if record.audit else None
            outcome = verdict, bool(record.misplaced_hazards)
            self.outcomes.add_count(_parse_site_path(record.site), day, outcome, 1)

    def _count_violations(self, record: SortRecord) -> None:
        audit = record.audit
        if hazardous_items := record.misplaced_hazards:
            self.hazardous_names.update(item.name for item in hazardous_items)
            top_item = max(hazardous_items, key=lambda item: item.confidence)
            self.hazardous_items.add_entry((record, top_item), -top_item.confidence)
        if audit:
            misplaced_items = record.misplaced_items
            self.misplaced_names.update(item.name for item in misplaced_items)
            if audit.verdict == "review":
                self.review_reasons.update(audit.reasons)
            elif audit.verdict == "fail":
                confidence_sum = sum(item.confidence for item in misplaced_items)
                self.failed_audits.add_entry(record, audit.purity or 0, -confidence_sum)


def _parse_site_path(site: str | None) -> str | None:
    """Normalize `site`. A directory's name may contain control characters, which are escaped."""
    text = re.sub("[\0-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], site or "")
    return normalize_site(text)
