"""The counting rules, with scripted detections and classifications."""

import asyncio

import pytest
from PIL import Image

from sortline.inputs.video import Frame
from sortline.schemas.inference import Detection, Detections
from sortline.schemas.sorting import SortedItem, SortResult
from sortline.streams.counter import ItemCounter

OUTER_BOX, INNER_BOX = (100, 100, 300, 300), (150, 150, 200, 200)
PAPER, BATTERY = ("paper", "recyclable"), ("battery", "hazardous")


def count_items(boxes_by_frame, labels_by_box, score=0.9):
    """Return the materials of the counted items, and the number of sort requests."""
    requested_regions = []

    async def sort_region(image, region):
        requested_regions.append(region)
        items = [
            SortedItem.model_construct(box=box, material=material, category=category)
            for box, (material, category) in labels_by_box.items()
        ]
        return SortResult.model_construct(items=items)

    async def process_frames():
        counter, counted_items = ItemCounter(sort_region), []
        for index, boxes in enumerate(boxes_by_frame):
            detections = Detections.model_construct(
                region=(0, 0, 640, 480),
                warnings=[],
                detections=[Detection(box=box, label="waste", score=score) for box in boxes],
            )
            frame = Frame(index / 10, Image.new("RGB", (8, 8)))
            counted_items += await counter.process_frame(frame, detections)
        return counted_items + await counter.flush_pending()

    materials = [item.result.items[0].material for item in asyncio.run(process_frames())]
    return materials, len(requested_regions)


@pytest.mark.parametrize(
    ("inner_label", "score", "expected_materials"),
    [
        (PAPER, 0.9, ["paper"]),
        (("plastic", "other"), 0.35, ["paper"]),
        (("plastic", "other"), 0.9, ["paper", "plastic"]),
        (BATTERY, 0.35, ["paper", "battery"]),
    ],
)
def test_nested_box_is_counted_only_when_distinct(inner_label, score, expected_materials):
    labels = {OUTER_BOX: PAPER, INNER_BOX: inner_label}
    assert count_items([[INNER_BOX, OUTER_BOX]] * 30, labels, score) == (expected_materials, 2)


def test_intermittent_detection_is_not_classified():
    assert count_items([[OUTER_BOX], [], [], [], []] * 10, {OUTER_BOX: PAPER}) == ([], 0)


def test_non_waste_track_is_classified_once_and_not_counted():
    assert count_items([[OUTER_BOX]] * 30, {}) == ([], 1)


@pytest.mark.parametrize("frame_count", [4, 30])
def test_item_is_counted_when_always_clipped_by_border(frame_count):
    clipped_box = (0, 100, 80, 200)
    assert count_items([[clipped_box]] * frame_count, {clipped_box: PAPER}) == (["paper"], 1)
