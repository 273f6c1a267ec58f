"""Each saved inspection reaches the server exactly once, or its failure is visible."""

import re

from playwright.sync_api import expect

from tests.console.support import (
    BLACK_IMAGE,
    add_item,
    enter_key,
    get_key,
    list_inspections,
    save_inspection,
    select_bin,
    sort_image,
    upload_image,
)
from tests.images import encode_can_image
from tests.support import wait_until

IS_CONSOLE_CACHED = """async () => {
  const urls = performance.getEntriesByType("resource").map(({name}) => name);
  const fileUrls = [location.href, ...urls.filter((url) => /\\.(js|css)$/.test(url))];
  return (await Promise.all(fileUrls.map((url) => caches.match(url)))).every(Boolean);
}"""


def fill_form(page, site):
    page.locator("[name=site]").fill(site)
    select_bin(page, "recyclable")


def replace_key(page, key_name):
    page.locator(".key-button").click()
    enter_key(page, get_key(key_name))
    expect(page.locator(".key-button")).to_have_text(key_name)


def test_inspection_is_stored_once_when_its_response_is_lost(open_page, proxy, server):
    page = open_page()
    fill_form(page, "Lost response")
    sort_image(page, BLACK_IMAGE)
    proxy.dropped_response_route = "POST", "/v1/inspections"
    page.get_by_role("button", name="Save").dblclick()
    expect(page.locator(".banner")).to_contain_text("not yet uploaded: 1")
    (inspection,) = list_inspections(server, "Lost response")

    proxy.dropped_response_route = None
    page.reload()
    expect(page.locator(".saved-list .badge")).to_have_text(["To review"])
    assert list_inspections(server, "Lost response") == [inspection]


def test_correction_made_offline_is_uploaded_only_under_its_own_key(open_page, proxy, server):
    page = open_page(key_name="inspector")
    fill_form(page, "Offline correction")
    with page.expect_response(re.compile("v1/items")), page.expect_response("**/v1/feedback"):
        sort_image(page, encode_can_image())
    page.route(re.compile("v1/(audit|inspections|items|models)"), lambda route: route.abort())
    add_item(page, "button-cell")
    expect(page.locator(".verdict")).to_contain_text("cannot be updated just now")
    save_inspection(page)

    replace_key(page, "supervisor")
    page.unroute_all()
    page.reload()
    expect(page.locator(".saved-list")).to_contain_text("Saved by inspector")
    assert list_inspections(server, "Offline correction") == []

    replace_key(page, "inspector")
    expect(page.locator(".saved-list .badge")).to_have_text(["Fail"])
    (inspection,) = list_inspections(server, "Offline correction")
    assert (inspection["created_by"], inspection["audit"]["hazardous"]) == ("inspector", True)


def test_rejected_inspection_is_reported_until_it_is_discarded(open_page):
    page = open_page()
    fill_form(page, "Rejected")
    page.context.set_offline(True)
    upload_image(page, BLACK_IMAGE[:20])
    save_inspection(page)
    page.context.set_offline(False)
    page.get_by_role("link", name="Look up").click()
    page.get_by_role("button", name="Not accepted by the server: 1").click()
    expect(page.locator("dialog .error-text")).to_contain_text("That ")

    page.get_by_role("button", name="Discard this record").click()
    page.locator("dialog form").get_by_role("button").click()
    expect(page.locator(".banner")).to_have_count(0)


def test_image_is_retained_when_indexeddb_and_the_network_both_fail(open_page, server):
    page = open_page()
    fill_form(page, "No storage")
    sort_image(page, BLACK_IMAGE)
    page.evaluate("() => { IDBObjectStore.prototype.add = () => { throw new Error('quota'); }; }")
    page.context.set_offline(True)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Not saved")

    page.context.set_offline(False)
    save_inspection(page)
    assert len(list_inspections(server, "No storage")) == 1


def test_console_starts_offline_in_a_secure_context(open_page, proxy, server):
    page = open_page(host="127.0.0.1")
    wait_until(lambda: page.evaluate(IS_CONSOLE_CACHED))
    proxy.upstream = None
    page.reload()
    fill_form(page, "Offline start")
    upload_image(page, BLACK_IMAGE)
    save_inspection(page)
    expect(page.locator(".banner")).to_contain_text("not yet uploaded: 1")

    proxy.upstream = server
    page.reload()
    expect(page.locator(".saved-list .badge")).to_have_text(["To review"])
    assert len(list_inspections(server, "Offline start")) == 1
