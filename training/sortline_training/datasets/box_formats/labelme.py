"""labelme: one JSON file per image, with shapes as points in pixels."""

import base64
import math
from pathlib import Path, PureWindowsPath

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from sortline.artifacts.store import compute_sha256
from sortline.core.errors import format_validation_errors
from sortline.schemas.transitions import FALSE_LABELS_KEY
from sortline_training.datasets.box_formats.file_index import FileIndex, LabelFileError
from sortline_training.datasets.box_formats.image_lookup import (
    ImageReference,
    choose_image_name,
    find_images,
)
from sortline_training.datasets.box_formats.labels import (
    Annotation,
    AnnotationError,
    BoxAnnotation,
    ImageAnnotations,
    LabelSet,
    collect_labels,
    enclose_points,
)

KEYWORD = b'"shapes"'
RESERVED_LABELS = ("__ignore__", "_background_")
# The shape types that have an area. `rotation` is X-AnyLabeling's `oriented_rectangle`.
MIN_POINT_COUNTS = {
    "rectangle": 2,
    "mask": 2,
    "circle": 2,
    "polygon": 3,
    "oriented_rectangle": 4,
    "rotation": 4,
}


class _Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    label: str = Field(min_length=1)
    points: list[tuple[FiniteFloat, FiniteFloat]]
    shape_type: str | None = None  # absent in early versions, which have only polygons
    group_id: str | None = None

    @property
    def is_object_part(self) -> bool:
        return self.group_id is not None and self.shape_type in (None, "polygon", "mask")


class _Document(BaseModel):
    shapes: list[object]  # validated separately, so that an error affects one box
    image_path: str = Field("", validation_alias="imagePath")
    image_data: str | None = Field(None, validation_alias="imageData")
    width: float | None = Field(None, validation_alias="imageWidth")
    height: float | None = Field(None, validation_alias="imageHeight")
    false_labels: list[str] = Field([], validation_alias=FALSE_LABELS_KEY)


def find_label_files(index: FileIndex) -> list[Path]:
    """Return the labelme files in `index`."""
    return index.search_files(KEYWORD, ".json")


def read_labels(index: FileIndex, files: list[Path]) -> LabelSet:
    """Read the labelme `files`. An embedded image is used if its file cannot be identified."""
    references, documents, false_labels = [], [], []
    for file in files:
        objects: list[Annotation] | None
        size: tuple[float, float] | None
        try:
            document = _read_document(index, file)
        except LabelFileError as error:
            declared_path, size = "", None
            objects = [AnnotationError(str(file), error.reason)]
        else:
            declared_path, objects = document.image_path, _parse_shapes(file, document.shapes)
            size = document.width or 0, document.height or 0
            false_labels.append(document.false_labels)
        references.append(_create_reference(index, file, declared_path))
        documents.append((file, objects, size))

    images = [
        ImageAnnotations(
            str(file),
            paths if len(paths) == 1 else _extract_embedded_image(index, file) or paths,
            index.get_split(file),
            objects,
            size,
        )
        for (file, objects, size), paths in zip(
            documents, find_images(index, references), strict=True
        )
        if objects is not None
    ]
    # A label that was reported wrongly may have no box, yet its absence is what the image teaches.
    classes = sorted(set(collect_labels(images)).union(*false_labels))
    is_false_alarms = bool(false_labels) and all(false_labels)
    return LabelSet("labelme", classes, images, is_false_alarms)


def _read_document(index: FileIndex, file: Path) -> _Document:
    try:
        return _Document.model_validate_json(index.read_text(file))
    except ValidationError as error:
        reason = format_validation_errors(error.errors()).removesuffix(".")
        raise LabelFileError(file, f"the file is not valid labelme JSON: {reason}") from None


def _create_reference(index: FileIndex, file: Path, declared_path: str) -> ImageReference:
    """`imagePath` is relative to `file`, and is stale if the image was moved next to `file`."""
    name = choose_image_name(index, file, declared_path)
    if any(image.parent == file.parent for image in index.get_images_by_stem(file.stem)):
        return ImageReference(name, file)
    return ImageReference(str(PureWindowsPath(declared_path).parent / name), file)


def _extract_embedded_image(index: FileIndex, file: Path) -> list[Path]:
    """Write the `imageData` of `file` to the cache. Return its path, or [] if there is none."""
    try:
        data = base64.b64decode(_read_document(index, file).image_data or "")
    except LabelFileError, ValueError:
        return []
    if not data:
        return []
    directory = platformdirs.user_cache_path("sortline", False) / "embedded"
    directory.mkdir(0o700, parents=True, exist_ok=True)
    # The path ends with that of `file`, so that --group matches it.
    path = directory / compute_sha256(data)[:16] / file.relative_to(index.root).with_suffix(".jpg")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return [path]


def _parse_shapes(file: Path, entries: list[object]) -> list[Annotation] | None:
    """Return one annotation per object, or None if all shapes have reserved labels."""
    objects: dict[object, Annotation] = {}
    for number, entry in enumerate(entries, 1):
        location = f"{file}, shape {number}"
        try:
            shape = _Shape.model_validate(entry)
        except ValidationError as error:
            objects[number] = AnnotationError(location, format_validation_errors(error.errors()))
            continue
        if shape.label in RESERVED_LABELS:
            continue
        annotation = _convert_shape(location, shape)
        key: object = number
        # Outlines with the same label and group_id are the visible parts of one object.
        if isinstance(annotation, BoxAnnotation) and shape.is_object_part:
            key = shape.label, shape.group_id
            if isinstance(other_parts := objects.get(key), BoxAnnotation):
                boxes = annotation.box, other_parts.box
                corners = [corner for box in boxes for corner in (box[:2], box[2:])]
                annotation = other_parts._replace(box=enclose_points(corners))
        objects[key] = annotation
    return list(objects.values()) if objects or not entries else None


def _convert_shape(location: str, shape: _Shape) -> Annotation:
    shape_type = shape.shape_type or "polygon"
    if shape_type not in MIN_POINT_COUNTS:
        supported_types = ", ".join(MIN_POINT_COUNTS)
        message = f"shape_type {shape_type!r} does not define a box. Use one of: {supported_types}"
        return AnnotationError(location, message)
    if len(shape.points) < MIN_POINT_COUNTS[shape_type]:
        message = f"a {shape_type} needs at least {MIN_POINT_COUNTS[shape_type]} points"
        return AnnotationError(location, message)
    points = shape.points
    if shape_type == "circle":  # the centre, and a point on the circumference
        (x, y), radius = points[0], math.dist(points[0], points[1])
        points = [(x - radius, y - radius), (x + radius, y + radius)]
    allows_overhang = shape_type in ("circle", "oriented_rectangle", "rotation")
    return BoxAnnotation(location, shape.label, enclose_points(points), allows_overhang)
