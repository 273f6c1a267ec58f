"""The routes that list, acknowledge and delete camera events."""

from functools import cache
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query, Request, Response

from sortline.core.access import Scope
from sortline.dataplane.service import DataPlane
from sortline.schemas.events import (
    DeletedEvent,
    Event,
    EventPage,
    EventQuery,
    EventRevision,
    EventUpdate,
)
from sortline.transports.http import openapi
from sortline.transports.http.routes.images import (
    IMAGE_ROUTE_OPTIONS,
    ImageQuery,
    create_image_response,
)
from sortline.transports.http.routing import (
    NO_QUERY,
    UNAMBIGUOUS_QUERY,
    CurrentPrincipal,
    require_scope,
    set_metric_label,
)
from sortline.transports.http.uploads import read_json_request

if TYPE_CHECKING:
    from sortline.events.service import EventService


def create_event_router(data_plane: DataPlane) -> APIRouter:
    """Return the routes of /v1/events."""
    router = APIRouter(prefix="/v1/events", tags=["Events"])

    @cache
    def get_service() -> EventService:
        from sortline.events.service import EventService  # SQLAlchemy would delay the start

        return EventService(data_plane.require_inspections())

    @router.get("", dependencies=[UNAMBIGUOUS_QUERY])
    @set_metric_label("events")
    @require_scope(Scope.READ)
    async def list_events(
        query: Annotated[EventQuery, Query()], principal: CurrentPrincipal
    ) -> EventPage:
        """Return a page of the events that the key can read, newest first."""
        return await get_service().list_events(query, principal)

    @router.get("/revision", dependencies=[NO_QUERY])
    @set_metric_label("events")
    @require_scope(Scope.READ)
    async def get_event_revision(principal: CurrentPrincipal) -> EventRevision:
        """Return a number to poll, which increases when an event opens, changes or is deleted."""
        return EventRevision(revision=await get_service().get_revision(principal))

    @router.get("/{id}", dependencies=[NO_QUERY])
    @set_metric_label("events")
    @require_scope(Scope.READ)
    async def get_event(id: str, principal: CurrentPrincipal) -> Event:
        """Return one event."""
        return await get_service().get_event(id, principal)

    @router.get("/{id}/image", **IMAGE_ROUTE_OPTIONS)
    @set_metric_label("evidence")
    @require_scope(Scope.READ)
    async def get_event_image(
        id: str, query: Annotated[ImageQuery, Query()], principal: CurrentPrincipal
    ) -> Response:
        """Return the frame that opened an event, with the camera's masks applied."""
        return await create_image_response(*await get_service().read_image(id, principal), query)

    @router.patch(
        "/{id}", dependencies=[NO_QUERY], openapi_extra=openapi.describe_json_operation(EventUpdate)
    )
    @set_metric_label("events")
    @require_scope(Scope.REVIEW)
    async def update_event(id: str, request: Request, principal: CurrentPrincipal) -> Event:
        """Acknowledge an event or mark it as a false alarm, or undo either."""
        update = await read_json_request(request, EventUpdate)
        return await get_service().update_event(id, update, principal)

    @router.delete("/{id}", dependencies=[NO_QUERY])
    @set_metric_label("events")
    @require_scope(Scope.ADMIN)
    async def delete_event(id: str, principal: CurrentPrincipal) -> DeletedEvent:
        """Delete an event, its image, and the frame that a false alarm saved for training."""
        return await get_service().delete_event(id, principal)

    return router
