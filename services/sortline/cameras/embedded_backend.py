"""The models of the process in which the watcher runs."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import cast

from sortline.cameras.frame import Frame, encode_image
from sortline.core.errors import create_timeout_error
from sortline.dataplane.cache import CachingModelProvider
from sortline.dataplane.service import DataPlane
from sortline.inference.requests import InferenceRequest
from sortline.schemas.inference import Classification, Detections, InferenceOptions
from sortline.schemas.manifest import Manifest
from sortline.schemas.sorting import SortOptions, SortResult


class EmbeddedBackend:
    """A `ModelBackend` on `data_plane`, with its timeout and its canaries."""

    def __init__(self, data_plane: DataPlane) -> None:
        self._data_plane, models = data_plane, data_plane.models
        # No frame is inferred twice, so caching would only evict the clients' entries.
        self._models = models.inner if isinstance(models, CachingModelProvider) else models

    async def encode_preview(self, frame: Frame) -> bytes:
        """Return the uncompressed pixels, which take a copy and no codec."""
        return await asyncio.to_thread(encode_image, frame.preview, "BMP")

    async def get_manifest(self, model: str) -> Manifest:
        """Return the manifest of the default version."""
        return (await self._models.get_model(model)).manifest

    async def predict[Result: (Detections, Classification)](
        self, model: str, image: bytes, options: InferenceOptions, result_type: type[Result]
    ) -> Result:
        """Run `model`."""
        async with self._apply_timeout():
            predictor = await self._models.get_model(model)
            return cast(Result, await predictor.predict(InferenceRequest(image, options)))

    async def sort_image(self, image: bytes, options: SortOptions) -> SortResult:
        """Sort and audit `image`."""
        async with self._apply_timeout():
            return await self._data_plane.sorter.sort_image(image, options)

    async def get_min_purities(self) -> dict[str, float]:
        """Return each city's default `min_purity`."""
        rule_set = await self._data_plane.sorter.get_rule_set()
        return {name: city.min_purity for name, city in rule_set.cities.items()}

    @asynccontextmanager
    async def _apply_timeout(self) -> AsyncGenerator[None]:
        try:
            async with asyncio.timeout(self._data_plane.timeout_seconds):
                yield
        except TimeoutError:
            raise create_timeout_error(self._data_plane.timeout_seconds) from None
