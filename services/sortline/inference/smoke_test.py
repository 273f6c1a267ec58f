"""The smoke test that a model version must pass before it is promoted or served."""

import math

import numpy as np

from sortline.artifacts.store import SHIPPED_DIRECTORY, Artifact
from sortline.core.errors import ErrorCode, SortlineError
from sortline.engine.devices import Device, PrecisionMode
from sortline.engine.session import Outputs
from sortline.inference.local_model import LocalModel
from sortline.schemas.manifest import GRAPH_FILES, ClassifySpec, DetectSpec, RegressSpec, Spec

BATCH_SIZE = 2


class VerifiedModel(LocalModel):
    """A loaded model whose graph has returned the outputs that its manifest declares.

    Raises:
        SortlineError: `corrupt_model`, if the graph does not load, run or match the manifest.
    """

    def __init__(
        self,
        artifact: Artifact,
        device: Device = Device.AUTO,
        max_queue_seconds: float = math.inf,
        precision_mode: PrecisionMode = PrecisionMode.AUTO,
    ) -> None:
        try:
            super().__init__(artifact, device, max_queue_seconds, precision_mode)
            session = self._session
            for example in self.task.create_examples():
                batch = example.repeat(min(BATCH_SIZE, session.max_batch_size), axis=0)
                outputs = session.executor.submit(session.run, batch).result()
                _check_outputs(self.manifest.spec, outputs, len(batch))
        except SortlineError:
            raise
        except Exception as error:  # ONNX Runtime's exceptions have no common base class
            manifest, reason = artifact.manifest, " ".join(str(error).split()).rstrip(".")
            message = (
                f"{manifest.name} {manifest.version} cannot be run: {reason}. Use another version; "
                f"`sortline models rollback {manifest.name}` restores the previous default."
            )
            raise SortlineError(ErrorCode.CORRUPT_MODEL, message, 503) from error


def verify_version(artifact: Artifact) -> None:
    """Run the FP32 and INT8 graphs on the CPU, and raise `SortlineError` if either fails.

    The FP16 graph is not required to work, because a GPU server falls back to FP32.
    """
    # Rolling back to a shipped version must not depend on downloading its weights.
    if artifact.storage.url == str(SHIPPED_DIRECTORY):
        return
    VerifiedModel(artifact, Device.CPU, precision_mode=PrecisionMode.FP32)
    if GRAPH_FILES["int8"] in artifact.manifest.files:
        VerifiedModel(artifact, Device.CPU)


def _check_outputs(spec: Spec, outputs: Outputs, batch_size: int) -> None:
    for name, expected_shape in _get_expected_shapes(spec, outputs, batch_size).items():
        if name not in outputs:
            raise ValueError(f"the graph has no output {name!r}")
        if (shape := outputs[name].shape) != expected_shape:
            raise ValueError(f"output {name!r} has shape {shape}, expected {expected_shape}")
        # An FP16 box may overflow to infinity, which clipping to the image corrects.
        if (np.isnan(outputs[name]) if name == "boxes" else ~np.isfinite(outputs[name])).any():
            raise ValueError(f"output {name!r} is not finite")
    if isinstance(spec, DetectSpec):
        classes, label_count = outputs["classes"], len(spec.labels)
        if classes.dtype.kind not in "iu" or ((classes < 0) | (classes >= label_count)).any():
            raise ValueError(f"output 'classes' must hold integers from 0 to {label_count - 1}")


def _get_expected_shapes(
    spec: Spec, outputs: Outputs, batch_size: int
) -> dict[str, tuple[int, ...]]:
    match spec:
        case DetectSpec():
            shape = (batch_size, outputs["scores"].shape[-1] if "scores" in outputs else 0)
            return {"scores": shape, "boxes": (*shape, 4), "classes": shape}
        case ClassifySpec(min_familiarity=None):
            return {"scores": (batch_size, len(spec.labels))}
        case ClassifySpec():
            return {"scores": (batch_size, len(spec.labels)), "familiarity": (batch_size,)}
        case RegressSpec():
            return {"value": (batch_size,)}
