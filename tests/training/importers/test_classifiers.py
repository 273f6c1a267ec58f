"""Imported classifiers: input formats, batch sizes, activations and preprocessing."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image
from torchvision import transforms

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline.engine.session import CPU, Graph, run_graph
from sortline.inference.tasks.resizing import compute_center_crop, open_source_image
from sortline_training.importers import source_graph
from sortline_training.importers.config import ImportConfig
from sortline_training.importers.pipeline import import_model
from sortline_training.importers.wrapper import WrapperBuilder
from tests.images import encode_image
from tests.training.importers.graphs import (
    COLORS,
    SIDE,
    add_input,
    build_classifier,
    create_builder,
    import_graph,
    predict_image,
    save_graph,
)

COLOR = np.array([255, 102, 51])
IMAGE = Image.new("RGB", (100, 80), tuple(COLOR))
LOGITS = (COLOR / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


def compute_softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def predict_scores(artifact):
    scores = predict_image(artifact, IMAGE).scores
    return [scores[label] for label in artifact.manifest.spec.labels]


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        (None, compute_softmax(LOGITS)),
        ("Softmax", compute_softmax(LOGITS)),
        ("Sigmoid", 1 / (1 + np.exp(-LOGITS))),
    ],
)
def test_activation_is_applied_exactly_once(tmp_path, activation, expected):
    artifact = import_graph(tmp_path, build_classifier(activation=activation), "classifier")
    assert predict_scores(artifact) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("dtype", "logits"),
    [(TensorProto.FLOAT16, (COLOR / 255 - 0.5) * 4), (TensorProto.UINT8, COLOR)],
)
def test_channels_last_input_is_normalized_unless_it_is_uint8(tmp_path, dtype, logits):
    graph = create_builder(("batch", SIDE, SIDE, 3), dtype)
    means = graph.add_op("ReduceMean", graph.add_op("Cast", "images", to=1), [1, 2], keepdims=0)
    model = graph.build_model({"logits": graph.add_op("Div", means, np.float32(np.ptp(logits)))})
    artifact = import_graph(tmp_path, model, "classifier", mean="0.5,0.5,0.5", std="0.25,0.25,0.25")
    assert predict_scores(artifact) == pytest.approx(
        compute_softmax(logits / np.ptp(logits)), abs=1e-3
    )


@pytest.mark.parametrize("batch_size", [1, 2, 4])
def test_graph_runs_in_loop_when_batch_size_cannot_be_relaxed(tmp_path, batch_size):
    graph = create_builder((batch_size, 3, SIDE, SIDE))
    means = graph.add_op("ReduceMean", "images", [2, 3], keepdims=0)
    model = graph.build_model({"logits": graph.add_op("Gather", means, list(range(batch_size)))})
    artifact = import_graph(tmp_path, model, "classifier", mean="0,0,0", std="1,1,1")
    session = Graph(artifact.read("model.onnx")).load(CPU)
    for image_count in 1, 4, 7:
        colors = np.random.default_rng(0).integers(256, size=(image_count, 3), dtype=np.uint8)
        scores = run_graph(session, np.tile(colors[:, None, None], (1, SIDE, SIDE, 1)))["scores"]
        assert scores == pytest.approx(compute_softmax(colors / 255), abs=1e-4)


@pytest.mark.parametrize("opset", [9, 11, 13, 22])
def test_graph_of_any_opset_is_imported(tmp_path, opset):
    model = build_classifier(1)
    model.CopyFrom(onnx.shape_inference.infer_shapes(model))
    model.opset_import[0].version = opset
    artifact = import_graph(tmp_path, model, "classifier")
    assert predict_scores(artifact) == pytest.approx(compute_softmax(LOGITS), abs=1e-4)


def test_duplicate_labels_get_index_suffix(tmp_path):
    artifact = import_graph(tmp_path, build_classifier(), "classifier", ["crane", "hen", "crane"])
    assert list(predict_image(artifact, IMAGE).scores) == ["crane (0)", "hen", "crane (2)"]


@pytest.fixture
def external_config(tmp_path):
    options = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    file, labels_file = save_graph(tmp_path, build_classifier(), **options)
    return ImportConfig(file, "imported", "classifier", labels_file)


def test_external_data_is_embedded_in_version(tmp_path, external_config):
    artifact = import_model(external_config, ModelStore(str(tmp_path / "store")))
    (tmp_path / "weights.bin").unlink()
    assert predict_scores(artifact) == pytest.approx(compute_softmax(LOGITS), abs=1e-4)


def test_import_raises_when_external_data_is_missing(tmp_path, external_config):
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(SortlineError, match=r"external data .* cannot be read.*weights\.bin"):
        import_model(external_config, ModelStore(str(tmp_path / "store")))


def test_import_raises_when_weights_exceed_size_limit(tmp_path, external_config):
    with (tmp_path / "weights.bin").open("ab") as file:
        file.truncate(source_graph.MAX_MODEL_BYTES)  # sparse
    with pytest.raises(SortlineError, match="the limit is 2032 MiB"):
        import_model(external_config, ModelStore(str(tmp_path / "store")))


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 a PyTorch checkpoint"])
def test_import_raises_when_file_is_not_onnx(tmp_path, content):
    (tmp_path / "model.pt").write_bytes(content)
    with pytest.raises(SortlineError, match="is not an ONNX model"):
        source_graph.SourceGraph(tmp_path / "model.pt")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (build_classifier(class_count=5), r"`scores`.*shape \[batch, 3\].*returned \[batch, 5\]"),
        (
            add_input(build_classifier(), "input_ids", [1, 7]),
            r"`input_ids` \(int64 \[1, 7\]\).*one RGB",
        ),
        (
            create_builder((1, 1, 28, 28)).build_model({"logits": "images"}),
            r"\[1, 1, 28, 28\].*one RGB",
        ),
    ],
    ids=["label-count", "second-input", "grayscale"],
)
def test_import_error_names_signature_and_expectation(tmp_path, model, message):
    with pytest.raises(SortlineError, match=message):
        import_graph(tmp_path, model, "classifier")


def test_import_raises_when_graph_has_unknown_operator(tmp_path):
    model = build_classifier()
    model.graph.node[0].domain = "custom"
    model.opset_import.append(helper.make_opsetid("custom", 1))
    with pytest.raises(SortlineError, match=r"does not run.*custom"):
        import_graph(tmp_path, model, "classifier")


def test_import_raises_when_wrapped_graph_disagrees_with_original(tmp_path, monkeypatch):
    monkeypatch.setattr(WrapperBuilder, "_add_activation", lambda self, logits, _: logits)
    with pytest.raises(SortlineError, match="'scores' differs from the reference"):
        import_graph(tmp_path, build_classifier(), "classifier", COLORS)


@pytest.mark.parametrize("seed", range(12))
def test_center_crop_matches_torchvision(seed):
    generator = np.random.default_rng(seed)
    width, height = generator.integers(40, 700, 2).tolist()
    pixels = generator.integers(256, size=(height, width, 3), dtype=np.uint8)
    data = encode_image(Image.fromarray(pixels), "PNG")
    interpolation = ["bilinear", "bicubic"][seed % 2]
    resize = transforms.Resize(73, transforms.InterpolationMode(interpolation))
    expected = np.asarray(transforms.CenterCrop(64)(resize(Image.fromarray(pixels))), int)
    box = compute_center_crop((0, 0, width, height), (64, 64), 0.875)
    (actual,) = open_source_image(data, interpolation).crop_and_resize([box], (64, 64))
    assert np.abs(actual - expected).max() <= 1
