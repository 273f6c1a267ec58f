"""The routes that describe cameras, and the storage that their watchers must share."""

from functools import cache
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query, Response

from sortline.core.access import Scope
from sortline.dataplane.service import DataPlane
from sortline.schemas.cameras import Camera, CameraList, CameraQuery, StorageIdentity
from sortline.transports.http.routes.images import (
    IMAGE_ROUTE_OPTIONS,
    ImageQuery,
    create_image_response,
)
from sortline.transports.http.routing import (
    NO_QUERY,
    UNAMBIGUOUS_QUERY,
    CurrentPrincipal,
    allow_any_key,
    require_scope,
    set_metric_label,
)

if TYPE_CHECKING:
    from sortline.events.cameras import CameraService


def create_camera_router(data_plane: DataPlane) -> APIRouter:
    """Return the routes of /v1/cameras and /v1/storage."""
    router = APIRouter(prefix="/v1", tags=["Events"])

    @cache
    def get_service() -> CameraService:
        from sortline.events.cameras import CameraService  # SQLAlchemy would delay the start

        return CameraService(data_plane.require_inspections())

    @router.get("/cameras", dependencies=[UNAMBIGUOUS_QUERY])
    @set_metric_label("cameras")
    @require_scope(Scope.READ)
    async def list_cameras(
        query: Annotated[CameraQuery, Query()], principal: CurrentPrincipal
    ) -> CameraList:
        """Return the cameras at the key's sites, with their state."""
        return CameraList(cameras=await get_service().list_cameras(query.site, principal))

    @router.get("/cameras/{id}", dependencies=[NO_QUERY])
    @set_metric_label("cameras")
    @require_scope(Scope.READ)
    async def get_camera(id: str, principal: CurrentPrincipal) -> Camera:
        """Return one camera."""
        return await get_service().get_camera(id, principal)

    @router.get("/cameras/{id}/frame", **IMAGE_ROUTE_OPTIONS)
    @set_metric_label("evidence")
    @require_scope(Scope.READ)
    async def get_camera_frame(
        id: str, query: Annotated[ImageQuery, Query()], principal: CurrentPrincipal
    ) -> Response:
        """Return a camera's last stored frame, masked and reduced."""
        frame = await get_service().read_frame(id, principal)
        return await create_image_response(frame, "image/jpeg", query)

    @router.get("/storage", dependencies=[NO_QUERY])
    @set_metric_label("cameras")
    @allow_any_key
    async def get_storage_identity() -> StorageIdentity:
        """Return random IDs of the database and the evidence, which `sortline watch` compares."""
        return await get_service().read_storage_identity()

    return router
