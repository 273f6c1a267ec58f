import numpy as np
import onnx
import torch
from PIL import Image

from sortline.artifacts.store import SHIPPED_DIRECTORY
from sortline.engine.session import Graph, run_graph
from sortline_training.detection.warm_start import load_graph_weights
from sortline_training.networks.detector import Detector
from tests.support import ROOT


def test_loaded_network_matches_the_shipped_graph():
    graph_bytes = (SHIPPED_DIRECTORY / "waste-detector/builtin-1/model.onnx").read_bytes()
    pixels = np.array([Image.open(ROOT / "docs/sample.jpg").resize((256, 192))])
    detector = Detector(1, pretrained=False)
    calibration_pixels = torch.from_numpy(pixels).flip(1)
    load_graph_weights(detector, onnx.load_from_string(graph_bytes), calibration_pixels)

    expected = run_graph(Graph(graph_bytes).load("CPUExecutionProvider"), pixels)["scores"]
    with torch.no_grad():
        actual = detector(torch.from_numpy(pixels)).logits.sigmoid()[..., 0]
    assert expected.max() > 0.3
    np.testing.assert_allclose(actual, expected, atol=1e-3)
