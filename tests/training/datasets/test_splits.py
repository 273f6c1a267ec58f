import shutil
from dataclasses import dataclass

import pytest
from PIL import Image

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline_training import provenance
from sortline_training.datasets.boxes import read_box_dataset
from sortline_training.datasets.dataset import Dataset, ReadOptions
from sortline_training.datasets.splits import add_validation_split, group_samples, split_samples
from tests.artifacts.tiny import publish_tiny_version
from tests.training.synthetic_images import write_yolo_dataset


@dataclass(frozen=True)
class Sample:
    digest: str
    group_keys: frozenset = frozenset()
    stratum: str = ""


def create_samples(count, stratum=""):
    return [Sample(f"{stratum}{index}", stratum=stratum) for index in range(count)]


def list_stems(groups):
    return sorted(sorted(image.path.stem for image in group) for group in groups)


def test_split_holds_out_fraction_of_each_stratum():
    _, val = split_samples(
        create_samples(100, "a") + create_samples(10, "b") + create_samples(1, "c"), 0.2
    )
    assert [sum(sample.stratum == name for sample in val) for name in "abc"] == [20, 2, 0]


def test_validation_samples_are_stable_when_data_is_added():
    before, after = (set(split_samples(create_samples(count), 0.2)[1]) for count in (500, 600))
    assert len(before & after) >= 0.9 * len(before)


def test_split_keeps_transitively_linked_samples_together():
    chains = [
        Sample(f"{chain} {index}", frozenset({f"{chain}-{index}", f"{chain}-{index + 1}"}))
        for index in (0, 3, 2, 4, 1)
        for chain in range(20)
    ]
    train, val = (
        {sample.digest.split()[0] for sample in split} for split in split_samples(chains, 0.2)
    )
    assert (len(train), len(val), train & val) == (16, 4, set())


def test_grouping_joins_duplicates_resized_copies_and_tiles(tmp_path):
    images = write_yolo_dataset(tmp_path, 6) / "images"
    shutil.copy(images / "0.png", images / "copy.png")
    Image.open(images / "1.png").resize((192, 192)).save(images / "larger.png")
    shutil.move(images / "2.png", images / "belt_tile_0.png")
    shutil.move(images / "3.png", images / "belt_tile_1.png")
    samples = read_box_dataset(tmp_path, ReadOptions(skip_bad=True)).train
    assert list_stems(group_samples(samples)) == [
        *(["0", "copy"], ["1", "larger"], ["4"], ["5"], ["belt_tile_0", "belt_tile_1"])
    ]


def test_group_option_is_a_regex_on_the_path(tmp_path):
    write_yolo_dataset(tmp_path, 4)
    for file in [*tmp_path.glob("*/*")]:
        file.rename(file.with_stem(f"truck{int(file.stem) // 2}-{file.stem}"))
    samples = read_box_dataset(tmp_path, ReadOptions(group=r"truck(\d+)")).train
    assert list_stems(group_samples(samples)) == [
        ["truck0-0", "truck0-1"],
        ["truck1-2", "truck1-3"],
    ]


def test_predefined_split_drops_duplicates_and_warns_of_shared_groups(caplog):
    train = [Sample("a", frozenset({"truck 1"}))]
    val = [Sample("a"), Sample("b", frozenset({"truck 1"})), Sample("c")]
    assert add_validation_split(Dataset("bins", train, val)).val == val[1:]
    assert "1 of the 2 validation samples" in caplog.text


def test_split_raises_when_there_is_only_one_group():
    single_group = [Sample(str(index), frozenset({"truck 1"})) for index in range(9)]
    with pytest.raises(SortlineError, match="too few distinct samples"):
        add_validation_split(Dataset("bins", single_group))


def test_unseen_samples_exclude_groups_that_any_version_trained_on(tmp_path):
    first, related, second, unseen = (
        Sample("a", {"x"}),
        Sample("related", {"x"}),
        Sample("b"),
        Sample("unseen"),
    )
    store = ModelStore(str(tmp_path))
    manifest = publish_tiny_version(store).manifest
    versions = [
        store.publish(
            manifest,
            {"model.onnx": b"graph"}
            | provenance.build_provenance_files([Dataset("d", [sample])], None, None),
        )
        for sample in (first, second)
    ]
    dataset = Dataset("d", [first, related, second, unseen])
    assert provenance.select_unseen_samples(dataset, versions).val == [unseen]
