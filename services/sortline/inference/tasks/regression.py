"""The regress task: a value and a prediction interval for each row of a table."""

from typing import ClassVar

import numpy as np

from sortline.core.errors import ErrorCode, SortlineError
from sortline.engine.session import MAX_BATCH_SIZE, Outputs, Tensor
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.base import InferenceStep
from sortline.inference.tasks.codecs import ColumnarCodec, ResultCodec
from sortline.inference.tasks.feature_parser import FeatureMatrix, FeatureParser
from sortline.inference.tasks.regression_output import RegressionOutput, get_output_format
from sortline.inputs.tables import TableFile
from sortline.schemas.manifest import Manifest, NumberColumn, RegressSpec, SampleRegion

# One sample of queue capacity is at most about 1 ms of work.
ROWS_PER_SAMPLE, BYTES_PER_SAMPLE = 500, 50_000


class RegressionTask:
    """The `Task` for a `RegressSpec`."""

    codec: ClassVar[ResultCodec] = ColumnarCodec()
    cacheable: ClassVar[bool] = False

    def __init__(self, manifest: Manifest, spec: RegressSpec) -> None:
        self._spec = spec
        self._parser, self._output_format = FeatureParser(spec.fields), get_output_format(manifest)
        accepts_images = any(isinstance(f, NumberColumn) and f.photo for f in spec.fields)
        self.option_names = {"region"} if accepts_images else set[str]()

    def create_examples(self) -> list[Tensor]:
        row = [
            sum(field.range) / 2 if isinstance(field, NumberColumn) else field.choices[0].code
            for field in self._spec.fields
        ]
        return [np.array([row], np.float32)]

    def count_samples(self, request: InferenceRequest) -> int:
        if isinstance(table := request.table, TableFile):
            return 1 + len(table.data) // BYTES_PER_SAMPLE
        return 1 + len(table.row_numbers) // ROWS_PER_SAMPLE + self._parser.count_images(table)

    def prepare(self, request: InferenceRequest) -> InferenceStep:
        features = self._parse_features(request)
        error_indices = list(features.errors)
        features.values[error_indices] = 1  # a finite placeholder, whose output is discarded
        inputs = features.values.astype(np.float32)

        def build_result(outputs: list[Outputs]) -> RegressionOutput:
            values = np.concatenate([output["value"] for output in outputs], dtype=float)
            values[error_indices] = 0
            steps_per_unit = self._output_format.rounder.steps_per_unit
            with np.errstate(invalid="raise"):  # otherwise NaN is cast to an arbitrary integer
                steps = (values * steps_per_unit).round().astype(np.int64)
            return RegressionOutput(self._output_format, steps, features.errors)

        starts = range(0, len(inputs), MAX_BATCH_SIZE)
        return InferenceStep([inputs[i : i + MAX_BATCH_SIZE] for i in starts], build_result)

    def _parse_features(self, request: InferenceRequest) -> FeatureMatrix:
        table, region = request.table, request.options.region
        if isinstance(table, TableFile):
            return self._parser.parse_file(table)
        sample_region = SampleRegion(box=region) if region else self._spec.frame
        features = self._parser.parse_table(table, sample_region)
        if table.is_single_object and (error := features.errors.get(0)):
            raise SortlineError(ErrorCode(error.code), error.message)
        return features
