import numpy as np
import onnx
import pytest

from sortline.engine.session import Graph
from sortline_training.graph_builder import GraphBuilder


@pytest.fixture(scope="session")
def doubler():
    """A graph whose outputs are twice the mean of each sample, and the batch size."""
    graph = GraphBuilder("x", onnx.TensorProto.FLOAT, ["batch", "width"])
    mean = graph.add_op("ReduceMean", "x", np.array([1]))
    ones = graph.add_op("Add", graph.add_op("Mul", mean, np.float32(0)), np.float32(1))
    outputs = {
        "double": graph.add_op("Add", mean, mean),
        "batch": graph.add_op("Mul", ones, graph.add_op("ReduceSum", ones)),
    }
    return Graph(graph.build_model(outputs).SerializeToString())
