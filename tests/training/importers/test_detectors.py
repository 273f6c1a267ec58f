"""Imported YOLO and DETR graphs, through the serving code."""

import numpy as np
import onnx
import pytest
from PIL import Image

from sortline.core.errors import SortlineError
from sortline.engine.session import CPU, Graph, run_graph
from tests.training.importers.graphs import (
    CELL_COUNT,
    SIDE,
    add_input,
    build_color_detector,
    build_constant_graph,
    detect_objects,
    draw_boxes,
    import_graph,
)

SQUARE_IMAGE = Image.new("RGB", (SIDE, SIDE))
WIDE_IMAGE = Image.new("RGB", (400, 100))
DETR_BOXES = [[0.5, 0.5, 0.5, 0.2], [0.5, 0.5, 0.5, 0.24], [0.1, 0.1, 0.1, 0.1]]


@pytest.mark.parametrize("layout", ["v5", "v8", "v8-transposed", "nms-free"])
@pytest.mark.parametrize("size", [(256, 128), (128, 256), (256, 256)])
def test_yolo_boxes_are_mapped_from_letterbox_to_image(tmp_path, layout, size):
    artifact = import_graph(tmp_path, build_color_detector(layout), "yolo")
    image = draw_boxes(size, red=(16, 32, 64, 96), blue=(80, 8, 120, 40))
    assert detect_objects(artifact, image) == [
        ("blue", (80, 8, 120, 40), 0.72),
        ("red", (16, 32, 64, 96), 0.72),
    ]


def test_letterbox_applies_to_region_and_tiles(tmp_path):
    artifact = import_graph(tmp_path, build_color_detector("v8"), "yolo")
    image = draw_boxes((512, 256), green=(296, 136, 328, 152))
    for options in {"region": "256,128,512,256"}, {"detail": "high"}:
        ((label, box, _),) = detect_objects(artifact, image, **options)
        assert label == "green" and box == pytest.approx((296, 136, 328, 152), abs=3)


@pytest.mark.parametrize("batch_size", [1, 4])
def test_fixed_batch_graph_accepts_any_batch_without_loop(tmp_path, batch_size):
    graph = import_graph(tmp_path, build_color_detector("v5", batch_size), "yolo").read(
        "model.onnx"
    )
    assert "Scan" not in {node.op_type for node in onnx.load_from_string(graph).graph.node}
    boxes = [[index, 0, index + 9, 20] for index in range(5)]
    batch = np.stack([draw_boxes((SIDE, SIDE), red=tuple(box)) for box in boxes])
    assert run_graph(Graph(graph).load(CPU), batch)["boxes"][:, 0].tolist() == boxes


def test_yolo_nms_keeps_best_box_of_each_class_without_averaging(tmp_path):
    rows = [[30, 30, 40, 40, 0.9, 0, 0], [33, 30, 40, 40, 0.8, 0, 0], [33, 30, 40, 40, 0, 0.6, 0]]
    artifact = import_graph(tmp_path, build_constant_graph({"output0": np.transpose(rows)}), "yolo")
    assert detect_objects(artifact, SQUARE_IMAGE) == [
        ("green", (13, 10, 53, 50), 0.6),
        ("red", (10, 10, 50, 50), 0.9),
    ]


def test_classes_with_same_name_are_merged_before_nms(tmp_path):
    rows = [[30, 30, 40, 40, 0.9, 0, 0], [31, 30, 40, 40, 0, 0, 0.8]]
    model = build_constant_graph({"output0": np.transpose(rows)})
    artifact = import_graph(tmp_path, model, "yolo", ["can", "bottle", "can"])
    assert detect_objects(artifact, SQUARE_IMAGE) == [("can", (10, 10, 50, 50), 0.9)]


@pytest.mark.parametrize(
    ("rows", "expected_boxes"),
    [
        ([[30, 30, 20, 20, 0.9, 1]], [(20, 20, 40, 40)]),
        (
            [[10, 10, 40, 40, 0.9, 0], [10, 10, 41, 40, 0.9, 0]],
            [(10, 10, 40, 40), (10, 10, 41, 40)],
        ),
    ],
    ids=["v5", "nms-free"],
)
def test_six_columns_are_disambiguated_when_model_has_one_class(tmp_path, rows, expected_boxes):
    artifact = import_graph(tmp_path, build_constant_graph({"output0": rows}), "yolo", ["waste"])
    assert [box for _, box, _ in detect_objects(artifact, SQUARE_IMAGE)] == expected_boxes


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (
            {"output0": np.ones((3 * CELL_COUNT, 7))},
            r"\[batch, boxes, 8\] \(YOLOv5\).*\[batch, 252, 7\]",
        ),
        ({"output0": np.ones((8, CELL_COUNT))}, r"\[batch, 7, boxes\] \(YOLOv8\)"),
        ({"output0": np.ones((7, CELL_COUNT)), "output1": np.ones((2, 8, 8))}, "mask prototypes"),
        ({"output0": np.full((7, CELL_COUNT), 0.5)}, "decoded to input pixels"),
        ({"output0": np.full((7, CELL_COUNT), 9.5)}, "scores from 0 to 1"),
        ({"output0": [[0, 0, 9, 9, 0.5, 17]]}, "class indices below 3, but there is class 17"),
        ({"output0": np.ones((0, 6))}, "no output with a fixed shape per image"),
    ],
    ids=[
        "extra-label",
        "rotated",
        "segmentation",
        "normalized",
        "logits",
        "missing-label",
        "empty",
    ],
)
def test_yolo_import_raises_when_outputs_match_no_layout(tmp_path, outputs, message):
    with pytest.raises(SortlineError, match=message) as error:
        import_graph(tmp_path, build_constant_graph(outputs), "yolo")
    assert "`images` (float32 [?, 3, 64, 64])" in str(error.value)
    assert "`output0`" in str(error.value)
    assert not (tmp_path / "store/imported").exists()


def test_detr_applies_softmax_and_keeps_overlapping_boxes(tmp_path):
    logits = np.log([[0.05, 0.8, 0.05, 0.1], [0.1, 0.6, 0.1, 0.2], [0.02, 0.02, 0.06, 0.9]])
    model = build_constant_graph({"logits": logits, "pred_boxes": DETR_BOXES})
    artifact = import_graph(tmp_path, add_input(model, "pixel_mask", ["batch", 64, 64]), "detr")
    assert detect_objects(artifact, WIDE_IMAGE) == [
        ("green", (100, 38, 300, 62), 0.6),
        ("green", (100, 40, 300, 60), 0.8),
    ]


@pytest.mark.parametrize(
    ("box_name", "logit_name", "class_count"), [("a", "b", 3), ("dets", "labels", 4)]
)
def test_detr_applies_sigmoid_when_there_is_no_no_object_class(
    tmp_path, box_name, logit_name, class_count
):
    logits = np.full((3, class_count), -5.0)
    logits[0, 2] = np.log(0.7 / 0.3)
    model = build_constant_graph({box_name: DETR_BOXES, logit_name: logits})
    artifact = import_graph(tmp_path, model, "detr")
    assert detect_objects(artifact, WIDE_IMAGE) == [("blue", (100, 40, 300, 60), 0.7)]


def test_detr_import_raises_when_labels_include_no_object_class(tmp_path):
    model = build_constant_graph({"logits": [[-3, -3, 9]] * 3, "pred_boxes": DETR_BOXES})
    with pytest.raises(SortlineError, match="remove the last label"):
        import_graph(tmp_path, model, "detr")


def test_detr_with_postprocessor_uses_its_labels_and_boxes(tmp_path):
    outputs = {"labels": [2, 0], "boxes": [[0.25, 0.4, 0.75, 0.6]] * 2, "scores": [0.7, 0.1]}
    model = add_input(build_constant_graph(outputs), "orig_target_sizes", ["batch", 2])
    artifact = import_graph(tmp_path, model, "detr")
    assert detect_objects(artifact, WIDE_IMAGE) == [("blue", (100, 40, 300, 60), 0.7)]


def test_dynamic_detr_scales_boxes_at_every_size(tmp_path):
    outputs = {"logits": [[9, 0, 0, 0]], "pred_boxes": DETR_BOXES[:1]}
    model = build_constant_graph(outputs, ("batch", 3, "height", "width"))
    artifact = import_graph(tmp_path, model, "detr", size=["32x32", "96x32"])
    assert artifact.manifest.spec.sizes == [(32, 32), (96, 32)]
    assert detect_objects(artifact, WIDE_IMAGE)[0][1] == (100, 40, 300, 60)
    assert detect_objects(artifact, Image.new("RGB", (100, 100)))[0][1] == (25, 40, 75, 60)
