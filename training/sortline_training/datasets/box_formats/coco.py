"""COCO: one JSON file per split, with boxes as x, y, width and height in pixels."""

import logging
import re
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, FiniteFloat, ValidationError

from sortline.core.errors import format_validation_errors
from sortline.inputs.cells import format_cell
from sortline_training.datasets.box_formats.file_index import FileIndex, LabelFileError
from sortline_training.datasets.box_formats.image_lookup import (
    LABEL_DIRECTORIES,
    ImageReference,
    find_images,
)
from sortline_training.datasets.box_formats.labels import (
    Annotation,
    AnnotationError,
    BoxAnnotation,
    ImageAnnotations,
    LabelSet,
    apply_rotation,
    collect_labels,
)
from sortline_training.datasets.dataset import ErrorCollector
from sortline_training.datasets.image_files import parse_split_name

log = logging.getLogger(__name__)

KEYWORD = b'"annotations"'

Id = Annotated[str, BeforeValidator(format_cell)]  # pandas writes 12 as 12.0


class _CocoModel(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class _Image(_CocoModel):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(_CocoModel):
    id: Id
    name: str


class _CvatBoxAttributes(_CocoModel):
    rotation: FiniteFloat = 0  # in degrees, about the centre of `bbox`


class _Annotation(_CocoModel):
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool | None = None
    segmentation: Any = None
    attributes: Any = None

    @property
    def is_crowd(self) -> bool:
        """CVAT sets `iscrowd` on every RLE mask, and `occluded` on every annotation."""
        is_cvat = isinstance(self.attributes, dict) and "occluded" in self.attributes
        return bool(self.iscrowd) and not (is_cvat and isinstance(self.segmentation, dict))

    def parse_rotation(self) -> float:
        """Return the rotation of `bbox`. That of a polygon or a mask already encloses the shape."""
        if self.segmentation or not isinstance(self.attributes, dict):
            return 0
        return _CvatBoxAttributes.model_validate(self.attributes).rotation


class _Document(_CocoModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[dict[str, Any]]  # validated separately, so that an error affects one box


def find_label_files(index: FileIndex) -> list[Path]:
    """Return the COCO files in `index`."""
    files = index.search_files(KEYWORD, ".json")
    # The COCO dataset's own directory also has caption and keypoint files.
    return [file for file in files if file.name.startswith("instances")] or files


def get_dataset_root(file: Path) -> Path:
    """Return the directory in which to look for the images of a single label `file`."""
    directory = file.absolute().parent
    return directory.parent if directory.name.lower() in LABEL_DIRECTORIES else directory


def read_labels(index: FileIndex, files: list[Path], errors: ErrorCollector) -> LabelSet:
    """Read the COCO `files`. Annotations of unknown images are added to `errors`.

    Raises:
        LabelFileError: A file is not valid COCO.
    """
    images: list[ImageAnnotations] = []
    category_names: list[str] = []
    for file in files:
        document = _parse_document(index, file)
        category_names += [category.name for category in document.categories]
        images += _read_images(index, file, document, errors)
    # Roboflow adds an unused parent category.
    used_labels = collect_labels(images)
    return LabelSet("COCO", [name for name in category_names if name in used_labels], images)


def _parse_document(index: FileIndex, file: Path) -> _Document:
    try:
        document = _Document.model_validate_json(index.read_text(file))
    except ValidationError as error:
        reason = format_validation_errors(error.errors()).removesuffix(".")
        raise LabelFileError(file, f"the file is not valid COCO: {reason}") from None
    if len({image.id for image in document.images}) < len(document.images):
        raise LabelFileError(file, "several images have the same id")
    categories = {category.id: category.name for category in document.categories}
    if any(categories[category.id] != category.name for category in document.categories):
        raise LabelFileError(file, "several categories have the same id")
    return document


def _read_images(
    index: FileIndex, file: Path, document: _Document, errors: ErrorCollector
) -> list[ImageAnnotations]:
    categories = {category.id: category.name for category in document.categories}
    image_ids = {image.id for image in document.images}
    objects: dict[str, list[Annotation]] = defaultdict(list)
    crowd_image_ids = []
    for entry in document.annotations:
        location = f"{file}, annotation {entry.get('id')}"
        if (image_id := format_cell(entry.get("image_id"))) not in image_ids:
            errors.add_error(location, f"there is no image with the id {image_id}")
        elif annotation := _parse_annotation(location, entry, categories):
            objects[image_id].append(annotation)
        else:
            crowd_image_ids.append(image_id)

    # An image with only crowd regions has objects, so it must not be used as background.
    crowd_only_ids = set(crowd_image_ids) - set(objects)
    if crowd_image_ids:
        log.warning(
            "%s: ignored %d annotations with iscrowd=1, and %d images that have no others. "
            "If they are single objects, set iscrowd to 0.",
            *(file, len(crowd_image_ids), len(crowd_only_ids)),
        )
    split = index.get_split(file) or parse_split_name(*re.split(r"[\W_]", file.stem))
    references = [ImageReference(image.file_name, file) for image in document.images]
    return [
        ImageAnnotations(
            f"{file}, image {image.file_name}",
            image_paths,
            split,
            objects[image.id],
            (image.width or 0, image.height or 0),
        )
        for image, image_paths in zip(
            document.images, find_images(index, references, split), strict=True
        )
        if image.id not in crowd_only_ids
    ]


def _parse_annotation(
    location: str, entry: dict[str, Any], categories: dict[str, str]
) -> Annotation | None:
    """Return the box or the error of `entry`, or None for a crowd region."""
    try:
        annotation = _Annotation.model_validate(entry)
        rotation = annotation.parse_rotation()
    except ValidationError as error:
        return AnnotationError(location, format_validation_errors(error.errors()))
    category_id = annotation.category_id
    if (label := categories.get(category_id)) is None:
        return AnnotationError(location, f"there is no category with the id {category_id}")
    if not label:
        return AnnotationError(location, f"the category {category_id} has no name")
    if annotation.is_crowd:
        return None
    x, y, width, height = annotation.bbox
    return apply_rotation(BoxAnnotation(location, label, (x, y, x + width, y + height)), rotation)
