"""Joining data sets that label different classes, or label only some objects of a class."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.text import normalize_text
from sortline.core.yaml_loader import StrictModel
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.datasets.dataset import Dataset
from sortline_training.detection.image_cache import GROUP, TrainingImage

# Not zero, so that a class does not fire on every texture that only other sets show.
UNLABELLED_COMPLETENESS = 0.02

Share = Annotated[float, Field(ge=0, le=1)]


class SetLabels(StrictModel):
    """What one data set labels. By default: every object of its own classes, and nothing else."""

    classes: list[str] | None = Field(None, description="The set's classes to learn.")
    groups: list[str] = Field([], description="Classes whose boxes hold unlabelled objects.")
    completeness: Share | dict[str, Share] = Field(
        {}, description="How far unboxed areas are background: for all labels, or for each."
    )
    weight: float = Field(1, gt=0, description="How often each of its images is sampled.")


class LabelPlan(StrictModel):
    sets: dict[str, SetLabels] = {}

    def get_set(self, name: str) -> SetLabels:
        return {normalize_text(key): entry for key, entry in self.sets.items()}.get(
            normalize_text(name), SetLabels()
        )


def merge_datasets(
    datasets: Sequence[Dataset[LabelledImage]], plan: LabelPlan, single_label: str | None = None
) -> tuple[list[str], list[TrainingImage]]:
    """Return the detector's labels, and the training images of all `datasets` in those labels.

    Classes are joined by name, or all become `single_label`. Raises `SortlineError` if `plan`
    names a set, class or label that does not exist.
    """
    _find_names(plan.sets, [dataset.name for dataset in datasets], "set")
    entries = [plan.get_set(dataset.name) for dataset in datasets]

    label_indexes: dict[str, int] = {}
    labels: list[str] = []
    class_maps = []
    for dataset, entry in zip(datasets, entries, strict=True):
        learned = dataset.classes if entry.classes is None else entry.classes
        class_map = {}
        for index in _find_names(learned, dataset.classes, f"class of {dataset.name}"):
            label = single_label or dataset.classes[index]
            class_map[index] = label_indexes.setdefault(normalize_text(label), len(labels))
            if class_map[index] == len(labels):
                labels.append(label)
        class_maps.append(class_map)
    if not labels:
        raise SortlineError(
            ErrorCode.INVALID_PARAMETER, "The `labels` file leaves no class to learn."
        )

    images = []
    for dataset, entry, class_map in zip(datasets, entries, class_maps, strict=True):
        completeness = np.full(len(labels), UNLABELLED_COMPLETENESS, np.float32)
        completeness[list(class_map.values())] = 1
        if isinstance(shares := entry.completeness, dict):
            completeness[_find_names(shares, labels, "label")] = list(shares.values())
        else:
            completeness[:] = shares
        groups = _find_names(entry.groups, dataset.classes, f"class of {dataset.name}")
        for sample in dataset.train:
            rows = sample.ground_truth.tolist()
            truth = [[*box, class_map[index]] for *box, index in rows if index in class_map]
            truth += [[*box, GROUP] for *box, index in rows if index in groups]
            relabelled = replace(sample, ground_truth=np.array(truth, np.float32).reshape(-1, 5))
            images.append(TrainingImage(relabelled, completeness, entry.weight))
    return labels, images


def _find_names(names: Iterable[str], known: Sequence[str], kind: str) -> list[int]:
    """Return the index of each of `names` in `known`, ignoring letter case."""
    indexes = {normalize_text(name): index for index, name in enumerate(known)}
    try:
        return [indexes[normalize_text(name)] for name in names]
    except KeyError as error:
        message = f"The `labels` file names {error}, which is no {kind}. Use: {', '.join(known)}."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message) from None
