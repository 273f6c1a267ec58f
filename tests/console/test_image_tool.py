"""The pages of the aggregate, water and station models."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.support import (
    BLACK_IMAGE,
    PHONE,
    assert_no_horizontal_overflow,
    override_response,
    upload_image,
)
from tests.images import draw_scene, encode_can_image, encode_image

DETECTOR_URL = re.compile("waste-detector/predict")


def create_detections(labels):
    return [{"box": [10, 10, 90, 90], "label": label, "score": 0.9} for label in labels]


def test_grade_is_visible_without_scrolling_on_a_phone(open_page):
    page = open_page("/#tools/aggregate-grade", **PHONE)
    override_response(page, "aggregate-grade/predict", label="coarse_sand")
    upload_image(page, encode_image(draw_scene()))
    expect(page.locator(".tile")).to_have_count(25)
    expect(page.locator(".result h2")).to_have_text("Grade: coarse sand")
    expect(page.locator(".result h2")).to_be_in_viewport(ratio=1)
    expect(page.locator(".result")).to_contain_text("Simulated")


def test_detail_switch_repeats_the_request(open_page):
    page = open_page("/#tools/station-detector")
    with page.expect_response(re.compile("station-detector/predict.*detail=standard")):
        upload_image(page, encode_image(draw_scene()))
    with page.expect_response(re.compile("station-detector/predict.*detail=high")) as response:
        page.get_by_role("switch", name="small and distant").check()
    expect(page.locator(".box")).to_have_count(len(response.value.json()["detections"]))


def test_water_page_boxes_the_litter_on_a_river(open_page, data):
    page = open_page("/#tools/water-surface", **PHONE)
    with page.expect_response(re.compile("waste-detector/predict.*detail=high")) as response:
        upload_image(page, min((data / "river-bottles/val/images").iterdir()).read_bytes())
    box_count = len(response.value.json()["detections"])
    assert box_count > 0
    expect(page.locator(".box.litter")).to_have_count(box_count)
    expect(page.locator(".result")).not_to_contain_text("No litter found")
    assert_no_horizontal_overflow(page)


def test_water_page_reports_no_litter_only_if_both_models_agree(open_page):
    page = open_page("/#tools/water-surface")
    upload_image(page, BLACK_IMAGE)
    expect(page.locator(".result")).to_contain_text(re.compile("Cannot tell.*too dark"))

    for litter, box_count, expected in [
        (False, 2, "There may be litter"),
        (False, 0, "No litter found"),
        (None, 0, "Cannot tell"),
        (True, 0, "Litter found"),
    ]:
        tiles = [["ripple", "garbage" if litter else "ripple"], ["ripple", None]]
        override_response(page, "water-surface/predict", litter=litter, tiles=tiles)
        detections = create_detections(["waste"] * box_count)
        override_response(page, DETECTOR_URL, detections=detections)
        with page.expect_response(DETECTOR_URL):
            upload_image(page, encode_can_image())
        expect(page.locator(".result h2").first).to_contain_text(expected)
        expect(page.locator(".box.litter")).to_have_count(box_count)
        expect(page.locator(".litter-tile")).to_have_count(int(bool(litter)))


@pytest.mark.parametrize(
    ("status", "code", "retry_count"), [(404, "unknown_model", 0), (503, "model_unavailable", 1)]
)
def test_water_page_waits_for_the_detector_and_handles_its_error(
    open_page, status, code, retry_count
):
    page, pending_routes = open_page("/#tools/water-surface"), []
    override_response(page, "water-surface/predict", litter=False)
    page.route(DETECTOR_URL, lambda route: pending_routes.append(route))
    upload_image(page, encode_can_image())
    expect(page.locator(".result .spinner")).to_be_visible()
    expect(page.locator(".result")).not_to_contain_text("No litter found")
    pending_routes[0].fulfill(status=status, json={"error": code, "code": code})
    expect(page.locator(".result")).to_contain_text("No litter found")
    expect(page.get_by_role("button", name="Try again")).to_have_count(retry_count)


def test_station_page_reports_a_real_overflowing_bin(open_page, data):
    dataset = data / "overflow-cn"
    class_index = (dataset / "classes.txt").read_text().split().index("overflowing-bin")
    _, stem = max(
        (float(width) * float(height), path.stem)
        for path in (dataset / "val/labels").iterdir()
        for index, _, _, width, height in map(str.split, path.read_text().splitlines())
        if int(index) == class_index
    )
    page = open_page("/#tools/station-detector", **PHONE)
    upload_image(page, next((dataset / "val/images").glob(f"{stem}.*")).read_bytes())
    expect(page.locator(".result h2").first).to_have_text("A bin is overflowing")
    page.get_by_role("button", name="中文").tap()
    expect(page.locator(".result")).to_contain_text(re.compile("有垃圾桶满溢.*满溢 × "))
    assert_no_horizontal_overflow(page)


def test_station_verdict_follows_labels_and_warnings(open_page):
    page = open_page("/#tools/station-detector")
    for labels, warnings, expected in [
        (["bin"], [], "No bin is overflowing"),
        (["bin"], ["dark"], "Cannot tell"),
        (["bag", "overflowing-bin"], ["dark"], "A bin is overflowing"),
        (["bin", "heap"], [], "Waste is heaped up"),
        ([], [], "No bins, bags or heaps"),
    ]:
        fields = {"detections": create_detections(labels), "warnings": warnings}
        override_response(page, "station-detector/predict", **fields)
        upload_image(page, encode_can_image())
        expect(page.locator(".result h2").first).to_contain_text(expected)
