import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from skimage import data

from sortline.artifacts.store import SHIPPED_DIRECTORY, ModelStore
from sortline_training.export import add_int8_graph, create_runner
from sortline_training.networks.detector import Detector
from sortline_training.networks.graders import PretrainedGrader
from sortline_training.networks.ood_detection import (
    FeatureSample,
    OodClassifier,
    compute_log_colour,
)
from sortline_training.quantization.detector import build_int8_detector, check_detections
from sortline_training.quantization.grader import build_int8_graders, check_grades
from sortline_training.recipes.detector import ExportWrapper, get_input_sizes
from sortline_training.simulators.piles import GRADES, ROCK_COLOURS, render_pile
from tests.training.test_pipeline import backbone  # noqa: F401

SIZES = get_input_sizes(352)


def load_images(size):
    samples = data.coffee(), data.astronaut(), data.chelsea(), data.rocket()
    return np.array([Image.fromarray(sample).resize(size) for sample in samples])


def load_shipped_graphs(name, version):
    artifact = ModelStore(str(SHIPPED_DIRECTORY)).open(name, version)
    files = {"fp32": "model.onnx", "int8": "model.int8.onnx"}
    return {key: onnx.load_from_string(artifact.read(file)) for key, file in files.items()}


def compute_correlation(actual, expected):
    return np.corrcoef(np.ravel(actual), np.ravel(expected))[0, 1]


@pytest.mark.usefixtures("backbone")
@torch.no_grad()
def test_int8_detector_matches_pytorch_with_multiple_classes():
    torch.manual_seed(0)
    detector, batch = Detector(3), torch.from_numpy(load_images((160, 96)))
    for head in detector.heads:
        torch.nn.init.normal_(head[1].weight, std=0.05)
    detector.train().stages.eval()
    for _ in range(20):  # populate the new layers' batch norm statistics
        detector(batch[:2])
    boxes, scores, classes = ExportWrapper(detector).eval()(batch)

    actual = create_runner(build_int8_detector(detector, batch, 480))(batch.numpy())
    assert compute_correlation(actual["scores"], scores) > 0.95
    assert np.median(np.abs(actual["boxes"] - boxes.numpy())) < 1
    assert (actual["classes"] == classes.numpy()).mean() > 0.85


@pytest.mark.usefixtures("backbone")
@torch.no_grad()
def test_int8_graders_match_pytorch_when_tile_sides_are_odd():
    torch.manual_seed(0)
    tiles = torch.from_numpy(load_images((45 * 4, 37 * 4))).unfold(1, 37, 37).unfold(2, 45, 45)
    tiles = tiles.flatten(0, 2).permute(0, 2, 3, 1).contiguous()
    grader = PretrainedGrader(3)
    torch.optim.swa_utils.update_bn([grader.eval()(tiles).features], grader.head)

    def add_ood_detection(network):
        feature_sample = FeatureSample(
            network(tiles).features, compute_log_colour(tiles), torch.zeros(len(tiles))
        )
        return OodClassifier(network, feature_sample, feature_sample)

    truncated, complete = (
        create_runner(graph)(tiles.numpy())
        for graph in build_int8_graders(grader, tiles, add_ood_detection)
    )
    scores, familiarity = add_ood_detection(grader)(tiles)
    assert all(
        compute_correlation(outputs["scores"], scores) > 0.95 for outputs in (truncated, complete)
    )
    np.testing.assert_allclose(complete["familiarity"], familiarity, atol=0.1)


def test_shipped_int8_detector_matches_fp32_at_every_input_size():
    runners = [
        create_runner(graph)
        for graph in load_shipped_graphs("waste-detector", "builtin-1").values()
    ]
    for size in SIZES:
        expected, actual = (run(load_images(size)[:2]) for run in runners)
        assert compute_correlation(actual["scores"], expected["scores"]) > 0.97
        assert np.median(np.abs(actual["boxes"] - expected["boxes"])) < 2


@pytest.mark.parametrize(
    ("model", "size"),
    [(("waste-detector", "builtin-1"), SIZES[1]), (("aggregate-grade", "demo"), (250, 205))],
)
def test_int8_output_is_independent_of_batch(model, size):
    run, batch = create_runner(load_shipped_graphs(*model)["int8"]), load_images(size)
    batched, unbatched = run(batch), run(batch[2:3])
    for name, values in batched.items():
        np.testing.assert_allclose(values[2:3], unbatched[name], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "check_outputs"),
    [
        (("waste-detector", "builtin-1"), check_detections),
        (("aggregate-grade", "demo"), check_grades),
    ],
)
def test_int8_graph_is_omitted_with_warning_when_outputs_differ(model, check_outputs, caplog):
    graphs = load_shipped_graphs(*model)
    for tensor in (corrupted := graphs.pop("int8")).graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT32:
            tensor.raw_data = bytes(len(tensor.raw_data))
    pile = render_pile(GRADES["chips"], ROCK_COLOURS[0], (250, 205), np.random.default_rng(0))
    validation_images = [np.array(pile)] if check_outputs is check_grades else load_images(SIZES[0])
    assert add_int8_graph(graphs, [corrupted], validation_images, check_outputs).keys() == {"fp32"}
    assert "A CPU will run this version in FP32, because in INT8" in caplog.text
    assert (
        add_int8_graph(graphs, [corrupted, graphs["fp32"]], validation_images, check_outputs)[
            "int8"
        ]
        is graphs["fp32"]
    )
