import shutil

import numpy as np
import pytest
from PIL import Image

from sortline.core.errors import SortlineError
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.datasets.image_folder import read_image_folder
from sortline_training.datasets.splits import add_validation_split, group_samples


def write_random_images(directory, *names):
    for seed, name in enumerate(names):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(seed).integers(256, size=(16, 16, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(directory / name)
    return directory


def read_dataset(directory, **options):
    return read_image_folder(directory, ReadOptions(**options))


def test_reader_ignores_windows_and_macos_system_files(tmp_path):
    write_random_images(tmp_path, "粗砂/一.JPG", "粗砂/周一/二.png", "石粉/a.jpeg")
    for name in "Thumbs.db", "粗砂/Thumbs.db", "石粉/._a.jpeg", "石粉/notes.txt":
        (tmp_path / name).write_bytes(b"\0")
    dataset = read_dataset(tmp_path)
    assert dataset.classes == ["石粉", "粗砂"]
    assert [(image.label, image.stratum) for image in dataset.train] == [
        (label, label) for label in ("石粉", "粗砂", "粗砂")
    ]
    assert not dataset.val and not dataset.simulated


def test_reader_keeps_predefined_split(tmp_path):
    dataset = read_dataset(
        write_random_images(tmp_path, "Train/a/1.jpg", "Train/b/1.jpg", "valid/a/2.jpg")
    )
    assert [image.label for image in dataset.train] == ["a", "b"]
    assert [image.path.name for image in dataset.val] == ["2.jpg"]


@pytest.mark.parametrize(("train", "val"), [("训练集", "测试集"), ("Training Set", "val_data")])
def test_reader_normalizes_split_and_class_names(tmp_path, train, val):
    dataset = read_dataset(
        write_random_images(tmp_path, f"{train}/Sand/1.jpg", f"{val}/sand/2.jpg")
    )
    assert (dataset.classes, [image.label for image in dataset.val]) == (["Sand"], ["Sand"])


def test_errors_are_all_reported_and_skippable(tmp_path):
    write_random_images(tmp_path, "a/good.jpg", "a/twice.jpg", "b/good.jpg", "stray.jpg")
    shutil.copy(tmp_path / "a/twice.jpg", tmp_path / "b/again.jpg")
    (tmp_path / "b/empty.jpg").touch()
    with pytest.raises(SortlineError) as exception_info:
        read_dataset(tmp_path)
    for name in "twice.jpg", "again.jpg", "empty.jpg", "stray.jpg":
        assert name in str(exception_info.value)
    assert [image.path.name for image in read_dataset(tmp_path, skip_bad=True).train] == [
        "good.jpg"
    ] * 2


@pytest.mark.parametrize("path", [".", "1.jpg"])
def test_reader_rejects_images_without_class_directories(tmp_path, path):
    with pytest.raises(SortlineError, match="a directory named after the class"):
        read_dataset(write_random_images(tmp_path, "1.jpg", "2.jpg") / path)


def test_tiles_of_one_image_share_a_split_across_classes(tmp_path):
    names = ["litter/IMG_{}_box0.png", "water/IMG_{}_0_96.png", "water/IMG_{}_tile3.png"]
    write_random_images(
        tmp_path, *(name.format(1000 + index) for index in range(10) for name in names)
    )
    dataset = add_validation_split(read_dataset(tmp_path))
    train_sources, val_sources = (
        {image.path.name[:8] for image in split} for split in (dataset.train, dataset.val)
    )
    assert len(val_sources) == 2 and not train_sources & val_sources


@pytest.mark.parametrize("name", ["IMG_20240501_12000{}", "truck_3_{}", "pill_box{}", "{}"])
def test_numbered_images_are_not_grouped_as_tiles(tmp_path, name):
    write_random_images(
        tmp_path, *(f"{label}/{name.format(index)}.png" for label in "ab" for index in range(3))
    )
    assert len(group_samples(read_dataset(tmp_path).train)) == 6
