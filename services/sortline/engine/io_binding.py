"""Preallocated I/O bindings, which CUDA graphs require, so that copies overlap with computation.

Every call is synchronous, so the overlap comes only from threads. ONNX Runtime copies on CUDA's
default stream, and computes on a non-blocking stream without holding the GIL.
"""

from collections.abc import Sequence
from itertools import count
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
import onnxruntime as ort

from sortline.engine.executors import capture_lock, get_cuda_executor
from sortline.engine.session import Outputs, Tensor

BATCH_SIZES = (1, 4, 16)

Example = tuple[Tensor, Outputs]  # a batch and its outputs


class _Binding(NamedTuple):
    input_buffer: ort.OrtValue
    output_buffers: dict[str, ort.OrtValue]
    io_binding: ort.IOBinding
    options: ort.RunOptions


class IoBindingPool:
    """`concurrency` sets of buffers and CUDA graphs, each for every input shape and batch size.

    The constructor captures the graphs, so call it on the CUDA thread with `capture_lock` held.
    """

    def __init__(
        self,
        session: ort.InferenceSession,
        device: str,
        examples: Sequence[Example],
        concurrency: int,
    ) -> None:
        self._session, self._device, self._graph_ids = session, device, count()
        self._idle_bindings: SimpleQueue[dict[tuple[int, ...], _Binding]] = SimpleQueue()
        for _ in range(concurrency):
            self._idle_bindings.put(
                {
                    (size, *batch.shape[1:]): self._capture_graph(size, batch, outputs)
                    for batch, outputs in examples
                    for size in BATCH_SIZES
                }
            )

    def run(self, batch: Tensor) -> Outputs:
        """Return the outputs for `batch`. Deadlocks if it is called on the CUDA thread."""
        batch_size = next(size for size in BATCH_SIZES if size >= len(batch))
        padded_batch = np.concatenate([batch, _create_zeros(batch_size - len(batch), batch)])
        bindings = self._idle_bindings.get()
        try:
            input_buffer, output_buffers, io_binding, options = bindings[padded_batch.shape]
            with capture_lock:
                input_buffer.update_inplace(padded_batch)
            run_with_iobinding = self._session.run_with_iobinding
            get_cuda_executor().submit(run_with_iobinding, io_binding, options).result()
            with capture_lock:
                return {
                    name: buffer.numpy()[: len(batch)].copy()
                    for name, buffer in output_buffers.items()
                }
        finally:
            self._idle_bindings.put(bindings)

    def _capture_graph(self, batch_size: int, batch: Tensor, outputs: Outputs) -> _Binding:
        def allocate_buffer(example: Tensor) -> ort.OrtValue:
            zeros = _create_zeros(batch_size, example)
            return ort.OrtValue.ortvalue_from_numpy(zeros, self._device)

        input_buffer = allocate_buffer(batch)
        output_buffers = {name: allocate_buffer(output) for name, output in outputs.items()}
        io_binding, options = self._session.io_binding(), ort.RunOptions()
        options.add_run_config_entry("gpu_graph_id", str(next(self._graph_ids)))
        io_binding.bind_ortvalue_input(self._session.get_inputs()[0].name, input_buffer)
        for name, buffer in output_buffers.items():
            io_binding.bind_ortvalue_output(name, buffer)
        self._session.run_with_iobinding(io_binding, options)  # the first run captures the graph
        return _Binding(input_buffer, output_buffers, io_binding, options)


def _create_zeros(sample_count: int, example: Tensor) -> Tensor:
    return np.zeros((sample_count, *example.shape[1:]), example.dtype)
