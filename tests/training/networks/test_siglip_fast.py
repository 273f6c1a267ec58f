import numpy as np
import onnx
import pytest
from skimage import data as samples

from sortline.engine.session import CPU, Graph, run_graph
from sortline_training.embeddings import embed_image
from sortline_training.graph_builder import GraphBuilder
from sortline_training.networks.siglip_fast import (
    CALIBRATION_FILE,
    Int8VisionTower,
    compute_weight_scales,
)
from sortline_training.networks.siglip_survey import measure_activations, measure_drift


@pytest.fixture(scope="module")
def tower(weights):
    builder = Int8VisionTower()
    return Graph(
        builder.build_model({"embedding": builder.embedding}).SerializeToString(), weights.parent
    )


@pytest.fixture(scope="module")
def embed_batch(tower):
    session = tower.load(CPU)
    return lambda batch: run_graph(session, np.array(batch))["embedding"]


@pytest.fixture(scope="module")
def images():
    return [
        load_sample()[:224, 100:324]
        for load_sample in (samples.astronaut, samples.coffee, samples.cat)
    ]


def test_int8_embeddings_match_fp32(embed_batch, images):
    cosines = (embed_batch(images) * [embed_image(image) for image in images]).sum(1)
    assert cosines.min() > 0.97 and cosines.mean() > 0.985


@pytest.mark.parametrize("level", [0, 255])
def test_int8_embedding_matches_fp32_when_image_is_uniform(embed_batch, level):
    blank = np.full((224, 224, 3), level, np.uint8)
    assert embed_batch([blank])[0] @ embed_image(blank) > 0.97


def test_int8_embedding_is_independent_of_batch_and_thread_count(tower, embed_batch, images):
    unbatched = run_graph(tower.load(CPU, thread_count=1), images[1][None])["embedding"]
    assert np.allclose(embed_batch(images)[1], unbatched[0], atol=1e-6)


def test_weight_scales_prevent_int16_saturation():
    matrix = np.random.default_rng(0).normal(1, 1, (64, 768)).astype(np.float32)
    quantized = np.rint(matrix / compute_weight_scales(matrix)[:, None]).astype(int)
    assert 64 < np.abs(quantized).max() <= 127
    assert 255 * np.abs(quantized[:, ::2] + quantized[:, 1::2]).max() < 2**15

    # On a CPU without VNNI, this verifies which pairs ONNX Runtime sums.
    graph = GraphBuilder("x", onnx.TensorProto.UINT8, ["batch", 768])
    sums = graph.add_op("MatMulInteger", "x", quantized.T.astype(np.int8), np.uint8(128))
    model = graph.build_model({"y": graph.add_op("Cast", sums, to=onnx.TensorProto.FLOAT)})
    session = Graph(model.SerializeToString()).load(CPU)
    for row_count in 1, 100:
        actual = run_graph(session, np.full((row_count, 768), 255, np.uint8))["y"]
        assert (actual == 127 * quantized.sum(1)).all()


def test_activation_statistics_correlate_with_shipped_calibration(weights, images):
    statistics = measure_activations(iter(images))
    with np.load(CALIBRATION_FILE) as calibration:
        assert {*statistics, "drift"} == set(calibration)
        name = "encoder.layers.2.self_attn.q_proj."
        assert np.corrcoef(statistics[name][1], calibration[name][1])[0, 1] > 0.8


def test_measured_drift_equals_subtracted_drift_plus_residual(embed_batch, images):
    with np.load(CALIBRATION_FILE) as calibration:
        actual, subtracted = measure_drift(calibration, iter(images)), calibration["drift"]
    residual = (embed_batch(images) - [embed_image(image) for image in images]).mean(0)
    assert np.linalg.norm(actual - subtracted - residual) < np.linalg.norm(subtracted) / 5
