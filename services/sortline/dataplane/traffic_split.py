"""Canary and shadow deployment: a canary serves a share of requests, and a shadow gets copies."""

import asyncio
import logging
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import Context
from typing import NamedTuple

from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError
from sortline.inference.comparison import results_agree
from sortline.inference.predictor import (
    InferenceResult,
    ModelProvider,
    ModelProviderWrapper,
    Predictor,
    create_unknown_model_error,
)
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import CanaryStatus, ModelStatus

log = logging.getLogger(__name__)

REFRESH_INTERVAL_SECONDS = 2
CORRUPT_MODEL_RETRY_SECONDS = 60  # each load attempt reads the entire graph


class Canary(NamedTuple):
    """A model version, and the share of requests (0 to 1) that it serves."""

    version: str
    share: float


class TrafficSplitter(ModelProviderWrapper):
    """A `ModelProvider` that sends traffic to canary and shadow versions while they are loaded.

    Args:
        models: The provider of all versions.
        canaries: The canary of each model, by model name.
        shadows: The shadow version of each model, by model name.

    Raises:
        SortlineError: If `canaries` or `shadows` names an unknown model.
    """

    def __init__(
        self, models: ModelProvider, canaries: Mapping[str, Canary], shadows: Mapping[str, str]
    ) -> None:
        super().__init__(models)
        if unknown_names := {*canaries, *shadows} - {*models.names}:
            raise create_unknown_model_error(min(unknown_names), models.names)
        self._canaries, self._shadows = canaries, shadows
        # By (model, version). The value is None if the last load failed.
        self._candidates: dict[tuple[str, str], Predictor | None] = {}
        self._comparison_tasks: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Keep the canary and shadow versions loaded, until cancelled."""
        canary_ids = [(name, canary.version) for name, canary in self._canaries.items()]
        retry_at: dict[tuple[str, str], float] = {}
        while True:
            for version_id in (*canary_ids, *self._shadows.items()):
                if time.monotonic() < retry_at.get(version_id, 0):
                    continue
                try:
                    self._candidates[version_id] = await self.inner.get_model(*version_id)
                except SortlineError as error:
                    if self._candidates.get(version_id, True):
                        log.warning("%s %s gets no traffic: %s", *version_id, error)
                    self._candidates[version_id] = None
                    if error.code == ErrorCode.CORRUPT_MODEL:
                        retry_at[version_id] = time.monotonic() + CORRUPT_MODEL_RETRY_SECONDS
            await asyncio.sleep(REFRESH_INTERVAL_SECONDS)

    async def get_model(self, name: str, version: str | None = None) -> Predictor:
        """Return `version` if it is given, and otherwise the canary or the default version."""
        if version:
            return await self.inner.get_model(name, version)
        canary = self._canaries.get(name)
        if (
            canary
            and random.random() < canary.share
            and self._candidates.get((name, canary.version))
        ):
            with suppress(SortlineError):
                return await self.inner.get_model(name, canary.version)
        primary = await self.inner.get_model(name)
        shadow = self._candidates.get((name, self._shadows.get(name, "")))
        return ShadowedPredictor(primary, shadow, self._comparison_tasks) if shadow else primary

    async def get_status(self, name: str) -> ModelStatus:
        """Return the status of the model `name`, with its canary and shadow if they are loaded."""
        status = await self.inner.get_status(name)
        canary, shadow_version = self._canaries.get(name), self._shadows.get(name)
        if canary and self._candidates.get((name, canary.version)):
            status = status.model_copy(update={"canary": CanaryStatus(**canary._asdict())})
        if shadow_version and self._candidates.get((name, shadow_version)):
            status = status.model_copy(update={"shadow": shadow_version})
        return status


class ShadowedPredictor:
    """A `Predictor` that returns the results of `primary` and compares them with `shadow`'s."""

    def __init__(
        self, primary: Predictor, shadow: Predictor, comparison_tasks: dict[str, asyncio.Task[None]]
    ) -> None:
        self.manifest, self.digest = primary.manifest, primary.digest
        self.precision = primary.precision
        self._primary, self._shadow, self._comparison_tasks = primary, shadow, comparison_tasks

    async def predict(self, request: InferenceRequest) -> InferenceResult:
        """Return the primary's result. Start a comparison unless one is running for the model."""
        result, name = await self._primary.predict(request), self.manifest.name
        if name in self._comparison_tasks and not self._comparison_tasks[name].done():
            self._record_comparison("skipped")
        else:
            comparison = self._compare_with_shadow(request, result)
            self._comparison_tasks[name] = asyncio.create_task(comparison, context=Context())
        return result

    async def _compare_with_shadow(
        self, request: InferenceRequest, primary_result: InferenceResult
    ) -> None:
        try:
            is_agreement = results_agree(primary_result, await self._shadow.predict(request))
            self._record_comparison("agree" if is_agreement else "disagree")
        except SortlineError:
            self._record_comparison("failed")

    def _record_comparison(self, outcome: str) -> None:
        manifest = self._shadow.manifest
        metrics.SHADOW_COMPARISONS.labels(manifest.name, manifest.version, outcome).inc()
