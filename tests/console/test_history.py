"""The history's filters and pagination, and the review of one inspection."""

import re

from playwright.sync_api import expect

from tests.console.support import (
    add_item,
    create_inspection,
    list_inspections,
    select_entry,
)
from tests.images import encode_can_image


def reduce_page_size(route):
    route.continue_(url=re.sub(r"limit=\d+", "limit=1", route.request.url))


def test_filters_use_whole_segments_and_inclusive_local_dates(open_page, server):
    for site, taken_at in [
        ("Filters/1", "2026-03-01T23:59:00+08:00"),
        ("Filters/2", "2026-03-02T00:00:00+08:00"),
        ("Filters/3", "2026-03-03T23:59:00+08:00"),
        ("Filters/4", "2026-03-04T00:00:00+08:00"),
        ("Filters2/5", "2026-03-02T12:00:00+08:00"),
    ]:
        create_inspection(server, site, taken_at=taken_at)
    page = open_page("/#history?site=Filters", key_name="viewer", timezone_id="Asia/Shanghai")
    sites = page.locator(".inspection-card h3")
    expect(page.locator(".inspection-card img")).to_have_count(4)

    page.locator("[name=from]").fill("2026-03-02")
    page.locator("[name=to]").fill("2026-03-03")
    expect(sites).to_have_text(["3", "2"])
    sites.first.click()
    expect(page.locator("dl")).to_contain_text("3 Mar 2026, 23:59")
    expect(page.locator("main button")).to_have_count(1)  # only the zoom: this key cannot review
    page.get_by_role("link", name="Back").click()
    expect(sites).to_have_text(["3", "2"])
    page.get_by_role("radio", name="Pass").check()
    expect(page.locator(".empty-state")).to_be_visible()

    page.route("**/v1/inspections?*", reduce_page_size)
    page.get_by_role("radio", name="All").check()
    expect(sites).to_have_text(["3"])
    page.get_by_role("button", name="Show more").click()
    expect(sites).to_have_text(["3", "2"])


def test_successive_reviews_edit_items_by_id_and_admin_deletes(open_page, server):
    inspection = create_inspection(server, "Reviews", encode_can_image(), bin="recyclable")
    page = open_page(f"/#history/{inspection['id']}")
    expect(page.locator(".frame img")).to_be_visible()
    add_item(page, "button-cell")
    expect(page.locator(".verdict h2")).to_have_text("Fail")
    assert list_inspections(server, "Reviews") == [inspection]  # not saved yet
    page.locator("li[data-index='0']").get_by_role("button", name="Fix").click()
    page.get_by_role("button", name="Remove this box").click()
    page.get_by_role("button", name="Save corrections").click()
    expect(page.locator(".review-log li")).to_have_count(2)

    # After the removal, this item's index differs from its ID.
    page.locator(".item-list li", has_text="Hazardous").get_by_role("button", name="Fix").click()
    select_entry(page, "metal-food-can")
    page.get_by_role("button", name="Pass it").click()
    page.locator("[name=note]").fill("<i>checked</i>")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict.pass")).to_contain_text("<i>checked</i>")
    (reviewed,) = list_inspections(server, "Reviews")
    last_item = reviewed["items"][-1]
    assert (last_item["id"], last_item["item"]) == (len(inspection["items"]), "metal-food-can")
    assert (reviewed["verdict"], reviewed["review"]["created_by"]) == ("pass", "supervisor")

    page.get_by_role("button", name="Delete the record").click()
    page.locator("dialog form").get_by_role("button").click()
    expect(page.locator("h1")).to_have_text("History")
    assert list_inspections(server, "Reviews") == []
