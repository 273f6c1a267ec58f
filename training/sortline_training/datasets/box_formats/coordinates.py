"""Conversion of annotated boxes to the pixels of the image with its EXIF orientation applied."""

import math

import numpy as np
from PIL import Image

from sortline.core.box_types import Box
from sortline.inputs.images import UPRIGHT, read_orientation
from sortline_training.datasets.box_formats.labels import (
    Annotation,
    AnnotationError,
    BoxAnnotation,
    ImageAnnotations,
)
from sortline_training.datasets.image_files import ImageFile

MAX_OVERHANG = 0.05  # of the image's side. A box within it is clipped, and one beyond it rejected.


def convert_to_pixels(annotations: ImageAnnotations, image_file: ImageFile) -> list[Annotation]:
    """Return each object with its box in the pixels of `image_file`, or with its error."""
    size = annotations.declared_size
    if not (size and min(size) > 0):
        size = image_file.size
    orientation = UPRIGHT
    if not _has_same_aspect_ratio(size, image_file.size):
        # Tools that ignore EXIF annotate the stored pixels, in which the axes can be swapped.
        with Image.open(image_file.path) as image:
            orientation = read_orientation(image)
        if not (orientation[0] and _has_same_aspect_ratio(size[::-1], image_file.size)):
            message = (
                f"the declared size is {_format_size(size)}, but {image_file.path.name} is "
                f"{_format_size(image_file.size)}. Was the image cropped or rotated?"
            )
            return [AnnotationError(annotations.location, message)]

    def convert_box(annotation: BoxAnnotation) -> Annotation:
        location, box = annotation.location, annotation.box
        corners = np.reshape(box, (2, 2)) / (1 if annotations.is_normalized else size)
        checked_points = corners.mean(0) if annotation.allows_overhang else corners
        if not (np.abs(checked_points - 0.5) <= 0.5 + MAX_OVERHANG).all():
            extent = "0 to 1" if annotations.is_normalized else f"{_format_size(size)} pixels"
            message = f"the box {_format_box(box)} exceeds the image bounds ({extent})"
            return AnnotationError(location, message)
        corners = corners.clip(0, 1)
        if not (corners[0] < corners[1]).all():
            return AnnotationError(location, f"the box {_format_box(box)} has no area")
        corners = corners[:, ::-1] if orientation[0] else corners
        corners = np.where(orientation[1:], 1 - corners[::-1], corners)
        return annotation._replace(box=tuple((corners * image_file.size).ravel().tolist()))

    return [
        convert_box(annotation) if isinstance(annotation, BoxAnnotation) else annotation
        for annotation in annotations.objects
    ]


def _has_same_aspect_ratio(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return math.isclose(first[0] * second[1], first[1] * second[0], rel_tol=0.02)


def _format_size(size: tuple[float, float]) -> str:
    return f"{size[0]:g}×{size[1]:g}"


def _format_box(box: Box) -> str:
    return ",".join(f"{edge:g}" for edge in box)
