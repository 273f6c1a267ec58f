"""Everything that a watcher stores or sends, behind calls that never wait for the database."""

import asyncio
import os
import socket
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import get_args

from sortline.core import metrics
from sortline.core.errors import SortlineError
from sortline.database.cameras import CameraRepository, WatcherIdentity
from sortline.database.engine import Database
from sortline.database.events import EventRepository
from sortline.database.outbox import Outbox
from sortline.events.dispatcher import WebhookDispatcher
from sortline.events.history import HistoryTracker, TrackedCamera
from sortline.events.identity import check_storage_identity
from sortline.events.queue import TransitionQueue
from sortline.events.receivers import WebhookReceiver
from sortline.events.reporter import CameraReporter
from sortline.events.spool import Spool, get_default_spool_directory
from sortline.events.writer import TransitionWriter
from sortline.inspections.evidence import EvidenceStore
from sortline.schemas.cameras import CameraDescription, CameraStatus, StorageIdentity
from sortline.schemas.events import EventType
from sortline.schemas.transitions import CameraHistory, Transition

POLL_INTERVAL_SECONDS = 1
REGISTRATION_INTERVAL_SECONDS = 15
MAX_REGISTRATION_AGE = timedelta(hours=1)
# After an outage, the watchers of other files get this long to renew their registrations.
RETIREMENT_GRACE_SECONDS = 120
SHUTDOWN_TIMEOUT_SECONDS = 2


class WatcherBackend:
    """The storage and the webhooks of one watcher. Call `configure`, then `run`, then `close`.

    Args:
        cameras_path: The cameras file. With the host name, it identifies what this watcher
            registered before a restart.
        spool_directory: Holds transitions until they are in the database. None is a directory
            in the user's state directory.
    """

    def __init__(
        self,
        database: Database,
        evidence: EvidenceStore,
        cameras_path: Path,
        spool_directory: Path | None = None,
    ) -> None:
        host = socket.gethostname()
        self._identity = WatcherIdentity(
            f"{host}:{os.getpid()}", f"{host}:{cameras_path.absolute().as_uri()}"
        )
        self._database, self._evidence = database, evidence
        self._events, self._outbox = EventRepository(database), Outbox(database)
        self._camera_repository = CameraRepository(database)
        self._writer = TransitionWriter(database, evidence)
        spool = Spool(spool_directory or get_default_spool_directory(database.url))
        self._queue = TransitionQueue(spool, self._write_transition)
        self._tracker = HistoryTracker(self._events, self._queue.has_pending)
        self._reporter = CameraReporter(self._camera_repository, self._identity)
        self._dispatcher = WebhookDispatcher(self._outbox)
        self._cameras: dict[str, CameraDescription] = {}
        self._receivers: Sequence[WebhookReceiver] = ()
        self._registered, self._wake_event = asyncio.Event(), asyncio.Event()
        self._next_registration_time = 0.0
        metrics.STORAGE_FAILURES.labels("spool")
        for event_type in get_args(EventType):
            for transition in "opened", "closed":
                metrics.EVENTS.labels(event_type, transition)

    async def check_storage_identity(self, server_identity: StorageIdentity) -> None:
        """Raise `storage_mismatch` unless the server uses the same storage, or a 503 error."""
        await check_storage_identity(self._database, self._evidence, server_identity)

    def configure(
        self, cameras: Sequence[CameraDescription], receivers: Sequence[WebhookReceiver]
    ) -> None:
        """Set the content of the whole file. The events of cameras that left it are closed."""
        for camera in cameras:
            if camera != self._cameras.get(camera.id):  # the frame may lack a new mask
                self._reporter.discard_frame(camera.id)
        self._cameras, self._receivers = {camera.id: camera for camera in cameras}, receivers
        self._next_registration_time = 0
        self._registered.clear()
        self._wake_event.set()

    def acquire_camera(self, camera_id: str, rule_keys: Collection[str]) -> None:
        """Start watching a configured camera. Its open events of other rules are closed."""
        self._tracker.cameras[camera_id] = TrackedCamera(rule_keys)
        self._reporter.add_camera(camera_id, self._cameras[camera_id].interval_seconds)
        self._wake_event.set()

    def release_camera(self, camera_id: str) -> None:
        """Stop watching a camera. Its events stay open, for the next watcher to continue."""
        self._tracker.cameras.pop(camera_id, None)
        self._reporter.remove_camera(camera_id)

    def take_history(self, camera_id: str) -> CameraHistory | None:
        """Return the stored history if it differs from what was last taken or submitted."""
        return self._tracker.take_history(camera_id)

    async def submit_transition(self, transition: Transition) -> None:
        """Return when `transition` is in the spool. Each camera's are stored in order."""
        self._tracker.record_transition(transition)
        await self._queue.submit_transition(transition)

    def report_status(self, camera_id: str, status: CameraStatus) -> None:
        """Record the result of a sample, in memory."""
        self._reporter.report_status(camera_id, status)

    def is_frame_due(self, camera_id: str) -> bool:
        """Return whether the camera's current frame should be passed to `report_frame`."""
        return self._reporter.is_frame_due(camera_id)

    def report_frame(self, camera_id: str, jpeg: bytes, taken_at: datetime) -> None:
        """Record a masked, reduced frame for the API, in memory."""
        self._reporter.report_frame(camera_id, jpeg, taken_at)

    async def run(self) -> None:
        """Register, report and poll until cancelled. A database failure is logged and retried."""
        await self._queue.replay_spool()
        last_failure_time = time.monotonic()
        while True:
            self._wake_event.clear()
            try:
                if time.monotonic() >= self._next_registration_time:
                    is_stable = time.monotonic() - last_failure_time > RETIREMENT_GRACE_SECONDS
                    await self._register_file(MAX_REGISTRATION_AGE if is_stable else None)
                await self._reporter.store_reports()
                await self._tracker.refresh_histories()
            except SortlineError:
                last_failure_time, self._next_registration_time = time.monotonic(), 0
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake_event.wait(), POLL_INTERVAL_SECONDS)

    async def close(self) -> None:
        """Briefly finish pending writes and requests, and mark the cameras as unwatched."""
        for camera_id in list(self._tracker.cameras):
            self.release_camera(camera_id)
        with suppress(TimeoutError, SortlineError):
            async with asyncio.timeout(SHUTDOWN_TIMEOUT_SECONDS):
                await self._reporter.store_reports()
                await self._queue.wait_until_empty()
        await self._queue.close()
        await self._dispatcher.close(SHUTDOWN_TIMEOUT_SECONDS)

    async def _register_file(self, max_age: timedelta | None) -> None:
        self._next_registration_time = time.monotonic() + REGISTRATION_INTERVAL_SECONDS
        cameras, receivers, origin = self._cameras, self._receivers, self._identity.origin
        receiver_ids = {receiver.id for receiver in receivers}
        await self._outbox.register_receivers(receiver_ids, origin, max_age)
        await self._camera_repository.register_cameras(list(cameras.values()), origin, max_age)
        await self._dispatcher.set_receivers(receivers)
        if cameras is self._cameras:  # `configure` was not called meanwhile
            self._registered.set()
        await self._events.close_removed_cameras()
        await self._dispatcher.update_gauges()

    async def _write_transition(self, transition: Transition, ended_at: datetime | None) -> None:
        await self._registered.wait()  # or a new receiver would miss the message
        await self._reporter.store_reports()  # or a camera could be `online` with an offline event
        await self._writer.write_transition(transition, ended_at)
        self._dispatcher.wake_workers()
