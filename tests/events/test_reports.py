import io
from datetime import UTC, datetime, timedelta

import openpyxl

from sortline.core.access import ANONYMOUS, Principal, Scope
from sortline.database.cameras import CameraRepository
from sortline.database.events import EventRepository
from sortline.events.service import EventService
from sortline.inspections.reports import create_site_report
from sortline.results.ranking_page import render_ranking_page
from sortline.results.ranking_workbook import render_workbook
from sortline.schemas.events import EventUpdate
from sortline.schemas.reports import ReportQuery
from tests.events.support import create_opening, describe_camera, get_time
from tests.inspections.support import record_items

DAY_SECONDS = 86400


async def test_ranking_counts_events_and_open_time_without_false_alarms(service):
    repository = EventRepository(service.database)
    intervals = [("east/1", 0, 600), ("east/1", DAY_SECONDS, 60), ("east/2", 0, 90)]
    intervals += [("west/1", DAY_SECONDS - 1, 26 * 3600), ("east/2", 900, 5000)]
    for site, start, duration in intervals:
        opening = create_opening(start, camera=site, site=site)
        await repository.open_event(opening, ended_at=get_time(start + duration))
    await EventService(service).update_event(opening.id, EventUpdate(false_alarm=True), ANONYMOUS)
    for site in "east/1", "east/2":
        await record_items(service, "bread", site=site, taken_at=get_time(0).isoformat())
    cameras = [describe_camera(site="west/2")]
    await CameraRepository(service.database).register_cameras(cameras, "origin", None)

    report = await create_site_report(service, ReportQuery(), ANONYMOUS)
    assert [
        (row.site, row.rank, row.event_rank, row.events, row.open_seconds) for row in report.sites
    ] == [
        ("east/2", 1, 2, 1, 90),
        ("east/1", 2, 3, 2, 660),
        ("west/2", None, 1, 0, 0),
        ("west/1", None, 4, 1, 26 * 3600),
    ]
    assert [(row.site, row.events) for row in report.subtotals] == [("east", 3), ("west", 1)]
    assert ([day.events for day in report.days], report.other_days) == ([3, 1], None)
    sheet = openpyxl.load_workbook(io.BytesIO(render_workbook(report, "en"))).active
    assert (1, timedelta(hours=26), 4) in [row[-3:] for row in sheet.values]
    assert ">26:00<" in render_ranking_page(report, [], "zh")

    query = ReportQuery(since="2026-05-02", until="2026-05-03")
    report = await create_site_report(service, query, ANONYMOUS)
    assert [(row.site, row.open_seconds) for row in report.sites] == [("east/1", 60)]
    for key_options, expected_count in ({"sites": ("west",)}, 1), ({"own_records_only": True}, 0):
        principal = Principal("key", frozenset(Scope), **key_options)
        report = await create_site_report(service, ReportQuery(), principal)
        assert report.totals.events == expected_count


async def test_open_event_counts_until_now(service):
    started_at = datetime.now(UTC) - timedelta(hours=1)
    await EventRepository(service.database).open_event(create_opening(started_at=started_at))
    report = await create_site_report(service, ReportQuery(), ANONYMOUS)
    assert 3599 <= report.totals.open_seconds <= (datetime.now(UTC) - started_at).seconds + 1
