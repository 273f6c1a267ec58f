"""What the routes that return a stored image share."""

import asyncio
from typing import Any

from fastapi import Response
from pydantic import Field

from sortline.dataplane.parameters import NoParameters
from sortline.inspections.evidence_image import create_thumbnail
from sortline.transports.http.routing import UNAMBIGUOUS_QUERY

# A shared cache must not store evidence, and a browser must not show it after its deletion.
IMAGE_HEADERS = {"cache-control": "private, no-store", "x-content-type-options": "nosniff"}
IMAGE_ROUTE_OPTIONS: dict[str, Any] = {
    "dependencies": [UNAMBIGUOUS_QUERY],
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}, "image/png": {}}}},
}


class ImageQuery(NoParameters):
    """The parameters of a request for a stored image."""

    max_side: int | None = Field(
        None, ge=16, le=2048, description="Return a JPEG whose sides are at most this long."
    )


async def create_image_response(image: bytes, media_type: str, query: ImageQuery) -> Response:
    """Return `image`, or the thumbnail that `query` requests."""
    if query.max_side:
        image = await asyncio.to_thread(create_thumbnail, image, query.max_side)
        media_type = "image/jpeg"
    return Response(image, media_type=media_type, headers=IMAGE_HEADERS)
