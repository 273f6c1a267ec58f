"""The event list and dialog, the ranking's event columns, and webhook deliveries."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.console.support import (
    CHINESE_PHONE,
    assert_no_horizontal_overflow,
    get_headers,
    trigger_poll,
)
from tests.events.support import (
    BAG,
    create_closing,
    create_opening,
    describe_camera,
    get_time,
    start_receiver,
)
from tests.inspections.support import IMAGE_SIZE

MARKUP_NOTE = "<img src=x> checked"


def store_event(watcher, start_seconds, duration_seconds=None, **fields):
    """Store an event, which is open without `duration_seconds`, and return its ID."""
    opening = create_opening(start_seconds, **fields)
    watcher.write_transition(
        opening, duration_seconds and get_time(start_seconds + duration_seconds)
    )
    return opening.id


def get_event(server, event_id):
    return server.get(f"/v1/events/{event_id}", headers=get_headers("viewer")).json()


def test_live_update_keeps_the_scroll_position_dialog_and_note(open_page, watcher, server, proxy):
    source = {"camera": "live", "site": "Live/<b>1"}
    watcher.watch_cameras([describe_camera("live", site=source["site"])])
    event_id = store_event(watcher, 0, rule_key="overflow", type="overflow", **source)
    for index in range(25):
        store_event(watcher, 100 + 10 * index, 5, **source)
    page = open_page("/#events?site=Live", viewport={"width": 360, "height": 740})
    open_tiles, closed_tiles = page.locator(".open-events li"), page.locator(".closed-events li")
    expect(open_tiles).to_have_text([re.compile("OverflowOpen<b>1 · live")])  # though the oldest
    expect(closed_tiles).to_have_count(24)

    last_tile = page.locator(f"[data-key='{closed_tiles.last.get_attribute('data-key')}']")
    last_tile.scroll_into_view_if_needed()
    expected_top = last_tile.bounding_box()["y"]
    store_event(watcher, 1000, 5, **source)
    store_event(watcher, 2000, **source)
    trigger_poll(page)
    expect(open_tiles).to_have_count(2)
    assert last_tile.bounding_box()["y"] == pytest.approx(expected_top, abs=1)
    page.get_by_role("button", name="Show more").click()
    expect(closed_tiles).to_have_count(26)

    open_tiles.last.click()
    expect(page.locator("dialog .box-label")).to_have_text("bag 90%")
    image, box = (page.locator(f"dialog {name}").bounding_box() for name in ("img", ".box"))
    scale = IMAGE_SIZE[0] / image["width"]
    actual_corner = [scale * (box[axis] - image[axis]) for axis in "xy"]
    assert actual_corner == pytest.approx(BAG["box"][:2], abs=1)
    page.locator("[name=note]").fill(MARKUP_NOTE)
    watcher.write_transition(create_closing(5400, "live", "overflow"))
    trigger_poll(page)
    expect(page.locator("dialog dl")).to_contain_text("1.5 hrs")
    expect(page.locator("[name=note]")).to_be_focused()
    page.get_by_role("button", name="Acknowledge", exact=True).dblclick()
    expect(page.locator("dialog dl")).to_contain_text(MARKUP_NOTE)
    page.get_by_role("button", name="False alarm", exact=True).click()
    expect(page.locator("dialog .badge")).to_have_text(["Ended", "False alarm"])
    event = get_event(server, event_id)
    assert (event["acknowledgement"]["note"], event["false_alarm"]) == (MARKUP_NOTE, True)
    page.keyboard.press("Escape")
    page.get_by_role("radio", name="False").check()
    expect(page.locator(".image-tile h3")).to_have_text(["Overflow"])

    proxy.upstream = None
    trigger_poll(page)
    expect(page.get_by_role("alert")).to_contain_text("has not been updated since")
    expect(closed_tiles).to_have_count(1)
    proxy.upstream = server
    trigger_poll(page)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_ranking_counts_events_and_links_to_a_read_only_list(open_page, watcher):
    store_event(watcher, 0, 7200, camera="rank-a", site="Rank/a")
    store_event(watcher, 0, 60, camera="rank-b", site="Rank/b")
    item_box = BAG | {"label": "drink-can"}
    audit = {"type": "contamination", "purity": 0.5, "reasons": ["low_purity"], "boxes": [item_box]}
    store_event(watcher, 100, 120, camera="rank-b", site="Rank/b", **audit)
    page = open_page("/#dashboard?site=Rank&from=2026-05-01", key_name="viewer", **CHINESE_PHONE)
    expect(page.locator(".total b")).to_have_text(["3", "2.1小时"])
    expect(page.locator(".ranking td:nth-child(2) a")).to_have_text(["b", "a"])
    expect(page.locator(".ranking [data-label]")).to_have_text(["2", "3分钟", "1", "2小时"])
    assert page.locator(".ranking .scrollable").evaluate("e => e.scrollWidth <= e.clientWidth")

    page.locator(".ranking [data-label] a").first.tap()
    expect(page.locator(".image-tile h3")).to_have_text(["混投", "落地垃圾"])
    page.locator("[name=type]").select_option("contamination")
    expect(page.locator(".image-tile")).to_have_count(1)
    assert_no_horizontal_overflow(page)
    page.locator(".image-tile").tap()
    expect(page.locator("dialog .box-label")).to_have_text("易拉罐 90%")
    expect(page.locator("dialog dl")).to_contain_text("纯净度 50%")
    expect(page.locator("dialog button")).to_have_count(2)  # close and zoom


def test_failed_delivery_reaches_the_receiver_when_sent_again(open_page, watcher, monkeypatch):
    monkeypatch.setattr("sortline.database.outbox.RETRY_PERIOD", timedelta())
    with start_receiver() as receiver:
        receiver.status = 500
        watcher.watch_cameras([describe_camera("hook")], [receiver.entry])
        event_id = store_event(watcher, 0, camera="hook")
        page = open_page("/#webhooks")
        expect(page.locator(".delivery")).to_have_text([re.compile("Attempts: 1HTTP 500")])
        receiver.status = 200
        page.get_by_role("button", name="Send again").click()
        expect(page.locator(".empty-state")).to_have_text("No failed deliveries")
        page.get_by_role("radio", name="Delivered").check()
        page.get_by_role("link", name="An event opened").click()
        assert receiver.list_accepted() == [("event.opened", event_id)]

    expect(page.locator("dialog dl")).to_contain_text(event_id)
    page.get_by_role("button", name="Delete the record").click()
    page.locator("dialog form").get_by_role("button").click()
    expect(page.locator("dialog")).to_have_count(0)
    expect(page.locator(f"[data-key='{event_id}']")).to_have_count(0)
