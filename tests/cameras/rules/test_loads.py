from types import SimpleNamespace

from PIL import Image

from sortline.cameras.rules.interfaces import LoadInspected
from sortline.schemas.inference import ImageSize
from tests.cameras.rules.scenes import (
    SIZE,
    STREET,
    SimulatedCamera,
    draw_object,
    draw_occluder,
    scale_brightness,
)

RULE = {"type": "contamination", "bin": "kitchen"}
FIRST_BOX, SECOND_BOX = (60, 60, 200, 200), (260, 60, 400, 200)
FIRST_LOAD, SECOND_LOAD = draw_object(STREET, FIRST_BOX), draw_object(STREET, SECOND_BOX, seed=2)


def send_load(camera, scene, *boxes, verdict="review", count=3):
    """Send frames whose sort lists an item in each of `boxes`. Under `fail`, all are wrong."""
    camera.inference.sort_result = SimpleNamespace(
        image=ImageSize(width=SIZE[0], height=SIZE[1]),
        warnings=[],
        items=[SimpleNamespace(box=box, item="can", confidence=0.9) for box in boxes],
        audit=SimpleNamespace(
            verdict=verdict, wrong_items=range(len(boxes)), reasons=["low_purity"]
        ),
    )
    camera.send_frames(scene, count=count)


def list_verdicts(camera):
    return [
        item.result.audit.verdict for item in camera.transitions if isinstance(item, LoadInspected)
    ]


def test_each_load_is_one_inspection_and_failing_load_is_one_event():
    camera = SimulatedCamera(RULE)
    send_load(camera, STREET)
    send_load(camera, FIRST_LOAD, FIRST_BOX, verdict="fail", count=6)
    send_load(camera, scale_brightness(FIRST_LOAD, 0.6), FIRST_BOX, verdict="fail")
    assert camera.event_counts == (1, 0) and camera.openings[0].details == {"reason": "low_purity"}
    send_load(camera, SECOND_LOAD, SECOND_BOX, verdict="pass")
    assert camera.event_counts == (1, 1)
    send_load(camera, STREET)
    send_load(camera, SECOND_LOAD, SECOND_BOX, verdict="pass")
    assert list_verdicts(camera) == ["fail", "pass", "pass"]
    assert len(camera.inference.sorted_frames) == 5


def test_failing_load_is_not_repeated_after_occlusion_or_restart():
    camera = SimulatedCamera(RULE)
    send_load(camera, FIRST_LOAD, FIRST_BOX, verdict="fail")
    send_load(camera, draw_occluder(FIRST_LOAD, FIRST_BOX))
    send_load(camera, FIRST_LOAD, FIRST_BOX, verdict="fail")
    camera.restart_evaluator()
    send_load(camera, FIRST_LOAD, FIRST_BOX, verdict="fail")
    assert list_verdicts(camera) == ["fail"] and camera.event_counts == (1, 0)
    send_load(camera, STREET)
    assert camera.event_counts == (1, 1)


def test_plain_occluder_is_not_taken_for_plain_empty_hopper():
    camera, hopper = SimulatedCamera(RULE), Image.new("RGB", SIZE, (230, 230, 230))
    load = draw_object(hopper, FIRST_BOX)
    covered_load = draw_occluder(load, (0, 20, *SIZE), margin=0)
    send_load(camera, hopper)
    for scene, boxes in (load, [FIRST_BOX]), (covered_load, []), (load, [FIRST_BOX]):
        send_load(camera, scene, *boxes, verdict="fail" if boxes else "review")
    send_load(camera, hopper)
    assert list_verdicts(camera) == ["fail"] and camera.event_counts == (1, 1)


def test_load_is_not_sorted_while_it_moves():
    camera = SimulatedCamera(RULE)
    for scene in FIRST_LOAD, SECOND_LOAD, FIRST_LOAD:
        send_load(camera, scene, FIRST_BOX, verdict="fail", count=1)
    assert not camera.inference.sorted_frames


def test_false_alarm_suppresses_load_but_not_next_one():
    camera = SimulatedCamera(RULE)
    send_load(camera, FIRST_LOAD, FIRST_BOX, verdict="fail")
    camera.mark_false_alarms()
    send_load(camera, FIRST_LOAD, FIRST_BOX, verdict="fail")
    assert camera.event_counts == (1, 1)
    send_load(camera, SECOND_LOAD, SECOND_BOX, verdict="fail")
    assert camera.event_counts == (2, 1)


def test_sort_excludes_pixels_outside_polygon():
    camera = SimulatedCamera(
        RULE | {"zone": "hopper"}, zones={"hopper": [(0, 0), (0.5, 0), (0, 1)]}
    )
    send_load(camera, STREET)
    (frame,) = camera.inference.sorted_frames
    assert frame.preview.getpixel((220, 250)) == (0, 0, 0) != frame.preview.getpixel((20, 20))
