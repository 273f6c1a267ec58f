import asyncio
import io
from datetime import timedelta
from types import SimpleNamespace

import pytest
from PIL import Image

from sortline.client import AsyncClient, Client
from sortline.schemas.cameras import CameraStatus
from sortline.schemas.transitions import EventContext
from tests.access.district import PLAIN_KEYS, ROOT_KEY, SCOPES, YAML_KEYS, start_keyed_server
from tests.events.support import (
    BAG,
    create_opening,
    describe_camera,
    get_time,
    poll_until,
    run_backend,
    start_receiver,
)
from tests.inspections.support import assert_error, encode_image, list_files, open_service

CAMERA_SITES = {"站 9?": "east/1", "east-10": "east/10", "west": "west", "no-site": None}
EAST_KEY = YAML_KEYS[SCOPES, ("east/1",)]


@pytest.fixture(scope="module")
def district(tmp_path_factory, postgres_server):
    """A server on PostgreSQL, with a frame and an open event of each of `CAMERA_SITES`."""
    directory, url = tmp_path_factory.mktemp("events"), postgres_server.create_database()
    context = EventContext(model="station-detector", detections=[BAG])
    openings = {
        camera: create_opening(index, camera, site=site, context=context)
        for index, (camera, site) in enumerate(CAMERA_SITES.items())
    }

    async def store_events(receiver):
        cameras = [describe_camera(camera, site=site) for camera, site in CAMERA_SITES.items()]
        async with (
            open_service(url, directory) as service,
            run_backend(service, directory, receiver, cameras=cameras) as backend,
        ):
            for camera, opening in openings.items():
                backend.report_status(camera, CameraStatus(state="online"))
                backend.report_frame(camera, encode_image(), get_time(0))
                await backend.submit_transition(opening)
            await poll_until(lambda: len(receiver.messages) == len(openings))

    with start_receiver() as receiver:
        asyncio.run(store_events(receiver))
    with start_keyed_server(directory, "--database", url) as server:
        event_ids = {camera: opening.id for camera, opening in openings.items()}
        yield SimpleNamespace(server=server, directory=directory, url=url, event_ids=event_ids)


def create_client(district, key=ROOT_KEY):
    return Client(str(district.server.base_url), key.secret)


@pytest.mark.parametrize(("key", "visible_cameras"), [(EAST_KEY, ["站 9?"]), (PLAIN_KEYS[0], [])])
def test_key_accesses_only_records_of_its_sites(district, key, visible_cameras):
    client = create_client(district, key)
    expected_ids = [district.event_ids[camera] for camera in visible_cameras]
    assert [camera.id for camera in client.list_cameras()] == visible_cameras
    assert [event.id for event in client.iterate_events()] == expected_ids
    assert client.list_events(camera="west").events == client.list_cameras(site="west") == []
    assert client.list_sites() == [CAMERA_SITES[camera] for camera in visible_cameras]
    for camera in CAMERA_SITES.keys() - visible_cameras:
        with assert_error(404, "unknown_camera"):
            client.get_camera_frame(camera)
        for read_event in client.get_event, client.get_event_image:
            with assert_error(404, "unknown_event"):
                read_event(district.event_ids[camera])


def test_key_cannot_modify_or_detect_changes_outside_its_sites(district):
    def get_revision(key):
        return district.server.get("/v1/events/revision", headers=key.headers).json()["revision"]

    client, root_client = create_client(district, EAST_KEY), create_client(district)
    with assert_error(404, "unknown_event"):
        client.update_event(district.event_ids["west"], acknowledged=True)
    with assert_error(404, "unknown_event"):
        client.delete_event(district.event_ids["west"])
    for delivery in root_client.iterate_deliveries(limit=3):
        if delivery.site == "east/1":
            assert client.retry_delivery(delivery.id).count >= 1
        else:
            with assert_error(404, "unknown_delivery"):
                client.retry_delivery(delivery.id)
    assert {delivery.site for delivery in client.iterate_deliveries()} == {"east/1"}
    assert client.retry_failed_deliveries().count == 0

    east_revision, root_revision = get_revision(EAST_KEY), get_revision(ROOT_KEY)
    root_client.update_event(district.event_ids["west"], acknowledged=True)
    assert (get_revision(EAST_KEY), get_revision(ROOT_KEY)) == (east_revision, root_revision + 1)


def test_camera_has_state_frame_and_event_count(district):
    (camera,) = create_client(district).list_cameras(site="east/1")
    assert (camera.state, camera.open_events, camera.frame_at) == ("unwatched", 1, get_time(0))
    response = district.server.get(f"{camera.frame_url}?max_side=100", headers=ROOT_KEY.headers)
    assert Image.open(io.BytesIO(response.content)).size == (100, 25)
    assert "no-store" in response.headers["cache-control"]


def test_false_alarm_closes_event_and_saves_frame_until_undone_or_deleted(district):
    client, event_id = create_client(district), district.event_ids["no-site"]
    training_directory = district.directory / "feedback/false-alarms/station-detector"
    event = client.update_event(event_id, false_alarm=True, note="A parked scooter.")
    assert (event.state, event.dismissal.created_by) == ("closed", "root")
    assert client.update_event(event_id, false_alarm=True) == event
    assert [path.suffix for path in list_files(training_directory)] == [".jpg", ".json"]
    assert client.list_deliveries(limit=1).deliveries[0].type == "event.closed"

    assert client.update_event(event_id, false_alarm=False).dismissal is None
    assert list_files(training_directory) == []

    client.update_event(event_id, false_alarm=True)
    image_count = len(list_files(district.directory / "evidence"))
    assert client.delete_event(event_id).image_deleted
    assert len(list_files(district.directory / "evidence")) == image_count - 1
    assert list_files(training_directory) == []


@pytest.mark.parametrize(
    ("method", "path", "body", "expected_status"),
    [
        ("GET", "/v1/events?type=fire", None, 422),
        ("GET", "/v1/events?camera=%00", None, 422),
        ("GET", "/v1/events?cursor=1", None, 422),
        ("GET", "/v1/events?state=open&state=closed", None, 422),
        ("GET", "/v1/events/%00", None, 404),
        ("GET", "/v1/cameras/%00/frame", None, 404),
        ("GET", "/v1/webhooks/deliveries?receiver=%00", None, 422),
        ("POST", "/v1/webhooks/deliveries/%00/retry", None, 404),
        ("PATCH", "/v1/events/{id}", {"note": "No flag."}, 422),
        ("PATCH", "/v1/events/{id}", {"acknowledged": True, "note": "\0"}, 422),
    ],
)
def test_invalid_request_returns_client_error(district, method, path, body, expected_status):
    path = path.format(id=district.event_ids["west"])
    response = district.server.request(method, path, json=body, headers=ROOT_KEY.headers)
    assert response.status_code == expected_status


def test_retention_deletes_images_and_frames_and_keeps_events(district):
    async def expire_and_list():
        async with open_service(district.url, district.directory) as service:
            await service.expire_images(timedelta(0))
            await service.evidence.sweep_files(timedelta(0))
        async with AsyncClient(str(district.server.base_url), ROOT_KEY.secret) as client:
            return [event async for event in client.iterate_events(limit=2)]

    events, client = asyncio.run(expire_and_list()), create_client(district)
    assert len(events) >= 3 and not any(event.image_url for event in events)
    assert list_files(district.directory / "evidence") == []
    assert not any(camera.frame_url for camera in client.list_cameras())
    with assert_error(404, "image_expired"):
        client.get_event_image(events[0].id)
