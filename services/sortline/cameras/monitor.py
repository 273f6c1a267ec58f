"""One camera's loop: sample, evaluate the rules, and submit the results."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, aclosing
from datetime import UTC, datetime

from sortline.cameras.config import CameraConfig
from sortline.cameras.frame import Frame, encode_image
from sortline.cameras.frame_inference import FrameInference
from sortline.cameras.frame_limiter import FrameLimiter
from sortline.cameras.rules.evaluator import CameraEvaluator
from sortline.cameras.rules.interfaces import EventClosed, EventOpened, Transition
from sortline.cameras.sampler import CameraSampler, Sample
from sortline.cameras.sources.base import CameraError
from sortline.cameras.transitions import convert_stored_events, convert_transition
from sortline.core import metrics
from sortline.events.backend import WatcherBackend
from sortline.schemas.cameras import CameraState, CameraStatus
from sortline.schemas.inference import ImageSize

log = logging.getLogger(__name__)

LAST_FRAME_QUALITY = 70
UNUSABLE_SCENE_MESSAGES = {"frozen": "The picture is frozen.", "dark": "The picture is too dark."}


class CameraMonitor:
    """Applies the rules of `camera` with `inference`, and submits the results to `backend`."""

    def __init__(
        self,
        camera: CameraConfig,
        inference: FrameInference,
        backend: WatcherBackend,
        limiter: FrameLimiter,
    ) -> None:
        self._camera, self._inference, self._backend = camera, inference, backend
        self._limiter = limiter
        self._evaluator = CameraEvaluator(camera.rules, camera.zones, inference, camera.timezone)
        self._status = CameraStatus(state="starting")

    async def run(self, delay_seconds: float = 0) -> None:
        """Sample at each interval after `delay_seconds`, until cancelled."""
        camera = self._camera
        self._backend.acquire_camera(camera.id, self._evaluator.rule_keys)
        metrics.CAMERAS.labels(self._status.state).inc()
        due_time = time.monotonic() + delay_seconds
        try:
            async with aclosing(CameraSampler(camera)) as sampler:
                while True:
                    await asyncio.sleep(due_time - time.monotonic())
                    try:
                        with ExitStack() as permits:
                            await self._process_sample(sampler, permits)
                    except Exception:  # one camera's input must not stop the others
                        log.exception("Camera %s: the sample failed", camera.id)
                        self._set_status("degraded", "inference_failed", "Internal error.")
                    due_time = self._compute_due_time(due_time)
        finally:
            metrics.CAMERAS.labels(self._status.state).dec()
            metrics.CAMERA_UP.remove(camera.id)

    def _compute_due_time(self, previous_due_time: float) -> float:
        """Keep the phase, and skip the samples that are over an interval late."""
        interval_seconds = self._camera.interval_seconds
        interval_count = max((time.monotonic() - previous_due_time) // interval_seconds, 1)
        if self._status.state != "offline":
            metrics.CAMERA_SAMPLES_LATE.inc(interval_count - 1)
        return previous_due_time + interval_count * interval_seconds

    async def _process_sample(self, sampler: CameraSampler, permits: ExitStack) -> None:
        async def acquire_permit() -> None:
            permits.callback(await self._limiter.acquire_permit())

        start_time = datetime.now(UTC)
        sample = await sampler.take_sample(acquire_permit)
        if history := self._backend.take_history(self._camera.id):
            self._evaluator.set_open_events(convert_stored_events(history.open_events))
            self._evaluator.set_false_alarms(convert_stored_events(history.false_alarms))
        if isinstance(sample, CameraError):
            # A timeout is an outage from its start to its end.
            await self._evaluate_outage([start_time, datetime.now(UTC)], sample.reason, str(sample))
            return
        frame = sample.frame
        self._status.last_frame_at = frame.taken_at
        self._status.image = ImageSize(width=frame.size[0], height=frame.size[1])
        if message := UNUSABLE_SCENE_MESSAGES.get(sample.scene_state):
            await self._evaluate_outage([frame.taken_at], sample.scene_state, message)
        else:
            await self._evaluate_frame(sample)
        await self._report_frame(frame)

    async def _evaluate_outage(self, times: Sequence[datetime], reason: str, message: str) -> None:
        self._set_status("offline", reason, message)
        metrics.CAMERA_SAMPLES.labels(reason).inc()
        for sample_time in times:
            transitions = self._evaluator.evaluate_outage(sample_time, reason)
            await self._submit_transitions(transitions, sample_time)

    async def _evaluate_frame(self, sample: Sample) -> None:
        frame, scene_state = sample
        transitions = await self._evaluator.evaluate_frame(frame, scene_state == "changed")
        await self._submit_transitions(transitions, frame.taken_at)
        if error := next(iter(self._evaluator.errors.values()), None):
            self._set_status("degraded", "inference_failed", str(error))
        else:
            self._set_status("online")
        metrics.CAMERA_SAMPLES.labels(self._status.reason or scene_state).inc()
        metrics.CAMERA_SAMPLE_SECONDS.observe((datetime.now(UTC) - frame.taken_at).total_seconds())

    async def _submit_transitions(
        self, transitions: Sequence[Transition], sample_time: datetime
    ) -> None:
        camera = self._camera
        for transition in transitions:
            document = await asyncio.to_thread(
                convert_transition, transition, camera, sample_time, self._inference.min_purities
            )
            await self._backend.submit_transition(document)
            if isinstance(transition, EventOpened | EventClosed):
                action = "opened" if isinstance(transition, EventOpened) else "closed"
                log.info("Camera %s: event %s (%s)", camera.id, action, transition.rule_key)

    async def _report_frame(self, frame: Frame) -> None:
        if self._backend.is_frame_due(self._camera.id):
            jpeg = await asyncio.to_thread(
                encode_image, frame.preview, "JPEG", quality=LAST_FRAME_QUALITY
            )
            self._backend.report_frame(self._camera.id, jpeg, frame.taken_at)

    def _set_status(
        self, state: CameraState, reason: str | None = None, message: str | None = None
    ) -> None:
        camera_id, previous = self._camera.id, self._status
        if reason and reason != previous.reason:
            log.warning("Camera %s is %s (%s): %s", camera_id, state, reason, message)
        elif previous.reason and not reason:
            log.info("Camera %s is online", camera_id)
        self._status = previous.model_copy(
            update={"state": state, "reason": reason, "message": message}
        )
        self._backend.report_status(camera_id, self._status.model_copy())
        metrics.CAMERAS.labels(previous.state).dec()
        metrics.CAMERAS.labels(state).inc()
        metrics.CAMERA_UP.labels(camera_id).set(state != "offline")
