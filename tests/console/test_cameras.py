"""The camera list, and the editor of zones and masks."""

import re
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from sortline.cameras.file import CamerasFile
from tests.console.support import PHONE, assert_no_horizontal_overflow, trigger_poll
from tests.events.support import describe_camera
from tests.images import encode_image

MARKUP_ID = "<b>门 #1?%"
KERB = [(0, 0.55), (1, 0.55), (1, 1), (0, 1)]
WINDOW = [(0.7, 1e-06), (1, 0), (1, 0.3)]


def parse_camera(yaml_line):
    """Return the camera of a cameras file in which it has `yaml_line`."""
    content = f"cameras:\n- id: gate\n  {yaml_line}\n  url: rtsp://127.0.0.1/stream\n"
    return CamerasFile(Path("cameras.yaml"), content.encode()).config.cameras[0]


def get_position(page, x, y):
    """Return the viewport coordinates of the point at the ratios `x` and `y` of the frame."""
    bounds = page.locator(".polygon-editor").bounding_box()
    return bounds["x"] + x * bounds["width"], bounds["y"] + y * bounds["height"]


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def approximate_polygon(*points):
    return [pytest.approx(point, abs=0.007) for point in points]


def test_list_of_200_cameras_filters_updates_and_loads_only_visible_frames(open_page, watcher):
    sites = ["East/1", "East2/<i>1"]
    cameras = [describe_camera(f"gate-{index}", site=sites[index % 2]) for index in range(1, 200)]
    watcher.watch_cameras([*cameras, describe_camera(MARKUP_ID, site=None)])
    page = open_page("/#cameras", key_name="viewer", **PHONE)
    tiles, names = page.locator(".image-tile"), page.locator(".image-tile h3")
    expect(tiles).to_have_count(200)
    expect(tiles.nth(3).locator("img")).to_be_visible()
    assert page.locator(".image-tile img").count() <= 12
    assert_no_horizontal_overflow(page)

    page.locator("[name=search]").fill("ＧＡＴＥ-19")
    expect(names).to_have_text([f"gate-{index}" for index in (19, *range(190, 200))])
    page.locator("[name=site]").fill("East")
    page.keyboard.press("Enter")
    expect(names).to_have_text([f"gate-{index}" for index in range(190, 200, 2)])
    page.get_by_role("radio", name="Faulty 0").check()
    expect(page.locator(".empty-state")).to_have_text("No cameras match")
    watcher.report_status("gate-192", "offline", "frozen")
    expect(tiles).to_have_text([re.compile("gate-192Offline.*The picture is frozen")])

    tiles.tap()
    expect(page.locator("dialog img")).to_have_js_property("naturalWidth", 400)
    watcher.report_status("gate-192", "online", frame=encode_image(Image.new("RGB", (160, 90))))
    trigger_poll(page)
    expect(page.locator("dialog img")).to_have_js_property("naturalWidth", 160)
    expect(page.locator("dialog .badge")).to_have_text("Online")

    page.evaluate("location.hash = '#cameras?search=<b>'")
    tiles.filter(has_text=MARKUP_ID).tap()
    expect(page.locator("dialog h2")).to_have_text(MARKUP_ID)
    expect(page.locator("dialog img")).to_be_visible()


def test_drawn_regions_give_yaml_that_the_cameras_file_accepts(open_page, watcher):
    stored_zones = {"no": KERB, 'a: "b" \\ #${x}\u2028,}': KERB}
    watcher.watch_cameras([describe_camera(zones=stored_zones, masks=[WINDOW])])
    page = open_page("/#cameras?camera=gate", key_name="viewer", has_touch=True)
    expect(page.locator(".region-label")).to_have_text([*stored_zones, "Mask 1"])
    page.get_by_role("button", name="Draw a zone or mask").click()
    yaml_lines, notice = page.locator(".region-yaml code"), page.locator(".region-sidebar .notice")

    for point in (0.003, 0.1), (0.5, 0.1), (0.1, 0.5), (0.5, 0.5):
        page.mouse.click(*get_position(page, *point))
    expect(notice).to_contain_text("crosses itself")
    expect(yaml_lines).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    page.mouse.move(*get_position(page, 0.5, 0.1))
    page.mouse.down()
    page.mouse.move(*get_position(page, 1.01, 0.2))
    page.mouse.up()
    for name, expected_error in ("ＮＯ", "already named no"), ("${HOME}", "letters, digits"):
        page.locator("[name=zone]").fill(name)
        expect(notice).to_contain_text(expected_error)
    page.locator("[name=zone]").fill("路边 B")
    zones = parse_camera(yaml_lines.text_content()).zones
    assert zones == stored_zones | {"路边 b": approximate_polygon((0, 0.1), (1, 0.2), (0.1, 0.5))}
    assert zones["路边 b"][0][0] == 0  # snapped to the edge
    page.get_by_role("button", name="Copy").click()
    page.locator("[name=zone]").press("Control+v")
    expect(page.locator("[name=zone]")).to_have_value(re.compile(r'zones: \{"no": \[\[0, 0.55]'))
    page.get_by_role("button", name="Clear").click()

    page.get_by_role("button", name="New mask").tap()
    tapped_points = (0.2, 0.2), (0.4, 0.2), (0.3, 0.4)
    for point in tapped_points:
        page.touchscreen.tap(*get_position(page, *point))
    page.get_by_role("button", name="New mask").press("Enter")
    press_keys(page, "Enter", "ArrowRight", "Enter", "ArrowDown", "Enter", "ArrowLeft", "Enter")
    press_keys(page, "Delete", "Tab", "ArrowUp", "Shift+ArrowLeft")
    assert parse_camera(yaml_lines.text_content()).masks == [
        WINDOW,
        approximate_polygon(*tapped_points),
        [(0.498, 0.48), (0.52, 0.5), (0.52, 0.52)],
    ]


def test_empty_states_explain_the_setup_with_a_valid_cameras_file(open_page, watcher):
    watcher.watch_cameras([])
    page = open_page("/#cameras", key_name="viewer")
    example = page.locator(".setup-help code").first.text_content()
    assert CamerasFile(Path("cameras.yaml"), example.encode()).config.cameras[0].id == "station-9"
    page.evaluate("location.hash = '#events?site=Unused'")
    expect(page.locator("h1")).to_have_text("Events")
    expect(page.locator(".setup-help")).to_be_visible()
