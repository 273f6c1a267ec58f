import re

from playwright.sync_api import expect

from sortline.artifacts.store import ModelStore
from tests.console.support import CHINESE_PHONE, assert_no_horizontal_overflow
from tests.support import start_server


def test_model_list_shows_status_and_cards(open_page):
    page = open_page("/#models", **CHINESE_PHONE)
    entry = page.locator("li.card", has_text="cotton-moisture")
    expect(entry).to_contain_text(re.compile("未标定.*demo模拟数据"))
    assert_no_horizontal_overflow(page)
    entry.get_by_role("button", name="模型卡").tap()
    expect(page.locator("dialog")).to_contain_text("simulated data")
    expect(page.locator("dialog table").first).to_contain_text("meter")


def test_model_list_shows_a_canary_and_follows_a_promotion(open_page, proxy, colour_store):
    arguments = f"--store={colour_store}", "--model=colours", "--canary=colours=2:0.25"
    with start_server(*arguments) as proxy.upstream:
        page = open_page("/#models", key_name=None, host="127.0.0.1", service_workers="block")
        badges = page.locator("li.card", has_text="colours").locator(".tight .badge")
        expect(badges).to_contain_text(["1 (default)", "2 (on trial, 25% of requests)"])
        ModelStore(str(colour_store)).set_default("colours", "2")
        expect(badges).to_contain_text(["1", "2 (default)"])
