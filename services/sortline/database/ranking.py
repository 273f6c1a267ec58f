"""The queries behind a ranking."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import cached_property

from sqlalchemy import (
    ColumnElement,
    Executable,
    Row,
    Select,
    and_,
    bindparam,
    case,
    extract,
    func,
    select,
    true,
    union_all,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from sortline.core.access import Principal
from sortline.database.conditions import (
    build_access_condition,
    build_camera_condition,
    build_site_condition,
)
from sortline.database.engine import Database
from sortline.database.inspections import parse_inspection
from sortline.database.models import (
    EVENT_OUTCOMES,
    OUTCOMES,
    CameraRow,
    EventRow,
    EventSourceRow,
    InspectionRow,
)
from sortline.database.page_query import build_sites_query
from sortline.schemas.inspections import Inspection

REPORT_INDEX_HINT = "INDEXED BY ix_events_report"
MIN_TIME, MAX_TIME = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
FAILED_OUTCOMES = [index for index, (verdict, _) in enumerate(OUTCOMES) if verdict == "fail"]
COUNTED_EVENT_OUTCOMES = [
    index for index, outcome in enumerate(EVENT_OUTCOMES) if not outcome.false_alarm
]


@asynccontextmanager
async def open_ranking_queries(
    database: Database, principal: Principal, site: str | None
) -> AsyncGenerator[RankingQueries]:
    """Yield the queries on one connection, which has one timeout for all of them."""
    async with database.begin_read() as connection:
        if connection.dialect.name == "postgresql":
            # A generic plan underestimates the rows below a site, and sorts instead of hashing.
            await connection.exec_driver_sql("SET LOCAL plan_cache_mode = force_custom_plan")
        yield RankingQueries(connection, principal, site)


class RankingQueries:
    """Queries on the records that `principal` can read, at or below `site` if it is given.

    Each method takes a range of `taken_at` or `started_at`. `start` is inclusive, `end` is
    exclusive, and None is unbounded.
    """

    def __init__(self, connection: AsyncConnection, principal: Principal, site: str | None) -> None:
        self._connection, self._principal, self._site = connection, principal, site

    async def count_outcomes(
        self, start: datetime | None, end: datetime | None
    ) -> Sequence[Row[str | None, int, int]]:
        """Return each site, index into `OUTCOMES` and number of inspections, if that is not 0."""
        bounds = {"start": start or MIN_TIME, "end": end or MAX_TIME}
        return (await self._connection.execute(self._count_query, bounds)).all()

    async def count_events(
        self, start: datetime | None, end: datetime | None
    ) -> list[tuple[str | None, int, int]]:
        """Return each site, its number of events if that is not 0, and their open seconds."""
        bounds = {"start": start or MIN_TIME, "end": end or MAX_TIME}
        rows = await self._connection.execute(self._event_count_query, bounds)
        return [(site or None, int(count), int(seconds)) for site, count, seconds in rows]

    async def list_camera_sites(self, end: datetime | None) -> list[str]:
        """Return the sites of the current cameras that were added before `end`."""
        query = select(CameraRow.site).where(
            build_camera_condition(self._principal, CameraRow, self._site),
            CameraRow.created_at < (end or MAX_TIME),
        )
        return list(filter(None, await self._connection.scalars(query)))

    async def has_event_sources(self) -> bool:
        """Return whether any event is accessible, in any period."""
        return await self._connection.scalar(self._select_sources().limit(1)) is not None

    async def find_time_range(
        self, start: datetime | None, end: datetime | None
    ) -> tuple[datetime, datetime] | None:
        """Return the times of the earliest and the latest record, or None if there is none."""
        queries = [select(InspectionRow.taken_at).where(self._build_condition(start, end))]
        if await self.has_event_sources():
            queries.append(
                select(EventRow.started_at)
                .where(EventRow.source_id.in_(self._select_sources()))
                .where(*_build_event_conditions(start or MIN_TIME, end or MAX_TIME))
                .with_hint(EventRow, REPORT_INDEX_HINT, "sqlite")
            )
        times = [
            time
            for query in queries
            for order in (query.selected_columns[0].asc(), query.selected_columns[0].desc())
            if (time := await self._connection.scalar(query.order_by(order).limit(1)))
        ]
        return (min(times), max(times)) if times else None

    async def list_worst_inspections(
        self, start: datetime | None, end: datetime | None, limit: int
    ) -> list[Inspection]:
        """Return up to `limit` failed inspections, by ascending purity and then newest first."""
        order = InspectionRow.purity.nulls_last(), InspectionRow.taken_at.desc(), InspectionRow.id
        # The documents are read after the sort, which then compares only small rows.
        worst_ids = (
            select(InspectionRow.id)
            .where(InspectionRow.outcome.in_(FAILED_OUTCOMES), self._build_condition(start, end))
            .order_by(*order)
            .limit(limit)
        )
        query = select(InspectionRow.document, InspectionRow.image_path)
        query = query.where(InspectionRow.id.in_(worst_ids)).order_by(*order)
        return [parse_inspection(*row) for row in await self._connection.execute(query)]

    @cached_property
    def _count_query(self) -> Executable:
        """The statement of `count_outcomes`, which is executed once for each day."""
        site, outcome, taken_at = InspectionRow.site, InspectionRow.outcome, InspectionRow.taken_at
        query = (
            select(site, outcome, func.count())
            .where(taken_at >= bindparam("start"), taken_at < bindparam("end"))
            .where(self._build_condition(None, None))
            .group_by(site, outcome)
        )
        if self._connection.dialect.name != "sqlite":
            return query
        # SQLite has no hash aggregation, and would sort the records. These redundant conditions
        # make it count one index range for each group instead.
        query = query.where(outcome.in_(range(len(OUTCOMES))))
        sites = build_sites_query(self._principal)
        if self._site:
            sites = sites.where(build_site_condition(sites.selected_columns, self._site))
        return union_all(query.where(site.in_(sites)), query.where(site.is_(None)))

    @cached_property
    def _event_count_query(self) -> Executable:
        """The statement of `count_events`, which is executed once for each day."""
        age = int(datetime.now(UTC).timestamp()) - extract("epoch", EventRow.started_at)
        open_seconds = func.coalesce(EventRow.open_seconds, case((age > 0, age), else_=0))
        counts = (
            select(
                EventRow.source_id,
                func.count().label("event_count"),
                func.sum(open_seconds).label("open_seconds"),
            )
            .where(*_build_event_conditions(bindparam("start"), bindparam("end")))
            .with_hint(EventRow, REPORT_INDEX_HINT, "sqlite")
            .group_by(EventRow.source_id)
            .subquery()
        )
        totals = func.sum(counts.c.event_count), func.sum(counts.c.open_seconds)
        query = self._select_sources().with_only_columns(EventSourceRow.site, *totals)
        query = query.join_from(counts, EventSourceRow, counts.c.source_id == EventSourceRow.id)
        return query.group_by(EventSourceRow.site)

    def _select_sources(self) -> Select[int]:
        is_selected = build_camera_condition(self._principal, EventSourceRow, self._site)
        return select(EventSourceRow.id).where(is_selected)

    def _build_condition(self, start: datetime | None, end: datetime | None) -> ColumnElement[bool]:
        return and_(
            build_access_condition(self._principal, InspectionRow),
            build_site_condition(InspectionRow, self._site) if self._site else true(),
            InspectionRow.taken_at >= start if start else true(),
            InspectionRow.taken_at < end if end else true(),
        )


def _build_event_conditions(start: object, end: object) -> list[ColumnElement[bool]]:
    is_counted = EventRow.outcome.in_(COUNTED_EVENT_OUTCOMES)
    return [is_counted, EventRow.started_at >= start, EventRow.started_at < end]
