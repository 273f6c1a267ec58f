import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.core.boxes import compute_iou, compute_visible_areas

INTERVALS = st.lists(st.integers(0, 20), min_size=2, max_size=2, unique=True).map(sorted)
BOXES = st.tuples(INTERVALS, INTERVALS).map(lambda xy: (xy[0][0], xy[1][0], xy[0][1], xy[1][1]))


def create_mask(box):
    mask = np.zeros((20, 20), bool)
    mask[box[1] : box[3], box[0] : box[2]] = True
    return mask


@settings(derandomize=True, deadline=None)
@given(st.lists(BOXES, max_size=6))
def test_visible_areas_sum_to_union_area(box_list):
    assert (
        compute_visible_areas(box_list).sum()
        == np.any([create_mask(box) for box in box_list], 0).sum()
    )


@settings(derandomize=True, deadline=None)
@given(BOXES, BOXES)
def test_iou_matches_pixel_masks(first, second):
    assert (
        compute_iou(first, second)[0, 0]
        == (create_mask(first) & create_mask(second)).sum()
        / (create_mask(first) | create_mask(second)).sum()
    )


def test_overlap_is_assigned_to_smaller_box():
    assert compute_visible_areas([(2, 2, 4, 4), (0, 0, 10, 10)]).tolist() == [4, 96]
