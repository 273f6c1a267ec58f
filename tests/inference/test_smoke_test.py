"""A version that fails the smoke test is never promoted or served."""

import numpy as np
import onnx
import pytest

from sortline.artifacts.store import SHIPPED_DIRECTORY, ModelStore
from sortline.core.errors import SortlineError
from sortline.inference.smoke_test import VerifiedModel, verify_version
from sortline_training.graph_builder import GraphBuilder
from sortline_training.promotion import promote_first_version
from tests.artifacts.tiny import publish_tiny_version
from tests.classifiers import publish_colour_model
from tests.cli.blobs import publish_blob_models
from tests.gateway.traffic import PREDICT_PATH, get_red_image
from tests.regressors import publish_regressors
from tests.support import run_cli, start_server, wait_until


def build_regressor(shape=("rows", 5), output="value", weights=(1, 1, 1, 1, 1)):
    graph = GraphBuilder("readings", onnx.TensorProto.FLOAT, list(shape))
    product = graph.add_op("MatMul", "readings", np.float32(weights))
    return graph.build_model({output: product}).SerializeToString()


def publish_variant(store, name, files=None, **spec_changes):
    """Publish a copy of version 1 with other files or another spec."""
    original = store.open(name, "1")
    spec = original.manifest.spec.model_copy(update=spec_changes)
    manifest = original.manifest.model_copy(update={"spec": spec})
    return store.publish(manifest, {"model.onnx": original.read("model.onnx")} | (files or {}))


@pytest.mark.parametrize(
    ("name", "files", "spec_changes", "reason"),
    [
        ("meter", {"model.onnx": b"not a graph"}, {}, "PROTOBUF"),
        ("meter", {"model.int8.onnx": b"not a graph"}, {}, "PROTOBUF"),
        ("meter", {"model.onnx": b"", "model.int8.onnx": build_regressor()}, {}, "cannot be run"),
        ("meter", {"model.onnx": build_regressor(output="y")}, {}, "no output 'value'"),
        ("meter", {"model.onnx": build_regressor(weights=[np.nan] * 5)}, {}, "not finite"),
        ("meter", {"model.onnx": build_regressor(weights=np.ones((5, 2)))}, {}, "has shape"),
        ("colours", {}, {"size": (9, 9)}, "invalid dimensions"),
        ("colours", {}, {"labels": ["a", "b", "c", "d"]}, "has shape"),
        ("waste-detector", {}, {"labels": ["waste"]}, "integers from 0 to 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_verify_version_reports_cause_of_failure(tmp_path, name, files, spec_changes, reason):
    store = publish_regressors(tmp_path)
    publish_colour_model(tmp_path)
    publish_blob_models(tmp_path)
    verify_version(store.open(name, "1"))
    with pytest.raises(SortlineError, match=f"{name} 2 cannot be run") as error_info:
        verify_version(publish_variant(store, name, files, **spec_changes))
    assert reason in str(error_info.value)


def test_verify_version_rejects_fixed_batch_size(tmp_path):
    files = {"model.onnx": build_regressor(shape=(1, 5))}
    with pytest.raises(SortlineError, match="invalid dimensions"):
        verify_version(publish_variant(publish_regressors(tmp_path), "meter", files))


@pytest.mark.parametrize("name", ["aggregate-grade", "waste-composition", "cotton-moisture"])
def test_demo_version_passes_smoke_test(name):
    artifact = ModelStore(str(SHIPPED_DIRECTORY)).open(name, "demo")
    assert VerifiedModel(artifact).manifest.name == name


def test_commands_reject_corrupt_version(tmp_path):
    store = publish_regressors(tmp_path)
    publish_variant(store, "meter", {"model.onnx": b"not a graph"})

    def assert_command_fails(*arguments):
        default_version = store.get_default_version("meter")
        process = run_cli(*arguments, "--store", tmp_path, exit_code=1)
        assert "meter 2 cannot be run" in process.stderr
        assert store.get_default_version("meter") == default_version

    assert_command_fails("models", "promote", "meter", "2", "--force")
    assert_command_fails("serve", "--port=0", "--model=meter", "--pin=meter=2")
    store.set_default("meter", "2")
    assert_command_fails("serve", "--port=0", "--model=meter")
    store.set_default("meter", "1")
    assert_command_fails("models", "rollback", "meter")


def test_training_does_not_promote_corrupt_version(tmp_path):
    store = ModelStore(str(tmp_path))
    publish_tiny_version(store, scores={})
    with pytest.raises(SortlineError, match="tiny 2 cannot be run"):
        promote_first_version(store, publish_variant(store, "tiny", {"model.onnx": b"not a graph"}))
    assert store.get_default_version("tiny") is None


def test_server_routes_no_requests_to_version_when_outputs_mismatch_manifest(tmp_path):
    publish_colour_model(tmp_path)
    publish_colour_model(tmp_path, ("only label",))
    (store := ModelStore(str(tmp_path))).set_default("colours", "1")
    with start_server("--model=colours", "--store", tmp_path, "--canary=colours=2:1") as server:
        store.set_default("colours", "2")
        for expected in "colours 2 gets no traffic", "colours keeps its version":
            wait_until(lambda expected=expected: expected in server.log())
        assert server.post(PREDICT_PATH, content=get_red_image()).json()["version"] == "1"
