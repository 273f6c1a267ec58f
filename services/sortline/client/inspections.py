"""Builds the request for each route of inspections, reports and permissions."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote

from sortline.client.endpoints import sort_image
from sortline.client.requests import (
    ApiRequest,
    File,
    Time,
    create_parser,
    encode_json_body,
    encode_query,
    format_record_path,
)
from sortline.core.box_types import Box
from sortline.core.errors import ErrorCode
from sortline.schemas.access import Permissions
from sortline.schemas.inference import Detail
from sortline.schemas.inspections import (
    DeletedInspection,
    Inspection,
    InspectionPage,
    ItemEdit,
    SiteList,
)
from sortline.schemas.reports import Language, SiteReport
from sortline.schemas.sorting import Verdict

INSPECTIONS_PATH = "/v1/inspections"
SITE_REPORT_PATH = "/v1/reports/sites"

ItemEdits = Sequence[ItemEdit | Mapping[str, Any]]


def create_inspection(
    photo: File,
    *,
    city: str | None = None,
    bin: str | None = None,
    min_purity: float | None = None,
    max_items: int | None = None,
    region: Box | None = None,
    detail: Detail | None = None,
    site: str | None = None,
    taken_at: datetime | str | None = None,
    metadata: Mapping[str, str] | None = None,
    items: ItemEdits = (),
    idempotency_key: str | None = None,
) -> ApiRequest[Inspection]:
    """Sort `photo`, and store the result and the image as an inspection.

    Args:
        metadata: Text to store with the record, such as a truck's number.
        items: Edits to the sort's items, as for `review_inspection`.
        idempotency_key: A repeated call with the same key returns the first record. By default
            it is random, which makes the retries of this one call safe.
    """
    sort_request = sort_image(
        photo,
        city=city,
        bin=bin,
        min_purity=min_purity,
        max_items=max_items,
        region=region,
        detail=detail,
        site=site,
        taken_at=taken_at,
    )
    review = {"items": _dump_edits(items)} if items else None
    arguments = {
        "params": sort_request.arguments["params"],
        "data": encode_query(metadata=metadata and dict(metadata), review=review),
        "files": {"image": sort_request.arguments["content"]},
        "headers": {"Idempotency-Key": quote(idempotency_key or uuid.uuid4().hex, safe="/:")},
    }
    return ApiRequest("POST", INSPECTIONS_PATH, arguments, create_parser(Inspection))


def list_inspections(
    *,
    site: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    timezone: str | None = None,
    verdict: Verdict | None = None,
    hazardous: bool | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> ApiRequest[InspectionPage]:
    """Return one page of the inspections at or below `site`, newest first.

    `since` is inclusive and `until` exclusive. Without a UTC offset they are in `timezone`, an
    IANA name. `cursor` is the previous page's `next_cursor`.
    """
    query = encode_query(site=site, since=since, until=until, timezone=timezone)
    query |= encode_query(verdict=verdict, hazardous=hazardous, limit=limit, cursor=cursor)
    return ApiRequest("GET", INSPECTIONS_PATH, {"params": query}, create_parser(InspectionPage))


def get_inspection(inspection_id: str) -> ApiRequest[Inspection]:
    """Return one inspection, with its reviews."""
    return ApiRequest("GET", _get_inspection_path(inspection_id), {}, create_parser(Inspection))


def get_inspection_image(inspection_id: str) -> ApiRequest[bytes]:
    """Return the content of an inspection's image."""
    return ApiRequest("GET", f"{_get_inspection_path(inspection_id)}/image", {}, bytes)


def review_inspection(
    inspection_id: str,
    *,
    items: ItemEdits = (),
    verdict: Verdict | None = None,
    note: str | None = None,
) -> ApiRequest[Inspection]:
    """Edit an inspection's items or overrule its verdict, and return the updated record.

    Args:
        items: Each is `{id, item}` to rename, `{id, remove: True}`, or `{item, box}` to add.
        verdict: Overrules the audit, and requires `note`.
    """
    arguments = encode_json_body(items=_dump_edits(items), verdict=verdict, note=note)
    path = _get_inspection_path(inspection_id)
    return ApiRequest("PATCH", path, arguments, create_parser(Inspection), is_idempotent=False)


def delete_inspection(inspection_id: str) -> ApiRequest[DeletedInspection]:
    """Delete an inspection and its image."""
    path, parse_body = _get_inspection_path(inspection_id), create_parser(DeletedInspection)
    # A retry after a lost response would report a successful deletion as 404.
    return ApiRequest("DELETE", path, {}, parse_body, is_idempotent=False)


def list_sites() -> ApiRequest[list[str]]:
    """Return the site paths of the inspections, events and cameras that the key can read."""
    parse_body = create_parser(SiteList)
    return ApiRequest("GET", "/v1/sites", {}, lambda body: parse_body(body).sites)


def get_site_report(
    *,
    site: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    timezone: str | None = None,
) -> ApiRequest[SiteReport]:
    """Return the ranking of sites. The parameters are those of `list_inspections`."""
    query = encode_query(site=site, since=since, until=until, timezone=timezone)
    return ApiRequest("GET", SITE_REPORT_PATH, {"params": query}, create_parser(SiteReport))


def export_site_report(
    format: Literal["xlsx", "html"],
    *,
    site: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    timezone: str | None = None,
    language: Language | None = None,
) -> ApiRequest[bytes]:
    """Return the ranking of `get_site_report` as the content of an Excel or HTML file."""
    query = encode_query(site=site, since=since, until=until, timezone=timezone)
    query |= encode_query(format=format, language=language)
    return ApiRequest("GET", SITE_REPORT_PATH, {"params": query}, bytes)


def get_permissions() -> ApiRequest[Permissions]:
    """Return the key's name, scopes and sites, and whether the server stores inspections."""
    return ApiRequest("GET", "/v1/me", {}, create_parser(Permissions))


def _get_inspection_path(inspection_id: str) -> str:
    return format_record_path(INSPECTIONS_PATH, inspection_id, ErrorCode.UNKNOWN_INSPECTION)


def _dump_edits(edits: ItemEdits) -> list[dict[str, Any]]:
    return [dict(edit) for edit in edits]
