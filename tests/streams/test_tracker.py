import numpy as np
import pytest

from sortline.schemas.inference import Detection
from sortline.streams.tracker import Tracker


def count_tracks(boxes_by_frame, fps=10):
    """Return the number of tracks with at least three hits."""
    tracker, ended_tracks = Tracker((0, 0, 1000, 400)), []
    for index, boxes in enumerate(boxes_by_frame):
        detections = [Detection(box=box, label="waste", score=0.9) for box in boxes]
        ended_tracks += tracker.update_tracks(index / fps, detections)
    return sum(track.hit_count >= 3 for track in ended_tracks + tracker.tracks)


@pytest.mark.parametrize("pixels_per_frame", [5, 40, 90, -40])
def test_identical_items_keep_separate_tracks_with_misses_and_jitter(pixels_per_frame):
    rng, boxes_by_frame = np.random.default_rng(0), []
    for offset in range(0, 3600, abs(pixels_per_frame)):
        left_edges = offset - 100 - 250 * np.arange(10)
        left_edges = left_edges if pixels_per_frame > 0 else 900 - left_edges
        boxes = np.array([(x, 150, x + 100, 250) for x in left_edges])
        boxes = (boxes + rng.integers(-4, 5, (10, 4))).clip(0, 1000)
        is_detected = (boxes[:, 2] - boxes[:, 0] > 30) & (rng.random(10) > 0.15)
        boxes_by_frame.append(boxes[is_detected].tolist())
    assert count_tracks(boxes_by_frame) == 10


@pytest.mark.parametrize(("occluded_frame_count", "expected_count"), [(15, 1), (30, 2)])
def test_track_survives_occlusion_until_timeout(occluded_frame_count, expected_count):
    visible_frames = [[(100, 100, 200, 200)]] * 5
    boxes_by_frame = visible_frames + [[]] * occluded_frame_count + visible_frames
    assert count_tracks(boxes_by_frame) == expected_count
