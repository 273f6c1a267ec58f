"""Frames of a video file or a live RTSP stream, upright and at their display size."""

import heapq
import io
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import av
from PIL import Image

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError

log = logging.getLogger(__name__)

READ_TIMEOUT_SECONDS = 10
MIN_RECONNECT_DELAY_SECONDS, MAX_RECONNECT_DELAY_SECONDS = 0.5, 10
MAX_LAG_SECONDS = 5.0  # of decoding behind the camera
MAX_B_FRAMES = 16  # consecutive, in H.264 and HEVC encoders
# A playlist that is named .mp4 must not cause requests to its URLs.
FILE_OPTIONS = {"protocol_whitelist": "file"}


@dataclass(frozen=True)
class Frame:
    """A video frame, with its offset from the start and, if known, its capture time."""

    seconds: float
    image: Image.Image
    taken_at: datetime | None = None

    @cached_property
    def jpeg(self) -> bytes:
        """The frame as an encoded image, which both local and remote models accept."""
        self.image.save(file := io.BytesIO(), "JPEG", quality=92)
        return file.getvalue()


FrameGenerator = Generator[Frame]


class _DecodedFrame(NamedTuple):
    seconds: float
    frame: av.VideoFrame
    sample_aspect_ratio: float

    def convert_to_frame(self, taken_at: datetime | None) -> Frame:
        """Apply the sample aspect ratio, and then the rotation that phones store as metadata."""
        width = max(round(self.frame.width * self.sample_aspect_ratio), 1)
        if width * self.frame.height > limits.MAX_PIXELS:
            message = f"The video's display size, {width}×{self.frame.height}, is over the limit."
            raise SortlineError(ErrorCode.IMAGE_TOO_LARGE, message, 413)
        image = self.frame.to_image(width=width, height=self.frame.height)
        return Frame(self.seconds, image.rotate(self.frame.rotation, expand=True), taken_at)


def read_video_frames(path: Path, fps: float, duration: float = math.inf) -> FrameGenerator:
    """Yield at most `fps` frames a second from the first `duration` seconds of a file.

    Raises:
        SortlineError: The file is not a video or, after its last frame, it is truncated.
    """
    try:
        with av.open(path.absolute(), options=FILE_OPTIONS) as container:
            start_time, seconds, last_sample_index = _read_creation_time(container), None, -1
            for decoded_frame in _decode_frames(container, is_live=False):
                if (seconds := decoded_frame.seconds) >= duration:
                    return
                if (sample_index := math.floor(seconds * fps + 1e-3)) > last_sample_index:
                    last_sample_index = sample_index
                    taken_at = start_time and start_time + timedelta(seconds=seconds)
                    yield decoded_frame.convert_to_frame(taken_at)
            _check_complete(container.streams.video[0], seconds)
    except av.FFmpegError as error:
        message = f"This is not a video, or it is corrupt or truncated ({error.strerror})."
        raise SortlineError(ErrorCode.VIDEO_DAMAGED, message, 400) from None


class LiveStream:
    """Decodes `url` on a thread and keeps only the latest frame, so a slow consumer has no backlog.

    Messages show `name` instead of `url`, which may contain a password.
    """

    def __init__(self, url: str, name: str) -> None:
        self._url, self._name, self._start_time = url, name, time.monotonic()
        self._latest: tuple[_DecodedFrame, datetime] | None = None
        self._error: Exception | None = None
        self._updated, self._closed = threading.Event(), threading.Event()

    def read_frames(self, fps: float, duration: float = math.inf) -> FrameGenerator:
        """Yield at most `fps` frames a second for `duration` seconds, reconnecting as needed.

        Raises:
            SortlineError: The first connection yields no frame.
        """
        threading.Thread(target=self._receive_with_reconnects, name="stream", daemon=True).start()
        try:
            while not self._closed.is_set() and self._elapsed_seconds < duration:
                if not self._updated.wait(0.1):
                    continue
                if self._error:
                    raise self._error
                next_frame_seconds = self._elapsed_seconds + 1 / fps
                self._updated.clear()
                if self._latest:
                    decoded_frame, taken_at = self._latest
                    yield decoded_frame.convert_to_frame(taken_at)
                self._closed.wait(min(next_frame_seconds, duration) - self._elapsed_seconds)
        finally:
            self.close()

    def close(self) -> None:
        """Stop `read_frames` and the decoding thread. Any thread may call it."""
        self._closed.set()

    @property
    def _elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def _receive_with_reconnects(self) -> None:
        delay = MIN_RECONNECT_DELAY_SECONDS
        while not self._closed.is_set():
            previous = self._latest
            try:
                reason = self._receive_frames()
            except av.FFmpegError as error:
                reason = str(error.strerror)
            except Exception as error:  # `read_frames` would otherwise block indefinitely
                return self._set_error(error)
            if self._latest is None:  # probably a wrong URL or password, not a transient failure
                message = f"The stream {self._name} cannot be read: {reason}."
                return self._set_error(SortlineError(ErrorCode.STREAM_UNAVAILABLE, message, 503))
            delay = 2 * delay if self._latest is previous else MIN_RECONNECT_DELAY_SECONDS
            delay = min(delay, MAX_RECONNECT_DELAY_SECONDS)
            if not self._closed.is_set():
                log.warning("Lost %s (%s). Reconnecting in %g s.", self._name, reason, delay)
            self._closed.wait(delay)
        return None

    def _receive_frames(self) -> str:
        """Decode one connection, and return the reason why it ended."""
        options = {"rtsp_transport": "tcp"}
        with av.open(self._url, options=options, timeout=READ_TIMEOUT_SECONDS) as container:
            clock_offset = math.inf
            for decoded_frame in _decode_frames(container, is_live=True):
                if self._closed.is_set():
                    break
                # Camera timestamps have less jitter than arrival times. The frame with the lowest
                # latency gives the offset between the two clocks.
                clock_offset = min(clock_offset, self._elapsed_seconds - decoded_frame.seconds)
                seconds = clock_offset + decoded_frame.seconds
                if self._elapsed_seconds - seconds > MAX_LAG_SECONDS:
                    # Reconnecting discards the backlog.
                    return f"decoding lagged by over {MAX_LAG_SECONDS:g} s"
                self._latest = decoded_frame._replace(seconds=seconds), datetime.now(UTC)
                self._updated.set()
        return "end of stream"

    def _set_error(self, error: Exception) -> None:
        self._error = error
        self._updated.set()


def _decode_frames(
    container: av.container.InputContainer, is_live: bool
) -> Iterator[_DecodedFrame]:
    """Yield each frame in display order, with a monotonic time that starts at 0."""
    if not container.streams.video:
        raise SortlineError(ErrorCode.NOT_A_VIDEO, "It has no video stream.", 415)
    stream = container.streams.video[0]
    interval = 1 / float(stream.guessed_rate or 25)
    sample_aspect_ratio = float(stream.sample_aspect_ratio or 1)
    # AVI files, and files that were remuxed from a raw stream, have timestamps in decoding order.
    # They are sorted within a window. RTSP has true timestamps, and a window would add latency.
    window_size = MAX_B_FRAMES if stream.codec_context.has_b_frames and not is_live else 0
    tolerance = max(2 * window_size * interval, 1) if window_size else 0
    frames, timestamps = deque[av.VideoFrame](), list[float]()
    for seconds, frame in _unwrap_timestamps(_decode_packets(container), interval, tolerance):
        frames.append(frame)
        heapq.heappush(timestamps, seconds)
        if len(frames) > window_size:
            yield _DecodedFrame(heapq.heappop(timestamps), frames.popleft(), sample_aspect_ratio)
    for seconds, frame in zip(sorted(timestamps), frames, strict=True):
        yield _DecodedFrame(seconds, frame, sample_aspect_ratio)


def _decode_packets(container: av.container.InputContainer) -> Iterator[av.VideoFrame]:
    for packet in container.demux(container.streams.video[0]):
        # Recorders drop packets. The decoder recovers at the next key frame.
        with suppress(av.InvalidDataError):
            yield from packet.decode()


def _unwrap_timestamps(
    frames: Iterable[av.VideoFrame], interval: float, tolerance: float
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield each frame with its time since the first.

    A frame follows the latest one by `interval` if its timestamp is missing (raw H.264), repeated,
    or more than `tolerance` seconds before the previous one (concatenated recordings).
    """
    seconds = max_seconds = -interval
    previous_time = None
    for frame in frames:
        frame_time = None if frame.pts is None else frame.time
        delta = 0 if frame_time is None or previous_time is None else frame_time - previous_time
        seconds = seconds + delta if delta and delta > -tolerance else max_seconds + interval
        previous_time, max_seconds = frame_time, max(max_seconds, seconds)
        yield max(seconds, 0), frame


def _check_complete(stream: av.VideoStream, last_seconds: float | None) -> None:
    """Raise if no frame was decoded, or the last one is well before the declared duration."""
    if last_seconds is None:
        raise SortlineError(ErrorCode.VIDEO_DAMAGED, "No frame of the video can be decoded.", 400)
    duration = float((stream.duration or 0) * (stream.time_base or 0))
    if last_seconds < duration - 1 - 2 / float(stream.average_rate or 25):
        message = f"The video is truncated: it ends at {last_seconds:.1f} s of {duration:.1f} s."
        raise SortlineError(ErrorCode.VIDEO_TRUNCATED, message, 400)


def _read_creation_time(container: av.container.InputContainer) -> datetime | None:
    text = container.metadata.get("creation_time", "")
    with suppress(ValueError):
        return datetime.fromisoformat(text) if text >= "2000" else None  # an unset clock gives 1970
    return None
