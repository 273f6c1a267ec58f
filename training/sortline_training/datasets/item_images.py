"""Training data for waste-item: stored corrections, images with boxes, or class directories."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sortline.core.boxes import compute_iou
from sortline.core.errors import ErrorCode, SortlineError
from sortline.sorting.feedback import CORRECTIONS, Feedback, parse_feedback
from sortline_training.datasets.boxes import (
    BoxDataset,
    LabelledImage,
    NoLabelsError,
    read_box_dataset,
)
from sortline_training.datasets.dataset import Dataset, ErrorCollector, ReadOptions
from sortline_training.datasets.image_files import inspect_image
from sortline_training.datasets.image_folder import ClassImage, read_image_folder

log = logging.getLogger(__name__)

MIN_SAME_OBJECT_IOU = 0.8


class PartlyLabelledImage(LabelledImage):
    """An image in which every box is a sample, and the area outside them is not background."""


def read_item_dataset(path: Path, options: ReadOptions) -> Dataset[LabelledImage]:
    """Read `path` as corrections, else as a box dataset, else as class directories."""
    if record_paths := sorted(path.glob(f"{CORRECTIONS}/[!.]*.json")):
        return _read_feedback(path, record_paths, options)
    try:
        return read_box_dataset(path, options)
    except NoLabelsError:
        if path.is_file() or any(path.rglob("[Ll]abels")):
            raise
    class_dataset = read_image_folder(path, options)

    def add_full_image_box(image: ClassImage) -> LabelledImage:
        ground_truth = np.array(
            [[0, 0, *image.size, class_dataset.classes.index(image.label)]], np.float32
        )
        return PartlyLabelledImage(
            image.path, image.size, image.digest, image.group_keys, ground_truth, image.label
        )

    train, val = (
        [add_full_image_box(image) for image in split]
        for split in (class_dataset.train, class_dataset.val)
    )
    return BoxDataset(
        class_dataset.name,
        train,
        val,
        class_dataset.classes,
        class_dataset.simulated,
        train_on_all=True,
    )


def _read_feedback(
    directory: Path, record_paths: Sequence[Path], options: ReadOptions
) -> BoxDataset:
    errors, corrections_by_image = ErrorCollector(), defaultdict(list)
    for record_path in record_paths:
        try:
            feedback = parse_feedback(record_path.read_bytes())
            corrections_by_image[feedback.photo].append(feedback)
        except (ValueError, OSError) as error:
            errors.add_error(record_path, str(error))
    current_corrections = {
        name: _drop_superseded(corrections) for name, corrections in corrections_by_image.items()
    }
    classes = sorted(
        {
            correction.item
            for corrections in current_corrections.values()
            for correction in corrections
        }
    )
    images = []
    for name, corrections in current_corrections.items():
        if image := inspect_image(directory / name, options, errors):
            ground_truth = np.array(
                [[*correction.box, classes.index(correction.item)] for correction in corrections],
                np.float32,
            )
            images.append(PartlyLabelledImage(**vars(image), ground_truth=ground_truth))
    errors.report_errors(options)
    if not images:
        raise SortlineError(
            ErrorCode.BAD_DATA, f"None of the corrections in {directory} can be used."
        )
    name, correction_count = (
        directory.resolve().name,
        sum(len(image.ground_truth) for image in images),
    )
    log.info("%s: %d corrections of %d images.", name, correction_count, len(images))
    return BoxDataset(name, images, classes=classes, train_on_all=True)


def _drop_superseded(corrections: Sequence[Feedback]) -> list[Feedback]:
    """Return the newest correction of each object."""
    latest: list[Feedback] = []
    for correction in sorted(corrections, key=lambda feedback: feedback.created, reverse=True):
        if not (
            compute_iou(correction.box, [newer.box for newer in latest]) >= MIN_SAME_OBJECT_IOU
        ).any():
            latest.append(correction)
    return latest
