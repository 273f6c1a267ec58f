"""The inspection page: annotations, verdicts, corrections and saving."""

import base64
import io
import json
import re
from itertools import combinations

import pytest
from PIL import Image, ImageChops, ImageStat
from playwright.sync_api import expect

from sortline.sorting.stored_image import strip_metadata
from tests.console.support import (
    CHINESE_PHONE,
    PHONE,
    add_item,
    assert_no_horizontal_overflow,
    list_inspections,
    override_response,
    save_inspection,
    select_bin,
    select_entry,
    sort_image,
)
from tests.images import draw_scene, encode_can_image, encode_image, encode_with_orientation

DISPATCH_FILE_EVENT = """([type, base64]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.fromBase64(base64)], "<b>.jpg"));
  document.body.dispatchEvent(type === "paste"
    ? new ClipboardEvent(type, {clipboardData: data, bubbles: true})
    : new DragEvent(type, {dataTransfer: data, bubbles: true}));
}"""
EXPORT_IMAGE = """(image) => {
  const canvas = Object.assign(document.createElement("canvas"), {width: 64, height: 64});
  canvas.getContext("2d").drawImage(image, 0, 0, 64, 64);
  return canvas.toDataURL().split(",")[1];
}"""


def get_edges(locator):
    box = locator.bounding_box()
    return box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]


def create_item(box, category):
    text = {"en": f"{category} item", "zh": "物品"}
    fields = {"item": "drink-can", "name": text, "advice": text, "confidence": 0.9}
    return {"box": box, "category": category, **fields}


def test_boxes_and_reasons_match_the_response_in_each_city_and_language(open_page):
    page = open_page("")  # without the trailing slash
    select_bin(page, "kitchen")
    response = sort_image(page, encode_with_orientation(draw_scene(), 6))
    items, audit = response["items"], response["audit"]

    expect(page.locator(".box")).to_have_count(len(items))
    left, top, right, _ = get_edges(page.locator(".frame img"))
    scale = draw_scene().width / (right - left)
    for item, box in zip(items, page.locator(".box").all(), strict=True):
        edges = zip(get_edges(box), (left, top, left, top), strict=True)
        actual_box = [scale * (edge - origin) for edge, origin in edges]
        assert actual_box == pytest.approx(item["box"], abs=2)
    can_index = [item["item"] for item in items].index("drink-can")
    expect(page.locator(".box").nth(can_index)).to_have_css("border-top-color", "rgb(21, 101, 192)")
    expect(page.locator(".verdict h2")).to_have_text("Fail")
    for reason, indexes in audit["reason_items"].items():
        expected = [re.compile(f"^{index + 1}{items[index]['name']['en']}") for index in indexes]
        expect(page.locator(f"[data-reason={reason}] button")).to_have_text(expected)
    page.locator("[data-reason=low_purity] button").first.click()
    highlighted_index = page.locator(".box.highlighted").get_attribute("data-index")
    assert highlighted_index == str(audit["wrong_items"][0])

    page.locator("[name=city]").select_option("shanghai")
    expect(page.locator(".verdict")).to_contain_text("Wet waste")
    page.get_by_role("button", name="中文").click()
    expect(page.locator(".verdict")).to_contain_text("不合格湿垃圾")
    expected_row = re.compile("易拉罐可回收物投放错误.*" + items[can_index]["advice"]["zh"])
    expect(page.locator(f"li[data-index='{can_index}']")).to_contain_text(expected_row)
    with page.expect_response(re.compile("v1/sort.*detail=high.*log=false")):
        page.get_by_role("switch").check()

    page.reload()
    expect(page.locator("[name=city]")).to_have_value("shanghai")
    expect(page.locator("h1")).to_have_text("拍照检查")


def test_verdict_follows_added_renamed_removed_and_undone_items(open_page, server):
    page = open_page()
    page.locator("[name=site]").fill("Corrections/东门 <b>")
    select_bin(page, "recyclable")
    item_count = len(sort_image(page, encode_can_image())["items"])
    original_verdict = page.locator(".verdict").text_content()
    hazard_reason = page.locator("[data-reason=hazardous_item]")
    added_row = page.locator(f"li[data-index='{item_count}']")

    add_item(page, "button-cell")
    expect(hazard_reason).to_contain_text(f"{item_count + 1}button")
    expect(page.locator(".verdict h2")).to_have_text("Fail")
    expect(page.locator(".box")).to_have_count(item_count + 1)

    added_row.get_by_role("button", name="Fix").click()
    select_entry(page, "metal-food-can")
    expect(page.locator(".verdict h2")).not_to_have_text("Fail")
    expect(added_row).to_contain_text("Recyclables")

    added_row.get_by_role("button", name="Fix").click()
    page.get_by_role("button", name="Remove this box").click()
    expect(page.locator(".verdict")).to_have_text(original_verdict)
    for _ in range(2):
        page.get_by_role("button", name="Undo").click()
    expect(hazard_reason).to_be_visible()

    page.locator("li[data-index='0']").get_by_role("button", name="Fix").click()
    expect(page.locator(".choices button").first).to_have_attribute("value", "drink-can")
    assert page.locator(".choices button").count() < 20
    select_entry(page, "metal-food-can")
    save_inspection(page)
    expect(page.locator(".saved-list .badge")).to_have_text(["Fail"])

    (inspection,) = list_inspections(server, "Corrections")
    assert (inspection["site"], inspection["verdict"]) == ("Corrections/东门 <b>", "fail")
    reviewed_items = {item["item"]: item["box"] for item in inspection["items"] if item["reviewed"]}
    assert reviewed_items.keys() == {"button-cell", "metal-food-can"}
    assert reviewed_items["button-cell"] == pytest.approx([0, 0, 22, 30], abs=2)


def test_passing_verdict_lists_wrong_items_and_labels_do_not_overlap(open_page):
    page = open_page(**PHONE)
    items = [create_item([index, index, 200, 290], "kitchen") for index in range(11)]
    audit = {"bin": "kitchen", "verdict": "pass", "purity": 0.959, "wrong_items": [11]}
    override_response(
        page,
        "v1/sort",
        items=[*items, create_item([5, 5, 30, 30], "recyclable")],
        audit=audit | {"reasons": [], "reason_items": {}},
    )
    sort_image(page, encode_can_image())

    expect(page.locator(".purity")).to_have_text("Purity 95%Pass mark 90%")
    expect(page.locator(".reasons li")).to_have_text([re.compile("wrong bin.*12recyclable item")])
    expect(page.locator(".item-list li").first).to_contain_text("Wrong bin")
    expect(page.locator(".verdict")).to_be_in_viewport(ratio=1)
    expect(page.locator(".box-label:visible")).to_have_count(12)
    for a, b in combinations(map(get_edges, page.locator(".box-label").all()), 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]

    page.get_by_role("button", name="Enlarge").tap()
    fitted_width = page.locator(".viewer img").bounding_box()["width"]
    page.get_by_role("button", name="Zoom in").tap()
    assert page.locator(".viewer img").bounding_box()["width"] > 1.5 * fitted_width


def test_dropped_and_pasted_files_are_sorted_or_rejected(open_page):
    page = open_page(**CHINESE_PHONE)
    expect(page.get_by_text("拍照", exact=True)).to_be_visible()
    page.evaluate(DISPATCH_FILE_EVENT, ["drop", base64.b64encode(b"not an image").decode()])
    expect(page.get_by_role("alert").locator("strong")).to_have_text("该文件不是照片。")
    expect(page.locator(".notice [lang=en]")).to_be_hidden()
    expect(page.get_by_role("button", name="保存")).to_have_count(0)

    page.evaluate(DISPATCH_FILE_EVENT, ["paste", base64.b64encode(encode_can_image()).decode()])
    expect(page.locator(".item-list")).to_contain_text("易拉罐")
    assert_no_horizontal_overflow(page)


def test_save_requires_a_permitted_site_and_a_bin_and_excludes_the_sample(open_page, server):
    page = open_page(key_name="contractor")
    page.get_by_role("button", name="drawn sample").click()
    expect(page.locator(".item-list")).to_be_visible()
    expect(page.get_by_role("button", name="Save")).to_have_count(0)

    sort_image(page, encode_can_image())
    for site, expected in [
        (" / ", "Enter the site"),
        ("Eastern/1", "only save sites under: East"),
        ("East/1", "Choose the bin"),
    ]:
        page.locator("[name=site]").fill(site)
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("alert")).to_contain_text(expected)
    assert list_inspections(server, "East/1") == []


def test_image_is_displayed_upright_in_each_format(open_page):
    page = open_page()
    for image_format, orientation in ("WEBP", 3), ("PNG", 2), ("TIFF", 1):
        with page.expect_response("**/console/preview"):
            sort_image(page, encode_with_orientation(draw_scene(), orientation, image_format))
        exported_png = base64.b64decode(page.locator(".frame img").evaluate(EXPORT_IMAGE))
        actual = Image.open(io.BytesIO(exported_png)).convert("RGB")
        difference = ImageChops.difference(actual, draw_scene().resize(actual.size))
        assert max(ImageStat.Stat(difference).mean) < 8, image_format


def test_corrections_are_sent_as_feedback_when_inspections_are_off(open_page, data_directory):
    page, image = open_page(), encode_image(draw_scene().crop((0, 0, 280, 360)))
    override_response(page, "v1/me", stores_inspections=False)
    page.reload()
    expect(page.locator("nav a")).to_have_text(["Inspect", "Look up", "Measure", "Models"])
    original_item = sort_image(page, image)["items"][0]
    page.locator("li[data-index='0']").get_by_role("button", name="Fix").click()
    select_entry(page, "ground")
    page.get_by_role("button", name="Send corrections").click()
    page.locator("dialog").get_by_role("button", name="Send corrections").click()
    expect(page.locator(".toast")).to_have_text("Corrections saved")

    paths = data_directory.glob("feedback/corrections/*")
    corrections = [json.loads(path.read_bytes()) for path in paths]
    (correction,) = [correction for correction in corrections if correction["item"] == "ground"]
    assert correction["predicted"] == original_item["item"]
    assert correction["box"] == original_item["box"]
    stored_image = (data_directory / "feedback" / correction["photo"]).read_bytes()
    assert stored_image == strip_metadata(image).data
