"""Builds the request for each route of cameras, events and webhook deliveries."""

from sortline.client.requests import (
    ApiRequest,
    Time,
    create_parser,
    encode_json_body,
    encode_query,
    format_record_path,
)
from sortline.core.errors import ErrorCode
from sortline.schemas.cameras import Camera, CameraList, StorageIdentity
from sortline.schemas.events import DeletedEvent, Event, EventPage, EventState, EventType
from sortline.schemas.webhooks import DeliveryPage, DeliveryState, RetriedDeliveries

CAMERAS_PATH = "/v1/cameras"
EVENTS_PATH = "/v1/events"
DELIVERIES_PATH = "/v1/webhooks/deliveries"


def list_cameras(*, site: str | None = None) -> ApiRequest[list[Camera]]:
    """Return the cameras at or below `site`, with their state."""
    arguments, parse_body = {"params": encode_query(site=site)}, create_parser(CameraList)
    return ApiRequest("GET", CAMERAS_PATH, arguments, lambda body: parse_body(body).cameras)


def get_camera_frame(camera_id: str) -> ApiRequest[bytes]:
    """Return the last stored frame of a camera, as the content of a JPEG file."""
    path = format_record_path(CAMERAS_PATH, camera_id, ErrorCode.UNKNOWN_CAMERA)
    return ApiRequest("GET", f"{path}/frame", {}, bytes)


def get_storage_identity() -> ApiRequest[StorageIdentity]:
    """Return the random IDs of the server's database and evidence storage."""
    return ApiRequest("GET", "/v1/storage", {}, create_parser(StorageIdentity))


def list_events(
    *,
    site: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    timezone: str | None = None,
    type: EventType | None = None,
    state: EventState | None = None,
    camera: str | None = None,
    acknowledged: bool | None = None,
    false_alarm: bool | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> ApiRequest[EventPage]:
    """Return one page of events, newest first. Times and pages are as for `list_inspections`."""
    query = encode_query(site=site, since=since, until=until, timezone=timezone)
    query |= encode_query(type=type, state=state, camera=camera, limit=limit, cursor=cursor)
    query |= encode_query(acknowledged=acknowledged, false_alarm=false_alarm)
    return ApiRequest("GET", EVENTS_PATH, {"params": query}, create_parser(EventPage))


def get_event(event_id: str) -> ApiRequest[Event]:
    """Return one event."""
    return ApiRequest("GET", _get_event_path(event_id), {}, create_parser(Event))


def get_event_image(event_id: str) -> ApiRequest[bytes]:
    """Return the content of the frame that opened an event."""
    return ApiRequest("GET", f"{_get_event_path(event_id)}/image", {}, bytes)


def update_event(
    event_id: str,
    *,
    acknowledged: bool | None = None,
    false_alarm: bool | None = None,
    note: str | None = None,
) -> ApiRequest[Event]:
    """Acknowledge an event or mark it as a false alarm, and return it. False undoes either."""
    arguments = encode_json_body(acknowledged=acknowledged, false_alarm=false_alarm, note=note)
    return ApiRequest("PATCH", _get_event_path(event_id), arguments, create_parser(Event))


def delete_event(event_id: str) -> ApiRequest[DeletedEvent]:
    """Delete an event and its image."""
    path = _get_event_path(event_id)
    return ApiRequest("DELETE", path, {}, create_parser(DeletedEvent), is_idempotent=False)


def list_deliveries(
    *,
    state: DeliveryState | None = None,
    receiver: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> ApiRequest[DeliveryPage]:
    """Return one page of webhook deliveries, newest first."""
    query = encode_query(state=state, receiver=receiver, limit=limit, cursor=cursor)
    return ApiRequest("GET", DELIVERIES_PATH, {"params": query}, create_parser(DeliveryPage))


def retry_delivery(delivery_id: str) -> ApiRequest[RetriedDeliveries]:
    """Send one webhook delivery again."""
    path = format_record_path(DELIVERIES_PATH, delivery_id, ErrorCode.UNKNOWN_DELIVERY)
    return ApiRequest("POST", f"{path}/retry", {}, create_parser(RetriedDeliveries))


def retry_failed_deliveries(*, receiver: str | None = None) -> ApiRequest[RetriedDeliveries]:
    """Send the failed webhook deliveries to `receiver`, or to every receiver, again."""
    path, arguments = f"{DELIVERIES_PATH}/retry", {"params": encode_query(receiver=receiver)}
    return ApiRequest("POST", path, arguments, create_parser(RetriedDeliveries))


def _get_event_path(event_id: str) -> str:
    return format_record_path(EVENTS_PATH, event_id, ErrorCode.UNKNOWN_EVENT)
