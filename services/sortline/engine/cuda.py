"""The CUDA session, in the fastest configuration whose outputs match the CPU's."""

import logging
import time
import traceback
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from itertools import product
from threading import Thread

import numpy as np

from sortline.engine.executors import capture_lock, get_cuda_executor, get_decode_executor
from sortline.engine.io_binding import BATCH_SIZES, Example, IoBindingPool
from sortline.engine.session import CPU, Graph, Outputs, Tensor, run_graph

log = logging.getLogger(__name__)

PROVIDER = "CUDAExecutionProvider"
CONCURRENCY = 2
# FP16 changes the detector's low scores by 4%. Those of another sample differ by over 80%.
TOLERANCE = 0.1


class CudaSession:
    """A `Session` on the GPU, checked on `examples` against `reference_graph` on the CPU.

    It tries `graph` and then `reference_graph`, first with CUDA graphs and then without. If no
    configuration passes the check, the constructor raises the last exception.
    """

    device = "cuda"
    max_batch_size, prefetch_count = BATCH_SIZES[-1], 0
    _binding_pool: IoBindingPool | None

    def __init__(self, graph: Graph, reference_graph: Graph, examples: Sequence[Tensor]) -> None:
        self.executor: Executor = ThreadPoolExecutor(CONCURRENCY, "copy")
        self.decode_executor: Executor = get_decode_executor()
        cuda_executor = get_cuda_executor()
        pairs = _create_reference_pairs(reference_graph, examples)
        configurations = list(product([True, False], dict.fromkeys([graph, reference_graph])))
        for use_cuda_graph, candidate in configurations:
            self.precision = candidate.precision
            self.concurrency = CONCURRENCY if use_cuda_graph else 1
            try:
                cuda_executor.submit(self._load_graph, candidate, use_cuda_graph, pairs).result()
                for pair in pairs:
                    self._check_outputs(*pair)
                break
            except Exception as error:
                cuda_executor.submit(self._free_graph, error).result()
                is_last = (use_cuda_graph, candidate) == configurations[-1]
                if is_last or isinstance(error, CudaMissingError):
                    raise
                mode = "CUDA graphs with overlapped copies" if use_cuda_graph else "Plain CUDA"
                log.warning("%s failed in %s. Falling back: %s", mode, self.precision, error)
        started_at = time.perf_counter()
        self.run(examples[0].repeat(self.max_batch_size, 0))
        self.seconds_per_sample = (time.perf_counter() - started_at) / self.max_batch_size

    def run(self, batch: Tensor) -> Outputs:
        assert self._binding_pool
        return self._binding_pool.run(batch)

    def close(self) -> None:
        def free_when_idle() -> None:
            self.executor.shutdown()
            get_cuda_executor().submit(self._free_graph)

        Thread(target=free_when_idle).start()

    def _load_graph(self, graph: Graph, use_cuda_graph: bool, pairs: Sequence[Example]) -> None:
        with capture_lock:
            session = graph.load((PROVIDER, {"enable_cuda_graph": str(int(use_cuda_graph))}))
            if session.get_providers()[0] != PROVIDER:
                raise CudaMissingError("ONNX Runtime could not load CUDA 13 and cuDNN 9")
            self._binding_pool = IoBindingPool(session, self.device, pairs, self.concurrency)

    def _check_outputs(self, pair: Tensor, expected: Outputs) -> None:
        """Check every buffer for the shape of `pair`, in concurrent runs on different inputs."""
        sample_indices, outputs = [], list[Outputs]()
        for size in BATCH_SIZES:
            batch_indices = [(np.arange(size) + offset) % 2 for offset in range(self.concurrency)]
            futures = [self.executor.submit(self.run, pair[indices]) for indices in batch_indices]
            wait(futures)
            outputs += [future.result() for future in futures]
            sample_indices += batch_indices
        actual = {name: np.concatenate([output[name] for output in outputs]) for name in expected}
        expected = {name: rows[np.concatenate(sample_indices)] for name, rows in expected.items()}
        try:
            check_agreement(actual, expected, TOLERANCE)
        except RuntimeError:  # an imported detector may rank its candidates
            check_agreement(sort_candidates(actual), sort_candidates(expected), TOLERANCE)

    def _free_graph(self, error: Exception | None = None) -> None:
        """Call on the CUDA thread: freeing a graph during a capture can crash the process."""
        self._binding_pool = None
        if error:
            traceback.clear_frames(error.__traceback__)


class CudaMissingError(RuntimeError):
    """ONNX Runtime could not load the CUDA libraries."""


def _create_reference_pairs(reference_graph: Graph, examples: Sequence[Tensor]) -> list[Example]:
    """Return two distinct samples per shape, to detect swapped rows, with their CPU outputs."""
    cpu_session = reference_graph.load(CPU)
    pairs = [np.concatenate([example, example[:, ::-1] // 2]) for example in examples]
    return [(pair, run_graph(cpu_session, pair)) for pair in pairs]


def check_agreement(actual: Outputs, expected: Outputs, tolerance: float = 0.05) -> None:
    """Raise `RuntimeError` if a float output's relative error exceeds `tolerance`.

    Integer outputs are not compared, since FP16 rounding can reorder classes with similar scores.
    """
    for name, expected_output in expected.items():
        if expected_output.dtype.kind == "f":
            scale = max(np.abs(expected_output).max(), 0.1)
            error = np.abs(actual[name] - expected_output).max() / scale
            if not error <= tolerance:
                raise RuntimeError(f"output {name!r} differs from the reference by {error:.1%}")


def sort_candidates(outputs: Outputs) -> Outputs:
    """Return a detector's outputs in a form that does not depend on the order of its candidates.

    Rounding reorders and replaces the low-scoring candidates of a graph that has a TopK.
    """
    if "boxes" not in outputs:
        return outputs
    scores = outputs["scores"]
    weighted_outputs = {
        "scores": scores,
        "boxes": outputs["boxes"] * scores[..., None],
        "classes": outputs["classes"] * scores,
    }
    return {name: np.sort(tensor, axis=1) for name, tensor in weighted_outputs.items()}
