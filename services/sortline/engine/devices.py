"""Selection of a model's device and precision. Every fallback to the CPU is logged."""

import logging
import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from enum import StrEnum
from functools import cache
from pathlib import Path

import onnxruntime as ort

from sortline.artifacts import hub
from sortline.artifacts.store import Artifact
from sortline.core.errors import ErrorCode, SortlineError
from sortline.engine.cuda import PROVIDER, CudaSession
from sortline.engine.session import CpuSession, Graph, Session, Tensor, is_tiny
from sortline.schemas.manifest import GRAPH_FILES, Precision

log = logging.getLogger(__name__)


class Device(StrEnum):
    """`auto` is CUDA if a GPU is visible and works, and otherwise the CPU."""

    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


class PrecisionMode(StrEnum):
    """`auto` is the version's fastest graph for the device: INT8 on a CPU, FP16 on a GPU."""

    AUTO = "auto"
    FP32 = "fp32"


def is_gpu_visible() -> bool:
    """Return whether an NVIDIA driver is present, without loading it."""
    return Path("/dev/nvidiactl").exists() or shutil.which("nvidia-smi") is not None


def open_session(
    artifact: Artifact,
    device: Device,
    examples: Sequence[Tensor],
    precision_mode: PrecisionMode = PrecisionMode.AUTO,
) -> Session:
    """Load a graph of `artifact` on `device`, and warm it with `examples`.

    Raises:
        SortlineError: `cuda_unavailable`, if `device` is `cuda` and the graph cannot run on it.
    """
    manifest = artifact.manifest
    weights_directory = (
        hub.ensure_weights(manifest.hub_weights).parent if manifest.hub_weights else None
    )

    def read_graph(precision: Precision) -> Graph:
        if precision_mode is PrecisionMode.FP32 or GRAPH_FILES[precision] not in manifest.files:
            precision = "fp32"
        return Graph(artifact.read(GRAPH_FILES[precision]), weights_directory, precision)

    has_tiny_input = is_tiny(examples)
    if device is Device.CUDA or (device is Device.AUTO and not has_tiny_input and is_gpu_visible()):
        fp16_graph, fp32_graph = read_graph("fp16"), read_graph("fp32")
        try:
            if not is_gpu_visible():
                raise RuntimeError("no NVIDIA GPU or driver is visible")
            if PROVIDER not in ort.get_available_providers():
                raise RuntimeError("this build of ONNX Runtime has no CUDA provider")
            if not has_tiny_input:
                _load_cuda_libraries()
                return CudaSession(fp16_graph, fp32_graph, examples)
            log.info("%s is too small to benefit from a GPU. Using the CPU.", manifest.name)
        except Exception as error:
            message = (
                f"{manifest.name} cannot run on CUDA: {error}. It needs a Turing or newer GPU, "
                "driver 580 or later, and Sortline's gpu extra."
            )
            if device is Device.CUDA:
                raise SortlineError(ErrorCode.CUDA_UNAVAILABLE, message, 503) from error
            log.warning("%s Using the CPU.", message)
    return CpuSession(read_graph("int8"), examples)


@cache
def _load_cuda_libraries() -> None:
    with redirect_stdout(sys.stderr):  # it prints missing libraries to stdout, which is for results
        ort.preload_dlls()
