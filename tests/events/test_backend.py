import shutil
from datetime import timedelta

import pytest

from sortline.core.access import ANONYMOUS
from sortline.events.cameras import CameraService
from sortline.events.service import EventService
from sortline.schemas.cameras import CameraStatus
from sortline.schemas.events import EventUpdate
from sortline.schemas.transitions import LoadRecording
from tests.events.support import (
    create_closing,
    create_opening,
    describe_camera,
    get_time,
    list_events,
    poll_until,
    run_backend,
)
from tests.inspections.support import (
    assert_error,
    create_sort_result,
    encode_image,
    list_files,
    open_service,
)

SQLITE_ONLY = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


async def get_states(service):
    cameras = await CameraService(service).list_cameras(None, ANONYMOUS)
    return {camera.id: camera.state for camera in cameras}


async def wait_for_states(service, **expected_states):
    async def has_expected_states():
        return await get_states(service) == expected_states

    await poll_until(has_expected_states)


async def test_history_is_returned_only_after_external_change(service, tmp_path):
    events = EventService(service)
    async with run_backend(service, tmp_path) as backend:
        history = await poll_until(lambda: backend.take_history("gate"))
        assert history.open_events == history.false_alarms == []
        await backend.submit_transition(opening := create_opening())
        await poll_until(lambda: list_events(service))
        await events.update_event(opening.id, EventUpdate(acknowledged=True), ANONYMOUS)
        assert backend.take_history("gate") is None

        await events.update_event(opening.id, EventUpdate(false_alarm=True), ANONYMOUS)
        history = await poll_until(lambda: backend.take_history("gate"))
        assert history.open_events == []
        assert [record.context.rule_state for record in history.false_alarms] == [b"\xff\0"]

        await events.update_event(opening.id, EventUpdate(false_alarm=False), ANONYMOUS)
        assert (await poll_until(lambda: backend.take_history("gate"))).false_alarms == []


async def test_overlapping_watchers_store_one_event_and_adopt_it(service, tmp_path, receiver):
    async with (
        run_backend(service, tmp_path / "first", receiver) as first,
        run_backend(service, tmp_path / "second", receiver) as second,
    ):
        await poll_until(lambda: second.take_history("gate"))
        await first.submit_transition(opening := create_opening())
        await poll_until(lambda: list_events(service))
        await second.submit_transition(create_opening(1))
        history = await poll_until(lambda: second.take_history("gate"))
        assert [record.event.id for record in history.open_events] == [opening.id]
        await second.submit_transition(create_closing(9))
        await poll_until(lambda: len(receiver.messages) == 2)
    assert receiver.list_accepted() == [("event.opened", opening.id), ("event.closed", opening.id)]
    assert len(list_files(tmp_path / "evidence")) == 1


@SQLITE_ONLY
async def test_spool_is_replayed_in_order_after_outage_and_restart(
    service, tmp_path, receiver, monkeypatch
):
    monkeypatch.setattr("sortline.events.backend.SHUTDOWN_TIMEOUT_SECONDS", 0.05)
    (tmp_path / "evidence").write_text("A file makes the evidence storage fail.")
    first, second = create_opening(0), create_opening(20)
    load = LoadRecording(
        id="a" * 32,
        camera="gate",
        site="east/1",
        taken_at=get_time(21),
        result=create_sort_result("pen"),
        min_purity=0.9,
        evidence=encode_image(),
    )
    async with run_backend(service, tmp_path, receiver) as backend:
        for transition in first, create_closing(10), second, load:
            await backend.submit_transition(transition)
    assert await list_events(service) == []
    shutil.copytree(tmp_path / "spool", tmp_path / "copy/spool")

    (tmp_path / "evidence").unlink()
    (tmp_path / "spool/0.json").write_text("{")
    async with run_backend(service, tmp_path, receiver), run_backend(service, tmp_path / "copy"):
        await poll_until(lambda: len(receiver.messages) == 4)
        await poll_until(lambda: len(list(tmp_path.glob("**/spool/*"))) == 1)
    assert [(event.id, event.state) for event in await list_events(service)] == [
        (second.id, "open"),
        (first.id, "closed"),
    ]
    assert (await EventService(service).read_image(first.id, ANONYMOUS))[0] == first.evidence
    assert (await service.get_inspection(load.id, ANONYMOUS)).metadata == {"camera": "gate"}
    accepted = receiver.list_accepted()
    assert accepted.index(("event.opened", first.id)) < accepted.index(("event.closed", first.id))
    assert ("inspection.failed", load.id) in accepted


@SQLITE_ONLY
async def test_transition_is_stored_when_spool_or_evidence_is_invalid(service, tmp_path):
    (tmp_path / "spool").write_text("A file makes the spool fail.")
    async with run_backend(service, tmp_path) as backend:
        invalid_opening = create_opening(rule_key="overflow").model_copy(update={"evidence": b"?"})
        await backend.submit_transition(invalid_opening)
        await backend.submit_transition(create_opening(1))
        await poll_until(lambda: list_events(service, since=get_time(1).isoformat()))
    assert [bool(event.image_url) for event in await list_events(service)] == [True, False]


async def test_reload_closes_events_of_removed_camera_and_rule_but_not_of_other_file(
    service, tmp_path
):
    river_options = {"cameras": [describe_camera("river")], "file_name": "river.yaml"}
    async with run_backend(service, tmp_path, **river_options) as backend:
        await backend.submit_transition(create_opening(camera="river"))
        await poll_until(lambda: list_events(service))
    cameras = [describe_camera(), describe_camera("yard")]
    async with run_backend(service, tmp_path, cameras=cameras) as backend:
        for camera, rule_key in ("gate", "dumping"), ("gate", "overflow"), ("yard", "dumping"):
            await backend.submit_transition(create_opening(camera=camera, rule_key=rule_key))
        await poll_until(lambda: list_events(service, camera="yard"))
        backend.release_camera("yard")
        backend.configure(cameras[:1], [])
        backend.acquire_camera("gate", ["overflow"])
        history = await poll_until(lambda: backend.take_history("gate"))
        assert [record.rule_key for record in history.open_events] == ["overflow"]
        await poll_until(lambda: list_events(service, camera="yard", state="closed"))
        await wait_for_states(service, gate="starting", river="unwatched")
    assert {event.camera for event in await list_events(service, state="open")} == {"gate", "river"}


async def test_camera_is_unwatched_without_heartbeat_and_keeps_last_frame(
    service, tmp_path, monkeypatch
):
    cameras = CameraService(service)
    size = {"width": 1920, "height": 1080}
    async with run_backend(service, tmp_path) as backend:
        assert backend.is_frame_due("gate")
        backend.report_frame("gate", b"frame", get_time(0))
        assert not backend.is_frame_due("gate")
        status = CameraStatus(state="online", last_frame_at=get_time(0), image=size)
        backend.report_status("gate", status)
        await wait_for_states(service, gate="online")
        with monkeypatch.context() as patch:
            patch.setattr("sortline.database.cameras.HEARTBEAT_TIMEOUT", timedelta(0))
            assert await get_states(service) == {"gate": "unwatched"}
    assert await get_states(service) == {"gate": "unwatched"}

    async with run_backend(service, tmp_path) as backend:
        await wait_for_states(service, gate="starting")
        camera = await cameras.get_camera("gate", ANONYMOUS)
        assert (camera.last_frame_at, dict(camera.image)) == (get_time(0), size)
        assert await cameras.read_frame("gate", ANONYMOUS) == b"frame"

        async def has_mask():
            return (await cameras.get_camera("gate", ANONYMOUS)).masks

        backend.configure([describe_camera(masks=[[(0, 0), (1, 0), (1, 1)]])], [])
        await poll_until(has_mask)
        with assert_error(404, "no_frame"):
            await cameras.read_frame("gate", ANONYMOUS)


@SQLITE_ONLY
async def test_storage_check_names_option_that_differs_from_server(service, database_url, tmp_path):
    identity = await CameraService(service).read_storage_identity()
    async with run_backend(service, tmp_path) as backend:
        await backend.check_storage_identity(identity)
    other_url = f"sqlite:///{tmp_path}/other.db"
    for url, expected_text in (database_url, "server's --evidence"), (other_url, "--database"):
        async with open_service(url, tmp_path / "other") as other_service:
            async with run_backend(other_service, tmp_path) as backend:
                with assert_error(409, "storage_mismatch") as error:
                    await backend.check_storage_identity(identity)
            assert expected_text in str(error.value)
