import numpy as np
import pytest

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline.engine.devices import Device
from sortline.inference.local_model import LocalModel
from sortline.inference.tasks.detection import apply_nms
from sortline.schemas.manifest import DetectSpec
from tests.classifiers import predict_image
from tests.images import draw_scene


def run_nms(*candidates, **spec_fields):
    """Return the boxes that remain of `candidates`, each a (box, score, class index)."""
    boxes, scores, classes = map(np.array, zip(*candidates, strict=True))
    spec = DetectSpec(labels=["a", "b"], sizes=[(32, 32)], **spec_fields)
    return [box for _, box in apply_nms(boxes.astype(float), scores, classes, 0.3, spec)]


def test_box_voting_gives_same_box_when_scores_swap_order():
    short_box, tall_box = (0, 0, 100, 100), (0, 0, 100, 120)
    assert run_nms((short_box, 0.801, 0), (tall_box, 0.8, 0)) == [(0, 0, 100, 110)]
    assert run_nms((short_box, 0.8, 0), (tall_box, 0.801, 0)) == [(0, 0, 100, 110)]


def test_nms_keeps_other_classes_and_drops_low_scores_and_empty_boxes():
    box = (0, 0, 10, 10)
    assert run_nms(
        (box, 0.9, 0), (box, 0.5, 1), ((50, 50, 60, 60), 0.2, 0), ((5, 5, 5, 9), 0.99, 0)
    ) == [box, box]


def test_diou_keeps_overlapping_box_when_centres_are_distant():
    candidates = ((0, 0, 100, 100), 0.9, 0), ((32, 0, 132, 100), 0.8, 0)
    assert len(run_nms(*candidates)) == 1
    assert len(run_nms(*candidates, suppression="diou")) == 2


def test_int8_graph_rejects_fp32_option(tmp_path):
    model = LocalModel(ModelStore(str(tmp_path)).open("waste-detector"), Device.CPU)
    with pytest.raises(SortlineError, match="loaded in INT8"):
        predict_image(model, draw_scene(), precision="fp32")
