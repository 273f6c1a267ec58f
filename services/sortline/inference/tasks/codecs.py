"""Serialisation of inference results, for the cache, the backend stream and HTTP responses."""

from collections.abc import Mapping
from typing import Any, Protocol

import msgpack
import numpy as np
import orjson

from sortline.inference.predictor import InferenceResult
from sortline.inference.tasks.regression_output import (
    RegressionOutput,
    RowError,
    get_output_format,
)
from sortline.schemas.inference import Classification, Detections
from sortline.schemas.manifest import Manifest

STEP_DTYPE = np.dtype("<i8")
UNICODE_ERRORS = "surrogatepass"  # a client's JSON can contain lone surrogates


class ResultCodec(Protocol):
    """Converts the results of one task to and from bytes."""

    def encode(self, result: Any) -> bytes:
        """Return the internal representation of `result`."""

    def decode(self, manifest: Manifest, data: bytes) -> InferenceResult:
        """Invert `encode` for a result of the version `manifest`. Raise `ValueError` if invalid."""

    def to_json(self, result: Any, metadata: Mapping[str, Any]) -> bytes:
        """Return a JSON object with the fields of `metadata`, then the fields of `result`."""


class PydanticCodec:
    """Represents a result as the JSON of its Pydantic model, without the unset fields."""

    def __init__(self, result_class: type[Detections | Classification]) -> None:
        self._result_class = result_class

    def encode(self, result: Detections | Classification) -> bytes:
        return result.model_dump_json(exclude_unset=True).encode()

    def decode(self, manifest: Manifest, data: bytes) -> Detections | Classification:
        return self._result_class.model_validate_json(data)

    def to_json(self, result: Detections | Classification, metadata: Mapping[str, Any]) -> bytes:
        return orjson.dumps({**metadata, **result.model_dump(exclude_unset=True)})


class ColumnarCodec:
    """Represents a `RegressionOutput` as MessagePack, without a Python object per row."""

    def encode(self, result: RegressionOutput) -> bytes:
        fields = np.asarray(result.steps, STEP_DTYPE).tobytes(), result.errors
        data: bytes = msgpack.packb(fields, unicode_errors=UNICODE_ERRORS)
        return data

    def decode(self, manifest: Manifest, data: bytes) -> RegressionOutput:
        steps, errors = msgpack.unpackb(data, strict_map_key=False, unicode_errors=UNICODE_ERRORS)
        return RegressionOutput(
            get_output_format(manifest),
            np.frombuffer(steps, STEP_DTYPE),
            {row_index: RowError(*error) for row_index, error in errors.items()},
        )

    def to_json(self, result: RegressionOutput, metadata: Mapping[str, Any]) -> bytes:
        return result.to_json(metadata)
