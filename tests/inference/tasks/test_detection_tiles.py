import asyncio

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sortline.artifacts.store import ModelStore
from sortline.core.boxes import (
    compute_areas,
    compute_intersections,
    compute_iou,
    compute_visible_areas,
)
from sortline.inference.local_model import LocalModel
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.detection_tiles import (
    MAX_GRID,
    Candidates,
    merge_tile_candidates,
    split_into_tiles,
)
from sortline.schemas.inference import InferenceOptions
from tests.images import CAN_BOX, draw_scene, encode_with_orientation


@settings(derandomize=True)
@given(st.tuples(*[st.integers(0, 5000)] * 2), st.tuples(*[st.integers(1, 9000)] * 2))
def test_tiles_cover_region_exactly(corner, size):
    region = (*corner, corner[0] + size[0], corner[1] + size[1])
    tiles = split_into_tiles(region, (448, 352))
    assert 4 <= len(tiles) <= MAX_GRID**2
    assert compute_visible_areas(tiles).sum() == pytest.approx(compute_areas(region)[0])
    assert compute_intersections(region, tiles)[0] == pytest.approx(compute_areas(tiles))


def test_merge_drops_tile_candidates_that_are_large_or_truncated():
    def create_candidates(*boxes):
        return Candidates(np.array(boxes, float), np.ones(len(boxes)), np.zeros(len(boxes), int))

    region_box, corner_box, edge_box, large_box = (
        [0, 0, 170, 170],
        [0, 0, 9, 9],
        [90, 9, 100, 19],
        [9, 9, 80, 80],
    )
    candidates = [create_candidates(region_box), create_candidates(corner_box, edge_box, large_box)]
    merged = merge_tile_candidates(candidates, [(0, 0, 100, 100)], (0, 0, 180, 180))
    assert merged.boxes.tolist() == [region_box, corner_box]


def test_high_detail_detects_each_small_object_once():
    image, expected = Image.new("RGB", (3200, 2400), draw_scene().getpixel((0, 0))), []
    can = draw_scene().crop(CAN_BOX).resize((44, 60))
    for left, top in (200, 300), (920, 1180), (2900, 2100):  # the second is in several tiles
        image.paste(can, (left, top))
        expected.append((left + 6, top + 6, left + 38, top + 54))
    model = LocalModel(ModelStore().open("waste-detector"))
    request = InferenceRequest(encode_with_orientation(image, 6), InferenceOptions(detail="high"))
    result = asyncio.run(model.predict(request))
    matches = compute_iou(expected, [detection.box for detection in result.detections]) > 0.4
    assert matches.sum(1).tolist() == [1, 1, 1]
