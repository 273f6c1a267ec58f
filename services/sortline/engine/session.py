"""ONNX Runtime sessions: the `Session` interface, and its CPU implementation."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from timeit import repeat
from typing import Any, Protocol

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from sortline.core.allocator import trim_heap
from sortline.engine.executors import get_intra_op_thread_count, get_max_concurrent_runs
from sortline.schemas.manifest import Precision

Tensor = NDArray[Any]
Outputs = dict[str, Tensor]

CPU = "CPUExecutionProvider"
# On a CPU, batching saves only the call overhead, and a longer batch exceeds the CPU caches.
BATCH_SECONDS = 0.003
CONTENTION_SECONDS = 0.5  # runs stay single-threaded for this long after two runs overlap
SMALL_GRAPH_BYTES = 32 * 2**20
MAX_BATCH_SIZE = 4096
TINY_INPUT_SIZE = 64


@dataclass(frozen=True)
class Graph:
    """A serialised ONNX model, with the directory of its external weights if it has any."""

    onnx: bytes
    weights_directory: Path | None = None
    precision: Precision = "fp32"

    @property
    def is_small(self) -> bool:
        """Whether its operators are short, and a second session costs little memory."""
        return not self.weights_directory and len(self.onnx) < SMALL_GRAPH_BYTES

    def load(
        self, provider: str | tuple[str, dict[str, str]], thread_count: int | None = None
    ) -> ort.InferenceSession:
        """Return a session on the execution `provider`, by default with all available threads."""
        options = ort.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = thread_count or get_intra_op_thread_count()
        # Spin-waiting between operators takes CPU time from decoding and from other runs. It is
        # faster only for short operators, and only with a short spin duration.
        options.add_session_config_entry("session.intra_op.allow_spinning", str(int(self.is_small)))
        options.add_session_config_entry("session.intra_op.spin_duration_us", "50")
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if self.weights_directory:
            key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(key, str(self.weights_directory))
        session = ort.InferenceSession(self.onnx, options, [provider], enable_fallback=0)
        trim_heap()
        return session


def is_tiny(examples: Sequence[Tensor]) -> bool:
    """Return whether the inputs are so small that more threads or a GPU would add only overhead."""
    return all(example.size <= TINY_INPUT_SIZE for example in examples)


class Session(Protocol):
    """A loaded and warmed graph, with the thread pools that run it."""

    device: str
    precision: Precision
    executor: Executor  # for calls to `run`
    decode_executor: Executor  # for preprocessing
    concurrency: int  # the maximum number of simultaneous calls to `run`
    prefetch_count: int  # additional batches to keep queued on `executor`
    max_batch_size: int
    seconds_per_sample: float  # measured at warm-up

    def run(self, batch: Tensor) -> Outputs:
        """Return the graph's outputs for `batch`, by name."""

    def close(self) -> None:
        """Release the threads and device memory after the pending runs, without blocking."""


def run_graph(session: ort.InferenceSession, batch: Tensor) -> Outputs:
    """Run a single-input `session` on `batch`, and return its outputs by name."""
    results = session.run(None, {session.get_inputs()[0].name: batch})
    return {
        output.name: result for output, result in zip(session.get_outputs(), results, strict=True)
    }


class CpuSession:
    """A `Session` on the CPU. `examples` has a batch of one sample for each input shape.

    An uncontended run uses every CPU. Concurrent runs of a small graph use one thread each,
    because parallelising short operators costs more than it saves when all CPUs are busy.
    """

    def __init__(self, graph: Graph, examples: Sequence[Tensor]) -> None:
        self.device, self.precision = "cpu", graph.precision
        self.concurrency = get_max_concurrent_runs()
        self.executor: Executor = ThreadPoolExecutor(self.concurrency, "infer")
        self.decode_executor: Executor = self.executor  # a second pool would oversubscribe the CPUs
        thread_count = 1 if is_tiny(examples) else get_intra_op_thread_count()
        self._parallel_session = self._serial_session = graph.load(CPU, thread_count)
        if graph.is_small and thread_count > 1:
            self._serial_session = graph.load(CPU, 1)
        self._run_lock, self._contended_until = threading.Lock(), 0.0
        for session in {self._parallel_session, self._serial_session}:
            for example in examples:
                run_graph(session, example)
        timings = repeat(lambda: self.run(examples[0]), number=1, repeat=3 if graph.is_small else 1)
        self.seconds_per_sample = min(timings)
        self.max_batch_size = int(
            np.clip(BATCH_SECONDS / self.seconds_per_sample, 1, MAX_BATCH_SIZE)
        )
        # Without prefetching, a thread is idle after each short batch until the event loop runs.
        self.prefetch_count = self.concurrency if self.max_batch_size > 1 else 0

    def run(self, batch: Tensor) -> Outputs:
        if not self._run_lock.acquire(blocking=False):
            self._contended_until = time.monotonic() + CONTENTION_SECONDS
            return run_graph(self._serial_session, batch)
        try:
            is_contended = time.monotonic() < self._contended_until
            session = self._serial_session if is_contended else self._parallel_session
            return run_graph(session, batch)
        finally:
            self._run_lock.release()

    def close(self) -> None:
        self.executor.shutdown(wait=False)
