"""An upright JPEG of an image whose format or orientation a browser does not support."""

import asyncio
import io

from fastapi import APIRouter, Request, Response
from PIL import Image

from sortline.core.access import Scope
from sortline.inputs.images import SourceImage
from sortline.transports.http.routing import NO_QUERY, require_scope
from sortline.transports.http.uploads import read_body

MAX_PREVIEW_SIDE = 2048


def create_preview_router() -> APIRouter:
    """Return the route /console/preview, which only the console calls. It stores nothing."""
    router = APIRouter(include_in_schema=False, dependencies=[NO_QUERY])

    @router.post("/console/preview")
    @require_scope(Scope.INFER)
    async def create_preview(request: Request) -> Response:
        preview = await asyncio.to_thread(_encode_preview, await read_body(request))
        return Response(preview, media_type="image/jpeg")

    return router


def _encode_preview(image: bytes) -> bytes:
    source = SourceImage(image)
    scale = min(MAX_PREVIEW_SIDE / max(source.width, source.height), 1)
    size = max(round(source.width * scale), 1), max(round(source.height * scale), 1)
    (pixels,) = source.crop_and_resize([source.clip_box(None)], size)
    output = io.BytesIO()
    Image.fromarray(pixels).save(output, "JPEG", quality=88)
    return output.getvalue()
