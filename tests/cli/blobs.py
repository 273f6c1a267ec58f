"""Small ONNX models that detect or classify a blob of saturated colour, for fast CLI tests."""

from datetime import UTC, datetime

import numpy as np
import onnx
from PIL import Image

from sortline.artifacts.store import ModelStore
from sortline.schemas.manifest import ClassifySpec, DetectSpec, Manifest
from sortline_training.graph_builder import GraphBuilder

ITEM_COLOURS = {"dry-cell": (220, 0, 0), "fruit": (0, 220, 0), "drink-can": (0, 0, 220)}
SIDE = 64


def create_image(*items, size=(160, 96)):
    """Return an image with one blob for each of `items`, which are keys of `ITEM_COLOURS`."""
    image = Image.new("RGB", size, "grey")
    for index, item in enumerate(items):
        image.paste(ITEM_COLOURS[item], (20 + 70 * index, 24, 70 + 70 * index, 72))
    return image


def publish_blob_models(url):
    """Publish a detector with item labels and a dominant-colour classifier, as the defaults."""
    store, labels = ModelStore(str(url)), list(ITEM_COLOURS)
    classify_spec = ClassifySpec(labels=labels, size=(SIDE, SIDE))
    for name, spec, graph in (
        ("waste-detector", DetectSpec(labels=labels, sizes=[(SIDE, SIDE)]), _build_detector()),
        ("waste-item", classify_spec, _build_classifier()),
    ):
        manifest = Manifest(
            name=name,
            version="draft",
            family=name,
            recipe="default",
            created=datetime.now(UTC),
            trained_on="real",
            spec=spec,
            seed=0,
            files={},
            scores={},
            data=[],
            settings={},
            libraries={},
        )
        artifact = store.publish(manifest, {"model.onnx": graph.SerializeToString()})
        store.set_default(name, artifact.manifest.version)


def _create_graph():
    graph = GraphBuilder("photos", onnx.TensorProto.UINT8, ["batch", SIDE, SIDE, 3])
    return graph, graph.add_op("Cast", "photos", to=onnx.TensorProto.FLOAT)


def _build_classifier():
    graph, pixels = _create_graph()
    means = graph.add_op("ReduceMean", pixels, np.array([1, 2]), keepdims=0)
    return graph.build_model({"scores": graph.add_op("Softmax", means)})


def _build_detector():
    graph, pixels = _create_graph()
    saturation = graph.add_op("Sub", pixels, graph.add_op("ReduceMean", pixels, np.array([3])))
    mask = graph.add_op(
        "Cast", graph.add_op("Greater", saturation, np.float32(70)), to=onnx.TensorProto.FLOAT
    )
    columns, rows = (
        graph.add_op("ReduceMax", mask, np.array([axis]), keepdims=0) for axis in (1, 2)
    )
    edges = [
        graph.add_op("ArgMax", projection, axis=1, select_last_index=last)
        for last in (0, 1)
        for projection in (columns, rows)
    ]
    boxes = graph.add_op("Transpose", graph.add_op("Concat", *edges, axis=1), perm=[0, 2, 1])
    scores = graph.add_op("ReduceMax", rows, np.array([1]), keepdims=0)
    classes = graph.add_op("Expand", np.arange(3), graph.add_op("Shape", scores))
    boxes = graph.add_op("Cast", boxes, to=onnx.TensorProto.FLOAT)
    model = graph.build_model({"boxes": boxes, "scores": scores, "classes": classes})
    model.graph.output[2].type.tensor_type.elem_type = onnx.TensorProto.INT64
    return model
