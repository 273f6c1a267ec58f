"""One graph of one model version, running in this process."""

import asyncio
import weakref
from collections.abc import Callable
from functools import partial
from typing import get_args

from sortline.artifacts.store import Artifact
from sortline.core import metrics
from sortline.core.errors import CLIENT_CLOSED_REQUEST, ErrorCode, SortlineError
from sortline.engine.batcher import Batcher
from sortline.engine.devices import Device, PrecisionMode, open_session
from sortline.engine.session import Outputs, Tensor, is_tiny
from sortline.inference.comparison import count_outcomes
from sortline.inference.predictor import InferenceResult
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.base import InferenceStep
from sortline.inference.tasks.lookup import create_task
from sortline.inputs.tables import Table
from sortline.schemas.inference import InferenceOptions, RowErrorCode

MAX_INLINE_CELLS = 100


class LocalModel:
    """A `Predictor` with one session and one queue. The constructor loads and warms the graph.

    Args:
        artifact: The model version.
        device: The device to run on.
        max_queue_seconds: Requests with a longer estimated queue time are rejected with 503.
        precision_mode: Selects the graph. `precision` is the precision that was selected.
    """

    def __init__(
        self,
        artifact: Artifact,
        device: Device = Device.AUTO,
        max_queue_seconds: float = 30,
        precision_mode: PrecisionMode = PrecisionMode.AUTO,
    ) -> None:
        self.manifest, self.digest = artifact.manifest, artifact.digest
        self.task = create_task(self.manifest)
        examples = self.task.create_examples()
        self._session = session = open_session(artifact, device, examples, precision_mode)
        self._is_tiny = is_tiny(examples)
        self.device, self.precision = session.device, session.precision
        self._metrics = metrics.ModelMetrics(self.manifest.name, self.manifest.version)
        self._batcher = Batcher(session, max_queue_seconds, self._metrics)
        weakref.finalize(self, session.close).atexit = False

    async def predict(self, request: InferenceRequest) -> InferenceResult:
        """Run the model. Raise `SortlineError` if `request` is invalid or the queue is full."""
        name, version, status = self.manifest.name, self.manifest.version, 500
        try:
            result, status = await self._execute_request(request), 200
        except asyncio.CancelledError:
            status = CLIENT_CLOSED_REQUEST
            raise
        except SortlineError as error:
            status = error.status
            if error.code in get_args(RowErrorCode):
                metrics.PREDICTIONS.labels(name, version, error.code).inc()
            raise
        finally:
            metrics.MODEL_REQUESTS.labels(name, version, status).inc()
        for outcome, count in count_outcomes(result).items():
            metrics.PREDICTIONS.labels(name, version, outcome).inc(count)
        return result

    async def _execute_request(self, request: InferenceRequest) -> InferenceResult:
        self._check_options(request.options)
        sample_count = self.task.count_samples(request)
        with self._batcher.admit(sample_count):
            if self._is_tiny and sample_count == 1 and _has_few_cells(request):
                return self._batcher.run_inline(partial(self._run_stages, request))
            # Neither batching nor more cores would speed these up, so all stages use one thread.
            if self._is_tiny or (sample_count == 1 and self.device == "cpu"):
                return await self._batcher.run_unbatched(partial(self._run_stages, request))
            loop, executor = asyncio.get_running_loop(), self._session.decode_executor
            step: InferenceStep | InferenceResult
            step = await loop.run_in_executor(executor, self._prepare_step, request)
            while isinstance(step, InferenceStep):
                step = self._finish_step(step, await self._batcher.run(step.inputs))
            return step

    def _check_options(self, options: InferenceOptions) -> None:
        names = {name for name, value in options if value is not None}
        if unsupported_names := names - self.task.option_names:
            message = (
                f"{self.manifest.name} does not take {min(unsupported_names)}. "
                f"Its options: {', '.join(sorted(self.task.option_names)) or 'none'}."
            )
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        if options.precision and self.precision == "int8":
            message = f"precision=fp32 is unavailable: {self.manifest.name} was loaded in INT8."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)

    def _run_stages(
        self, request: InferenceRequest, run_batch: Callable[[Tensor], Outputs]
    ) -> InferenceResult:
        step: InferenceStep | InferenceResult = self._prepare_step(request)
        while isinstance(step, InferenceStep):
            step = self._finish_step(step, [run_batch(batch) for batch in step.inputs])
        return step

    def _prepare_step(self, request: InferenceRequest) -> InferenceStep:
        with self._metrics.decode.time():
            return self.task.prepare(request)

    def _finish_step(
        self, step: InferenceStep, outputs: list[Outputs]
    ) -> InferenceStep | InferenceResult:
        with self._metrics.finish.time():
            return step.finish(outputs)


def _has_few_cells(request: InferenceRequest) -> bool:
    table = request.table
    return (
        isinstance(table, Table)
        and 0 < len(table.header) * len(table.row_numbers) <= MAX_INLINE_CELLS
    )
