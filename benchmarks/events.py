"""Measures pages, the ranking and a watcher's queries over a year of simulated events.

Usage: python -m benchmarks.events DATABASE_URL
"""

import asyncio
import itertools
import os
import statistics
import tempfile
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import typer
from sqlalchemy import insert, select, text

from benchmarks.inspection_data import DURATION, SITES, START
from benchmarks.machine import describe_machine
from sortline.core.access import ANONYMOUS, Principal, Scope
from sortline.database.cursors import PagePosition, format_cursor
from sortline.database.engine import Database
from sortline.database.events import EventRepository
from sortline.database.models import EventRow, EventSourceRow
from sortline.events.service import EventService
from sortline.inspections.locations import StorageLocations
from sortline.inspections.reports import create_site_report
from sortline.inspections.service import InspectionService
from sortline.schemas.events import Event, EventQuery
from sortline.schemas.reports import ReportQuery
from sortline.schemas.transitions import EventOpening

MONTH = {"since": "2025-06-01", "until": "2025-07-01", "timezone": "Asia/Shanghai"}
EVENT_TYPES = "overflow", "dumping", "camera_offline"
STREET_PRINCIPAL = Principal("office", frozenset(Scope), ("长宁区/街道0", "长宁区/街道9"))
ROUND_COUNT = 3
EVENT = Event(
    id="0" * 32,
    type="dumping",
    camera="camera-0",
    site=SITES[0],
    state="closed",
    started_at=START,
    opened_at=START,
    ended_at=START,
    image_url=None,
    boxes=[{"box": (100, 200, 300, 400), "label": "bag", "score": 0.9}],
)
TIME_EXPRESSIONS = {
    "sqlite": "datetime({}, 'unixepoch') || '.000000'",
    "postgresql": "to_timestamp({})",
}
# Every event is closed. Of the `outcome` values, 4 is untouched, 5 false and 6 acknowledged.
INSERT_EVENTS = """
WITH RECURSIVE numbers(n) AS (
    SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {event_count}
)
INSERT INTO events (id, source_id, camera, rule_key, site, outcome, created_at, started_at,
    ended_at, open_seconds, document, context)
SELECT '0000000000000000' || (1000000000000000 + n), id, camera, type, site,
    CASE WHEN n % 53 = 0 THEN 5 WHEN n % 7 = 0 THEN 4 ELSE 6 END,
    {time}, {time}, {time}, n % 3600, '{document}', '{{}}'
FROM numbers CROSS JOIN event_sources WHERE id = 1 + n % {source_count}
"""


def main(
    database_url: Annotated[str, typer.Argument(help="An empty database, or an earlier run's.")],
    events: Annotated[int, typer.Option(min=1, help="Number of simulated events.")] = 1_000_000,
) -> None:
    """Print the median and the maximum, over the queries of each kind, of the best latency."""
    print(describe_machine())
    with tempfile.TemporaryDirectory() as directory:
        asyncio.run(measure_queries(StorageLocations(database_url, directory), events))


async def load_events(database: Database, event_count: int) -> None:
    """Insert `event_count` events from one camera at each site, unless an earlier run has."""
    sources = [
        {"camera": f"camera-{index}", "site": site, "type": event_type, "revision": 1}
        for (index, site), event_type in itertools.product(enumerate(SITES), EVENT_TYPES)
    ]
    await database.migrate_schema()
    async with database.engine.begin() as connection:  # `begin_write` would time out
        if await connection.scalar(select(EventRow.id).limit(1)):
            return
        await connection.execute(insert(EventSourceRow), sources)
        seconds = f"{START.timestamp():.0f} + n * {DURATION.total_seconds():.0f} / {event_count}"
        await connection.exec_driver_sql(
            INSERT_EVENTS.format(
                event_count=event_count,
                source_count=len(sources),
                time=TIME_EXPRESSIONS[connection.dialect.name].format(seconds),
                document=EVENT.model_dump_json(exclude={"image_url"}),
            )
        )
        if connection.dialect.name == "postgresql":
            await connection.execute(text("COMMIT"))
            await connection.execute(text("VACUUM ANALYZE"))  # as autovacuum does


def generate_queries() -> Iterator[EventQuery]:
    """Yield combinations of filters, for the first page and for a deep one."""
    deep_cursor = format_cursor(PagePosition(START + DURATION * 0.45, "0" * 32))
    for source, status, position in itertools.product(
        [{}, {"site": "长宁区"}, {"site": SITES[0]}, {"camera": "camera-0"}, {"type": "dumping"}],
        [{}, {"state": "open"}, {"false_alarm": True}, {"acknowledged": False}],
        [{}, MONTH, {"cursor": deep_cursor}],
    ):
        yield EventQuery.model_validate(source | status | position)


async def measure_queries(locations: StorageLocations, event_count: int) -> None:
    """Load the events, and print the latency of each kind of query."""
    storage = InspectionService(locations, get_rule_set=NotImplemented)  # only reviews use it
    service, repository = EventService(storage), EventRepository(storage.database)

    async def store_event() -> None:
        now = datetime.now(UTC)
        observation = EVENT.model_copy(update={"started_at": now, "opened_at": now})
        opening = EventOpening(
            id=uuid.uuid7().hex,
            rule_key="dumping",
            observation=observation.model_dump(exclude={"id", "state", "ended_at", "image_url"}),
        )
        await repository.open_event(opening, ended_at=now)

    try:
        await load_events(storage.database, event_count)
        for name, principal in {"every site": ANONYMOUS, "two streets": STREET_PRINCIPAL}.items():
            pages = [partial(service.list_events, query, principal) for query in generate_queries()]
            await print_latency(f"pages, {name}", pages)
            await print_latency(f"revision, {name}", [partial(service.get_revision, principal)])
            report = partial(create_site_report, storage, ReportQuery(**MONTH), principal)
            await print_latency(f"a month's ranking, {name}", [report])
        await print_latency("a camera's history", [partial(repository.load_history, "camera-0")])
        await print_latency("storing an event", [store_event])
    finally:
        await storage.close()


async def print_latency(name: str, queries: Sequence[Callable[[], Awaitable[object]]]) -> None:
    """Run each of `queries` `ROUND_COUNT` times, and summarize their best latencies."""

    async def measure_milliseconds(run_query: Callable[[], Awaitable[object]]) -> float:
        start_time = time.perf_counter()
        await run_query()
        return 1000 * (time.perf_counter() - start_time)

    latencies = [
        min([await measure_milliseconds(query) for _ in range(ROUND_COUNT)]) for query in queries
    ]
    summary = f"median {statistics.median(latencies):.0f} ms, max {max(latencies):.0f} ms"
    print(f"{name}: {summary} (load average {os.getloadavg()[0]:.1f})", flush=True)


if __name__ == "__main__":
    typer.run(main)
