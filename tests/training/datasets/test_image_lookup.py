import json

import pytest

from sortline_training.datasets.boxes import read_box_dataset
from sortline_training.datasets.dataset import ReadOptions
from tests.training.datasets.label_files import (
    ROW,
    SIZE,
    TRAIN,
    build_coco_document,
    build_voc_xml,
    read_error_message,
    write_image,
    write_text,
)

OTHER_SIZE = (100, 50)  # makes an image differ in content from one of the same name


def write_images(root, *names, size=SIZE):
    for name in names:
        write_image(root / name, size)


def write_coco(path, *stems):
    write_text(path, json.dumps(build_coco_document(dict.fromkeys(stems, TRAIN["a"]))))


def write_voc(root, *stems):
    for stem in stems:
        write_text(root / f"{stem}.xml", build_voc_xml(TRAIN["a"]))


def read_image_paths(root, **options):
    dataset = read_box_dataset(root, ReadOptions(**options))
    return [image.path.relative_to(root).as_posix() for image in [*dataset.train, *dataset.val]]


@pytest.mark.parametrize("label_format", ["voc", "coco"])
@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("JPEGImages/{}.jpg", "AnnotationsVisualization/{}.jpg"),
        ("JPEGImages/{}.jpg", "Drawn/{}.jpg"),
        ("images/default/{}.jpg", "Annotations/panoptic/{}.png"),
        ("raw/{}.jpg", "SegmentationClass/{}.png"),
    ],
)
def test_lookup_selects_original_over_rendered_copy(tmp_path, label_format, original, copy):
    write_images(tmp_path, *map(original.format, "ab"))
    write_images(tmp_path, *map(copy.format, "ab"), size=OTHER_SIZE)
    if label_format == "voc":
        write_voc(tmp_path / "Annotations", "a", "b")
    else:
        write_coco(tmp_path / "Annotations/all.json", "a", "b")
    assert read_image_paths(tmp_path) == [original.format("a"), original.format("b")]

    (tmp_path / original.format("b")).unlink()
    assert "the image is missing" in read_error_message(tmp_path)
    assert read_image_paths(tmp_path, skip_bad=True) == [original.format("a")]


def test_yolo_rejects_unlabelled_directory_only_when_names_repeat_labelled_images(tmp_path):
    write_text(tmp_path / "classes.txt", "can")
    write_text(tmp_path / "labels/a.txt", f"0 {ROW}")
    write_images(tmp_path, "images/a.jpg", "images/checked/a.jpg", "images/empty/b.jpg")
    assert "images/checked: each image here has no label file" in read_error_message(tmp_path)
    assert read_image_paths(tmp_path, skip_bad=True) == ["images/a.jpg", "images/empty/b.jpg"]

    write_text(tmp_path / "labels/checked/a.txt", "")
    assert "images/checked/a.jpg" in read_image_paths(tmp_path)


def test_lookup_reports_both_paths_when_contents_differ(tmp_path):
    write_voc(tmp_path / "xml", "a")
    write_images(tmp_path, "first/a.jpg", "second/a.jpg")
    assert read_image_paths(tmp_path) == ["first/a.jpg"]
    write_images(tmp_path, "second/a.jpg", size=OTHER_SIZE)
    message = read_error_message(tmp_path)
    assert all(text in message for text in ("ambiguous", "first/a.jpg", "second/a.jpg"))


def test_lookup_uses_declared_suffix_when_stems_are_equal(tmp_path):
    write_images(tmp_path, "a.jpg", "a.png")
    write_text(tmp_path / "a.xml", build_voc_xml(TRAIN["a"]).replace("old.jpg", "a.png"))
    assert read_image_paths(tmp_path) == ["a.png"]


@pytest.mark.parametrize("prefix", ["", "D:/export/"])
@pytest.mark.parametrize(
    ("present", "missing", "unlabelled"),
    [
        (["batch_1/1", "batch_2/1"], "batch_2/2", "batch_1/2"),
        (["batch_1/1"], "batch_2/2", "batch_1/2"),
        (["batch_2/1"], "batch_2/2", "batch_1/2"),
        (["east/cam/1", "west/cam/1"], "west/cam/2", "east/cam/2"),
        (["batch_1/1"], "2", "batch_1/2"),
    ],
)
def test_coco_image_is_missing_when_only_another_directory_has_its_name(
    tmp_path, prefix, present, missing, unlabelled
):
    write_images(tmp_path, *(f"{stem}.jpg" for stem in [*present, unlabelled]))
    write_coco(tmp_path / "all.json", *(prefix + stem for stem in [*present, missing]))
    assert f"image {prefix}{missing}.jpg: the image is missing" in read_error_message(tmp_path)
    assert read_image_paths(tmp_path, skip_bad=True) == [f"{stem}.jpg" for stem in present]


@pytest.mark.parametrize(
    ("images", "labels"),
    [("{}", "{}"), ("{}/JPEGImages", "{}/Annotations"), ("JPEGImages/{}", "Annotations/{}")],
)
def test_voc_image_is_missing_when_only_another_batch_has_its_name(tmp_path, images, labels):
    write_images(tmp_path / images.format("east"), "1.jpg", "2.jpg", "3.jpg")
    write_images(tmp_path / images.format("west"), "1.jpg")
    write_voc(tmp_path / labels.format("east"), "1")
    write_voc(tmp_path / labels.format("west"), "1", "2")
    write_voc(tmp_path / labels.format("north"), "3")
    assert read_error_message(tmp_path).count("the image is missing") == 2
    expected = [f"{images.format(batch)}/1.jpg" for batch in ("east", "west")]
    assert read_image_paths(tmp_path, skip_bad=True) == expected


def test_validation_image_is_missing_when_only_training_split_has_its_name(tmp_path):
    write_images(tmp_path, "train2017/1.jpg", "train2017/2.jpg", "val2017/1.jpg")
    write_coco(tmp_path / "annotations/instances_train2017.json", "1")
    write_coco(tmp_path / "annotations/instances_val2017.json", "1", "2")
    assert "val2017.json, image 2.jpg: the image is missing" in read_error_message(tmp_path)


def test_lookup_finds_images_in_renamed_or_merged_directories(tmp_path):
    write_images(tmp_path, "moved/a.jpg", "moved/b.jpg", "images/c.jpg")
    write_coco(tmp_path / "all.json", "batch_1/a", "batch_2/b", "batch_2/c")
    assert read_image_paths(tmp_path) == ["moved/a.jpg", "moved/b.jpg", "images/c.jpg"]
