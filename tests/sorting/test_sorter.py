"""The shipped models, through a real server, on synthetic and real images."""

import io

import pytest
from PIL import Image, ImageFilter
from skimage import data as samples

from sortline.core.boxes import compute_intersections, compute_iou
from sortline.sorting.audit import DetectedItem
from sortline.sorting.catalogue import load_shipped_catalogue
from sortline.sorting.category_resolver import CategoryResolver
from sortline.sorting.rules import load_cities
from sortline.sorting.sorter import _truncate_items
from tests.images import (
    BATTERY_BOX,
    CAN_BOX,
    draw_scene,
    encode_can_image,
    encode_image,
    encode_with_orientation,
)


def post_sort(server, image, **parameters):
    response = server.post("/v1/sort", content=image, params=parameters)
    assert response.status_code == 200, response.text
    return response.json()


def test_each_item_gets_its_box_and_bin_name(server):
    result = post_sort(
        server, encode_with_orientation(draw_scene(), 6), city="shanghai", bin="可回收物"
    )
    items = {item["material"]: item for item in result["items"]}
    assert {material: item["bin_name"]["zh"] for material, item in items.items()} == {
        "metal": "可回收物",
        "glass": "可回收物",
        "food": "湿垃圾",
        "battery": "有害垃圾",
    }
    assert compute_iou(items["metal"]["box"], (68, 68, 228, 318)) > 0.7
    assert result["audit"]["verdict"] == "fail"
    assert {result["items"][n]["material"] for n in result["audit"]["wrong_items"]} == {
        "food",
        "battery",
    }


def test_region_excludes_other_items_and_keeps_image_coordinates(server):
    result = post_sort(
        server, encode_image(draw_scene()), region=",".join(map(str, BATTERY_BOX)), city="beijing"
    )
    (item,) = result["items"]
    assert item["category"] == "hazardous"
    assert (
        compute_intersections(item["box"], CAN_BOX)
        == 0
        < compute_intersections(item["box"], BATTERY_BOX)
    )


def test_clean_load_passes_unless_the_image_is_blurred(server):
    assert post_sort(server, encode_can_image(), bin="recyclable")["audit"]["verdict"] == "pass"
    blurred = encode_image(
        Image.open(io.BytesIO(encode_can_image())).filter(ImageFilter.GaussianBlur(5))
    )
    result = post_sort(server, blurred, bin="recyclable")
    assert result["warnings"] == ["blurred"]
    assert result["audit"]["verdict"] != "pass"


def test_truncated_result_does_not_pass(server):
    row = Image.new("RGB", (660, 300))
    for n in range(3):
        row.paste(draw_scene().crop(CAN_BOX), (220 * n, 0))
    result = post_sort(server, encode_image(row), max_items=2, bin="recyclable")
    assert (len(result["items"]), result["truncated"]) == (2, True)
    assert result["audit"]["verdict"] == "review"


def test_truncation_keeps_the_hazardous_item():
    resolver = CategoryResolver(load_shipped_catalogue(), load_cities()["national"])
    keys = ["carton", "drink-can", "glass-jar", "button-cell"]
    items = [DetectedItem(CAN_BOX, resolver.resolve_scores({key: 1})) for key in keys]
    actual_keys = [item.prediction.key for item in _truncate_items(items, 3)]
    assert actual_keys == ["carton", "drink-can", "button-cell"]


def test_empty_image_has_no_items(server):
    result = post_sort(server, encode_image(Image.new("RGB", (640, 480), "grey")), bin="other")
    assert result["items"] == []
    assert result["audit"]["purity"] is None
    assert "nothing_found" in result["audit"]["reasons"]


@pytest.mark.parametrize("name", ["astronaut", "camera", "chelsea", "rocket", "grass"])
def test_non_waste_sample_image_gets_no_category(server, name):
    result = post_sort(server, encode_image(Image.fromarray(getattr(samples, name)())))
    assert [item for item in result["items"] if item["category"]] == []


def test_non_waste_camera_image_gets_no_category(server, data):
    results = [
        post_sort(server, path.read_bytes()) for path in (data / "camera-photos").glob("*.jpg")
    ]
    assert len(results) == 4
    assert [item for result in results for item in result["items"] if item["category"]] == []


def test_medicine_fails_a_recyclable_audit(server, data):
    paths = sorted((data / "medicine-boxes/val/images").iterdir())[::4]
    audits = [post_sort(server, path.read_bytes(), bin="recyclable")["audit"] for path in paths]
    assert [(audit["verdict"], audit["hazardous"]) for audit in audits] == [("fail", True)] * 5


def test_single_item_material_accuracy(server, data):
    directory = data / "garbage-classification-3/val"
    materials = ["food", "paper", "glass", "metal", "paper", "plastic"]
    labels = {
        path.stem: path.read_text().splitlines() for path in sorted(directory.glob("labels/*"))
    }
    single_item_images = [
        (stem, materials[int(rows[0][0])]) for stem, rows in labels.items() if len(rows) == 1
    ][::8]
    results = [
        post_sort(server, (directory / f"images/{stem}.jpg").read_bytes(), max_items=1)
        for stem, _ in single_item_images
    ]
    actual_materials = [
        result["items"][0]["material"] if result["items"] else None for result in results
    ]
    correct_count = sum(
        actual == material
        for actual, (_, material) in zip(actual_materials, single_item_images, strict=True)
    )
    assert correct_count >= 0.8 * len(single_item_images) > 15
