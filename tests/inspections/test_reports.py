import itertools
import random
import shutil
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import event

from sortline.core.access import ANONYMOUS, Principal, Scope
from sortline.inspections import reports
from sortline.inspections.reports import create_site_report, load_worst_evidence
from sortline.results.ranking_page import render_ranking_page
from sortline.schemas.inspections import ReviewRequest
from sortline.schemas.reports import ReportQuery
from tests.inspections.support import assert_error, load_rule_set, record_items

SITES = [None, "a", "a/1", "a/1/x", "a/1/y", "a/10/x", "a0/1", "a%/1", "A/1", "长宁区/新华街道/站9"]
LOADS = [("fruit",), ("fruit",), ("button-cell",), ("fruit", "drink-can"), ()]
READ_SCOPES = frozenset({Scope.READ})
PRINCIPALS = [
    ANONYMOUS,
    Principal("east", READ_SCOPES, own_records_only=True),
    Principal("west", READ_SCOPES, ("a/1", "长宁区")),
    Principal("west", READ_SCOPES, ("a", "a/1"), own_records_only=True),
    Principal("west", READ_SCOPES, ()),
]
# Each of these zones except the last two changes its offset within 2 days of one of `EPOCHS`.
TIME_ZONES = ["America/Santiago", "Australia/Lord_Howe", "America/Havana", "Asia/Kathmandu", "UTC"]
EPOCHS = [datetime(2026, 4, 3, tzinfo=UTC), datetime(2026, 3, 6, tzinfo=UTC)]


async def create_report(service, principal=ANONYMOUS, **parameters):
    return await create_site_report(service, ReportQuery(**parameters), principal)


async def load_cards(service, principal=ANONYMOUS, **parameters):
    query = ReportQuery(**parameters)
    return await load_worst_evidence(service, query, principal, load_rule_set().cities)


async def record_random_inspection(service, generator):
    taken_at = generator.choice(EPOCHS) + timedelta(minutes=15 * generator.randrange(4 * 96))
    inspection, _ = await record_items(
        service,
        *generator.choice(LOADS),
        principal=Principal(generator.choice(["east", "west"]), frozenset(Scope)),
        site=generator.choice(SITES),
        bin=generator.choice(["kitchen", "kitchen", "kitchen", "hazardous", None]),
        taken_at=(taken_at - generator.randrange(2) * timedelta.resolution).isoformat(),
    )
    if inspection.audit and generator.random() < 0.3:
        review = ReviewRequest(verdict=generator.choice(["pass", "fail"]), note="Checked on site.")
        return await service.review_inspection(inspection.id, review, ANONYMOUS)
    return inspection


def is_at_or_below(site, root):
    return f"{site}/".startswith(f"{root}/") and site is not None


def count_naively(inspections):
    verdicts = [inspection.verdict for inspection in inspections]
    audited_count = len(verdicts) - verdicts.count(None)
    return {
        "inspections": len(verdicts),
        "passed": verdicts.count("pass"),
        "failed": verdicts.count("fail"),
        "review": verdicts.count("review"),
        "unaudited": verdicts.count(None),
        "pass_rate": verdicts.count("pass") / audited_count if audited_count else None,
        "hazardous": sum(
            any(item.category == "hazardous" for item in inspection.items)
            and getattr(inspection.audit, "bin", None) != "hazardous"
            for inspection in inspections
        ),
        "events": 0,
        "open_seconds": 0,
    }


def rank_naively(inspections_by_site):
    rows = {site: count_naively(records) for site, records in inspections_by_site.items()}
    rates = {
        site: Fraction(row["passed"], row["passed"] + row["failed"] + row["review"])
        for site, row in rows.items()
        if site and row["pass_rate"] is not None
    }
    for site, row in rows.items():
        rank = 1 + sum(rate > rates[site] for rate in rates.values()) if site in rates else None
        row |= {"site": site, "level": len(site.split("/")) if site else 0, "rank": rank}
        row["event_rank"] = None
    return sorted(rows.values(), key=lambda row: (row["rank"] or 999, not row["site"], row["site"]))


def assert_report_matches(report, inspections, query, principal):
    assert report.totals.model_dump() == count_naively(inspections)
    sites = {record.site for record in inspections}
    expected_sites = {
        site: [record for record in inspections if record.site == site] for site in sites
    }
    assert [row.model_dump() for row in report.sites] == rank_naively(expected_sites)

    expected_subtotals = []
    for level in 1, 2:
        paths = {
            "/".join(site.split("/")[:level]) for site in sites if site and site.count("/") >= level
        }
        expected_subtotals += rank_naively(
            {
                path: [record for record in inspections if is_at_or_below(record.site, path)]
                for path in paths
                if principal.can_access_site(path) and is_at_or_below(path, query.site or path)
            }
        )
    assert [row.model_dump() for row in report.subtotals] == expected_subtotals

    assert sum(day.inspections for day in report.days) == len(inspections)
    for day in report.days:
        records = [
            record
            for record in inspections
            if record.taken_at.astimezone(query.zone).date() == day.date
        ]
        assert day.model_dump(exclude={"date"}) == count_naively(records)


async def test_report_equals_naive_count_for_generated_queries(service):
    generator = random.Random(0)
    all_inspections = [await record_random_inspection(service, generator) for _ in range(120)]
    await service.expire_images(timedelta(0))  # avoids encoding thumbnails
    periods = [
        {"since": "2026-04-03", "until": "2026-04-07"},
        {"since": "2026-03-07T05:30", "until": "2026-03-09T10:15:00+08:00"},
        {"since": "2026-04-04"},
        {"until": "2026-03-09"},
    ]
    nonempty_count = 0
    for principal, site, period in itertools.product(PRINCIPALS, [None, "a", "a/1/x"], periods):
        query = ReportQuery(site=site, timezone=generator.choice(TIME_ZONES), **period)
        inspections = [
            record
            for record in all_inspections
            if principal.can_access_record(record.site, record.created_by)
            and (not site or is_at_or_below(record.site, site))
            and (not query.start or query.start <= record.taken_at)
            and (not query.end or record.taken_at < query.end)
        ]
        report = await create_site_report(service, query, principal)
        assert_report_matches(report, inspections, query, principal)

        failures = [record for record in inspections if record.verdict == "fail"]
        failures.sort(key=lambda record: record.id)
        failures.sort(key=lambda record: record.taken_at, reverse=True)
        failures.sort(key=lambda record: 2 if record.audit.purity is None else record.audit.purity)
        cards = await load_worst_evidence(service, query, principal, load_rule_set().cities)
        assert [card.inspection.id for card in cards] == [record.id for record in failures[:12]]
        nonempty_count += bool(failures)
    assert nonempty_count > 25


@pytest.mark.parametrize(
    ("timezone", "day", "expected_hours"),
    [
        ("America/New_York", "2026-03-08", 23),
        ("America/New_York", "2026-11-01", 25),
        ("America/Santiago", "2026-09-06", 23),  # the day has no 00:00
        ("America/Havana", "2026-11-01", 25),  # the day has 00:00 twice
        ("Pacific/Apia", "2011-12-30", 0),
    ],
)
async def test_day_has_its_local_length_when_offset_changes(service, timezone, day, expected_hours):
    day = date.fromisoformat(day)
    start = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(timezone)).astimezone(UTC)
    end = start + timedelta(hours=expected_hours)
    for taken_at in start - timedelta.resolution, start, end - timedelta.resolution, end:
        await record_items(service, "fruit", taken_at=taken_at.isoformat())
    period = {"since": str(day - timedelta(1)), "until": str(day + timedelta(2))}
    report = await create_report(service, timezone=timezone, **period)
    assert [row.inspections for row in report.days] == ([1, 2, 1] if expected_hours else [2, 0, 2])


@pytest.mark.parametrize("period", [{}, {"since": "1000-01-01", "until": "9000-12-31"}])
async def test_long_period_has_bounded_series_and_complete_totals(service, period):
    assert (await create_report(service, **period)).days == []
    for taken_at in "1999-01-01", "2025-04-30T23:59:59", "2025-05-01", "2026-05-01":
        await record_items(service, "fruit", site="a", taken_at=taken_at)
    report = await create_report(service, **period)
    assert (len(report.days), report.days[0].date) == (366, date(2025, 5, 1))
    assert sum(day.inspections for day in report.days) == report.other_days.inspections == 2
    assert report.totals.inspections == report.sites[0].inspections == 4


async def test_report_follows_item_review_and_deletion(service):
    inspection, _ = await record_items(service, "fruit", "button-cell", site="a")
    totals = (await create_report(service)).totals
    assert (totals.passed, totals.failed, totals.hazardous) == (0, 1, 1)
    review = ReviewRequest(items=[{"id": 1, "item": "fruit"}])
    await service.review_inspection(inspection.id, review, ANONYMOUS)
    totals = (await create_report(service)).totals
    assert (totals.inspections, totals.passed, totals.failed, totals.hazardous) == (1, 1, 0, 0)
    await service.delete_inspection(inspection.id, ANONYMOUS)
    assert (await create_report(service)).sites == []


async def test_report_rejects_missing_scope_and_too_many_sites(service, monkeypatch):
    for operation in create_report, load_cards:
        with assert_error(403, "missing_scope"):
            await operation(service, Principal("east", frozenset({Scope.RECORD})))
    monkeypatch.setattr(reports, "MAX_RANKED_SITES", 1)
    for site in "a", "b":
        await record_items(service, "fruit", site=site)
    with assert_error(422, "invalid_parameter"):
        await create_report(service)
    assert (await create_report(service, site="a")).totals.inspections == 1


async def test_page_escapes_user_text_and_lists_loads_without_evidence(service, tmp_path):
    markup = '"><script>alert(1)</script>{{ 7*7 }}'
    inspection, _ = await record_items(service, "button-cell", site=markup)
    await service.review_inspection(
        inspection.id, ReviewRequest(verdict="fail", note=markup), ANONYMOUS
    )
    report = await create_report(service, site=markup)
    html = render_ranking_page(report, await load_cards(service), "zh")
    assert "<script" not in html and "{{ 7*7 }}" in html
    assert html.count('<img src="data:image/jpeg;base64,') == html.count("<img") == 1

    shutil.rmtree(tmp_path / "evidence")
    html = render_ranking_page(report, await load_cards(service), "en")
    assert "<img" not in html and "The photo cannot be read." in html and inspection.id in html
    await service.expire_images(timedelta(0))
    assert "retention period" in render_ranking_page(report, await load_cards(service), "en")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("principal", PRINCIPALS[:4])
async def test_sqlite_counts_without_sorting_records(service, principal):
    statements = []
    async with service.database.begin_read() as connection:
        event.listen(
            connection.sync_engine,
            "before_cursor_execute",
            lambda *arguments: statements.append(arguments[2:4]),
        )
        await create_report(service, principal, since="2026-05-01", until="2026-05-02", site="a")
        ((statement, parameters),) = [call for call in statements if "FROM inspections" in call[0]]
        plan = await connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters)
    steps = [row.detail for row in plan]
    assert steps and not [step for step in steps if "B-TREE" in step or "SCAN inspections" in step]
