import asyncio
import random
from datetime import UTC, datetime
from itertools import product

from sortline.core.access import ANONYMOUS, Principal, Scope, is_within_site
from sortline.database.events import EventRepository
from sortline.events.service import EventService
from sortline.schemas.events import EventQuery, EventUpdate
from tests.events.support import create_closing, create_opening, get_time, list_events

SITES = "east", "east/1", "east/10", "east0", "长宁区/站9", None


async def test_open_event_stores_one_event_for_each_incident(service):
    repository, openings = EventRepository(service.database), [create_opening(i) for i in range(6)]
    results = await asyncio.gather(*map(repository.open_event, openings))
    assert sum(results) == 1
    assert not await repository.open_event(openings[results.index(True)])
    assert not await repository.open_event(create_opening(9, site="moved"))

    assert await repository.close_event(create_closing(20))
    assert not await repository.close_event(create_closing(25))
    assert not await repository.open_event(create_opening(15))
    assert await repository.open_event(create_opening(30))
    events = await list_events(service)
    assert [event.ended_at for event in events] == [None, get_time(20)]


async def test_late_replay_stores_earlier_incident_and_leaves_newer_event_open(service):
    repository = EventRepository(service.database)
    await repository.open_event(create_opening(100))
    assert await repository.open_event(create_opening(0), ended_at=get_time(50))
    assert not await repository.close_event(create_closing(50))
    assert [event.state for event in await list_events(service)] == ["open", "closed"]


async def test_event_in_the_future_does_not_block_opening_after_clock_correction(service):
    repository, future = EventRepository(service.database), datetime(2200, 1, 1, tzinfo=UTC)
    await repository.open_event(create_opening(started_at=future), ended_at=future)
    assert await repository.open_event(create_opening())


async def test_pages_equal_filtered_sort_of_all_events(service):
    repository, events = EventRepository(service.database), EventService(service)
    generator, expected_events = random.Random(0), []
    for index in range(30):
        opening = create_opening(
            generator.randrange(8),
            camera=generator.choice("ab"),
            rule_key=str(index),
            site=generator.choice(SITES),
            type=generator.choice(["dumping", "camera_offline"]),
        )
        await repository.open_event(opening, ended_at=generator.choice([None, get_time(9)]))
        flags = {name: generator.random() < 0.3 for name in ("acknowledged", "false_alarm")}
        expected_events.append(
            await events.update_event(opening.id, EventUpdate(**flags), ANONYMOUS)
        )
    expected_events.sort(key=lambda event: (event.started_at, event.id), reverse=True)

    equalities = [{}, {"state": "open"}, {"camera": "a", "type": "dumping"}]
    equalities += [{"acknowledged": False, "false_alarm": False}, {"false_alarm": True}]
    scopes = [(None, None, 0, 9), ("east", None, 2, 6), (None, ("east/1", "长宁区"), 0, 9)]
    for filters, (site, key_sites, start, end) in product(equalities, scopes):
        principal = Principal("key", frozenset(Scope), key_sites)
        period = {"since": get_time(start).isoformat(), "until": get_time(end).isoformat()}
        actual_events, cursor = [], None
        while True:
            query = EventQuery(site=site, limit=4, cursor=cursor, **period, **filters)
            page = await events.list_events(query, principal)
            actual_events, cursor = actual_events + page.events, page.next_cursor
            if not cursor:
                break
        assert actual_events == [
            event
            for event in expected_events
            if all(getattr(event, name) == value for name, value in filters.items())
            and (not site or is_within_site(event.site, site))
            and principal.can_access_site(event.site)
            and get_time(start) <= event.started_at < get_time(end)
        ], (filters, site, key_sites)
