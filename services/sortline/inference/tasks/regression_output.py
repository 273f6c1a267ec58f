"""The columnar result of a regressor, and its conversion to the response schema."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
import orjson
from numpy.typing import NDArray

from sortline.inference.tasks.rounding import OutputRounder, Steps
from sortline.schemas.inference import Predictions, RowErrorCode
from sortline.schemas.manifest import Manifest, RegressSpec

# A gateway needs the rounder for every response, and the rounder's JSON cache must outlive one.
_get_rounder = lru_cache(16)(OutputRounder)


class RowError(NamedTuple):
    """The reason that a row has no prediction."""

    code: RowErrorCode
    message: str


class OutputFormat(NamedTuple):
    """The parts of a result that depend only on the model version."""

    rounder: OutputRounder
    fields: dict[str, Any]  # every field of `Predictions` except `predictions`


class RegressionOutput(msgspec.Struct):
    """`Predictions` as one array, since a table can have 250,000 rows."""

    output_format: OutputFormat
    steps: Steps  # arbitrary in a row that has an error
    errors: Mapping[int, RowError]  # by row index

    def compute_intervals(self) -> NDArray[np.float64]:
        """Return the columns value, lower bound and upper bound, with NaN in rows with errors."""
        intervals = self.output_format.rounder.compute_intervals(self.steps)
        intervals[list(self.errors)] = np.nan
        return intervals

    def to_predictions(self) -> Predictions:
        """Return the response schema, with a dictionary for each row."""
        rounder, fields = self.output_format
        rows = rounder.create_predictions(self.steps)
        for row_index, error in self.errors.items():
            rows[row_index] = rounder.create_error_prediction(*error)
        return Predictions.model_construct(**fields, predictions=rows)

    def to_json(self, metadata: Mapping[str, Any] = {}) -> bytes:
        """Return the fields of `metadata` and of `to_predictions()` as one JSON object."""
        rounder, fields = self.output_format
        encoded_rows = rounder.encode_predictions(self.steps)
        if self.errors:
            rows = encoded_rows.tolist()
            for row_index, error in self.errors.items():
                rows[row_index] = b"," + orjson.dumps(rounder.create_error_prediction(*error))
            elements = b"".join(rows)
        else:  # the array pads its shorter strings with NUL bytes
            elements = encoded_rows.tobytes().replace(b"\0", b"")
        predictions = msgspec.Raw(b"".join((b"[", memoryview(elements)[1:], b"]")))
        # orjson reserves 8 bytes for each byte of a string, and crashes if that allocation fails.
        return msgspec.json.encode({**metadata, **fields, "predictions": predictions})


def get_output_format(manifest: Manifest) -> OutputFormat:
    """Return the output format of the regressor version that `manifest` describes."""
    spec = cast(RegressSpec, manifest.spec)
    fields = {
        "model": manifest.name,
        "version": manifest.version,
        "trained_on": manifest.trained_on,
        "target": spec.target.name,
        "coverage": spec.coverage,
    }
    return OutputFormat(_get_rounder(spec.target.unit, spec.target.range, spec.half_width), fields)
