from pathlib import Path

import numpy as np
import pytest

from sortline.core.errors import SortlineError
from sortline.core.yaml_loader import read_yaml
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.datasets.dataset import Dataset
from sortline_training.detection.image_cache import GROUP
from sortline_training.detection.labels import UNLABELLED_COMPLETENESS, LabelPlan, merge_datasets


def create_dataset(name, *classes):
    """One image, with one box of each class."""
    truth = np.array([[0, 0, 9, 9, index] for index in range(len(classes))], np.float32)
    sample = LabelledImage(Path(f"{name}.jpg"), (10, 10), name, frozenset(), truth)
    return Dataset(name, [sample], classes=classes)


DATASETS = [create_dataset("Streets", "Bin", "heap"), create_dataset("bags", "bag", "bin")]


def merge_with_plan(tmp_path, text, single_label=None):
    (path := tmp_path / "labels.yaml").write_text(text)
    return merge_datasets(DATASETS, read_yaml(path, LabelPlan), single_label)


def test_class_missing_from_a_dataset_is_not_background():
    labels, (street, bags) = merge_datasets(DATASETS, LabelPlan())
    assert labels == ["Bin", "heap", "bag"]
    assert bags.source.ground_truth[:, 4].tolist() == [2, 0]
    assert street.completeness == pytest.approx([1, 1, UNLABELLED_COMPLETENESS])
    assert bags.completeness == pytest.approx([1, UNLABELLED_COMPLETENESS, 1])


def test_plan_sets_classes_groups_completeness_and_weight(tmp_path):
    text = "sets: {Streets: {classes: [], groups: [Heap], completeness: {waste: 0.4}, weight: 3}}"
    labels, (street, bags) = merge_with_plan(tmp_path, text, "waste")
    assert labels == ["waste"]
    assert (street.source.ground_truth[:, 4].tolist(), street.sampling_weight) == ([GROUP], 3)
    assert street.completeness == pytest.approx([0.4])
    assert (bags.source.ground_truth[:, 4].tolist(), bags.completeness.tolist()) == ([0, 0], [1])


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ("{stret: {weight: 2}}", "'stret', which is no set. Use: Streets, bags"),
        ("{bags: {groups: [heap]}}", "'heap', which is no class of bags"),
        ("{bags: {completeness: {can: 1}}}", "'can', which is no label"),
        ("{bags: {classes: []}, streets: {classes: []}}", "leaves no class"),
    ],
)
def test_unknown_name_in_plan_is_rejected(tmp_path, sets, message):
    with pytest.raises(SortlineError, match=message):
        merge_with_plan(tmp_path, f"sets: {sets}")
