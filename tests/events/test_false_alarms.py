import pytest

from sortline.core.access import ANONYMOUS
from sortline.events.service import EventService
from sortline.events.writer import TransitionWriter
from sortline.schemas.events import EventUpdate
from sortline.schemas.transitions import EventContext
from sortline_training.datasets.boxes import read_box_dataset
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.datasets.splits import add_validation_split
from sortline_training.detection.labels import LabelPlan, merge_datasets
from tests.events.support import BAG, create_opening, list_events
from tests.inspections.support import assert_error

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

OVERFLOW = {"box": (200, 20, 260, 90), "label": "overflowing-bin", "score": 0.6}
HEAP = {"box": (300, 40, 380, 90), "label": "heap", "score": 0.7}


async def mark_false_alarm(service, boxes, detections, region=None, **fields):
    context = EventContext(model="station-detector", region=region, detections=detections)
    opening = create_opening(context=context, boxes=boxes, **fields)
    await TransitionWriter(service.database, service.evidence).write_transition(opening, None)
    await EventService(service).update_event(opening.id, EventUpdate(false_alarm=True), ANONYMOUS)


def read_training_images(directory):
    """Return the labels and the images that the detector's recipe would train on."""
    dataset = read_box_dataset(directory / "feedback/false-alarms/station-detector", ReadOptions())
    return merge_datasets([add_validation_split(dataset)], LabelPlan())


async def test_frame_without_other_objects_is_background_for_false_label(service, tmp_path):
    await mark_false_alarm(service, [BAG], [BAG, BAG | {"label": "heap"}])
    labels, (image,) = read_training_images(tmp_path)
    assert (labels, image.completeness.tolist()) == (["bag"], [1])
    assert len(image.source.ground_truth) == 0


async def test_false_overflow_is_labelled_as_bin_without_earlier_false_object(service, tmp_path):
    await mark_false_alarm(service, [BAG], [BAG])
    detections = [BAG, OVERFLOW, HEAP]
    await mark_false_alarm(service, [OVERFLOW], detections, (5, 10, 400, 100), rule_key="overflow")
    labels, images = read_training_images(tmp_path)
    sample = max((image.source for image in images), key=lambda sample: len(sample.ground_truth))
    assert labels == ["bag", "bin", "heap", "overflowing-bin"]
    assert sample.ground_truth.tolist() == [[295, 30, 375, 80, 2], [195, 10, 255, 80, 1]]


async def test_false_alarm_is_recorded_and_reported_when_frame_cannot_be_saved(service, tmp_path):
    (tmp_path / "feedback").write_text("A file makes the corrections storage fail.")
    with assert_error(503, "feedback_unavailable"):
        await mark_false_alarm(service, [BAG], [BAG])
    (event,) = await list_events(service, false_alarm=True)

    (tmp_path / "feedback").unlink()
    await EventService(service).update_event(event.id, EventUpdate(false_alarm=True), ANONYMOUS)
    assert len(read_training_images(tmp_path)[1]) == 1
