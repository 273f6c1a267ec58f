import asyncio
import itertools
import random
from datetime import UTC, datetime, timedelta

from sortline.core.access import ANONYMOUS, Principal, Scope, is_within_site
from sortline.schemas.inspections import InspectionQuery
from tests.inspections.support import open_service, record_items

SITES = [None, "a", "a/1", "a/1/x", "a/10", "a b", "a0", "a%", "A", "长宁区/站9", "长宁区/站90"]
LOADS = [("fruit",), ("button-cell",), ("drink-can",), ()]
READER_SCOPES = frozenset({Scope.READ})
PRINCIPALS = [
    ANONYMOUS,
    Principal("east", READER_SCOPES, own_records_only=True),
    Principal("west", READER_SCOPES, ("a/1", "a", "长宁区/站9")),
    Principal("west", READER_SCOPES, ("a/1",), own_records_only=True),
    Principal("west", READER_SCOPES, ()),
]
START = datetime(2026, 5, 1, tzinfo=UTC)


async def record_random_inspections(service, generator):
    return [
        (
            await record_items(
                service,
                *generator.choice(LOADS),
                principal=Principal(generator.choice(["east", "west"]), frozenset(Scope)),
                site=generator.choice(SITES),
                bin=generator.choice(["kitchen", "kitchen", "hazardous", None]),
                # Few distinct times, so that page boundaries fall between equal ones.
                taken_at=(START + timedelta(hours=12 * generator.randrange(8))).isoformat(),
            )
        ).inspection
        for _ in range(80)
    ]


def is_match(inspection, query, principal):
    has_hazard = any(item.category == "hazardous" for item in inspection.items)
    is_hazardous_bin = bool(inspection.audit) and inspection.audit.bin == "hazardous"
    return (
        principal.can_access_record(inspection.site, inspection.created_by)
        and (not query.site or is_within_site(inspection.site, query.site))
        and query.verdict in (None, inspection.verdict)
        and query.hazardous in (None, has_hazard and not is_hazardous_bin)
        and (not query.start or query.start <= inspection.taken_at)
        and (not query.end or inspection.taken_at < query.end)
    )


async def list_all_ids(service, query, principal):
    page = await service.list_inspections(query, principal)
    ids = [inspection.id for inspection in page.inspections]
    if not page.next_cursor:
        return ids
    assert len(ids) == query.limit
    next_query = query.model_copy(update={"cursor": page.next_cursor})
    return ids + await list_all_ids(service, next_query, principal)


def test_pages_equal_reference_filter_for_generated_queries(database_url, tmp_path):
    generator = random.Random(0)

    async def run_scenario():
        async with open_service(database_url, tmp_path) as service:
            inspections = await record_random_inspections(service, generator)
            inspections.sort(key=lambda record: (record.taken_at, record.id), reverse=True)
            for principal, site in itertools.product(
                PRINCIPALS, [None, "a", "a/1", "a%", "长宁区"]
            ):
                for is_filtered in False, True, True, True:
                    filters = {
                        "verdict": generator.choice([None, "pass", "fail", "review"]),
                        "hazardous": generator.choice([None, None, False, True]),
                        "since": generator.choice([None, "2026-05-02"]),
                        "until": generator.choice([None, "2026-05-04", "2026-05-04T08:00"]),
                        "timezone": generator.choice(["UTC", "Asia/Shanghai"]),
                    }
                    limit = generator.choice([2, 5, 50])
                    query = InspectionQuery(
                        site=site, limit=limit, **(filters if is_filtered else {})
                    )
                    expected = [row.id for row in inspections if is_match(row, query, principal)]
                    assert await list_all_ids(service, query, principal) == expected, query
                visible_sites = {
                    row.site for row in inspections if is_match(row, InspectionQuery(), principal)
                }
                assert await service.list_sites(principal) == sorted(visible_sites - {None})

    asyncio.run(run_scenario())
