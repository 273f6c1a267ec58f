"""Collects the status and the frames of a watcher's cameras, and stores them in batches."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from datetime import datetime

from sortline.database.cameras import CameraRepository, StoredFrame, WatcherIdentity
from sortline.schemas.cameras import CameraStatus

HEARTBEAT_INTERVAL_SECONDS = 5
MAX_FRAMES_PER_SECOND = 5  # of all cameras together
MIN_FRAME_INTERVAL_SECONDS = 2
# A camera whose task has missed three samples and this long gets no heartbeat.
STALL_TIMEOUT_SECONDS = 120


@dataclass
class CameraReport:
    """The latest report on one camera. Times are monotonic."""

    interval_seconds: float
    status: CameraStatus = field(default_factory=lambda: CameraStatus(state="starting"))
    status_time: float = field(default_factory=time.monotonic)
    frame_time: float = -math.inf

    @property
    def is_stalled(self) -> bool:
        max_age = 3 * self.interval_seconds + STALL_TIMEOUT_SECONDS
        return self.status.state == "online" and time.monotonic() - self.status_time > max_age


class CameraReporter:
    """Reports on the cameras that this process watches. Only `store_reports` does I/O."""

    def __init__(self, repository: CameraRepository, identity: WatcherIdentity) -> None:
        self._repository, self._identity = repository, identity
        self._reports: dict[str, CameraReport] = {}
        self._frames: dict[str, StoredFrame] = {}
        self._released_ids: set[str] = set()
        self._next_store_time = 0.0
        self._store_lock = asyncio.Lock()

    def add_camera(self, camera_id: str, interval_seconds: float) -> None:
        """Start reporting on a camera, as `starting`."""
        self.remove_camera(camera_id)
        self._released_ids.discard(camera_id)
        self._reports[camera_id] = CameraReport(interval_seconds)
        self._next_store_time = 0

    def remove_camera(self, camera_id: str) -> None:
        """Stop reporting on a camera, which becomes `unwatched` unless another process has it."""
        self.discard_frame(camera_id)
        if self._reports.pop(camera_id, None):
            self._released_ids.add(camera_id)

    def discard_frame(self, camera_id: str) -> None:
        """Discard the camera's frame, if it is not stored yet."""
        self._frames.pop(camera_id, None)

    def report_status(self, camera_id: str, status: CameraStatus) -> None:
        """Record the result of a sample. A change of state is stored by the next batch."""
        if report := self._reports.get(camera_id):
            if (status.state, status.reason) != (report.status.state, report.status.reason):
                self._next_store_time = 0
            report.status, report.status_time = status, time.monotonic()

    def is_frame_due(self, camera_id: str) -> bool:
        """Return whether the camera's current frame should be passed to `report_frame`."""
        interval = max(len(self._reports) / MAX_FRAMES_PER_SECOND, MIN_FRAME_INTERVAL_SECONDS)
        report = self._reports.get(camera_id)
        return report is not None and time.monotonic() - report.frame_time >= interval

    def report_frame(self, camera_id: str, jpeg: bytes, taken_at: datetime) -> None:
        """Record a masked, reduced frame. A camera's first is stored by the next batch."""
        if report := self._reports.get(camera_id):
            if math.isinf(report.frame_time):
                self._next_store_time = 0
            report.frame_time = time.monotonic()
            self._frames[camera_id] = StoredFrame(jpeg, taken_at)

    async def store_reports(self) -> None:
        """Store a batch, if one is due. Raises SortlineError if the database fails."""
        async with self._store_lock:  # also waits for a batch that is being stored
            await self._store_due_batch()

    async def _store_due_batch(self) -> None:
        if released_ids := set(self._released_ids):
            await self._repository.release_cameras(self._identity.name, released_ids)
            self._released_ids -= released_ids
        if not self._reports or time.monotonic() < self._next_store_time:
            return
        self._next_store_time = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS
        statuses = {
            camera_id: report.status
            for camera_id, report in self._reports.items()
            if not report.is_stalled
        }
        frames, self._frames = self._frames, {}
        await self._repository.store_reports(self._identity, statuses, frames)
