"""A watcher's real storage backend, to which a test reports simulated cameras and events."""

from contextlib import contextmanager
from datetime import UTC, datetime

from anyio.from_thread import start_blocking_portal

from sortline.core.access import ANONYMOUS
from sortline.database.cameras import CameraRepository
from sortline.events.writer import TransitionWriter
from sortline.schemas.cameras import CameraStatus
from tests.events.support import poll_until, run_backend
from tests.inspections.support import encode_image, open_service

FRAME_SIZE = {"width": 1600, "height": 900}


class SimulatedWatcher:
    """Each method returns once its write is in the database."""

    def __init__(self, portal, service, backend):
        self._portal, self._backend = portal, backend
        self._cameras = CameraRepository(service.database)
        self._writer = TransitionWriter(service.database, service.evidence)

    def watch_cameras(self, cameras, receivers=()):
        """Replace the cameras with `cameras`, each of which is online and has a frame."""
        expected_ids = {camera.id for camera in cameras}

        def register_cameras():
            self._backend.configure(cameras, receivers)
            for camera in cameras:
                self._backend.acquire_camera(camera.id, ["dumping", "overflow"])
                self._backend.report_status(camera.id, create_status("online"))
                self._backend.report_frame(camera.id, encode_image(), datetime.now(UTC))

        async def are_cameras_stored():
            stored_cameras = await self._cameras.list_cameras(ANONYMOUS)
            online_ids = {camera.id for camera in stored_cameras if camera.state == "online"}
            return online_ids == expected_ids

        self._portal.call(register_cameras)
        self._portal.call(poll_until, are_cameras_stored)

    def report_status(self, camera_id, state, reason=None, frame=None):
        """Change the state of a camera, and with `frame`, a JPEG file, also its last frame."""

        def report_sample():
            self._backend.report_status(camera_id, create_status(state, reason))
            if frame:
                self._backend.report_frame(camera_id, frame, datetime.now(UTC))

        async def is_state_stored():
            (camera,) = await self._cameras.list_cameras(ANONYMOUS, camera_id=camera_id)
            return camera.state == state

        self._portal.call(report_sample)
        self._portal.call(poll_until, is_state_stored)

    def write_transition(self, transition, ended_at=None):
        """Store `transition`. An opening with `ended_at` is stored as a closed event."""
        self._portal.call(self._writer.write_transition, transition, ended_at)


def create_status(state, reason=None):
    return CameraStatus(
        state=state, reason=reason, last_frame_at=datetime.now(UTC), image=FRAME_SIZE
    )


@contextmanager
def start_watcher(directory):
    """Yield a `SimulatedWatcher` on the storage of the console server in `directory`.

    It has its own thread, because Playwright's event loop occupies the main one.
    """
    database_url = f"sqlite:///{directory / 'sortline.db'}"
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(open_service(database_url, directory)) as service,
        portal.wrap_async_context_manager(run_backend(service, directory, cameras=[])) as backend,
    ):
        yield SimulatedWatcher(portal, service, backend)
