"""Runs the models on frames, in this process or on a server."""

import asyncio
import math
from typing import Protocol

from cachetools import TTLCache

from sortline.cameras.frame import Frame
from sortline.core.box_types import Box, PixelBox, Size
from sortline.schemas.inference import Classification, Detections, ImageSize, InferenceOptions
from sortline.schemas.manifest import DetectSpec, Manifest
from sortline.schemas.sorting import SortOptions, SortResult

MANIFEST_TTL_SECONDS = 30
MAX_MODEL_COUNT = 1000


class ModelBackend(Protocol):
    """Models that take encoded images. Every method raises `SortlineError` on failure."""

    async def encode_preview(self, frame: Frame) -> bytes:
        """Return `frame.preview` in the format that is cheapest to pass to `predict`."""

    async def get_manifest(self, model: str) -> Manifest:
        """Return the manifest of the default version."""

    async def predict[Result: (Detections, Classification)](
        self, model: str, image: bytes, options: InferenceOptions, result_type: type[Result]
    ) -> Result:
        """Run `model`, whose task must have `result_type`."""

    async def sort_image(self, image: bytes, options: SortOptions) -> SortResult:
        """Sort and audit `image`, without counting it as a load."""

    async def get_min_purities(self) -> dict[str, float]:
        """Return each city's default `min_purity`."""


class FrameInference:
    """The rules' `Inference`. A detector gets the preview if that fills its input.

    Attributes:
        min_purities: Each city's default at the time of the last sort, which a result omits.
    """

    def __init__(self, backend: ModelBackend) -> None:
        self._backend = backend
        self.min_purities: dict[str, float] = {}
        self._manifests = TTLCache[str, Manifest](MAX_MODEL_COUNT, MANIFEST_TTL_SECONDS)

    async def get_manifest(self, model: str) -> Manifest:
        """Return the manifest of the default version, which may be `MANIFEST_TTL_SECONDS` old."""
        if (manifest := self._manifests.get(model)) is None:
            manifest = self._manifests[model] = await self._backend.get_manifest(model)
        return manifest

    async def detect_objects(
        self, model: str, frame: Frame, options: InferenceOptions
    ) -> Detections:
        """Run the detector `model`. All boxes are in the pixels of `frame.size`."""
        region = options.region or (0, 0, *frame.size)
        preview_region = _scale_box(region, frame.size, frame.preview.size)
        manifest = await self.get_manifest(model)
        if options.detail == "high" or not _is_input_filled(manifest, preview_region):
            image = await asyncio.to_thread(frame.encode_jpeg)
            return await self._backend.predict(model, image, options, Detections)

        image = await self._backend.encode_preview(frame)
        options = options.model_copy(update={"region": preview_region})
        result = await self._backend.predict(model, image, options, Detections)
        detections = [
            detection.model_copy(
                update={"box": _scale_box(detection.box, frame.preview.size, frame.size)}
            )
            for detection in result.detections
        ]
        return result.model_copy(
            update={
                "image": ImageSize(width=frame.size[0], height=frame.size[1]),
                "region": _scale_box(result.region, frame.preview.size, frame.size),
                "detections": detections,
            }
        )

    async def classify_image(
        self, model: str, frame: Frame, options: InferenceOptions
    ) -> Classification:
        """Run the classifier `model` on the full resolution."""
        image = await asyncio.to_thread(frame.encode_jpeg)
        return await self._backend.predict(model, image, options, Classification)

    async def sort_image(self, frame: Frame, options: SortOptions) -> SortResult:
        """Sort and audit the full resolution."""
        self.min_purities |= await self._backend.get_min_purities()
        return await self._backend.sort_image(await asyncio.to_thread(frame.encode_jpeg), options)


def _scale_box(box: Box, source_size: Size, target_size: Size) -> PixelBox:
    x1, y1, x2, y2 = (
        round(edge * target / source)
        for edge, source, target in zip(box, source_size * 2, target_size * 2, strict=True)
    )
    return x1, y1, x2, y2


def _is_input_filled(manifest: Manifest, region: PixelBox) -> bool:
    """Return whether `region` has as many pixels as the detector's input."""
    pixel_count = (region[2] - region[0]) * (region[3] - region[1])
    spec = manifest.spec
    return isinstance(spec, DetectSpec) and pixel_count >= max(map(math.prod, spec.sizes))
