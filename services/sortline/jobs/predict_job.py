"""The jobs that run one model: on images, videos or a stream, or on tables."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from typing import Any, cast

from sortline.inference.tasks.feature_parser import FeatureParser
from sortline.inputs.tables import TableFile, read_table
from sortline.jobs.backends import PredictBackend
from sortline.jobs.drawing import save_drawing
from sortline.jobs.image_predictor import ImagePredictor
from sortline.jobs.plan import JobPlan
from sortline.jobs.runner import Job, ProgressReporter
from sortline.jobs.sources import Source, get_file_fingerprint, read_file
from sortline.results.prediction_table import join_predictions
from sortline.results.tables import Row
from sortline.schemas.inference import InferenceOptions
from sortline.schemas.manifest import NumberColumn, RegressSpec

log = logging.getLogger(__name__)


class ImagePredictJob(Job):
    """Yields the prediction of `backend` for each image, and for each sampled video frame.

    `litter_detector` adds boxes to a classifier's results. Raises `SortlineError` if a drawing
    must not be written.
    """

    def __init__(
        self,
        plan: JobPlan,
        backend: PredictBackend,
        options: InferenceOptions,
        litter_detector: PredictBackend | None = None,
    ) -> None:
        self.plan, self.concurrency = plan, backend.concurrency
        self.checkpoint_settings = _get_checkpoint_settings(plan, backend, options)
        self._predictor = ImagePredictor(backend, options, litter_detector)
        plan.drawings.prepare_directory(plan.sources, plan.guard)

    async def describe_models(self) -> dict[str, str]:
        return await self._predictor.describe_models()

    def get_fingerprint(self, source: Source) -> str | None:
        return self.plan.drawings.get_fingerprint(source)

    def process_source(self, source: Source, reporter: ProgressReporter) -> AsyncGenerator[Row]:
        if source.kind == "image":
            return self._predict_image(source)
        return self._predict_video(source, reporter)

    async def _predict_image(self, source: Source) -> AsyncGenerator[Row]:
        prediction = await self._predictor.predict_image(image := read_file(source.path))
        if path := self.plan.drawings.get_path(source):
            guard = self.plan.guard
            await asyncio.to_thread(save_drawing, image, prediction.draw_annotations, path, guard)
        yield {"file": source.name, **prediction.to_row()}

    async def _predict_video(
        self, source: Source, reporter: ProgressReporter
    ) -> AsyncGenerator[Row]:
        from sortline.jobs.videos import get_frame_fields, open_video
        from sortline.streams.recorder import create_frame_canvas

        async with open_video(source, self.plan, reporter) as (frames, recorder):
            async for frame in frames:
                prediction = await self._predictor.predict_image(frame.jpeg)
                yield get_frame_fields(source, frame) | prediction.to_row()
                if recorder:
                    prediction.draw_annotations(canvas := create_frame_canvas(frame.image))
                    recorder.write_frame(canvas.image, frame.seconds)


class TablePredictJob(Job):
    """Yields each table row with the prediction of `backend`. `encoding` is that of CSV files."""

    def __init__(
        self,
        plan: JobPlan,
        backend: PredictBackend,
        options: InferenceOptions,
        encoding: str | None = None,
    ) -> None:
        self.plan, self.concurrency = plan, backend.concurrency
        self.checkpoint_settings = _get_checkpoint_settings(plan, backend, options, encoding)
        self._backend, self._options, self._encoding = backend, options, encoding
        self._fields = cast(RegressSpec, backend.spec).fields

    async def describe_models(self) -> dict[str, str]:
        return await self._backend.describe_models()

    def get_fingerprint(self, source: Source) -> str | None:
        # The images that a table references can change while the table does not.
        if any(isinstance(field, NumberColumn) and field.photo for field in self._fields):
            return None
        fingerprint = get_file_fingerprint(source)
        return fingerprint and f"{fingerprint} {self.plan.has_multiple_sources}"

    async def process_source(
        self, source: Source, reporter: ProgressReporter
    ) -> AsyncGenerator[Row]:
        parser, data = FeatureParser(self._fields), read_file(source.path)
        table = read_table(data, parser.headings, self._encoding)
        response = await self._backend.predict_table(
            parser.resolve_image_paths(table, source.path.parent),
            TableFile(data, self._encoding),
            self._options,
        )
        file_name = source.name if self.plan.has_multiple_sources else None
        for row in join_predictions(table, response, file_name):
            yield row
        if error_count := sum("error" in prediction for prediction in response.predictions):
            row_count = len(response.predictions)
            log.warning("%s: %d of %d rows have errors.", source.name, error_count, row_count)


def _get_checkpoint_settings(
    plan: JobPlan, backend: PredictBackend, options: InferenceOptions, encoding: str | None = None
) -> dict[str, Any]:
    settings = {"predict": backend.model_name, "encoding": encoding}
    return settings | plan.config.checkpoint_settings | options.model_dump()
