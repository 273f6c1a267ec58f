"""The ranking of stored inspections and events, with its authorization."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from sortline.core.access import Principal, Scope, is_within_site
from sortline.core.errors import ErrorCode, SortlineError
from sortline.database.models import OUTCOMES
from sortline.database.ranking import open_ranking_queries
from sortline.inspections.service import InspectionService
from sortline.results.ranking import (
    OutcomeCounter,
    ReportScope,
    build_site_report,
    get_day_start,
)
from sortline.results.ranking_page import EvidenceCard, create_evidence_card
from sortline.results.summary import MAX_THUMBNAILS
from sortline.schemas.reports import ReportQuery, SiteReport
from sortline.sorting.rules import DEFAULT_CITY, City

MAX_RANKED_SITES = 20_000


class CountingInterval(NamedTuple):
    """A range of `taken_at`, and the day of the series that contains it, if there is one."""

    day: date | None
    start: datetime | None
    end: datetime | None


async def create_site_report(
    service: InspectionService, query: ReportQuery, principal: Principal
) -> SiteReport:
    """Return the ranking of the records that match `query` and that `principal` can read.

    Each record is counted once, by one statement, so the sites, the subtotals and the days
    have the same total during concurrent writes.

    Raises:
        SortlineError: 403 without the `read` scope, 422 above `MAX_RANKED_SITES`, or 503.
    """
    principal.require_scope(Scope.READ)
    scope, counter = _create_scope(query, principal), OutcomeCounter()
    async with open_ranking_queries(service.database, principal, query.site) as queries:
        if (days := scope.list_period_days()) is None:
            time_range = await queries.find_time_range(query.start, query.end)
            days = scope.list_days_between(*time_range) if time_range else []
        has_events = await queries.has_event_sources()
        for camera_site in await queries.list_camera_sites(query.end):
            counter.add_camera(camera_site)
        for day, start, end in _split_period(query, days):
            for site, outcome_index, count in await queries.count_outcomes(start, end):
                counter.add_count(site, day, OUTCOMES[outcome_index], count)
            for site, count, seconds in (
                await queries.count_events(start, end) if has_events else ()
            ):
                counter.add_events(site, day, count, seconds)
            if len(counter.sites) > MAX_RANKED_SITES:
                message = f"The ranking exceeds {MAX_RANKED_SITES:,} sites. Filter it by `site`."
                raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
    return await asyncio.to_thread(build_site_report, counter, scope, days)


async def load_worst_evidence(
    service: InspectionService, query: ReportQuery, principal: Principal, cities: Mapping[str, City]
) -> list[EvidenceCard]:
    """Return the cards of the least pure failed inspections that `principal` can read.

    A card has no thumbnail if its image cannot be read. `cities` supplies the bins' names.
    """
    principal.require_scope(Scope.READ)
    async with open_ranking_queries(service.database, principal, query.site) as queries:
        inspections = await queries.list_worst_inspections(query.start, query.end, MAX_THUMBNAILS)
    cards = []
    for inspection in inspections:  # sequentially, so that only one image is in memory
        image = None
        with suppress(SortlineError):  # the service logs a storage failure
            image, _ = await service.read_image(inspection.id, principal)
        city = cities.get(inspection.city) or cities[DEFAULT_CITY]
        local_time = inspection.taken_at.astimezone(query.zone)
        cards.append(
            await asyncio.to_thread(create_evidence_card, inspection, local_time, image, city)
        )
    return cards


def _create_scope(query: ReportQuery, principal: Principal) -> ReportScope:
    site_filter = None if principal.sites is None else sorted(principal.sites)
    if site := query.site:
        sites_below = [path for path in site_filter or () if is_within_site(path, site)]
        site_filter = [site] if principal.can_access_site(site) else sites_below
    created_by = principal.name if principal.own_records_only else None
    return ReportScope(query.zone, query.timezone, query.start, query.end, site_filter, created_by)


def _split_period(query: ReportQuery, days: Sequence[date]) -> list[CountingInterval]:
    """Return the part of the period that precedes `days`, if any, and then the part in each day."""
    if not days:
        return []
    series_start = get_day_start(days[0], query.zone)
    start = max(series_start, query.start or series_start)
    intervals = [] if start == query.start else [CountingInterval(None, query.start, start)]
    for day in days:
        day_end = get_day_start(day + timedelta(1), query.zone)
        intervals.append(CountingInterval(day, start, min(day_end, query.end or day_end)))
        start = day_end
    return intervals
