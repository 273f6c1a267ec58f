"""The routes that store and delete corrections, with their images."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from sortline.core.access import Scope
from sortline.core.errors import ErrorCode, SortlineError, redact_passwords
from sortline.core.request_context import get_request_context
from sortline.core.yaml_loader import LocalizedText
from sortline.dataplane.parameters import RequestMetadata
from sortline.dataplane.service import DataPlane
from sortline.schemas.inference import ImageOptions, Region
from sortline.schemas.responses import FeedbackResponse
from sortline.sorting.feedback import FeedbackStore, resolve_storage_url
from sortline.sorting.review import resolve_item_key
from sortline.transports.http import openapi
from sortline.transports.http.routing import (
    NO_QUERY,
    CurrentPrincipal,
    allow_any_key,
    require_scope,
    set_metric_label,
)
from sortline.transports.http.uploads import read_image_request

log = logging.getLogger(__name__)

FEEDBACK_OFF_MESSAGE = (
    "This server has no durable storage for corrections, so nothing was stored. "
    "Start it with --feedback DIRECTORY on a persistent disk, or --feedback s3://BUCKET/PATH."
)


class FeedbackParameters(RequestMetadata, ImageOptions):
    """The parameters of a correction."""

    item: str = Field(
        max_length=200,
        description="The correct label: the ID or name of an item, or of a non-waste class.",
    )
    box: Region | None = Field(
        None, description="The item's `x1,y1,x2,y2`. By default the region, or the whole image."
    )
    predicted: str | None = Field(
        None, max_length=200, description="The label that was predicted. Stored for reference."
    )


class DeletedCorrection(BaseModel):
    """A deleted correction."""

    request_id: str
    id: str
    photo_deleted: bool = Field(description="False if another correction uses the image.")


class FeedbackStatus(BaseModel):
    """Whether corrections are accepted, and with which non-waste labels."""

    accepting: bool = Field(description="Whether this server has storage for corrections.")
    not_waste: dict[str, LocalizedText] = Field(
        description="The valid values of `item`, besides those of `/v1/items`."
    )


def create_feedback_router(data_plane: DataPlane, feedback_url: str | None) -> APIRouter:
    """Return the routes of /v1/feedback. `feedback_url` is the value of --feedback."""
    router = APIRouter(prefix="/v1/feedback", tags=["Corrections"])
    storage_url = resolve_storage_url(feedback_url)
    store = FeedbackStore(storage_url) if storage_url else None
    log.info(
        "Corrections: %s",
        f"stored in {redact_passwords(storage_url)}" if storage_url else "off without --feedback",
    )
    # A separate pool, so that blocked storage does not exhaust the threads of other routes.
    executor = ThreadPoolExecutor(2, "feedback")

    def require_store() -> FeedbackStore:
        if store is None:
            raise SortlineError(ErrorCode.FEEDBACK_OFF, FEEDBACK_OFF_MESSAGE, 409)
        return store

    async def run_storage_operation[Result](operation: Callable[[], Result]) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(executor, operation)
        except SortlineError as error:
            if error.code != ErrorCode.STORE_UNAVAILABLE:
                raise
            log.error("Request %s: %s", get_request_context().id, error)
            message = "The storage for corrections is unavailable. The server's log has the cause."
            raise SortlineError(ErrorCode.FEEDBACK_UNAVAILABLE, message, 503) from None

    @router.post(
        "",
        response_model_exclude_none=True,
        openapi_extra=openapi.describe_operation(openapi.IMAGE_BODY, FeedbackParameters),
    )
    @set_metric_label("feedback")
    @require_scope(Scope.RECORD)
    async def add_correction(request: Request, principal: CurrentPrincipal) -> FeedbackResponse:
        """Store an image and the correct label of an item in it, before responding."""
        feedback_store = require_store()
        image, parameters = await read_image_request(request, FeedbackParameters)
        if parameters.site:
            principal.require_site(parameters.site)
        item = resolve_item_key(parameters.item, await data_plane.sorter.get_rule_set())
        metadata = parameters.model_dump(include=set(RequestMetadata.model_fields))
        notes = {"predicted": parameters.predicted, "created_by": principal.name, **metadata}
        box = parameters.box or parameters.region
        correction = await run_storage_operation(
            partial(feedback_store.add_correction, image, box, item, **notes)
        )
        request_id = get_request_context().id
        return FeedbackResponse(
            request_id=request_id, id=correction.id, item=item, box=correction.box, **metadata
        )

    @router.delete("/{id}", dependencies=[NO_QUERY])
    @set_metric_label("feedback")
    @require_scope(Scope.RECORD, Scope.ADMIN)
    async def delete_correction(id: str, principal: CurrentPrincipal) -> DeletedCorrection:
        """Delete a correction, and its image unless another uses it.

        A key deletes its own corrections and, with the `admin` scope, any within its sites.
        """
        is_image_deleted = await run_storage_operation(
            partial(require_store().delete_correction, id, principal)
        )
        request_id = get_request_context().id
        return DeletedCorrection(request_id=request_id, id=id, photo_deleted=is_image_deleted)

    @router.get("", dependencies=[NO_QUERY])
    @set_metric_label("feedback")
    @allow_any_key
    async def get_feedback_status() -> FeedbackStatus:
        """Return whether corrections are accepted, and the labels for non-waste."""
        entries = (await data_plane.sorter.get_rule_set()).catalogue.not_waste
        names = {key: entry.name for key, entry in entries.items()}
        return FeedbackStatus(accepting=store is not None, not_waste=names)

    return router
