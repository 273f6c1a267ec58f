"""Caching of inference results, and coalescing of identical concurrent requests.

Only model outputs are cached. City rules are applied after the lookup, so a rule change needs no
invalidation and all cities share one entry.
"""

import asyncio
import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from sortline import __version__
from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.request_context import get_request_context
from sortline.dataplane.cache_backends import CacheBackend
from sortline.inference.predictor import (
    InferenceResult,
    ModelProvider,
    ModelProviderWrapper,
    Predictor,
)
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.lookup import get_task_class

MAX_INLINE_HASH_BYTES = 4 * 2**20  # larger images are hashed in a thread


@dataclass
class InflightRequest:
    """A running lookup or inference, and the number of requests that await it."""

    task: asyncio.Task[InferenceResult]
    waiter_count: int = 0


class CachingModelProvider(ModelProviderWrapper):
    """A `ModelProvider` that caches the results of `models` in `backend`."""

    def __init__(self, models: ModelProvider, backend: CacheBackend) -> None:
        super().__init__(models)
        self._backend = backend
        self._inflight_requests: dict[str, InflightRequest] = {}

    async def get_model(self, name: str, version: str | None = None) -> Predictor:
        """Return the inner provider's model, wrapped in the cache if its task is cacheable."""
        model = await self.inner.get_model(name, version)
        if not get_task_class(model.manifest).cacheable:
            return model
        return CachedPredictor(model, self._backend, self._inflight_requests)


class CachedPredictor:
    """A `Predictor` that runs `model` only on a cache miss."""

    def __init__(
        self, model: Predictor, backend: CacheBackend, inflight_requests: dict[str, InflightRequest]
    ) -> None:
        self.manifest, self.digest, self.precision = model.manifest, model.digest, model.precision
        self._model, self._backend, self._inflight_requests = model, backend, inflight_requests

    async def predict(self, request: InferenceRequest) -> InferenceResult:
        """Return the result from an identical in-flight request, the cache or the model."""
        if len(request.image) <= MAX_INLINE_HASH_BYTES:
            key = self._compute_key(request)
        else:
            key = await asyncio.to_thread(self._compute_key, request)
        while inflight := self._inflight_requests.get(key):
            try:
                result = await self._wait_for_result(key, inflight)
            except SortlineError as error:
                # The task runs under its first request's deadline, so retry if that expired.
                if error.code != ErrorCode.DEADLINE_EXCEEDED:
                    raise
            else:
                self._record_lookup("shared")
                return result
        task = asyncio.create_task(self._fetch_result(key, request))
        self._inflight_requests[key] = inflight = InflightRequest(task)
        return await self._wait_for_result(key, inflight)

    def _compute_key(self, request: InferenceRequest) -> str:
        # The digest is not sufficient: a renamed copy shares it, and results include the name.
        model_id = f"{self.manifest.name}/{self.manifest.version}/{self.digest}/{self.precision}"
        options_json = request.options.model_dump_json()
        key_hash = hashlib.sha256(f"{__version__} {model_id} {options_json}".encode())
        key_hash.update(request.image)
        return f"sortline:answer:{key_hash.hexdigest()}"

    async def _wait_for_result(self, key: str, inflight: InflightRequest) -> InferenceResult:
        """Await the shared task, and cancel it if its last waiter is cancelled."""
        inflight.waiter_count += 1
        try:
            return await asyncio.shield(inflight.task)
        finally:
            inflight.waiter_count -= 1
            if self._inflight_requests.get(key) is inflight and (
                inflight.task.done() or not inflight.waiter_count
            ):
                del self._inflight_requests[key]
                inflight.task.cancel()

    async def _fetch_result(self, key: str, request: InferenceRequest) -> InferenceResult:
        codec = get_task_class(self.manifest).codec
        if encoded_result := await self._backend.get(key):
            with suppress(ValidationError):  # a corrupt entry counts as a miss
                result = codec.decode(self.manifest, encoded_result)
                self._record_lookup("hit")
                return result
        self._record_lookup("miss")
        result = await self._model.predict(request)
        self._backend.put(key, codec.encode(result))
        return result

    def _record_lookup(self, outcome: Literal["hit", "miss", "shared"]) -> None:
        metrics.CACHE_LOOKUPS.labels(self.manifest.name, self.manifest.version, outcome).inc()
        context = get_request_context()
        context.cache = "miss" if "miss" in (outcome, context.cache) else "hit"
