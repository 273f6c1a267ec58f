import base64
import json

import pytest

from tests.training.datasets.label_files import (
    BOX,
    CAN,
    SIZE,
    TRAIN,
    read_error_message,
    read_splits,
    write_image,
    write_text,
)

CORNERS = [[20, 10], [80, 50]]


def build_shape(shape_type="rectangle", points=CORNERS, label=CAN, group_id=None):
    return {"label": label, "points": points, "shape_type": shape_type, "group_id": group_id}


def write_labelme(path, shapes, **fields):
    document = {"version": "5.5.0", "flags": {}, "shapes": shapes, "imagePath": f"{path.stem}.jpg"}
    document |= {"imageData": None, "imageHeight": SIZE[1], "imageWidth": SIZE[0], **fields}
    write_text(path, json.dumps(document, ensure_ascii=False))


@pytest.mark.parametrize(
    ("shapes", "expected_boxes"),
    [
        ([], []),
        ([build_shape(points=[[80, 10], [20, 50]])], [BOX]),
        ([build_shape(points=[[20, 10], [80, 10], [80, 50], [20, 50]])], [BOX]),
        ([build_shape("polygon", [[20, 30], [50, 10], [80, 50]])], [BOX]),
        ([build_shape(None, [[20, 30], [50, 10], [80, 50]])], [BOX]),
        ([build_shape("mask")], [BOX]),
        ([build_shape("oriented_rectangle", [[20, 30], [50, 10], [80, 30], [50, 50]])], [BOX]),
        ([build_shape("circle", [[50, 10], [68, 34]])], [(20, 0, 80, 40)]),
        ([build_shape(), build_shape(label="__ignore__")], [BOX]),
        ([build_shape(group_id=1)] * 2, [BOX] * 2),
        (
            [
                build_shape("polygon", [[20, 10], [30, 10], [30, 20]], group_id=0),
                build_shape("polygon", [[90, 10], [99, 10], [99, 20]], group_id=1),
                build_shape("polygon", [[70, 40], [80, 40], [80, 50]], group_id=0),
            ],
            [BOX, (90, 10, 99, 20)],
        ),
    ],
)
def test_shapes_convert_to_enclosing_boxes(tmp_path, shapes, expected_boxes):
    for stem, image_shapes in ("a", [build_shape()]), ("b", shapes):
        write_image(tmp_path / f"{stem}.jpg")
        write_labelme(tmp_path / f"{stem}.json", image_shapes)
    assert read_splits(tmp_path)[0]["b"] == [(CAN, box) for box in expected_boxes]


@pytest.mark.parametrize(
    ("label_path", "image_path", "declared_path"),
    [
        ("a.json", "a.jpg", "renamed.jpg"),
        ("a.json", "a.png", "..\\old\\a.jpg"),
        ("labels/a.json", "raw/a.jpg", "..\\raw\\a.jpg"),
        ("labels/1.json", "raw/a.jpg", "../raw/a.jpg"),
    ],
)
def test_image_is_found_by_stem_or_image_path(tmp_path, label_path, image_path, declared_path):
    write_image(tmp_path / image_path)
    write_labelme(tmp_path / label_path, [build_shape()], imagePath=declared_path)
    write_text(tmp_path / "classes.txt", CAN)
    assert read_splits(tmp_path) == read_splits(tmp_path / label_path) == ({"a": TRAIN["a"]}, {})


def test_embedded_image_is_used_when_image_file_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_image(tmp_path / "source.png")
    image_data = base64.b64encode((tmp_path / "source.png").read_bytes()).decode()
    write_labelme(tmp_path / "data/truck1/a.json", [build_shape()], imageData=image_data)
    assert read_splits(tmp_path / "data", group=r"truck\d") == ({"a": TRAIN["a"]}, {})


def test_labelme_errors_are_all_reported_and_skippable(tmp_path):
    invalid_shapes = [build_shape("line"), build_shape("polygon"), build_shape(label=" ")]
    write_labelme(tmp_path / "a.json", [build_shape(), *invalid_shapes])
    write_labelme(tmp_path / "missing.json", [build_shape()])
    write_labelme(tmp_path / "ignored.json", [build_shape(label="__ignore__")])
    write_text(tmp_path / "truncated.json", '{"shapes": [')
    for stem in "a", "ignored", "truncated":
        write_image(tmp_path / f"{stem}.jpg")
    message = read_error_message(tmp_path)
    for expected in [
        "a.json, shape 2: shape_type 'line' does not define a box",
        "a.json, shape 3: a polygon needs at least 3 points",
        "a.json, shape 4: label",
        "missing.json: the image is missing",
        "truncated.json: the file is not valid labelme JSON",
    ]:
        assert expected in message
    assert read_splits(tmp_path, skip_bad=True) == ({"a": TRAIN["a"]}, {})
