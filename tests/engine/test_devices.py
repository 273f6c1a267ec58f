from collections import Counter

import pytest

from sortline.artifacts.store import ModelStore
from sortline.engine.devices import Device, PrecisionMode
from sortline.inference.local_model import LocalModel
from sortline.sorting.catalogue import load_shipped_catalogue
from tests.classifiers import predict_image, publish_colour_model
from tests.images import BATTERY_BOX, CAN_BOX, draw_scene


def sum_by_material(crop):
    """Quantisation moves probability between items of one material, which share a bin."""
    totals = Counter()
    for key, item in load_shipped_catalogue().items.items():
        totals[item.category, item.material] += crop["scores"][key]
    return dict(totals)


def test_cpu_selects_int8_graph_with_same_labels_as_fp32(weights, tmp_path):
    artifact = ModelStore(str(tmp_path)).open("waste-item")
    crops_by_precision = {}
    for precision_mode in PrecisionMode:
        model = LocalModel(artifact, Device.CPU, precision_mode=precision_mode)
        result = predict_image(model, draw_scene(), boxes=[CAN_BOX, BATTERY_BOX])
        crops_by_precision[model.precision] = result["crops"]
    assert list(crops_by_precision) == ["int8", "fp32"]
    for int8_crop, fp32_crop in zip(*crops_by_precision.values(), strict=True):
        assert int8_crop["label"] == fp32_crop["label"]
        assert sum_by_material(int8_crop) == pytest.approx(sum_by_material(fp32_crop), abs=0.15)
    assert crops_by_precision["int8"] != crops_by_precision["fp32"]


def test_cpu_selects_fp32_when_version_has_no_int8_graph(tmp_path):
    assert LocalModel(publish_colour_model(tmp_path), Device.CPU).precision == "fp32"


@pytest.mark.parametrize("name", ["waste-item", "water-surface"])
def test_shipped_scores_are_measured_on_int8_graph(name, tmp_path):
    scores = ModelStore(str(tmp_path)).open(name).manifest.scores.values()
    assert {score.precision for score in scores} == {"int8"}
