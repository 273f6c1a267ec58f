"""The interface that every task implements, so that serving code is independent of the task."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol

import numpy as np
from msgspec import Struct

from sortline.core.box_types import Size
from sortline.engine.session import Outputs, Tensor
from sortline.inference.predictor import InferenceResult
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.codecs import ResultCodec
from sortline.schemas.inference import ModelReference
from sortline.schemas.manifest import Manifest


class InferenceStep(Struct):
    """Batches to run, and a function that maps their outputs to the result or the next step."""

    inputs: list[Tensor]
    finish: Callable[[list[Outputs]], InferenceResult | InferenceStep]


class Task(Protocol):
    """The preprocessing, postprocessing and serialisation of one model version."""

    codec: ClassVar[ResultCodec]
    cacheable: ClassVar[bool]  # whether a cache lookup costs less than inference
    option_names: set[str]  # the fields of `InferenceOptions` that the task accepts

    def __init__(self, manifest: Manifest, spec: Any) -> None: ...

    def create_examples(self) -> list[Tensor]:
        """Return a valid batch of one sample for each input shape that `prepare` produces."""

    def count_samples(self, request: InferenceRequest) -> int:
        """Return the queue capacity that `request` needs, without decoding it."""

    def prepare(self, request: InferenceRequest) -> InferenceStep:
        """Decode `request`, or raise `SortlineError`. Blocks, so it runs on a worker thread."""


def create_model_reference(manifest: Manifest) -> ModelReference:
    """Return the fields that identify the model version in each of its results."""
    return ModelReference(
        model=manifest.name, version=manifest.version, trained_on=manifest.trained_on
    )


def create_example_image(size: Size) -> Tensor:
    """Return a batch of one image of colour blocks, which activate a network more than noise."""
    width, height = size
    blocks = np.random.default_rng(0).integers(256, size=(1, 4, 4, 3), dtype=np.uint8)
    return np.ascontiguousarray(
        blocks[:, np.arange(height) * 4 // height][:, :, np.arange(width) * 4 // width]
    )
