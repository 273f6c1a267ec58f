"""Small ONNX graphs in the output layouts of other libraries, and helpers to import them."""

import asyncio
import io

import numpy as np
import onnx
from onnx import TensorProto, helper
from PIL import Image

from sortline.artifacts.store import ModelStore
from sortline.inference.local_model import LocalModel
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import InferenceOptions
from sortline_training.graph_builder import GraphBuilder
from sortline_training.importers.config import ImportConfig
from sortline_training.importers.pipeline import import_model

COLORS = ("red", "green", "blue")
SIDE = 64
CELL_COUNT = 8 * 8 + 4 * 4 + 2 * 2  # at strides 8, 16 and 32


def create_builder(shape=("batch", 3, SIDE, SIDE), dtype=TensorProto.FLOAT):
    return GraphBuilder("images", dtype, shape)


def build_classifier(batch_size="batch", activation=None, class_count=3, sides=(SIDE, SIDE)):
    """Return a graph whose logits are the channel means, flattened by a constant Reshape."""
    graph = create_builder((batch_size, 3, *sides))
    means = graph.add_op("GlobalAveragePool", "images")
    rows = graph.add_op("Reshape", means, [-1 if batch_size == "batch" else batch_size, 3])
    logits = graph.add_op("MatMul", rows, np.eye(3, class_count, dtype=np.float32))
    return graph.build_model({"scores": graph.add_op(activation, logits) if activation else logits})


def build_constant_graph(outputs, shape=("batch", 3, SIDE, SIDE)):
    """Return a graph that outputs each array in the mapping `outputs` for every image."""
    graph, tensors = create_builder(shape), {}
    zeros = graph.add_op("Mul", graph.add_op("ReduceMean", "images", [1, 2, 3]), np.float32(0))
    for name, values in outputs.items():
        array = np.array(values, np.float32)
        batch_zeros = graph.add_op("Reshape", zeros, [-1, *[1] * array.ndim])
        tensors[name] = graph.add_op("Add", batch_zeros, array)
    return graph.build_model(tensors)


def build_color_detector(layout, batch_size="batch"):
    """Return a YOLO graph that outputs the bounding box of the pixels of each primary colour."""
    graph = create_builder((batch_size, 3, SIDE, SIDE))
    mask = graph.add_op("Cast", graph.add_op("Greater", "images", np.float32(0.7)), to=1)

    def add_maximum(weights):
        weighted_mask = graph.add_op("Mul", mask, weights.astype(np.float32))
        maximum = graph.add_op("ReduceMax", weighted_mask, [2, 3])
        return graph.add_op("Reshape", maximum, [-1 if batch_size == "batch" else batch_size, 3, 1])

    edges, side = np.arange(1, SIDE + 1), np.float32(SIDE)
    x1 = graph.add_op("Sub", side, add_maximum(edges[::-1]))
    y1 = graph.add_op("Sub", side, add_maximum(edges[::-1, None]))
    x2, y2 = add_maximum(edges), add_maximum(edges[:, None])
    is_present = add_maximum(np.ones(1))
    one_hot = graph.add_op("Mul", is_present, np.eye(3, dtype=np.float32))
    if layout == "nms-free":
        classes = graph.add_op("MatMul", one_hot, np.float32([[0], [1], [2]]))
        columns = [x1, y1, x2, y2, graph.add_op("Mul", is_present, np.float32(0.72)), classes]
    else:
        columns = [graph.add_op("Mean", x1, x2), graph.add_op("Mean", y1, y2)]
        columns += [
            graph.add_op("Abs", graph.add_op("Sub", *pair)) for pair in [(x2, x1), (y2, y1)]
        ]
        if layout == "v5":
            columns.append(graph.add_op("Mul", is_present, np.float32(0.8)))
        columns.append(graph.add_op("Mul", one_hot, np.float32(0.9 if layout == "v5" else 0.72)))
    rows = graph.add_op(
        "Pad", graph.add_op("Concat", *columns, axis=2), [0, 0, 0, 0, CELL_COUNT - 3, 0]
    )
    output = graph.add_op("Transpose", rows, perm=[0, 2, 1]) if layout == "v8" else rows
    return graph.build_model({"output0": output})


def add_input(model, name, shape):
    model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, shape))
    return model


def save_graph(directory, model, labels=COLORS, **save_options):
    """Write model.onnx and, unless `labels` is None, labels.txt. Return both paths."""
    onnx.save(model, directory / "model.onnx", **save_options)
    if labels is not None:
        (directory / "labels.txt").write_text("\n".join(labels) + "\n", "utf-8")
    return directory / "model.onnx", labels and directory / "labels.txt"


def import_graph(directory, model, model_format, labels=COLORS, name="imported", **overrides):
    """Import `model` into the store `directory / "store"`, and return the version."""
    file, labels_file = save_graph(directory, model, labels)
    config = ImportConfig(file, name, model_format, labels_file, overrides)
    return import_model(config, ModelStore(str(directory / "store")))


def draw_boxes(size, **boxes_by_color):
    image = Image.new("RGB", size)
    for color, box in boxes_by_color.items():
        image.paste(tuple(255 * (name == color) for name in COLORS), box)
    return image


def predict_image(artifact, image, **options):
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    request = InferenceRequest(file.getvalue(), InferenceOptions(**options))
    return asyncio.run(LocalModel(artifact).predict(request))


def detect_objects(artifact, image, **options):
    """Return the (label, box, score) of each detection, sorted."""
    detections = predict_image(artifact, image, **options).detections
    return sorted((detection.label, detection.box, detection.score) for detection in detections)
