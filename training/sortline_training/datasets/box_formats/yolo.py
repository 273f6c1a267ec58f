"""YOLO and Darknet: one text file per image, with one object per line in normalized coordinates."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from sortline.core.errors import format_validation_errors
from sortline.core.text import normalize_text
from sortline.core.yaml_loader import parse_yaml
from sortline_training.datasets.box_formats.file_index import FileIndex, LabelFileError
from sortline_training.datasets.box_formats.image_lookup import (
    IMAGE_DIRECTORIES,
    ImageReference,
    find_images,
)
from sortline_training.datasets.box_formats.labels import ImageAnnotations, LabelSet, collect_labels
from sortline_training.datasets.box_formats.yolo_rows import has_content, read_objects
from sortline_training.datasets.dataset import ErrorCollector

CLASS_LIST_NAMES = (
    *("data.yaml", "data.yml", "dataset.yaml"),
    *("classes.txt", "obj.names", "_darknet.labels"),
)
YAML_SUFFIXES = (".yaml", ".yml")
DARKNET_SUFFIXES = (".names", ".labels")
COPY_DIRECTORY_ERROR = (
    "each image here has no label file, and has the name of a labelled image. Remove the directory "
    "if it holds copies, or add empty label files if its images have no objects"
)


class _DatasetConfig(BaseModel):
    """data.yaml. Each split is one or more directories, or text files that list images."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    names: list[str] | dict[int, str]
    path: str | None = None
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    test: str | list[str] | None = None
    kpt_shape: tuple[PositiveInt, PositiveInt] | None = None  # keypoints, and values per keypoint


def find_class_list(index: FileIndex) -> Path | None:
    """Return the file that names the classes. That of a single split is in the parent directory."""
    files = index.list_files(*YAML_SUFFIXES, *DARKNET_SUFFIXES, ".txt")
    yaml_files = index.search_files(b"names:", *YAML_SUFFIXES)
    candidates = [
        *(file for file in index.search_files(b"kpt_shape:", *YAML_SUFFIXES) if file in yaml_files),
        *(file for name in CLASS_LIST_NAMES for file in files if file.name.lower() == name),
        *yaml_files,
        *(index.root.absolute().parent / name for name in CLASS_LIST_NAMES),
        *index.list_files(*DARKNET_SUFFIXES),
    ]
    return next(filter(Path.is_file, candidates), None)


def find_label_files(index: FileIndex) -> dict[Path, Path]:
    """Return the label file of each image that has one.

    Letter case is ignored, because an image whose label file is overlooked becomes background.
    """
    text_files = set(index.list_files(".txt"))
    files_by_key = {normalize_text(str(file)): file for file in sorted(text_files)}
    return {
        image: path if path in text_files else files_by_key[normalize_text(str(path))]
        for image in index.images
        for path in reversed(_list_label_paths(image))
        if normalize_text(str(path)) in files_by_key
    }


def read_labels(index: FileIndex, class_list: Path, errors: ErrorCollector) -> LabelSet:
    """Read the dataset that `class_list` describes. Labels without an image are added to `errors`.

    Raises:
        LabelFileError: `class_list` is invalid, or does not determine how to read the labels.
    """
    config = _read_config(index, class_list)
    _check_class_lists_agree(index, class_list, config)
    names = config.names
    names = dict(enumerate(names)) if isinstance(names, list) else dict(sorted(names.items()))
    listed_splits = _read_splits(index, class_list, config)

    label_files = {
        image: file for image, file in find_label_files(index).items() if file != class_list
    }
    for file in sorted(set(index.list_files(".txt")) - {class_list, *label_files.values()}):
        directory_names = map(str.lower, index.get_directory_names(file))
        if "labels" in directory_names and file.name.lower() not in CLASS_LIST_NAMES:
            errors.add_error(file, "the image is missing")

    objects = read_objects(index, set(label_files.values()), names, config.kpt_shape)
    # An image without a label file is background, if its directory belongs to the dataset.
    labelled_directories = {image.parent for image in label_files}
    dataset_images = [
        image
        for image in index.images
        if image.parent in labelled_directories
        or len(_list_label_paths(image.relative_to(index.root))) > 1
    ]
    copy_directories = _find_copy_directories(index, dataset_images, label_files.keys())
    for directory in sorted(copy_directories):
        errors.add_error(directory, COPY_DIRECTORY_ERROR)
    images = [
        ImageAnnotations(
            str(image),
            [image],
            listed_splits.get(image) if listed_splits else index.get_split(image),
            objects[label_files[image]] if image in label_files else [],
            is_normalized=True,
        )
        for image in dataset_images
        if image.parent not in copy_directories
    ]
    if class_list.suffix.lower() not in YAML_SUFFIXES:
        _check_class_indices(index, class_list, collect_labels(images))
    return LabelSet("YOLO", list(filter(None, names.values())), images)


def _find_copy_directories(
    index: FileIndex, images: Sequence[Path], labelled_images: Collection[Path]
) -> set[Path]:
    """Return the directories whose `images` are all unlabelled, and named as labelled ones."""
    labelled_names = {(index.get_split(image), image.stem) for image in labelled_images}
    return {image.parent for image in images} - {
        image.parent
        for image in images
        if image in labelled_images or (index.get_split(image), image.stem) not in labelled_names
    }


def _read_config(index: FileIndex, class_list: Path) -> _DatasetConfig:
    text = index.read_text(class_list)
    if class_list.suffix.lower() not in YAML_SUFFIXES:
        return _DatasetConfig(names=list(filter(has_content, text.splitlines())))
    try:
        return _DatasetConfig.model_validate(parse_yaml(text.encode()))
    except ValidationError as error:
        reason = format_validation_errors(error.errors()).removesuffix(".")
        raise LabelFileError(class_list, reason) from None
    except ValueError as error:
        raise LabelFileError(class_list, str(error)) from None


def _check_class_lists_agree(index: FileIndex, class_list: Path, config: _DatasetConfig) -> None:
    """Compare `class_list` with each split's copy, or with every other Darknet class list."""
    if class_list.suffix.lower() in DARKNET_SUFFIXES and class_list.name not in CLASS_LIST_NAMES:
        other_lists = index.list_files(*DARKNET_SUFFIXES)
    else:
        files = index.list_files(class_list.suffix)
        other_lists = [file for file in files if file.name == class_list.name]
    for file in other_lists:
        if _read_config(index, file).names != config.names:
            raise LabelFileError(file, f"the classes or their order differ from {class_list}")


def _check_class_indices(index: FileIndex, class_list: Path, used_labels: set[str]) -> None:
    """Reject a blank line that the tool may have counted as a class.

    In that case the line's index, which is read as the class after it, is unused.
    """
    lines = [line.strip() for line in index.read_text(class_list).splitlines()]
    blank_index = next(
        (line_index for line_index, line in enumerate(lines) if not has_content(line)), len(lines)
    )
    later_names = list(filter(has_content, lines[blank_index:]))
    if used_labels & set(later_names) and later_names[0] not in used_labels:
        reason = f"line {blank_index + 1} names no class, so the later class indices are ambiguous"
        raise LabelFileError(class_list, f"{reason}. Delete the line, or give it a name")


def _read_splits(index: FileIndex, config_file: Path, config: _DatasetConfig) -> dict[Path, str]:
    """Return the split of each image that `config` lists, or {} if no training image is found."""
    if not config_file.is_relative_to(index.root):
        return {}

    def list_images(split: str) -> Iterator[Path]:
        entries = getattr(config, split)
        for entry in [entries] if isinstance(entries, str) else entries or []:
            path = _resolve_path(config_file.parent, f"{config.path or '.'}/{entry}")
            if path and path.is_file():
                lines = filter(None, map(str.strip, index.read_text(path).splitlines()))
                references = [ImageReference(line, path) for line in lines]
                for images in find_images(index, references, split):
                    yield from images
            elif path:
                yield from (image for image in index.images if image.is_relative_to(path))

    splits = {image: split for split in ("test", "train", "val") for image in list_images(split)}
    return splits if "train" in splits.values() else {}


def _resolve_path(directory: Path, declared_path: str) -> Path | None:
    """Return the longest tail of `declared_path` that exists under `directory`.

    The leading components are often those of another computer.
    """
    parts = declared_path.replace("\\", "/").split("/")
    parts = [part for part in parts if part not in ("", ".", "..")]
    candidates = (directory.joinpath(*parts[start:]) for start in range(len(parts)))
    return next(filter(Path.exists, candidates), None)


def _list_label_paths(image: Path) -> list[Path]:
    """Return the possible label paths: with `labels` replacing `images`, and next to `image`."""
    parts = image.with_suffix(".txt").parts
    mirrored_paths = [
        Path(*parts[:part_index], "labels", *parts[part_index + 1 :])
        for part_index, part in enumerate(parts)
        if part.lower() in IMAGE_DIRECTORIES
    ]
    return [*mirrored_paths[-1:], Path(*parts)]
