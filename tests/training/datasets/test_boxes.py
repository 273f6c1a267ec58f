import json
import shutil

import pytest
from PIL import Image, ImageOps

from sortline_training.datasets.boxes import read_box_dataset
from sortline_training.datasets.dataset import ReadOptions
from tests.training.datasets.label_files import (
    BOTTLE,
    BOX,
    CAN,
    ROW,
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


@pytest.mark.parametrize(
    ("images", "labels", "val"),
    [
        ("{split}/{stem}.jpg", "{split}/{stem}.xml", "valid"),
        ("{split}/JPEGImages/{stem}.JPG", "{split}/Annotations/{stem}.xml", "test"),
        ("{split}/{stem}.jpg", "{split}/_annotations.coco.json", "valid"),
        ("{split}2017/{stem}.jpg", "annotations/instances_{split}2017.json", "val"),
        ("images/{stem}.png", "{split}.json", "val"),
        ("{split}/images/{stem}.jpg", "{split}/labels/{stem}.txt", "valid"),
        ("images/{split}/{stem}.jpg", "labels/{split}/{stem}.txt", "val"),
        ("{split}/{stem}.jpg", "{split}/{stem}.txt", "validation"),
        ("{split}/Images/{stem}.JPG", "{split}/Labels/{stem}.TXT", "验证集"),
    ],
)
def test_reader_returns_same_dataset_for_every_layout(tmp_path, monkeypatch, images, labels, val):
    root = tmp_path / "test" / "images" / "bins"  # directory names above the root must be ignored
    write_dataset(root, images, labels, val)
    write_text(root / "classes.txt", f"\ufeff{CAN} \r\n{BOTTLE}\r\n\r\n")
    write_text(root / "README.txt", "Exported today.")
    write_text(root / "__MACOSX/._a.xml", "\0\5")
    assert read_splits(root) == (TRAIN, VAL)
    monkeypatch.chdir(root)
    dataset = read_box_dataset(root.relative_to(root), ReadOptions())
    assert (dataset.name, dataset.classes, len(dataset.val)) == ("bins", [CAN, BOTTLE], 1)


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({"train": "a\r\nb\r\n", "val": "c", "trainval": "a\nb\nc"}, (TRAIN, VAL)),
        ({"trainval": "a\nb\n", "test": "c\n"}, (TRAIN, VAL)),
        ({"trainval": "a\nb\nc\n"}, (TRAIN | VAL, {})),
        ({}, (TRAIN | VAL, {})),
    ],
)
def test_voc_split_lists_define_the_splits(tmp_path, lists, expected):
    root = tmp_path / "trainval/VOC2007"
    write_dataset(root, "JPEGImages/{stem}.jpg", "Annotations/{stem}.xml")
    write_image(root / "JPEGImages/unlabelled.jpg")
    for name, text in lists.items():
        write_text(root / f"ImageSets/Main/{name}.txt", text)
    assert read_splits(tmp_path) == read_splits(root) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"A.XML": "\n<?xml version='1.0'?>" + build_voc_xml(TRAIN["a"]).upper()},
        {"a.xml": build_voc_xml([(CAN, ("20,0", "10,25", 80, 50))])},
        {"a.xml": build_voc_xml(TRAIN["a"]), "imagesets/main/Train.txt": "JPEGImages\\a.jpg"},
        {
            "all.json": json.dumps(build_coco_document({"A": TRAIN["a"]})).replace(
                '_id": 0', '_id": 0.0'
            )
        },
        {"classes.txt": f"# Ours\n\n{CAN}", "A.txt": f"# By Li\n\n0 {ROW}"},
        {"classes.txt": f"x\r\r\n{CAN}\r\r\n", "a.txt": f"1 {ROW}".replace(" ", ", ")},
        {"classes.txt": CAN, "a.txt": f"0 {ROW}".replace(".", ",")},
        {"classes.txt": CAN, "a.txt": f"0 {ROW}".replace(".", ",").replace(" ", ";")},
        {"bins.yaml": f"test:\nNames:\xa0[{CAN}]", "a.txt": f"0 {ROW}".replace(" ", "\t")},
    ],
)
def test_reader_returns_same_box_for_formatting_variants(tmp_path, files):
    write_image(tmp_path / "a.jpg")
    for name, text in files.items():
        write_text(tmp_path / name, text)
    assert read_splits(tmp_path) == ({"a": TRAIN["a"]}, {})


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("classes.txt", f"\n{CAN}\n{BOTTLE}", "line 1 names no class"),
        ("data.yaml", f"names:\n  1: {CAN}\n  1: {BOTTLE}", "1 is given twice (line 3)"),
        (
            "all.json",
            json.dumps(build_coco_document(TRAIN)).replace('"id": 10', '"id": 5'),
            "the same id",
        ),
    ],
)
def test_reader_rejects_ambiguous_class_index(tmp_path, name, text, cause):
    write_image(tmp_path / "a.jpg")
    write_text(tmp_path / "a.txt", f"1 {ROW}")
    write_text(tmp_path / name, text)
    assert cause in read_error_message(tmp_path)


def test_class_names_merge_when_only_case_or_spacing_differs(tmp_path):
    write_image(tmp_path / "a.jpg")
    write_text(tmp_path / "a.xml", build_voc_xml([("tin\xa0can", BOX), ("Tin can", BOX)]))
    assert read_splits(tmp_path)[0] == {"a": [("Tin can", BOX)] * 2}


def test_coco_file_is_detected_when_encoded_as_utf16(tmp_path):
    write_image(tmp_path / "a.jpg")
    write_text(tmp_path / "all.json", json.dumps(build_coco_document({"a": TRAIN["a"]})), "utf-16")
    assert "--encoding" in read_error_message(tmp_path)
    assert read_splits(tmp_path, encoding="utf-16")[0] == {"a": TRAIN["a"]}


def test_reader_requires_encoding_option_when_file_is_not_utf8(tmp_path):
    write_image(tmp_path / "a.jpg")
    write_text(
        tmp_path / "a.xml",
        '<?xml version="1.0" encoding="GB2312"?>' + build_voc_xml(TRAIN["a"]),
        "gbk",
    )
    assert (
        "a.xml: the file is not utf-8 text. All label files must use one encoding"
        in read_error_message(tmp_path)
    )
    assert "is not an encoding" in read_error_message(tmp_path, encoding="chinese-excel")
    assert read_splits(tmp_path, encoding="gb18030")[0] == {"a": TRAIN["a"]}


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("tool_reads_exif", [True, False])
def test_boxes_follow_exif_orientation(tmp_path, orientation, tool_reads_exif):
    write_image(tmp_path / "a.jpg", orientation=orientation)
    upright_image = ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg"))
    box = upright_image.convert("L").point(lambda level: level > 128).getbbox()
    write_text(
        tmp_path / "a.xml",
        build_voc_xml([(CAN, box)], upright_image.size)
        if tool_reads_exif
        else build_voc_xml(TRAIN["a"]),
    )
    assert read_splits(tmp_path)[0] == {"a": [(CAN, box)]}


def test_boxes_are_scaled_to_actual_image_size(tmp_path):
    write_image(tmp_path / "half.jpg", (100, 50))
    write_text(tmp_path / "half.xml", build_voc_xml([(CAN, BOX)]))
    write_image(tmp_path / "unsized.jpg")
    write_text(tmp_path / "unsized.xml", build_voc_xml([(CAN, (-2, 10.0, 203, 50))], (0, 0)))
    assert read_splits(tmp_path)[0] == {
        "half": [(CAN, (10, 5, 40, 25))],
        "unsized": [(CAN, (0, 10, 200, 50))],
    }


def test_voc_errors_are_all_reported_and_skippable(tmp_path):
    bad_boxes = [(CAN, (80, 10, 20, 50)), (CAN, (20, 10, 400, 50)), (CAN, ("", 1, 2, 3)), ("", BOX)]
    files = {
        "boxes": build_voc_xml([(CAN, BOX), *bad_boxes]),
        "cropped": build_voc_xml(TRAIN["a"], (300, 300)),
        "truncated": build_voc_xml(TRAIN["a"])[:-9],
        "missing": build_voc_xml(TRAIN["a"]),
        "corrupt": build_voc_xml(TRAIN["a"]),
    }
    for stem, text in files.items():
        write_image(tmp_path / f"{stem}.jpg")
        write_text(tmp_path / f"{stem}.xml", text)
    (tmp_path / "missing.jpg").unlink()
    write_text(tmp_path / "corrupt.jpg", "<html>")
    write_text(tmp_path / "ImageSets/Main/trainval.txt", "\n".join([*files, "gone"]))
    message = read_error_message(tmp_path)
    for expected in [
        "boxes.xml, object 2: the box 80,10,20,50 has no area",
        "boxes.xml, object 3: the box 20,10,400,50 exceeds the image bounds (200×100 pixels)",
        "boxes.xml, object 4: <bndbox> needs numbers",
        "boxes.xml, object 5: <name> is missing",
        "cropped.xml: the declared size is 300×300, but cropped.jpg is 200×100",
        "truncated.xml: the file is not valid XML",
        "missing.xml: the image is missing",
        "corrupt.jpg: This is not an image",
        "trainval.txt: gone is listed",
        "--skip-bad",
    ]:
        assert expected in message
    assert read_splits(tmp_path, skip_bad=True) == ({"boxes": [(CAN, BOX)]}, {})


def test_single_coco_file_resolves_duplicate_basenames_by_directory(tmp_path):
    document = build_coco_document(
        {"batch_1/0": [(CAN, BOX)], "batch_2/0": [(BOTTLE, BOX)]}, "D:\\labelling\\"
    )
    write_text(tmp_path / "annotations/all.json", json.dumps(document))
    for batch in "batch_1", "batch_2":
        write_image(tmp_path / "images" / batch / "0.jpg")
    dataset = read_box_dataset(tmp_path / "annotations/all.json", ReadOptions())
    actual = [
        (image.path.parent.name, dataset.classes[int(image.ground_truth[0, 4])])
        for image in dataset.train
    ]
    assert actual == [("batch_1", CAN), ("batch_2", BOTTLE)]
    shutil.rmtree(tmp_path / "images/batch_2")
    assert "batch_2/0.jpg" in read_error_message(tmp_path / "annotations/all.json")


def test_coco_errors_are_all_reported_and_skippable(tmp_path):
    document = build_coco_document({"a": TRAIN["a"], "missing": []})
    valid_annotation = document["annotations"][0]
    changes = [{"category_id": 9}, {"image_id": 9}, {"bbox": [1, 2]}, {"iscrowd": 1}]
    document["annotations"] += [
        valid_annotation | {"id": index} | change for index, change in enumerate(changes, 1)
    ]
    write_image(tmp_path / "a.jpg")
    write_text(tmp_path / "all.json", json.dumps(document))
    message = read_error_message(tmp_path)
    for expected in [
        "annotation 1: there is no category with the id 9",
        "annotation 2: there is no image with the id 9",
        "annotation 3: bbox",
        "all.json, image missing.jpg: the image is missing",
    ]:
        assert expected in message
    assert read_splits(tmp_path, skip_bad=True) == ({"a": TRAIN["a"]}, {})
    write_text(tmp_path / "all.json", json.dumps(document)[:-20])
    assert "all.json: the file is not valid COCO" in read_error_message(tmp_path)


@pytest.mark.parametrize(
    "splits",
    [
        "train: ../day-train/images\nval: ../day-val/images\ntest: ../test/images",
        "path: C:\\Users\\li\\bins\ntrain: [day-train/images]\nval: day-val/images",
        "train: first.txt\nval: second.txt",
    ],
)
def test_data_yaml_defines_classes_and_splits(tmp_path, splits):
    write_dataset(tmp_path, "day-{split}/images/{stem}.jpg", "day-{split}/labels/{stem}.txt")
    write_text(
        tmp_path / "first.txt", "./day-train/images/a.jpg\n/home/li/day-train/images/b.jpg\n"
    )
    write_text(tmp_path / "second.txt", "day-val/images/c.jpg\n")
    write_text(tmp_path / "data.yaml", f"{splits}\nnames:\n  1: {BOTTLE}\n  0: {CAN}\n")
    assert read_splits(tmp_path) == read_splits(tmp_path / "data.yaml") == (TRAIN, VAL)
    assert read_splits(tmp_path / "day-val") == (VAL, {})


def test_yolo_reads_polygons_and_background_images_and_reports_errors(tmp_path):
    rows = ["0 0.1 0.1 0.4 0.2 0.3 0.5", f"1 {ROW}", "0 50 30 60 40", "can 0.2 0.3 0.3 0.4"]
    write_text(tmp_path / "labels/a.txt", "\n".join([*rows, f"0 {ROW} 0.9", "0 nan 0.5 0.1 0.1"]))
    write_text(tmp_path / "labels/missing.txt", f"0 {ROW}")
    write_text(tmp_path / "labels/classes.txt", CAN)
    for name in "images/a.jpg", "images/b.jpg", "chart.png":
        write_image(tmp_path / name)
    message = read_error_message(tmp_path)
    for expected in [
        "a.txt, line 2: class 1 is not in the class list",
        "a.txt, line 3: the box 20,10,80,50 exceeds the image bounds (0 to 1)",
        "a.txt, line 4: expected only numbers",
        "a.txt, line 5: expected `class x y width height`",
        "a.txt, line 6: the box nan",
        "missing.txt: the image is missing",
    ]:
        assert expected in message
    assert read_splits(tmp_path, skip_bad=True) == (TRAIN, {})


def test_reader_rejects_conflicting_class_lists(tmp_path):
    write_dataset(tmp_path, "{split}/{stem}.jpg", "{split}/{stem}.txt")
    write_text(tmp_path / "train/classes.txt", f"{CAN}\n{BOTTLE}")
    write_text(tmp_path / "val/classes.txt", f"{BOTTLE}\n{CAN}")
    assert "val/classes.txt: the classes or their order differ" in read_error_message(tmp_path)


def test_reader_rejects_dataset_without_boxes(tmp_path):
    root = tmp_path / "bins"
    write_image(root / "train/images/a.jpg")
    assert "has no supported label files" in read_error_message(root)
    write_text(root / "classes.txt", CAN)
    assert "has no images with boxes" in read_error_message(root)
    write_text(root / "train/labels/a.txt", f"0 {ROW}")
    write_image(root / "val/images/b.jpg")
    assert f"The validation split of {root} has no boxes" in read_error_message(root)


def test_dataset_digest_changes_when_label_changes(tmp_path):
    write_image(tmp_path / "a.jpg")
    digests = set()
    for objects in [(CAN, BOX)], [(BOTTLE, BOX)], [(CAN, (0, 0, 9, 9))]:
        write_text(tmp_path / "a.xml", build_voc_xml(objects))
        digests.add(read_box_dataset(tmp_path, ReadOptions()).digest)
    assert len(digests) == 3


def test_taco_dataset_reads_without_errors(data):
    dataset = read_box_dataset(data / "taco", ReadOptions())
    assert (len(dataset.train), len(dataset.val), len(dataset.classes)) == (1165, 147, 60)
