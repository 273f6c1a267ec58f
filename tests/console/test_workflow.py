"""An inspector's round and a supervisor's review, checked after a server restart."""

import io
import re

from openpyxl import load_workbook
from playwright.sync_api import expect

from tests.console.support import (
    BLACK_IMAGE,
    CHINESE_PHONE,
    add_item,
    assert_no_horizontal_overflow,
    save_inspection,
    select_bin,
    sort_image,
    start_console_server,
    upload_image,
)
from tests.images import encode_can_image

FIRST_SITE, SECOND_SITE = "长宁区/新华街道/站1", "长宁区/江苏路街道/=<b>站2"


def perform_inspections(page):
    """Save one failed load with a hazardous item, and three loads that require review."""
    page.locator("[name=site]").fill(FIRST_SITE)
    select_bin(page, "other")
    sort_image(page, encode_can_image())
    select_bin(page, "recyclable")  # sorts the image again, and must not record it
    expect(page.locator(".verdict")).to_contain_text("可回收物桶")
    add_item(page, "button-cell")
    expect(page.locator("[data-reason=hazardous_item]")).to_contain_text("纽扣电池")
    save_inspection(page)

    select_bin(page, "kitchen")
    sort_image(page, BLACK_IMAGE)
    expect(page.locator(".verdict h2")).to_have_text("待复核")
    save_inspection(page)

    sort_image(page, BLACK_IMAGE)
    page.locator("[name=site]").fill(SECOND_SITE)  # after the image
    save_inspection(page)
    expect(page.locator(".saved-list .badge")).to_have_text(["待复核", "待复核", "不合格"])

    page.context.set_offline(True)
    upload_image(page, BLACK_IMAGE)
    expect(page.locator(".status-area")).to_contain_text("无法连接服务器")
    save_inspection(page)
    expect(page.locator(".banner")).to_contain_text("1 条记录存在本机")
    page.context.set_offline(False)
    expect(page.locator(".saved-list .badge")).to_have_text(["待复核"] * 3 + ["不合格"])
    expect(page.locator(".banner")).to_have_count(0)


def review_inspections(page):
    """Pass the newest load of the queue and fail the next, which leaves one."""
    expect(page.locator(".inspection-card")).to_have_count(3)
    page.locator(".inspection-card").first.click()
    for button_name, note in [("判为合格", "已现场核实"), ("判为不合格", "未破袋")]:
        expect(page.locator(".frame img")).to_have_js_property("naturalWidth", 640)
        previous_url = page.url
        page.get_by_role("button", name=button_name).click()
        page.get_by_role("button", name=note).click()
        page.get_by_role("button", name="确定").click()
        expect(page).not_to_have_url(previous_url)
    page.get_by_role("link", name="返回").click()
    expect(page.locator(".inspection-card h3")).to_have_text(["站1"])


def download_report(page, button_name):
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).click()
    return download.value.path().read_bytes()


def test_counts_match_in_history_ranking_and_workbook_after_restart(open_page, proxy, tmp_path):
    with start_console_server(tmp_path) as proxy.upstream:
        inspector_page = open_page(key_name="inspector", **CHINESE_PHONE)
        assert inspector_page.evaluate("isSecureContext") is False
        perform_inspections(inspector_page)
        page = open_page("/#review", **CHINESE_PHONE)
        review_inspections(page)

    with start_console_server(tmp_path) as proxy.upstream:
        page.get_by_role("link", name="检查记录").click()
        page.reload()
        verdicts = page.locator(".inspection-card .spread .badge")
        expect(verdicts).to_have_text(["合格", "不合格", "待复核", "不合格"])
        expect(page.locator(".list-footer")).to_have_text("共 4 条")
        expect(page.locator(".inspection-card h3").first).to_have_text("=<b>站2")

        page.get_by_role("link", name="统计排名").click()
        expect(page.locator(".total b")).to_have_text(["25.0%", "4", "1", "2", "1", "1"])
        cells = page.locator(".ranking td")
        expect(cells).to_have_text(
            [
                *("1", re.compile("^=<b>站2"), "50.0%", "2", "1", "1", "0", "0"),
                *("2", re.compile("^站1"), "0.0%", "2", "0", "1", "1", "1"),
            ]
        )
        cells.last.scroll_into_view_if_needed()
        assert page.locator(".ranking .scrollable").evaluate("e => e.scrollWidth <= e.clientWidth")
        assert_no_horizontal_overflow(page)
        page.get_by_role("radio", name="区", exact=True).check()
        expect(cells).to_have_text(["1", "长宁区", "25.0%", "4", "1", "2", "1", "1"])

        workbook = load_workbook(io.BytesIO(download_report(page, "Excel")))
        rows = list(workbook.worksheets[0].values)
        headings = next(row for row in rows if "合格率" in row)
        counts = {
            site: [row[headings.index(name)] for name in ("检查次数", "合格", "不合格", "合格率")]
            for site in (FIRST_SITE, SECOND_SITE)
            for row in rows
            if site in row
        }
        assert counts == {FIRST_SITE: [2, 0, 1, 0], SECOND_SITE: [2, 1, 1, 0.5]}
        html = download_report(page, "图文报告").decode()
        assert "=&lt;b&gt;站2" in html and "data:image/" in html
