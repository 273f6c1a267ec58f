"""Crops for the item classifier, extracted from labelled images with the serving code."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sortline.core.box_types import Box, Size
from sortline.core.boxes import compute_areas, compute_intersections
from sortline.inference.tasks.crops import extract_crops
from sortline.inputs.images import Pixels, SourceImage
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.datasets.item_images import PartlyLabelledImage

MIN_SIDE = 14
BACKGROUND_LABEL = -1

CropKind = Literal[
    "object", "ground", "rest", "missed",  # from sample_crops
    "jittered", "pasted", "tile", "background", "painted", "unlabelled",  # from CropAugmenter
]  # fmt: skip


@dataclass(frozen=True)
class Crop:
    """One training crop. `kind` records how it was produced."""

    view: Pixels
    label: int  # an index into the dataset's classes, or BACKGROUND_LABEL
    kind: CropKind = "object"


def select_main_objects(image: LabelledImage) -> list[tuple[int, Box]]:
    """Return (label, box) for the largest object of up to two classes.

    Further objects of one class in one image add little. A PartlyLabelledImage keeps all boxes.
    """
    if isinstance(image, PartlyLabelledImage):
        return [(int(row[4]), tuple(row[:4])) for row in image.ground_truth.tolist()]
    areas = compute_areas(image.ground_truth[:, :4])
    largest_boxes: dict[int, Box] = {}
    for index in np.argsort(-areas):
        if areas[index] >= MIN_SIDE**2:
            largest_boxes.setdefault(
                int(image.ground_truth[index, 4]), tuple(image.ground_truth[index, :4].tolist())
            )
    return list(largest_boxes.items())[:2]


def sample_crops(image: LabelledImage, size: Size, rng: np.random.Generator) -> Iterator[Crop]:
    """Yield the main objects and, at random, a background crop or the residual image."""
    boxes: list[Box] = [tuple(box) for box in image.ground_truth[:, :4].tolist()]
    main_objects = select_main_objects(image)
    regions = list(main_objects)

    source = SourceImage(image.path.read_bytes())
    full_box = source.clip_box(None)
    if isinstance(image, PartlyLabelledImage):
        views = extract_crops(source, full_box, boxes, size)
        yield from (Crop(view, label) for view, (label, _) in zip(views, main_objects, strict=True))
        return
    side = rng.uniform(0.04, 0.3) * min(full_box[2:])
    x, y = (rng.random(2) * (np.array(full_box[2:]) - side)).tolist()
    background_box = (x, y, x + side, y + side)
    if (
        rng.random() < 0.2
        and not compute_intersections(background_box, boxes).sum()
        and compute_areas(boxes).sum() < 0.2 * compute_areas(full_box)[0]
    ):
        regions.append((BACKGROUND_LABEL, background_box))
    if regions:
        views = extract_crops(source, full_box, [box for _, box in regions], size)
        for view, (label, _) in zip(views, regions, strict=True):
            yield Crop(view, label, "ground" if label == BACKGROUND_LABEL else "object")

    # The residual is background if every box is masked, else it has the unmasked object's label.
    random_value = rng.random()
    if random_value < 0.14:
        yield Crop(_crop_residual(image, boxes, size), BACKGROUND_LABEL, "rest")
    elif random_value < 0.3 and len(boxes) > 1 and main_objects:
        label, missed_box = main_objects[0]
        detected_boxes = [box for box in boxes if box != missed_box]
        if (
            compute_intersections(missed_box, detected_boxes).sum()
            < 0.3 * compute_areas(missed_box)[0]
        ):
            yield Crop(_crop_residual(image, detected_boxes, size), label, "missed")


def _crop_residual(image: LabelledImage, boxes: list[Box], size: Size) -> Pixels:
    """Return the whole image with `boxes` masked out."""
    source = SourceImage(image.path.read_bytes())
    return extract_crops(source, source.clip_box(None), [], size, exclude=boxes)[0]
