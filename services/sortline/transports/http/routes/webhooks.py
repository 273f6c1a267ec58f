"""The routes that list webhook deliveries and send them again."""

from functools import cache
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query

from sortline.core.access import Scope
from sortline.dataplane.service import DataPlane
from sortline.schemas.webhooks import DeliveryPage, DeliveryQuery, ReceiverQuery, RetriedDeliveries
from sortline.transports.http.routing import (
    NO_QUERY,
    UNAMBIGUOUS_QUERY,
    CurrentPrincipal,
    require_scope,
    set_metric_label,
)

if TYPE_CHECKING:
    from sortline.events.deliveries import DeliveryService


def create_webhook_router(data_plane: DataPlane) -> APIRouter:
    """Return the routes of /v1/webhooks/deliveries."""
    router = APIRouter(prefix="/v1/webhooks/deliveries", tags=["Events"])

    @cache
    def get_service() -> DeliveryService:
        from sortline.events.deliveries import DeliveryService  # SQLAlchemy would delay the start

        return DeliveryService(data_plane.require_inspections())

    @router.get("", dependencies=[UNAMBIGUOUS_QUERY])
    @set_metric_label("webhooks")
    @require_scope(Scope.ADMIN)
    async def list_deliveries(
        query: Annotated[DeliveryQuery, Query()], principal: CurrentPrincipal
    ) -> DeliveryPage:
        """Return a page of the deliveries about the key's sites, newest first."""
        return await get_service().list_deliveries(query, principal)

    @router.post("/retry", dependencies=[UNAMBIGUOUS_QUERY])
    @set_metric_label("webhooks")
    @require_scope(Scope.ADMIN)
    async def retry_failed_deliveries(
        query: Annotated[ReceiverQuery, Query()], principal: CurrentPrincipal
    ) -> RetriedDeliveries:
        """Send every failed delivery again."""
        return RetriedDeliveries(count=await get_service().retry_failed(query.receiver, principal))

    @router.post("/{id}/retry", dependencies=[NO_QUERY])
    @set_metric_label("webhooks")
    @require_scope(Scope.ADMIN)
    async def retry_delivery(id: str, principal: CurrentPrincipal) -> RetriedDeliveries:
        """Send one delivery again, with the same `webhook-id`."""
        return RetriedDeliveries(count=await get_service().retry_delivery(id, principal))

    return router
