"""The models of a server, for a watcher in another process."""

import asyncio

from sortline.cameras.frame import JPEG_QUALITY, Frame, encode_image
from sortline.client import AsyncClient
from sortline.client.endpoints import build_predict_request
from sortline.schemas.inference import Classification, Detections, InferenceOptions
from sortline.schemas.manifest import Manifest
from sortline.schemas.sorting import SortOptions, SortResult


class RemoteBackend:
    """A `ModelBackend` on the HTTP API of `client`'s server."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    async def encode_preview(self, frame: Frame) -> bytes:
        """Return the preview as a JPEG file."""
        return await asyncio.to_thread(encode_image, frame.preview, "JPEG", quality=JPEG_QUALITY)

    async def get_manifest(self, model: str) -> Manifest:
        """Return the manifest of the default version."""
        return await self._client.model(model)

    async def predict[Result: (Detections, Classification)](
        self, model: str, image: bytes, options: InferenceOptions, result_type: type[Result]
    ) -> Result:
        """Run `model`."""
        request = build_predict_request(model, options.model_dump(), result_type, content=image)
        return await self._client.send(request)

    async def sort_image(self, image: bytes, options: SortOptions) -> SortResult:
        """Sort and audit `image`, which the server's results log omits."""
        response = await self._client.sort(image, **options.model_dump(), log=False)
        return SortResult.model_validate(response, from_attributes=True)

    async def get_min_purities(self) -> dict[str, float]:
        """Return each city's default `min_purity`."""
        return {city.name: city.min_purity for city in (await self._client.cities()).cities}
