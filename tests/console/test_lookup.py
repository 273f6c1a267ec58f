import re

from playwright.sync_api import expect

from tests.console.support import CHINESE_PHONE


def test_lookup_shows_partial_matches_no_bin_advice_and_suggestions(open_page):
    page = open_page("/#items")
    search_input, card = page.locator("[type=search]"), page.locator("li.card")

    search_input.fill("农药塑料瓶")
    expect(card.locator(".badge")).to_have_text(["Hazardous waste", "Partial match"])
    expect(page.locator(".notice")).to_contain_text("No exact match")

    search_input.fill("沙发")
    expect(card.locator(".badge")).to_have_text(["No bin takes it"])
    expect(card).to_contain_text("Book a collection")
    expect(page.locator(".notice")).to_have_count(0)

    search_input.fill("易拉")
    expect(card).to_have_count(0)
    page.get_by_role("button", name="drink can").click()
    expect(search_input).to_have_value("drink can")
    expect(card.locator(".badge")).to_have_text(["Recyclables"])


def test_lookup_follows_the_city_and_clears_its_result_while_loading(open_page):
    page = open_page(**CHINESE_PHONE)
    page.get_by_role("button", name="更多").tap()
    page.locator("dialog").get_by_role("link", name="分类查询").tap()
    page.locator("[type=search]").fill("大骨头")
    expect(page.locator("li.card").first).to_contain_text(re.compile("骨.*厨余垃圾"))
    page.locator("[name=city]").select_option("shanghai")
    expect(page.locator("li.card").first).to_contain_text(re.compile("骨.*干垃圾.*本市规定"))

    page.route(re.compile("v1/items"), lambda route: None)  # never responds
    page.locator("[type=search]").fill("电池")
    expect(page.locator(".spinner")).to_be_visible()
    expect(page.locator("li.card")).to_have_count(0)
