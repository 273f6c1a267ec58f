"""Ranks sites by pass rate and events, for a server's records and for `sortline report`."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from fractions import Fraction
from itertools import groupby
from typing import Any

from sortline.core.access import SITE_SEPARATOR, is_within_site, split_site
from sortline.schemas.reports import (
    MAX_SERIES_DAYS,
    DailyCounts,
    InspectionCounts,
    RankedSite,
    SiteReport,
)

type Outcome = tuple[str | None, bool]  # the verdict, and whether a hazardous item is misplaced
type Counts = Counter[str]  # by field of `InspectionCounts`, and `CAMERAS`

CAMERAS = "cameras"
VERDICT_FIELDS = {"pass": "passed", "fail": "failed", "review": "review", None: "unaudited"}


@dataclass
class OutcomeCounter:
    """The counts of inspections and events, by normalized site path and by day.

    A record whose `day` is None is absent from the daily series.
    """

    sites: dict[str | None, Counts] = field(default_factory=lambda: defaultdict(Counter))
    days: dict[date, Counts] = field(default_factory=lambda: defaultdict(Counter))

    def add_count(self, site: str | None, day: date | None, outcome: Outcome, count: int) -> None:
        """Add `count` inspections."""
        verdict, is_hazardous = outcome
        self._add_to_field(site, day, VERDICT_FIELDS[verdict], count)
        if is_hazardous:
            self._add_to_field(site, day, "hazardous", count)

    def add_events(self, site: str | None, day: date | None, count: int, open_seconds: int) -> None:
        """Add `count` events, which were open for a total of `open_seconds`."""
        self._add_to_field(site, day, "events", count)
        self._add_to_field(site, day, "open_seconds", open_seconds)

    def add_camera(self, site: str) -> None:
        """List `site`, and rank it by events even if it has none."""
        self._add_to_field(site, None, CAMERAS, 1)

    def _add_to_field(self, site: str | None, day: date | None, name: str, count: int) -> None:
        self.sites[site][name] += count
        if day:
            self.days[day][name] += count


@dataclass(frozen=True)
class ReportScope:
    """The inspections that a report covers. The fields are those of `SiteReport`.

    Attributes:
        zone: The time zone of days, or None for the system's.
    """

    zone: tzinfo | None
    timezone: str
    since: datetime | None = None
    until: datetime | None = None
    site_filter: list[str] | None = None
    created_by: str | None = None

    def localize_time(self, timestamp: datetime) -> datetime:
        """Return `timestamp` in `zone`."""
        return timestamp.astimezone(self.zone)

    def list_days_between(self, earliest: datetime, latest: datetime) -> list[date]:
        """Return `list_series_days` for the days on which the two times fall."""
        return list_series_days(*(self.localize_time(bound).date() for bound in (earliest, latest)))

    def list_period_days(self) -> list[date] | None:
        """Return each day of the period, or None if it is open or exceeds `MAX_SERIES_DAYS`."""
        if not (self.since and self.until):
            return None
        days = self.list_days_between(self.since, self.until - timedelta.resolution)
        return None if days and days[0] > self.localize_time(self.since).date() else days


def list_series_days(first_day: date, last_day: date) -> list[date]:
    """Return the last `MAX_SERIES_DAYS` days from `first_day` to `last_day`, oldest first."""
    day_count = min((last_day - first_day).days + 1, MAX_SERIES_DAYS)
    return [last_day - timedelta(offset) for offset in reversed(range(day_count))]


def get_day_start(day: date, zone: tzinfo | None) -> datetime:
    """Return the first instant of `day` in `zone`, in UTC. None is the system's zone."""
    return datetime.combine(day, time(), zone).astimezone(UTC)


def build_site_report(
    counter: OutcomeCounter, scope: ReportScope, series_days: Sequence[date]
) -> SiteReport:
    """Return the ranking of the records in `counter`, with a row for each of `series_days`."""
    totals = sum(counter.sites.values(), Counter())
    daily_counts = {day: counter.days.get(day, Counter()) for day in series_days}
    remainder = totals - sum(daily_counts.values(), Counter())
    del remainder[CAMERAS]
    return SiteReport(
        since=scope.since and scope.localize_time(scope.since),
        until=scope.until and scope.localize_time(scope.until),
        timezone=scope.timezone,
        site_filter=scope.site_filter,
        created_by=scope.created_by,
        generated_at=scope.localize_time(datetime.now(UTC).replace(microsecond=0)),
        totals=InspectionCounts(**_summarize_counts(totals)),
        sites=_rank_sites(counter.sites),
        subtotals=_rank_subtotals(counter.sites, scope.site_filter),
        days=[
            DailyCounts(date=day, **_summarize_counts(counts))
            for day, counts in daily_counts.items()
        ],
        other_days=InspectionCounts(**_summarize_counts(remainder)) if remainder else None,
    )


def _summarize_counts(counts: Counts) -> dict[str, Any]:
    """Return the fields of `InspectionCounts`."""
    audited_count = counts["passed"] + counts["failed"] + counts["review"]
    return {name: counts[name] for name in InspectionCounts.model_fields} | {
        "inspections": audited_count + counts["unaudited"],
        "pass_rate": counts["passed"] / audited_count if audited_count else None,
    }


def _rank_sites(counts_by_site: Mapping[str | None, Counts]) -> list[RankedSite]:
    """Return a row for each site, in the order of `SiteReport.sites`."""
    rows = [
        RankedSite(site=site, level=len(split_site(site)), rank=None, **_summarize_counts(counts))
        for site, counts in counts_by_site.items()
    ]
    rated_rows = [row for row in rows if row.site and row.pass_rate is not None]
    watched_rows = [
        row for row in rows if row.site and (row.events or counts_by_site[row.site][CAMERAS])
    ]
    for row, rank in _assign_ranks(rated_rows, _get_ranking_key):
        row.rank = rank
    for row, rank in _assign_ranks(watched_rows, _get_event_key):
        row.event_rank = rank
    return sorted(
        rows,
        key=lambda row: (row.rank or math.inf, row.event_rank or math.inf, not row.site, row.site),
    )


def _assign_ranks(
    rows: Sequence[RankedSite], get_key: Callable[[RankedSite], tuple[Any, ...]]
) -> Iterator[tuple[RankedSite, int]]:
    """Yield each row and its standard competition rank, by ascending key."""
    next_rank = 1
    for _, tied_rows in groupby(sorted(rows, key=get_key), get_key):
        rank = next_rank
        for row in tied_rows:
            yield row, rank
            next_rank += 1


def _get_ranking_key(row: RankedSite) -> tuple[Fraction, int, int]:
    return -Fraction(row.passed, row.inspections - row.unaudited), *_get_event_key(row)


def _get_event_key(row: RankedSite) -> tuple[int, int]:
    return row.open_seconds, row.events


def _rank_subtotals(
    counts_by_site: Mapping[str | None, Counts], site_filter: Sequence[str] | None
) -> list[RankedSite]:
    """Return the subtotal of each ancestor path within `site_filter`, ranked within its level."""
    levels = defaultdict[int, dict[str | None, Counts]](dict)
    for site, counts in counts_by_site.items():
        segments = split_site(site)
        for level in range(1, len(segments)):
            path = SITE_SEPARATOR.join(segments[:level])
            if site_filter is None or any(is_within_site(path, root) for root in site_filter):
                # The initial value is what was recorded at `path` itself.
                subtotal = levels[level].setdefault(path, Counter(counts_by_site.get(path)))
                subtotal.update(counts)
    return [row for level in sorted(levels) for row in _rank_sites(levels[level])]
