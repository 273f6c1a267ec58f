"""Exporting Keras networks to ONNX, with a check that the outputs match."""

import tempfile
from pathlib import Path

import numpy as np
import onnx

from sortline.engine.cuda import check_agreement
from sortline.engine.session import Graph, Tensor, run_graph
from sortline.schemas.manifest import Precision
from sortline_training.keras_backend import keras, tf

TOLERANCE = 1e-4


def export_regressor(network: keras.Model, features: Tensor) -> dict[Precision, onnx.ModelProto]:
    """Return the FP32 graph of `network`. Raises RuntimeError if they disagree on `features`."""
    features = features[:4096].astype(np.float32)
    signature = [tf.TensorSpec((None, features.shape[1]), tf.float32, "readings")]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "model.onnx"
        network.export(str(path), "onnx", verbose=False, input_signature=signature)
        model = onnx.load(path)
    (output,) = model.graph.output
    model.graph.node.append(onnx.helper.make_node("Identity", [output.name], ["value"]))
    output.name = "value"
    session = Graph(model.SerializeToString()).load("CPUExecutionProvider")
    check_agreement(run_graph(session, features), {"value": network(features).numpy()}, TOLERANCE)
    return {"fp32": model}
