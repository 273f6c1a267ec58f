"""The ImageFolder layout: one directory per class, optionally inside train and val directories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs.images import list_images
from sortline_training.datasets.dataset import (
    Dataset,
    ErrorCollector,
    ReadOptions,
    normalize_class_names,
)
from sortline_training.datasets.image_files import ImageFile, find_split_directories, inspect_image

SIMULATED_MARKER = "SIMULATED.txt"
LAYOUT_HINT = "Put the images of each class in a directory named after the class."


@dataclass(frozen=True)
class ClassImage(ImageFile):
    """An image file with one class label."""

    label: str

    @property
    def stratum(self) -> str:
        return self.label


def read_image_folder(directory: Path, options: ReadOptions) -> Dataset[ClassImage]:
    """Read the class directories under `directory`.

    Raises:
        SortlineError: The layout or an image is invalid.
    """
    if not directory.is_dir():
        raise SortlineError(ErrorCode.BAD_DATA, f"{directory} is not a directory. {LAYOUT_HINT}")
    errors = ErrorCollector()
    splits = [
        [
            image
            for split_directory in split_directories
            for image in _read_split(split_directory, options, errors)
        ]
        for split_directories in find_split_directories(directory)
    ]
    canonical_names = normalize_class_names(image.label for split in splits for image in split)
    train, val = (
        [replace(image, label=canonical_names[image.label]) for image in split] for split in splits
    )
    conflicting_digests = _find_label_conflicts([*train, *val], errors)
    train, val = (
        [image for image in split if image.digest not in conflicting_digests]
        for split in (train, val)
    )
    errors.report_errors(options)
    if not train:
        raise SortlineError(ErrorCode.BAD_DATA, f"{directory} has no valid images.")
    classes = sorted({image.label for image in [*train, *val]})
    simulated = any(directory.rglob(SIMULATED_MARKER))
    return Dataset(directory.resolve().name, train, val, classes, simulated)


def _read_split(directory: Path, options: ReadOptions, errors: ErrorCollector) -> list[ClassImage]:
    paths = list_images(directory)
    if all(path.parent == directory for path in paths):
        raise SortlineError(
            ErrorCode.BAD_DATA, f"{directory} has no images in class directories. {LAYOUT_HINT}"
        )
    images = []
    for path in paths:
        if path.parent == directory:
            errors.add_error(path, "the image is not in a class directory")
        elif image := inspect_image(path, options, errors):
            images.append(ClassImage(**vars(image), label=path.relative_to(directory).parts[0]))
    return images


def _find_label_conflicts(images: Sequence[ClassImage], errors: ErrorCollector) -> set[str]:
    """Return the digests of images that occur in more than one class."""
    images_by_digest: dict[str, ClassImage] = {}
    conflicting_digests = set()
    for image in images:
        if (duplicate := images_by_digest.setdefault(image.digest, image)).label != image.label:
            errors.add_error(image.path, f"the same image is in another class, as {duplicate.path}")
            conflicting_digests.add(image.digest)
    return conflicting_digests
