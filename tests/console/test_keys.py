"""Entering, replacing and clearing the API key, and the pages that its scopes allow."""

from playwright.sync_api import expect

from tests.console.support import enter_key, get_key


def test_navigation_lists_only_pages_that_the_scopes_allow(open_page):
    page = open_page("/#dashboard", key_name=None)
    for key_name, expected_pages in [
        ("inspector", "Inspect, Look up, Measure, Models"),
        ("viewer", "History, Dashboard, Events, Cameras, Look up, Models"),
        ("contractor", "Inspect, History, Dashboard, Events, Cameras, Look up, Measure, Models"),
    ]:
        enter_key(page, get_key(key_name))
        expect(page.locator("nav a")).to_have_text(expected_pages.split(", "))
        expect(page.locator("h1")).to_have_text(
            "Dashboard" if key_name != "inspector" else "Inspect"
        )
        page.locator(".key-button").click()


def test_invalid_key_does_not_replace_the_valid_one(open_page):
    page = open_page()
    page.locator(".key-button").click()
    enter_key(page, "mistyped")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Look up").click()
    expect(page.locator("li.card").first).to_be_visible()
    expect(page.locator(".key-button")).to_have_text("supervisor")


def test_cleared_key_is_invalid_in_every_tab(open_page):
    page = open_page()
    other_tab, inactive_tab = page.context.new_page(), page.context.new_page()
    console_url = page.url
    for tab in other_tab, inactive_tab:
        tab.goto(console_url)
        enter_key(tab, get_key("supervisor"))
        expect(tab.locator(".key-button")).to_be_visible()
    inactive_tab.goto(f"{console_url}console/icon.svg")  # receives no `storage` event

    page.locator(".key-button").click()
    page.get_by_role("button", name="Sign out").click()
    inactive_tab.goto(console_url)
    for tab in page, other_tab, inactive_tab:
        expect(tab.get_by_label("This server needs a key")).to_be_visible()
        expect(tab.locator("nav a")).to_have_count(0)
