"""The contents of label files, before validation against the images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sortline.core.box_types import Box


class BoxAnnotation(NamedTuple):
    """One labelled object."""

    location: str  # the file, and the line or entry in it
    label: str
    box: Box
    # The box of a circle or a rotated rectangle may extend any distance past the image border.
    allows_overhang: bool = False


class AnnotationError(NamedTuple):
    """An annotation, or a whole label file, that could not be parsed."""

    location: str
    message: str


type Annotation = BoxAnnotation | AnnotationError


@dataclass(frozen=True)
class ImageAnnotations:
    """The annotations of one image."""

    location: str
    image_paths: Sequence[Path]  # empty if the image is missing, several if its name is ambiguous
    split: str | None
    objects: Sequence[Annotation]
    declared_size: tuple[float, float] | None = None  # the image size in the label file, in pixels
    is_normalized: bool = False  # coordinates are fractions of the image size, not pixels


@dataclass(frozen=True)
class LabelSet:
    """The annotations of one dataset."""

    format_name: str
    classes: Sequence[str]
    images: Sequence[ImageAnnotations]
    is_false_alarms: bool = False  # every image is a frame that an operator marked as false


def collect_labels(images: Sequence[ImageAnnotations]) -> set[str]:
    """Return the labels that at least one box has."""
    return {
        annotation.label
        for image in images
        for annotation in image.objects
        if isinstance(annotation, BoxAnnotation)
    }


def enclose_points(points: Sequence[Sequence[float]]) -> Box:
    """Return the smallest axis-aligned box that contains the (x, y) `points`."""
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def apply_rotation(annotation: BoxAnnotation, degrees: float) -> BoxAnnotation:
    """Return `annotation` with the box that encloses its own, rotated about its centre."""
    x1, y1, x2, y2 = annotation.box
    if degrees == 0 or x2 <= x1 or y2 <= y1:  # a degenerate box must still fail validation
        return annotation
    cosine, sine = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    half_width = ((x2 - x1) * cosine + (y2 - y1) * sine) / 2
    half_height = ((x2 - x1) * sine + (y2 - y1) * cosine) / 2
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    box = x - half_width, y - half_height, x + half_width, y + half_height
    return annotation._replace(box=box, allows_overhang=True)
