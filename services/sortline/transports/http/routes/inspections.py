"""The routes that record, list, review and delete inspections."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from sortline.core.access import Scope
from sortline.dataplane.parameters import InspectionParameters
from sortline.dataplane.service import SORT_WORKLOAD, DataPlane
from sortline.schemas.inspections import (
    AuditedItems,
    AuditRequest,
    DeletedInspection,
    Inspection,
    InspectionPage,
    InspectionQuery,
    ReviewRequest,
    SiteList,
)
from sortline.sorting.review import audit_edited_result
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
    shed_load,
)
from sortline.transports.http.uploads import read_image_request, read_json_request

IDEMPOTENCY_KEY_DESCRIPTION = "A retry with the same key returns the first record, with 200."


def create_inspection_router(data_plane: DataPlane) -> APIRouter:
    """Return the routes of /v1/inspections, /v1/sites and /v1/audit."""
    router = APIRouter(prefix="/v1", tags=["Inspections"])
    get_service = data_plane.require_inspections

    @router.post(
        "/inspections",
        status_code=201,
        responses={200: {"model": Inspection, "description": "The record already existed."}},
        openapi_extra=openapi.describe_operation(openapi.IMAGE_BODY, InspectionParameters),
    )
    @set_metric_label("record")
    @require_scope(Scope.RECORD)
    @shed_load(SORT_WORKLOAD)
    async def create_inspection(
        request: Request,
        response: Response,
        principal: CurrentPrincipal,
        idempotency_key: Annotated[
            str | None, Header(description=IDEMPOTENCY_KEY_DESCRIPTION)
        ] = None,
    ) -> Inspection:
        """Sort an image, and respond when the result and the image are durably stored."""
        get_service()  # raises before the upload is read
        image, parameters = await read_image_request(request, InspectionParameters)
        inspection, is_new = await data_plane.record_inspection(
            image, parameters, principal, idempotency_key
        )
        response.status_code = 201 if is_new else 200
        response.headers["location"] = f"/v1/inspections/{inspection.id}"
        return inspection

    @router.get("/inspections", dependencies=[UNAMBIGUOUS_QUERY])
    @set_metric_label("inspections")
    @require_scope(Scope.READ)
    async def list_inspections(
        query: Annotated[InspectionQuery, Query()], principal: CurrentPrincipal
    ) -> InspectionPage:
        """Return a page of the inspections that the key can read, newest first."""
        return await get_service().list_inspections(query, principal)

    @router.get("/inspections/{id}", dependencies=[NO_QUERY])
    @set_metric_label("inspections")
    @require_scope(Scope.READ)
    async def get_inspection(id: str, principal: CurrentPrincipal) -> Inspection:
        """Return one inspection, with its reviews."""
        return await get_service().get_inspection(id, principal)

    @router.get("/inspections/{id}/image", **IMAGE_ROUTE_OPTIONS)
    @set_metric_label("evidence")
    @require_scope(Scope.READ)
    async def get_inspection_image(
        id: str, query: Annotated[ImageQuery, Query()], principal: CurrentPrincipal
    ) -> Response:
        """Return an inspection's image, upright and without metadata."""
        return await create_image_response(*await get_service().read_image(id, principal), query)

    @router.patch(
        "/inspections/{id}",
        dependencies=[NO_QUERY],
        openapi_extra=openapi.describe_json_operation(ReviewRequest),
    )
    @set_metric_label("review")
    @require_scope(Scope.REVIEW)
    async def review_inspection(
        id: str, request: Request, principal: CurrentPrincipal
    ) -> Inspection:
        """Rename, remove or add items, which computes the audit again, or overrule the verdict."""
        review = await read_json_request(request, ReviewRequest)
        return await get_service().review_inspection(id, review, principal)

    @router.delete("/inspections/{id}", dependencies=[NO_QUERY])
    @set_metric_label("inspections")
    @require_scope(Scope.ADMIN)
    async def delete_inspection(id: str, principal: CurrentPrincipal) -> DeletedInspection:
        """Delete an inspection, its image, and the training corrections from its reviews."""
        return await get_service().delete_inspection(id, principal)

    @router.get("/sites", dependencies=[NO_QUERY])
    @set_metric_label("inspections")
    @require_scope(Scope.READ)
    async def list_sites(principal: CurrentPrincipal) -> SiteList:
        """Return the site paths of the inspections, events and cameras that the key can read."""
        return SiteList(sites=await get_service().list_sites(principal))

    @router.post(
        "/audit",
        dependencies=[NO_QUERY],
        openapi_extra=openapi.describe_json_operation(AuditRequest),
    )
    @set_metric_label("audit")
    @require_scope(Scope.INFER)
    async def audit_items(request: Request) -> AuditedItems:
        """Apply edits to a sort's result, and compute its audit again. Nothing is stored."""
        audit_request = await read_json_request(request, AuditRequest)
        return audit_edited_result(audit_request, await data_plane.sorter.get_rule_set())

    return router
