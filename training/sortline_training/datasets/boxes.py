"""Images with labelled boxes, in Pascal VOC, COCO, YOLO or labelme format."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sortline.artifacts.store import compute_sha256
from sortline.core.errors import ErrorCode, SortlineError
from sortline_training.datasets.box_formats import coco, labelme, voc, yolo
from sortline_training.datasets.box_formats.coordinates import convert_to_pixels
from sortline_training.datasets.box_formats.file_index import FileIndex, contains_keyword
from sortline_training.datasets.box_formats.labels import BoxAnnotation, ImageAnnotations, LabelSet
from sortline_training.datasets.dataset import (
    Dataset,
    ErrorCollector,
    ReadOptions,
    normalize_class_names,
)
from sortline_training.datasets.image_files import ImageFile, inspect_image

log = logging.getLogger(__name__)

LabelledBoxes = NDArray[np.float32]  # one row (x1, y1, x2, y2, class index) per object

FORMAT_HINT = (
    "Pass a directory with images and Pascal VOC .xml files, COCO or labelme .json files, or "
    "YOLO .txt files and their classes.txt or data.yaml; or pass the .json or .yaml file itself."
)


@dataclass(frozen=True, eq=False)
class LabelledImage(ImageFile):
    """An image file with its boxes, in pixels."""

    ground_truth: LabelledBoxes
    stratum: str = ""


class NoLabelsError(SortlineError):
    """The data is in none of the supported annotation formats."""


class BoxDataset(Dataset[LabelledImage]):
    """A dataset of images with boxes."""

    @property
    def digest(self) -> str:
        """The hash of the images and labels, so that corrected labels start a new run."""
        digests = sorted(
            image.digest + compute_sha256(image.ground_truth.tobytes()) for image in self.train
        )
        return compute_sha256("\n".join([*self.classes, *digests]).encode())


def read_box_dataset(path: Path, options: ReadOptions) -> Dataset[LabelledImage]:
    """Read and validate the dataset at `path`, a directory or a .json or .yaml file.

    Raises:
        NoLabelsError: `path` is in no supported format.
        SortlineError: The dataset has no boxes, or has errors and `options.skip_bad` is false.
    """
    errors = ErrorCollector()
    index, labels = _read_labels(path, options.encoding, errors)
    _check_class_encodings(path, labels.classes, options.encoding or "gb18030")
    canonical_names = normalize_class_names(labels.classes)
    classes = list(dict.fromkeys(canonical_names.values()))
    class_indices = {label: classes.index(name) for label, name in canonical_names.items()}
    splits = _partition_images(labels.images)
    train, val = (_validate_images(split, class_indices, options, errors) for split in splits)
    errors.report_errors(options)

    if not (train and (labels.is_false_alarms or any(len(image.ground_truth) for image in train))):
        raise SortlineError(ErrorCode.BAD_DATA, f"{path} has no images with boxes. {FORMAT_HINT}")
    if val and not any(len(image.ground_truth) for image in val):
        raise SortlineError(ErrorCode.BAD_DATA, f"The validation split of {path} has no boxes.")
    name = index.root.resolve().name
    background_count = sum(not len(image.ground_truth) for image in train + val)
    log.info(
        "%s (%s): %d images, %d of them with no objects, in %d classes.",
        *(name, labels.format_name, len(train + val), background_count, len(classes)),
    )
    used_paths = {path for split in splits for image in split for path in image.image_paths}
    if unused_paths := set(index.images) - used_paths:
        log.info(
            "%s: ignored %d images that have no labels or are in neither split, such as %s.",
            *(name, len(unused_paths), min(unused_paths)),
        )
    return BoxDataset(name, train, val, classes, train_on_all=labels.is_false_alarms)


def _read_labels(
    path: Path, encoding: str | None, errors: ErrorCollector
) -> tuple[FileIndex, LabelSet]:
    if path.is_dir():
        index = FileIndex(path, encoding)
        if files := voc.find_label_files(index):
            return index, voc.read_labels(index, files, errors)
        if files := coco.find_label_files(index):
            return index, coco.read_labels(index, files, errors)
        class_list = yolo.find_class_list(index)
        # labelme projects often have a classes.txt too, but no YOLO label files.
        is_yolo = class_list and yolo.find_label_files(index)
        if not is_yolo and (files := labelme.find_label_files(index)):
            return index, labelme.read_labels(index, files)
        if class_list:
            return index, yolo.read_labels(index, class_list, errors)
    elif path.suffix.lower() == ".json":
        index, files = FileIndex(coco.get_dataset_root(path), encoding), [path.absolute()]
        if contains_keyword(path, labelme.KEYWORD) and not contains_keyword(path, coco.KEYWORD):
            return index, labelme.read_labels(index, files)
        return index, coco.read_labels(index, files, errors)
    elif path.suffix.lower() in yolo.YAML_SUFFIXES:
        index = FileIndex(path.parent, encoding)
        return index, yolo.read_labels(index, path, errors)
    raise NoLabelsError(ErrorCode.BAD_DATA, f"{path} has no supported label files. {FORMAT_HINT}")


def _check_class_encodings(path: Path, classes: Sequence[str], legacy_encoding: str) -> None:
    """Reject a class that is the mojibake of another.

    A file whose bytes are valid in both encodings, such as 纸 in GBK, decodes without an error.
    """
    names_by_utf8_bytes = {name.encode(): name for name in classes if not name.isascii()}
    for name in classes:
        other_name = names_by_utf8_bytes.get(name.encode(legacy_encoding, "replace"), name)
        if other_name != name:
            message = (
                f"{path}: the classes {name!r} and {other_name!r} are one name in UTF-8 and in "
                f"{legacy_encoding}. Convert all label files to one encoding."
            )
            raise SortlineError(ErrorCode.BAD_DATA, message)


def _partition_images(
    images: Sequence[ImageAnnotations],
) -> tuple[Sequence[ImageAnnotations], Sequence[ImageAnnotations]]:
    """Return the training and validation images. Without a training split, all are training."""
    train, val, test = (
        [image for image in images if image.split == split] for split in ("train", "val", "test")
    )
    return (train, val or test) if train else (images, [])


def _validate_images(
    images: Sequence[ImageAnnotations],
    class_indices: dict[str, int],
    options: ReadOptions,
    errors: ErrorCollector,
) -> list[LabelledImage]:
    """Return the usable `images` with their valid boxes. The rest is added to `errors`."""
    reference_counts = Counter(tuple(annotations.image_paths) for annotations in images)
    labelled_images = []
    for annotations in images:
        location, paths = annotations.location, annotations.image_paths
        if not paths:
            errors.add_error(location, "the image is missing")
        elif len(paths) > 1:
            message = f"the image is ambiguous: {' or '.join(map(str, paths))}. Remove the copies"
            errors.add_error(location, message)
        elif reference_counts[tuple(paths)] > 1:
            errors.add_error(location, f"{paths[0]} is labelled more than once")
        elif image_file := inspect_image(paths[0], options, errors):
            objects, rows = convert_to_pixels(annotations, image_file), []
            for annotation in objects:
                if isinstance(annotation, BoxAnnotation):
                    rows.append([*annotation.box, class_indices[annotation.label]])
                else:
                    errors.add_error(*annotation)
            # An image whose boxes are all invalid must not be used as background.
            if rows or not objects:
                ground_truth = np.array(rows, np.float32).reshape(-1, 5)
                stratum = "" if rows else "no objects"
                labelled_images.append(
                    LabelledImage(**vars(image_file), ground_truth=ground_truth, stratum=stratum)
                )
    return labelled_images
