"""Tests that need no GPU: buffer handling on the CPU provider, and fallback behaviour."""

import os
import threading
import weakref
from itertools import count
from queue import SimpleQueue

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from sortline.engine import cuda
from sortline.engine.cuda import CudaSession, check_agreement
from sortline.engine.executors import get_cuda_executor
from sortline.engine.session import CPU, Graph
from tests.images import encode_can_image
from tests.support import parse_json_lines, run_cli

EXAMPLES = [np.full((1, width), 9, np.float32) for width in (2, 3)]


@pytest.fixture(scope="module")
def graph(doubler):
    """The `doubler` graph without the output that depends on the batch size."""
    model = onnx.load_from_string(doubler.onnx)
    del model.graph.output[1]
    return Graph(model.SerializeToString())


@pytest.fixture
def cpu_provider(monkeypatch):
    """Make `CudaSession` use the CPU execution provider and CPU buffers."""
    monkeypatch.setattr(cuda, "PROVIDER", CPU)
    monkeypatch.setattr(CudaSession, "device", "cpu")


def test_concurrent_runs_return_their_own_outputs_when_some_fail(cpu_provider, graph, monkeypatch):
    session, original_method = (
        CudaSession(graph, graph, EXAMPLES),
        ort.InferenceSession.run_with_iobinding,
    )
    assert session.concurrency == 2
    inputs = [np.random.default_rng(n).random((1 + n // 4, 2 + n // 2 % 2), "f") for n in range(64)]
    call_counter = count()

    def fail_every_eighth_call(*arguments):
        if next(call_counter) % 8 == 0:
            raise RuntimeError("out of memory")
        original_method(*arguments)

    monkeypatch.setattr(ort.InferenceSession, "run_with_iobinding", fail_every_eighth_call)
    futures = [session.executor.submit(session.run, batch) for batch in inputs]
    assert [str(future.exception()) for future in futures if future.exception(30)] == [
        "out of memory"
    ] * 8
    for batch, future in zip(inputs, futures, strict=True):
        assert future.exception() or np.allclose(future.result()["double"][:, 0], 2 * batch.mean(1))


def test_input_copy_proceeds_when_cuda_thread_is_blocked(cpu_provider, graph, monkeypatch):
    session, original_method = CudaSession(graph, graph, EXAMPLES), ort.OrtValue.update_inplace
    copy_semaphore, release_event = threading.Semaphore(0), threading.Event()
    monkeypatch.setattr(
        ort.OrtValue, "update_inplace", lambda *a: (original_method(*a), copy_semaphore.release())
    )
    get_cuda_executor().submit(release_event.wait, 30)
    futures = [session.executor.submit(session.run, EXAMPLES[0] * n) for n in (1, 2)]
    assert copy_semaphore.acquire(timeout=30) and copy_semaphore.acquire(timeout=30)
    assert not any(future.done() for future in futures)
    release_event.set()
    assert [future.result()["double"].item() for future in futures] == [18, 36]


def test_startup_check_disables_cuda_graphs_when_one_replays_incorrectly(
    cpu_provider, graph, monkeypatch, caplog
):
    original_method = ort.InferenceSession.run_with_iobinding

    def skip_last_graph(session, binding, options):
        if options.get_run_config_entry("gpu_graph_id") != "11":
            original_method(session, binding, options)

    monkeypatch.setattr(ort.InferenceSession, "run_with_iobinding", skip_last_graph)
    session = CudaSession(graph, graph, EXAMPLES)
    assert session.concurrency == 1 and "differs from the reference" in caplog.text
    assert session.run(EXAMPLES[1].repeat(16, 0))["double"].tolist() == [[18]] * 16


def test_session_falls_back_to_fp32_and_frees_graphs_on_cuda_thread(
    cpu_provider, graph, monkeypatch
):
    model, freeing_threads, original_method = (
        onnx.load_from_string(graph.onnx),
        SimpleQueue(),
        Graph.load,
    )
    model.graph.node[0].op_type = "ReduceSum"

    def load_and_track(self, provider):
        session = original_method(self, provider)
        if provider != CPU:
            weakref.finalize(session, lambda: freeing_threads.put(threading.current_thread().name))
        return session

    monkeypatch.setattr(Graph, "load", load_and_track)
    session = CudaSession(Graph(model.SerializeToString(), precision="fp16"), graph, EXAMPLES)
    future = session.executor.submit(session.run, EXAMPLES[0])
    session.close()
    assert (session.precision, future.result()["double"].item()) == ("fp32", 18)
    assert [freeing_threads.get(timeout=30) for _ in range(2)] == ["cuda_0"] * 2


@pytest.mark.parametrize("invalid_score", [0.7, np.nan])
def test_check_agreement_raises_when_outputs_differ(invalid_score):
    check_agreement({"scores": np.array([0.501])}, {"scores": np.array([0.5])})
    with pytest.raises(RuntimeError, match="scores"):
        check_agreement({"scores": np.array([invalid_score])}, {"scores": np.array([0.5])})


def test_device_cuda_fails_when_no_gpu_is_visible():
    arguments = "serve", "--model", "waste-detector", "--port", "0", "--device", "cuda"
    process = run_cli(*arguments, exit_code=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "cannot run on CUDA" in process.stderr


def test_broken_driver_is_error_for_device_cuda_and_warning_for_auto(tmp_path):
    (tmp_path / "nvidia-smi").touch(0o755)
    (tmp_path / "can.jpg").write_bytes(encode_can_image())
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": ""}
    arguments = "predict", "waste-detector", tmp_path / "can.jpg"
    assert (
        "cannot run on CUDA" in run_cli(*arguments, "--device", "cuda", exit_code=1, env=env).stderr
    )
    process = run_cli(*arguments, env=env)
    assert "Using the CPU" in process.stderr
    assert parse_json_lines(process)[0]["detections"]
