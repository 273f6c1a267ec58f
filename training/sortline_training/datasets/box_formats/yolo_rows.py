"""The rows of YOLO label files: boxes, polygons, and boxes with keypoints."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sortline_training.datasets.box_formats.file_index import FileIndex, LabelFileError
from sortline_training.datasets.box_formats.labels import (
    Annotation,
    AnnotationError,
    BoxAnnotation,
    enclose_points,
)

BOX_VALUE_COUNT = 4
KEYPOINT_MARGIN = 0.1  # how far a keypoint can be outside its box, as a fraction of the box size


class _Row(NamedTuple):
    location: str
    label: str
    values: list[float]


def read_objects(
    index: FileIndex,
    files: Collection[Path],
    class_names: dict[int, str],
    keypoint_shape: tuple[int, int] | None,
) -> dict[Path, list[Annotation]]:
    """Return the annotations in each of `files`. `keypoint_shape` is data.yaml's `kpt_shape`.

    Raises:
        LabelFileError: `keypoint_shape` is None, but the rows appear to have keypoints.
    """
    rows_by_file = {file: _read_rows(index, file, class_names) for file in sorted(files)}
    if not keypoint_shape:
        _check_no_keypoints(index.root, (row for rows in rows_by_file.values() for row in rows))
    return {
        file: [_convert_row(row, keypoint_shape) if isinstance(row, _Row) else row for row in rows]
        for file, rows in rows_by_file.items()
    }


def has_content(line: str) -> bool:
    """Return whether `line` is neither blank nor a comment."""
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _read_rows(
    index: FileIndex, file: Path, class_names: dict[int, str]
) -> list[_Row | AnnotationError]:
    try:
        lines = index.read_text(file).splitlines()
    except LabelFileError as error:
        return [AnnotationError(str(file), error.reason)]
    return [
        _parse_row(f"{file}, line {number}", line, class_names)
        for number, line in enumerate(lines, 1)
        if has_content(line)
    ]


def _parse_row(location: str, line: str, class_names: dict[int, str]) -> _Row | AnnotationError:
    if "." not in line and re.search(r"\d[\s;]+\d", line):
        line = line.replace(",", ".")  # another character is the separator, so commas are decimal
    try:
        class_index, *values = map(float, re.findall(r"[^\s,;]+", line))
    except ValueError:
        return AnnotationError(location, "expected only numbers, separated by spaces")
    if not class_index.is_integer() or not (label := class_names.get(int(class_index))):
        message = f"class {class_index:g} is not in the class list, whose indices start at 0"
        return AnnotationError(location, message)
    return _Row(location, label, values)


def _convert_row(row: _Row, keypoint_shape: tuple[int, int] | None) -> Annotation:
    location, label, values = row
    keypoint_value_count = keypoint_shape[0] * keypoint_shape[1] if keypoint_shape else 0
    if len(values) in (BOX_VALUE_COUNT, BOX_VALUE_COUNT + keypoint_value_count):
        x, y, width, height = values[:BOX_VALUE_COUNT]
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return BoxAnnotation(location, label, box)
    if keypoint_shape:
        message = (
            f"kpt_shape {list(keypoint_shape)} requires a class, a box and {keypoint_value_count} "
            f"keypoint values, but the line has {len(values) + 1} numbers"
        )
        return AnnotationError(location, message)
    if len(values) < 6 or len(values) % 2:
        message = (
            "expected `class x y width height`, or a class and a polygon. "
            "Keypoints require kpt_shape in data.yaml"
        )
        return AnnotationError(location, message)
    points = list(zip(values[::2], values[1::2], strict=True))
    return BoxAnnotation(location, label, enclose_points(points))


def _check_no_keypoints(root: Path, rows: Iterable[_Row | AnnotationError]) -> None:
    """Reject a pose dataset without `kpt_shape`, whose rows would parse as polygons."""
    long_rows = [
        row.values for row in rows if isinstance(row, _Row) and len(row.values) > BOX_VALUE_COUNT
    ]
    has_fixed_length = len({len(values) for values in long_rows}) == 1
    if has_fixed_length and sum(map(_resembles_pose, long_rows)) > len(long_rows) / 2:
        reason = "the label rows look like boxes with keypoints, not polygons"
        raise LabelFileError(root, f"{reason}. Add a data.yaml with names and kpt_shape")


def _resembles_pose(values: list[float]) -> bool:
    """Return whether `values` is a box inside the image, followed by points inside that box.

    A small polygon also passes that test, but its second vertex is then inside the box too.
    """
    centre, size = np.reshape(values[:BOX_VALUE_COUNT], (2, 2))
    max_offset = size * (0.5 + KEYPOINT_MARGIN)
    is_inside_image = (np.abs(centre - 0.5) + size / 2 <= 0.51).all()
    if not is_inside_image or (np.abs(size - centre) <= max_offset).all():
        return False
    for dimension in 2, 3:  # x and y, and optionally the visibility
        if (len(values) - BOX_VALUE_COUNT) % dimension == 0:
            points = np.reshape(values[BOX_VALUE_COUNT:], (-1, dimension))[:, :2]
            labelled_points = points[points.any(1)]  # an unlabelled keypoint is (0, 0)
            if (np.abs(labelled_points - centre) <= max_offset).all():
                return True
    return False
