"""The route that describes the client's own API key."""

from fastapi import APIRouter

from sortline.core.access import Scope
from sortline.dataplane.service import DataPlane
from sortline.schemas.access import Permissions
from sortline.transports.http.routing import NO_QUERY, CurrentPrincipal, allow_any_key


def create_permissions_router(data_plane: DataPlane) -> APIRouter:
    """Return the route /v1/me."""
    router = APIRouter(prefix="/v1", tags=["Reference"], dependencies=[NO_QUERY])

    @router.get("/me")
    @allow_any_key
    async def get_permissions(principal: CurrentPrincipal) -> Permissions:
        """Return the key's name, scopes and sites, and whether this server stores inspections."""
        return Permissions(
            name=principal.name,
            scopes=[scope for scope in Scope if scope in principal.scopes],
            sites=None if principal.sites is None else list(principal.sites),
            own_records_only=principal.own_records_only,
            stores_inspections=data_plane.inspections.is_enabled,
        )

    return router
