"""What CVAT, Roboflow and Ultralytics export, and label files in mixed encodings."""

import json
import math

import numpy as np
import pytest

from sortline_training.datasets.boxes import read_box_dataset
from sortline_training.datasets.dataset import ReadOptions
from tests.training.datasets.label_files import (
    BOTTLE,
    BOX,
    CAN,
    ROW,
    SIZE,
    TRAIN,
    VAL,
    build_coco_document,
    build_voc_xml,
    read_error_message,
    read_splits,
    write_dataset,
    write_image,
    write_text,
)

EXPECTED = {"a": TRAIN["a"]}
RLE = {"counts": [2010, 40, 17950], "size": [100, 200]}
KEYPOINTS = {2: "0.15 0.2 0.3 0.45", 3: "0.15 0.2 2 0 0 0"}  # by values per keypoint


def write_coco_annotation(root, **fields):
    document = build_coco_document(EXPECTED)
    document["annotations"][0] |= fields
    write_image(root / "images/default/a.jpg")
    write_text(root / "annotations/instances_default.json", json.dumps(document))


def write_yolo_row(root, row, class_list_name="classes.txt", class_list=CAN):
    write_image(root / "images/a.jpg")
    write_text(root / "labels/a.txt", row)
    write_text(root / class_list_name, class_list)


@pytest.mark.parametrize("degrees", [0, 30, 90, 135.5, 180, 268, -20])
def test_cvat_box_encloses_rotated_corners(tmp_path, degrees):
    attributes = {"occluded": False, "rotation": degrees}
    write_coco_annotation(tmp_path, bbox=[70, 40, 60, 20], segmentation=[], attributes=attributes)
    offsets = np.array([30 + 10j, 30 - 10j, -30 + 10j, -30 - 10j])
    corners = 100 + 50j + offsets * np.exp(1j * math.radians(degrees))
    expected = corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max()
    (image,) = read_box_dataset(tmp_path, ReadOptions()).train
    assert image.ground_truth[0, :4] == pytest.approx(expected)


def test_rotated_box_is_clipped_when_its_centre_is_inside_image(tmp_path):
    write_coco_annotation(tmp_path, bbox=[0, 0, 80, 20], attributes={"rotation": 90})
    assert read_splits(tmp_path)[0] == {"a": [(CAN, (30, 0, 50, 50))]}
    write_coco_annotation(tmp_path, bbox=[300, 0, 80, 20], attributes={"rotation": 90})
    assert "exceeds the image bounds" in read_error_message(tmp_path)
    write_coco_annotation(tmp_path, attributes={"rotation": "left"})
    assert "annotation 0: rotation" in read_error_message(tmp_path)


def test_cvat_voc_box_encloses_rotated_corners(tmp_path):
    attribute = "<attribute><name>rotation</name><value>90.0</value></attribute>"
    xml = build_voc_xml([(CAN, (30, 0, 70, 60))])
    xml = xml.replace("</object>", f"<attributes>{attribute}</attributes></object>")
    write_image(tmp_path / "a.jpg")
    write_text(tmp_path / "a.xml", xml)
    assert read_splits(tmp_path)[0] == EXPECTED


@pytest.mark.parametrize("attributes", [{"occluded": False}, {"occluded": True, "rotation": 45}])
def test_cvat_mask_is_an_object_despite_iscrowd(tmp_path, attributes):
    write_coco_annotation(tmp_path, iscrowd=1, segmentation=RLE, attributes=attributes)
    assert read_splits(tmp_path)[0] == EXPECTED


def test_image_with_only_crowd_regions_is_not_background(tmp_path, caplog):
    document = build_coco_document(EXPECTED | {"crowd": TRAIN["a"]})
    document["annotations"][1] |= {"iscrowd": 1, "segmentation": RLE}
    write_text(tmp_path / "all.json", json.dumps(document))
    for stem in "a", "crowd":
        write_image(tmp_path / f"{stem}.jpg")
    assert read_splits(tmp_path)[0] == EXPECTED
    assert "ignored 1 annotations with iscrowd=1, and 1 images" in caplog.text


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("容器", "gb18030"), (CAN, "gbk"), ("容器", "big5"), ("gobelet café", "cp1252")],
)
def test_reader_reports_utf8_files_when_encodings_are_mixed(tmp_path, label, encoding):
    for stem, file_encoding in ("a", encoding), ("b", "utf-8"), ("c", "utf-8-sig"):
        write_image(tmp_path / f"{stem}.jpg")
        write_text(tmp_path / f"{stem}.xml", build_voc_xml([(label, BOX)]), file_encoding)
    message = read_error_message(tmp_path, encoding=encoding)
    assert [f"{stem}.xml" in message for stem in "abc"] == [False, True, True]
    assert read_splits(tmp_path, encoding=encoding, skip_bad=True)[0] == {"a": [(label, BOX)]}


@pytest.mark.parametrize(("label", "encoding"), [("纸", None), ("café", "gb18030")])
def test_reader_rejects_class_that_is_mojibake_of_another(tmp_path, label, encoding):
    for stem, file_encoding in ("a", "gbk"), ("b", "utf-8"):
        write_image(tmp_path / f"{stem}.jpg")
        write_text(tmp_path / f"{stem}.xml", build_voc_xml([(label, BOX)]), file_encoding)
    assert "are one name in UTF-8 and in gb18030" in read_error_message(tmp_path, encoding=encoding)


@pytest.mark.parametrize("label", ["纸", "瓶", "can"])
def test_gbk_label_is_accepted_when_its_bytes_are_also_valid_utf8(tmp_path, label):
    write_image(tmp_path / "a.jpg")
    write_text(tmp_path / "a.xml", build_voc_xml([(label, BOX)]), "gbk")
    assert read_splits(tmp_path, encoding="gb18030")[0] == {"a": [(label, BOX)]}


@pytest.mark.parametrize("dimension", KEYPOINTS)
@pytest.mark.parametrize("config_name", ["data.yaml", "pose.yml"])
def test_yolo_pose_row_yields_its_box(tmp_path, config_name, dimension):
    write_yolo_row(tmp_path, f"0 {ROW} {KEYPOINTS[dimension]}")
    write_text(tmp_path / config_name, f"kpt_shape: [2, {dimension}]\nnames: [{CAN}]")
    assert read_splits(tmp_path)[0] == EXPECTED


def test_yolo_pose_row_is_rejected_when_length_contradicts_kpt_shape(tmp_path):
    config = f"kpt_shape: [3, 2]\nnames: [{CAN}]"
    write_yolo_row(tmp_path, f"0 {ROW} {KEYPOINTS[2]}", "data.yaml", config)
    assert "a.txt, line 1: kpt_shape [3, 2] requires" in read_error_message(tmp_path)


@pytest.mark.parametrize("keypoints", ["0.65 0.6 0.7 0.7", "0.65 0.6 2 0 0 0"])
def test_yolo_pose_rows_are_rejected_when_kpt_shape_is_missing(tmp_path, keypoints):
    write_yolo_row(tmp_path, f"0 0.7 0.6 0.2 0.3 {keypoints}")
    assert "Add a data.yaml with names and kpt_shape" in read_error_message(tmp_path)


def test_yolo_oriented_boxes_are_not_mistaken_for_keypoints(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(50):
        offsets = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * rng.uniform(0.02, 0.15, 2)
        corners = offsets @ [1, 1j] * np.exp(1j * rng.uniform(0, 2 * np.pi))
        points = np.column_stack([corners.real, corners.imag]) + rng.uniform(0.25, 0.75, 2)
        write_yolo_row(tmp_path, " ".join(map(str, [0, *points.ravel()])))
        (image,) = read_box_dataset(tmp_path, ReadOptions()).train
        expected = np.ravel([points.min(0) * SIZE, points.max(0) * SIZE])
        assert image.ground_truth[0, :4] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["_darknet.labels", "waste.names"])
def test_darknet_class_list_is_read_from_each_split(tmp_path, name):
    write_dataset(tmp_path, "{split}/{stem}.jpg", "{split}/{stem}.txt", "valid")
    write_text(tmp_path / "README.roboflow.txt", "waste - v1")
    for split in "train", "valid":
        write_text(tmp_path / split / name, f"{CAN}\n{BOTTLE}")
    assert read_splits(tmp_path) == (TRAIN, VAL)
    assert read_splits(tmp_path / "valid") == (VAL, {})
    write_text(tmp_path / "valid" / name, f"{BOTTLE}\n{CAN}")
    assert "the classes or their order differ" in read_error_message(tmp_path)
