"""Takes one camera's samples, and backs off while the camera fails."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from sortline.cameras.config import CameraConfig
from sortline.cameras.frame import Frame
from sortline.cameras.scene import SceneMonitor, SceneState
from sortline.cameras.sources.base import CameraError, FrameDecoder, FrameSource, decode_frame
from sortline.cameras.sources.snapshot import SnapshotSource
from sortline.cameras.sources.video import VideoSource

MAX_BACKOFF_SECONDS = 30
# A camera occupies one thread at most, so a few with huge frames leave threads for the others.
DECODE_EXECUTOR = ThreadPoolExecutor(thread_name_prefix="frame")


class Sample(NamedTuple):
    """A decoded frame, and how it compares with the earlier ones."""

    frame: Frame
    scene_state: SceneState


class CameraSampler:
    """The samples of `camera`. Call `take_sample` once in each interval."""

    def __init__(self, camera: CameraConfig) -> None:
        is_snapshot = camera.source_kind == "snapshot"
        self._source: FrameSource = SnapshotSource(camera) if is_snapshot else VideoSource(camera)
        self._scene = SceneMonitor(camera.get_frozen_seconds())
        self._max_backoff_intervals = math.ceil(MAX_BACKOFF_SECONDS / camera.interval_seconds)
        self._backoff_intervals = self._intervals_until_retry = 0
        self._last_error: CameraError | None = None

    async def take_sample(
        self, wait_for_admission: Callable[[], Awaitable[None]] | None = None
    ) -> Sample | CameraError:
        """Return a sample or the failure. While backing off, that is the last one, repeated.

        `wait_for_admission` is awaited between receiving the frame and decoding it.
        """
        self._intervals_until_retry -= 1
        if self._last_error and self._intervals_until_retry > 0:
            return self._last_error
        try:
            decoder = await self._source.fetch_frame()
            if wait_for_admission:
                await wait_for_admission()
            loop = asyncio.get_running_loop()
            sample = await loop.run_in_executor(DECODE_EXECUTOR, self._decode_sample, decoder)
        except CameraError as error:
            self._backoff_intervals = min(
                2 * self._backoff_intervals or 1, self._max_backoff_intervals
            )
            self._intervals_until_retry = self._backoff_intervals
            # A copy, because the traceback references the response.
            self._last_error = CameraError(error.reason, str(error))
            return self._last_error
        self._last_error, self._backoff_intervals = None, 0
        return sample

    async def aclose(self) -> None:
        """Disconnect from the camera."""
        await self._source.aclose()

    def _decode_sample(self, decoder: FrameDecoder) -> Sample:
        frame = decode_frame(decoder)
        return Sample(frame, self._scene.classify_frame(frame))
