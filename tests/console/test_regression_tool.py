import csv
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.console.support import create_file
from tests.images import encode_image
from tests.regressors import create_workbook
from tests.support import run_cli

ROWS = [
    ["十月检验"],
    [],
    ["包号", "温度", "湿度", "电阻值", "品种", "采摘方式", "备注"],
    ["007", 20, 65, 100_000_000, "细绒棉", "手采棉", "@lab"],
    [],
    ["008", 20, 999, 100_000_000, "细绒棉", "手采棉", "wet"],
    [],
    [],
    ["009", 25, 55, 200_000_000, "长绒棉", "机采棉", "<i>x</i>"],
]


def read_csv(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def download_csv(page, button_name):
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).click()
    return read_csv(download.value.path())


def test_sample_form_uses_display_names_and_units(open_page):
    page = open_page("/#tools/cotton-moisture")
    expect(page.locator(".notice.simulated")).to_be_visible()
    expect(page.locator("main form")).to_contain_text("257 kΩ to 93.9 GΩ")
    page.get_by_text("Fill in an example").click()
    page.get_by_role("button", name="Estimate").click()
    expect(page.locator(".result")).to_contain_text(re.compile(r"Regain\d+\.\d\d%.*90%.*Simulated"))
    page.locator("[name=humidity_pct]").fill("0.65")
    expect(page.locator(".result")).to_have_count(0)
    page.keyboard.press("Enter")
    expected_error = "Humidity is “0.65%”, but should be 37.8% to 87%."
    expect(page.get_by_role("alert").locator("strong")).to_have_text(expected_error)

    page.get_by_role("link", name="Waste composition").click()
    page.locator("[name=weight_g]").fill("200")
    for index, level in enumerate([205, 150, 150, 125, 100]):
        image = encode_image(Image.new("RGB", (32, 32), (level,) * 3), "PNG")
        page.locator(".image-field [type=file]").nth(index).set_input_files(create_file(image))
        expect(page.locator(".image-field img")).to_have_count(index + 1)
    page.get_by_role("button", name="Estimate").click()
    expect(page.locator(".result")).to_contain_text(re.compile(r"mass\d+\.\d%.*Simulated"))


def test_invalid_rows_of_a_long_table_are_listed_first_in_chinese(open_page):
    page = open_page("/#tools/cotton-moisture", locale="zh-CN")
    valid_rows = "20,65,1e8,细绒棉,手采棉\n" * 300
    text = f"温度,湿度,电阻值,品种,采摘方式\n{valid_rows}20,,1e3,<i>x</i>,手采棉\n"
    page.locator("[name=table]").set_input_files(create_file(text.encode("gb18030"), "<b>.csv"))
    expect(page.get_by_role("alert")).to_contain_text("请选择表格的编码")
    page.locator("[name=charset]").select_option("gb18030")

    expect(page.locator(".result")).to_contain_text(re.compile("<b>.csv.*共 301 行，其中 1 行"))
    expected_error = (
        "相对湿度未填写。 电阻值为“1 kΩ”，应为 257 kΩ 至 93.9 GΩ。 "
        "品种为“<i>x</i>”，应为 长绒棉或细绒棉。"
    )
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(["302", "–", expected_error])
    headings, *rows = download_csv(page, "下载 CSV")
    valid_row, invalid_row = (dict(zip(headings, rows[index], strict=True)) for index in (0, -1))
    low, value, high = (float(valid_row[key]) for key in ("interval_low", "value", "interval_high"))
    assert low < value < high
    assert (invalid_row["value"], invalid_row["trained_on"]) == ("", "simulated")


@pytest.mark.parametrize("name", ["day.csv", "day.xlsx"])
def test_download_has_row_numbers_and_the_columns_of_the_command(open_page, tmp_path, name):
    text = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
    table_path, output_path = tmp_path / name, tmp_path / "output.csv"
    table_path.write_bytes(text.encode() if name == "day.csv" else create_workbook(ROWS))
    page = open_page("/#tools/cotton-moisture")
    page.locator("[name=table]").set_input_files(table_path)
    expect(page.locator(".result tbody td:first-child")).to_have_text(["6", "4", "9"])
    rows = download_csv(page, "Download CSV")

    arguments = "cotton-moisture", table_path, "--version=demo", "--out", output_path
    run_cli("predict", *arguments, exit_code=1)
    assert [row[1:] for row in rows] == read_csv(output_path)
    assert [row[:2] for row in rows] == [["row", "包号"], ["4", "007"], ["6", "008"], ["9", "009"]]
    assert rows[1][7] == "'@lab" and "999" in rows[2][-1]
