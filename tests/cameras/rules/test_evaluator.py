import asyncio
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageOps

from sortline.cameras.rules.config import DetectionRule
from sortline.cameras.rules.validation import check_models
from sortline.core.errors import SortlineError, create_timeout_error
from tests.cameras.rules.scenes import (
    BAG_BOX,
    BAG_SCENE,
    BIN_BOX,
    SIZE,
    START_TIME,
    STREET,
    ScriptedInference,
    SimulatedCamera,
    create_texture,
    draw_bin,
    draw_object,
    draw_occluder,
    scale_brightness,
)

DUMPING, OVERFLOW = {"type": "dumping", "for_seconds": 20}, {"type": "overflow", "for_seconds": 20}
BAG, FULL_BIN, EMPTY_BIN = (
    ("bag", BAG_BOX, 0.6),
    ("overflowing-bin", BIN_BOX, 0.6),
    ("bin", (80, 130, 180, 230), 0.6),
)
# In none of these frames does the detector find the bag.
INTERRUPTIONS = {
    "missed detection": BAG_SCENE,
    "plain lorry": draw_occluder(BAG_SCENE, BAG_BOX),
    "textured lorry": draw_occluder(BAG_SCENE, BAG_BOX, is_textured=True),
    "exact occluder": draw_occluder(BAG_SCENE, BAG_BOX, margin=0),
    "covered lens": draw_occluder(BAG_SCENE, BAG_BOX, margin=500),
    "dusk": scale_brightness(BAG_SCENE, 0.4),
    "lorry at dusk": scale_brightness(draw_occluder(BAG_SCENE, BAG_BOX), 0.4),
}


def open_dumping_event(has_background=True, **settings):
    camera = SimulatedCamera(DUMPING | settings)
    camera.send_frames(STREET, count=2 * has_background)
    camera.send_frames(BAG_SCENE, BAG, count=3)
    assert camera.event_counts == (1, 0)
    return camera


def test_event_has_start_time_end_time_and_evidence():
    camera = open_dumping_event()
    camera.send_frames(STREET, count=3)
    opening, closing = camera.transitions
    assert opening.started_at == START_TIME + timedelta(seconds=20)
    assert opening.frame.taken_at == START_TIME + timedelta(seconds=40)
    assert [(box.label, box.box, box.score) for box in opening.boxes] == [BAG]
    assert opening.detector_result.detections == opening.boxes
    assert closing.ended_at == START_TIME + timedelta(seconds=50)


@pytest.mark.parametrize("has_background", [True, False])
@pytest.mark.parametrize("interruption", INTERRUPTIONS)
def test_event_stays_open_until_removal_when_interrupted(interruption, has_background):
    camera = open_dumping_event(has_background)
    camera.send_frames(INTERRUPTIONS[interruption], count=9)
    assert camera.event_counts == (1, 0)
    camera.send_frames(STREET, count=3)
    assert camera.event_counts == (1, 1)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.lists(st.sampled_from([*INTERRUPTIONS, "restart", "outage", "detection"]), max_size=8))
def test_incident_gives_one_event_for_any_sequence_of_interruptions(steps):
    camera = open_dumping_event()
    for step in steps:
        if step == "restart":
            camera.restart_evaluator()
        elif step == "outage":
            camera.send_outages("dark", count=3)
        elif step == "detection":
            camera.send_frames(BAG_SCENE, BAG, count=3)
        else:
            camera.send_frames(INTERRUPTIONS[step], count=4)
        camera.send_frames(BAG_SCENE, count=2 * (step == "outage"))
    assert camera.event_counts == (1, 0)
    camera.send_frames(STREET, count=3)
    assert camera.event_counts == (1, 1)


@pytest.mark.parametrize("has_background", [True, False])
def test_event_stays_open_until_removal_when_infrared_inverts_contrast(has_background):
    camera = open_dumping_event(has_background)
    camera.send_frames(ImageOps.invert(BAG_SCENE), count=9)
    assert camera.event_counts == (1, 0)
    camera.send_frames(ImageOps.invert(STREET), count=3)
    assert camera.event_counts == (1, 1)


def test_second_incident_in_same_box_opens_second_event():
    camera = open_dumping_event()
    camera.send_frames(STREET, count=3)
    camera.send_frames(BAG_SCENE, ("bag", BAG_BOX, 0.33), count=3)
    assert camera.event_counts == (2, 1)


def test_event_closes_when_occlusion_exceeds_max_hidden_seconds():
    camera = open_dumping_event(max_hidden_seconds=60)
    camera.send_frames(INTERRUPTIONS["plain lorry"], count=8)
    assert camera.event_counts == (1, 0)
    camera.send_frames(INTERRUPTIONS["plain lorry"])
    assert camera.event_counts == (1, 1)


def test_event_closes_later_when_whole_scene_is_replaced():
    camera = open_dumping_event()
    camera.send_frames(create_texture(SIZE, seed=5), count=6)
    assert camera.event_counts == (1, 0)
    camera.send_frames(create_texture(SIZE, seed=5))
    assert camera.event_counts == (1, 1)


def test_overflow_closes_when_bin_is_emptied_and_not_when_its_top_is_hidden():
    camera, full_scene = SimulatedCamera(OVERFLOW), draw_bin(STREET, is_overflowing=True)
    camera.send_frames(full_scene, FULL_BIN, count=3)
    camera.send_frames(full_scene, EMPTY_BIN, count=8)
    camera.send_frames(draw_occluder(full_scene, (80, 70, 180, 120)), EMPTY_BIN, count=8)
    assert camera.event_counts == (1, 0)
    camera.send_frames(draw_bin(STREET, is_overflowing=False), EMPTY_BIN, count=3)
    assert camera.event_counts == (1, 1)


def test_overflow_does_not_open_when_bin_label_scores_higher():
    camera = SimulatedCamera(OVERFLOW)
    camera.send_frames(draw_bin(STREET, False), FULL_BIN, ("bin", BIN_BOX, 0.9), count=4)
    assert camera.event_counts == (0, 0)


def test_dumping_does_not_open_when_bag_is_carried_past():
    camera = SimulatedCamera(DUMPING)
    for left in range(0, 400, 70):
        box = left, 150, left + 60, 210
        camera.send_frames(draw_object(STREET, box), ("bag", box, 0.9))
    assert camera.event_counts == (0, 0)


@pytest.mark.parametrize(
    ("bag_box", "expected_count"), [((100, 80, 160, 130), 0), ((100, 180, 160, 235), 1)]
)
def test_dumping_ignores_bag_in_bin_but_not_in_front_of_it(bag_box, expected_count):
    camera, scene = SimulatedCamera(DUMPING), draw_object(draw_bin(STREET, False), bag_box)
    camera.send_frames(scene, ("bin", BIN_BOX, 0.6), ("bag", bag_box, 0.6), count=3)
    assert len(camera.openings) == expected_count


def test_static_object_does_not_open_when_its_score_rises_briefly():
    camera = SimulatedCamera(DUMPING)
    camera.send_frames(BAG_SCENE, ("bag", BAG_BOX, 0.2), count=10)
    camera.send_frames(scale_brightness(BAG_SCENE, 0.5), ("bag", BAG_BOX, 0.5), count=4)
    assert camera.event_counts == (0, 0)


def test_false_alarm_suppresses_same_object_but_not_another_in_its_box():
    camera = open_dumping_event()
    camera.mark_false_alarms()
    camera.send_frames(BAG_SCENE, BAG, count=4)
    camera.restart_evaluator()
    camera.mark_false_alarms()
    camera.send_frames(
        scale_brightness(BAG_SCENE, 0.5), ("heap", (296, 172, 358, 234), 0.9), count=4
    )
    assert camera.event_counts == (1, 1)
    camera.send_frames(draw_object(STREET, BAG_BOX, seed=2), BAG, count=3)
    assert camera.event_counts == (2, 1)


def test_false_alarm_on_empty_bin_does_not_suppress_its_overflow():
    camera = SimulatedCamera(OVERFLOW)
    camera.send_frames(draw_bin(STREET, False), FULL_BIN, count=3)
    camera.mark_false_alarms()
    camera.send_frames(draw_bin(STREET, False), FULL_BIN, count=4)
    assert camera.event_counts == (1, 1)
    camera.send_frames(draw_bin(STREET, True), FULL_BIN, count=3)
    assert camera.event_counts == (2, 1)


def test_rules_share_one_detection_and_reuse_it_when_frame_is_unchanged():
    camera = SimulatedCamera(OVERFLOW, DUMPING)
    camera.send_frames(BAG_SCENE, BAG)
    camera.send_frames(BAG_SCENE, count=2, is_changed=False)
    assert len(camera.inference.detect_options) == 1 and camera.event_counts == (1, 0)


def test_zone_filters_by_polygon_and_crops_detector_input():
    zones = {
        "left": [(0.5, 0.6), (0.8, 0.6), (0.5, 0.8)],
        "right": [(0.5, 0.6), (0.8, 0.6), (0.8, 1)],
    }
    camera = SimulatedCamera(DUMPING | {"zone": "left"}, DUMPING | {"zone": "right"}, zones=zones)
    camera.send_frames(BAG_SCENE, BAG, count=3)
    assert [opening.zone for opening in camera.openings] == ["right"]
    left, top, right, bottom = camera.inference.detect_options[0].region
    assert 0 < left < 0.5 * SIZE[0] and top < 0.6 * SIZE[1] and right > 0.8 * SIZE[0]
    assert bottom == SIZE[1]


def test_hours_gate_opening_in_time_zone_and_do_not_close_event():
    camera = SimulatedCamera(DUMPING | {"hours": "20:01-20:02"}, timezone="Asia/Shanghai")
    camera.send_frames(BAG_SCENE, BAG, count=6)
    assert not camera.inference.detect_options
    camera.send_frames(BAG_SCENE, BAG, count=12)
    assert camera.event_counts == (1, 0)
    assert camera.openings[0].started_at == START_TIME + timedelta(minutes=1)
    camera.send_frames(STREET, count=3)
    assert camera.event_counts == (1, 1)


def test_inference_error_neither_closes_event_nor_is_cached():
    camera = open_dumping_event()
    camera.inference.error = create_timeout_error(1)
    camera.send_frames(STREET, count=5)
    assert camera.event_counts == (1, 0) and list(camera.evaluator.errors) == ["dumping"]
    camera.inference.error = None
    camera.send_frames(STREET, count=3, is_changed=False)
    assert camera.event_counts == (1, 1) and not camera.evaluator.errors


def test_camera_offline_is_always_on_and_survives_restart():
    camera = SimulatedCamera()
    camera.send_outages("frozen", count=4)
    camera.restart_evaluator()
    camera.send_outages("unreachable", count=4)
    (opening,) = camera.transitions
    assert (opening.type, opening.details) == ("camera_offline", {"reason": "frozen"})
    camera.send_frames(STREET, count=4)
    assert camera.event_counts == (1, 1)


def test_detection_rule_follows_moving_object_of_its_labels():
    rule = {"type": "detection", "model": "other", "labels": ["bag"], "for_seconds": 20}
    camera = SimulatedCamera(rule)
    camera.send_frames(draw_bin(STREET, False), EMPTY_BIN, count=3)
    assert camera.event_counts == (0, 0)
    for left in range(0, 200, 70):
        box = left, 150, left + 60, 210
        camera.send_frames(draw_object(STREET, box), ("bag", box, 0.35))
    camera.send_frames(draw_bin(STREET, False), EMPTY_BIN, count=3)
    assert camera.event_counts == (1, 1)


def test_check_models_lists_labels_when_one_is_unknown():
    rule = DetectionRule(type="detection", model="other", labels=["cat"])
    with pytest.raises(SortlineError, match=r"no label 'cat'\. It has: bin, heap"):
        asyncio.run(check_models([rule], ScriptedInference()))


def test_water_litter_counts_confirmed_boxes_and_classifies_static_ones_once():
    zones = {"river": [(0, 0.5), (1, 0.5), (1, 1), (0, 1)]}
    rule = {"type": "water_litter", "zone": "river", "for_seconds": 20, "min_count": 2}
    camera, stone_box, bottle_box = (
        SimulatedCamera(rule, zones=zones),
        (20, 170, 80, 230),
        (150, 170, 210, 230),
    )
    camera.inference.litter_boxes = [BAG_BOX, bottle_box]
    scene, stone = draw_object(BAG_SCENE, stone_box), ("bag", stone_box, 0.6)
    camera.send_frames(scene, BAG, stone, count=4)
    assert camera.event_counts == (0, 0)
    camera.send_frames(
        draw_object(scene, bottle_box), BAG, stone, ("bag", bottle_box, 0.6), count=3
    )
    (opening,) = camera.openings
    assert {box.box for box in opening.boxes} == {BAG_BOX, bottle_box}
    assert opening.details == {"count": 2, "share": pytest.approx(2 * 60 * 60 / (480 * 135), 0.01)}
    assert len(camera.inference.classified_boxes) == 3
