"""Watches the cameras of a file, and follows changes to the file and to their ownership."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, get_args

from sortline.cameras.config import CameraConfig
from sortline.cameras.file import CamerasFile
from sortline.cameras.frame_inference import FrameInference
from sortline.cameras.frame_limiter import FrameLimiter
from sortline.cameras.model_check import check_file_models
from sortline.cameras.monitor import CameraMonitor
from sortline.cameras.sources.base import FailureReason
from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError
from sortline.events.backend import WatcherBackend

log = logging.getLogger(__name__)

POLL_INTERVAL_SECONDS = 0.5
MAX_START_SPACING_SECONDS = 0.25
SAMPLE_RESULTS = "changed", "unchanged", "inference_failed", *get_args(FailureReason)


class _MonitorTask(NamedTuple):
    camera: CameraConfig
    task: asyncio.Task[None]


class Watcher:
    """Runs a `CameraMonitor` for each camera of `cameras_file` whose ID `owns_camera` accepts.

    The file and `owns_camera` are evaluated again every `POLL_INTERVAL_SECONDS`.
    """

    def __init__(
        self,
        cameras_file: CamerasFile,
        inference: FrameInference,
        backend: WatcherBackend,
        owns_camera: Callable[[str], bool],
    ) -> None:
        self._file, self._inference, self._backend = cameras_file, inference, backend
        self._owns_camera, self._limiter = owns_camera, FrameLimiter()
        self._monitor_tasks: dict[str, _MonitorTask] = {}
        metrics.get_cameras_file_gauge().set(1)
        # Each series starts at 0, because Prometheus' increase() ignores a series' first value.
        for state in "starting", "online", "offline", "degraded":
            metrics.CAMERAS.labels(state)
        for result in SAMPLE_RESULTS:
            metrics.CAMERA_SAMPLES.labels(result)

    async def run(self) -> None:
        """Watch until cancelled, and then close the backend."""
        configured_file = self._configure_backend()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._backend.run())
                tasks.create_task(self._poll_file())
                while True:
                    if configured_file is not self._file:
                        configured_file = self._configure_backend()
                    await self._update_monitors(tasks)
                    await asyncio.sleep(POLL_INTERVAL_SECONDS)
        finally:
            await self._backend.close()

    async def _update_monitors(self, tasks: asyncio.TaskGroup) -> None:
        """Stop and start monitors. That of an unchanged camera continues."""
        all_cameras = self._file.config.cameras
        cameras = {camera.id: camera for camera in all_cameras if self._owns_camera(camera.id)}
        stale_tasks = {
            camera_id: task
            for camera_id, (camera, task) in self._monitor_tasks.items()
            if camera is not cameras.get(camera_id) and camera != cameras.get(camera_id)
        }
        for task in stale_tasks.values():
            task.cancel()
        for camera_id, task in stale_tasks.items():
            await asyncio.wait([task])
            del self._monitor_tasks[camera_id]
            if camera_id not in cameras:
                self._backend.release_camera(camera_id)

        new_cameras = [
            camera for camera in cameras.values() if camera.id not in self._monitor_tasks
        ]
        for index, camera in enumerate(new_cameras):
            # Spread over the interval, because simultaneous samples would queue for the CPU.
            spacing = min(camera.interval_seconds / len(new_cameras), MAX_START_SPACING_SECONDS)
            monitor = CameraMonitor(camera, self._inference, self._backend, self._limiter)
            task = tasks.create_task(monitor.run(delay_seconds=index * spacing))
            self._monitor_tasks[camera.id] = _MonitorTask(camera, task)
        if stale_tasks or new_cameras:
            log.info("Watching %d of %d cameras", len(cameras), len(all_cameras))

    async def _poll_file(self) -> None:
        """Reload changed content once two polls agree, since a writer may not have finished."""
        path = self._file.path
        content: bytes | None = self._file.content
        attempted_content = content
        while True:
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
            previous_content, content = content, None
            with suppress(OSError):
                content = await asyncio.to_thread(path.read_bytes)
            if content == previous_content != attempted_content:
                attempted_content = content
                await self._reload_file(content)

    async def _reload_file(self, content: bytes | None) -> None:
        try:
            cameras_file = await asyncio.to_thread(CamerasFile, self._file.path, content)
            await check_file_models(cameras_file, self._inference)
        except Exception as error:  # no content may stop the cameras that are running
            metrics.get_cameras_file_gauge().set(0)
            log.error("The cameras file was not reloaded, so its last version applies: %s", error)
            return
        log.info("Reloaded %s", cameras_file.path)
        self._file = cameras_file
        metrics.get_cameras_file_gauge().set(1)

    def _configure_backend(self) -> CamerasFile:
        config = self._file.config
        descriptions = [camera.create_description() for camera in config.cameras]
        self._backend.configure(descriptions, config.webhooks)
        if any(
            rule.hours and not camera.timezone for camera in config.cameras for rule in camera.rules
        ):
            local_time = f"{datetime.now().astimezone():%H:%M %Z}"
            log.warning("No `timezone` is set, so `hours` use local time, now %s.", local_time)
        return self._file


def create_no_database_error() -> SortlineError:
    """Return the error for a watcher that has nowhere to store events."""
    message = (
        "Cameras need a database for their events, and it is off (the default in a container). "
        "Pass --database sqlite:///PATH, or --database postgresql://… with --evidence."
    )
    return SortlineError(ErrorCode.INSPECTIONS_OFF, message)
