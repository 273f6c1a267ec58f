"""Frames from an RTSP stream, or from a video file that loops in real time."""

import asyncio
import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import av
from av.container import InputContainer
from PIL import Image

from sortline.cameras.config import CameraConfig
from sortline.cameras.frame import Frame
from sortline.cameras.sources.base import CameraError, FrameDecoder
from sortline.cameras.sources.packet_sampler import Packet, PacketSampler
from sortline.core.box_types import Size
from sortline.inputs.video import FILE_OPTIONS, MAX_LAG_SECONDS

MAX_KEY_FRAME_WAIT_SECONDS = 60  # a relay starts a new connection in the middle of a GOP
MAX_PACKETS_PER_SECOND = 500  # bounds the CPU time of a stream that is sent faster than real time
MAX_REORDER_SECONDS = 1
LAG_CHECK_INTERVAL_SECONDS = 2  # of the stream's time
RTSP_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    # The session description gives the codec, so probing would only delay the first frame.
    "analyzeduration": "1",
    "fpsprobesize": "0",
}

type TimedPacket = tuple[Packet, float]  # with its seconds since the first packet


class LagMonitor:
    """Detects a reader that is slower than its stream, as opposed to one that is catching up."""

    def __init__(self) -> None:
        self._min_offset, self._previous_lag, self._next_check_seconds = math.inf, 0.0, 0.0

    def is_lag_growing(self, stream_seconds: float, arrival_time: float) -> bool:
        """Record a packet, and return whether the lag has grown while over `MAX_LAG_SECONDS`."""
        self._min_offset = min(self._min_offset, offset := arrival_time - stream_seconds)
        if stream_seconds < self._next_check_seconds:
            return False
        self._next_check_seconds = stream_seconds + LAG_CHECK_INTERVAL_SECONDS
        previous_lag, self._previous_lag = self._previous_lag, offset - self._min_offset
        return MAX_LAG_SECONDS < previous_lag <= self._previous_lag


class VideoSource:
    """A `FrameSource` that reads on a thread of its own, so a blocked read delays no other."""

    def __init__(self, camera: CameraConfig) -> None:
        self._camera = camera
        self._request = Future[FrameDecoder]()
        self._is_reading = False
        self._lock, self._closed = threading.Lock(), threading.Event()

    async def fetch_frame(self) -> FrameDecoder:
        """Wait for the next key frame or, if those are over an interval apart, the next frame."""
        with self._lock:
            self._request = Future()
            if not self._is_reading:
                self._is_reading = True
                threading.Thread(target=self._run_reader, name="camera", daemon=True).start()
        timeout_seconds = self._camera.interval_seconds + MAX_KEY_FRAME_WAIT_SECONDS
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._request), timeout_seconds)
        except TimeoutError:
            message = f"No frame could be decoded within {timeout_seconds:g} s."
            raise CameraError("invalid", message) from None

    async def aclose(self) -> None:
        """Stop the thread, which exits after its current read."""
        self._closed.set()

    def _run_reader(self) -> None:
        error: Exception = CameraError("unreachable", "The stream ended.")
        is_file = self._camera.source_kind == "file"
        try:
            if is_file:
                path = self._camera.url.get_secret_value()
                while not self._closed.is_set():
                    with av.open(path, options=FILE_OPTIONS) as container:
                        self._sample_packets(container, self._pace_packets(container))
            else:
                with self._open_stream() as container:
                    self._sample_packets(container, self._limit_packets(container))
        except av.FFmpegError as ffmpeg_error:
            error = _convert_error(ffmpeg_error, is_file)
        except Exception as other_error:
            error = other_error
        with self._lock, suppress(InvalidStateError):  # no request is pending
            self._is_reading = False
            self._request.set_exception(error)

    def _open_stream(self) -> InputContainer:
        camera = self._camera
        options = RTSP_OPTIONS | {"tls_verify": str(int(camera.tls_verify))}
        options |= {"ca_file": str(camera.tls_ca)} if camera.tls_ca else {}
        url = camera.url.get_secret_value()
        return av.open(url, "r", "rtsp", options, timeout=camera.timeout_seconds)

    def _sample_packets(self, container: InputContainer, packets: Iterator[TimedPacket]) -> None:
        # A stream has no codec context if FFmpeg has no decoder for it.
        if not any(stream.codec_context for stream in container.streams.video[:1]):
            raise CameraError("invalid", "There is no video stream in a supported format.")
        stream = container.streams.video[0]
        sampler = PacketSampler(stream.codec_context, self._camera.interval_seconds)
        for packet, seconds in packets:
            if self._closed.is_set():
                return
            if frame := sampler.add_packet(packet, seconds, not self._request.done()):
                self._deliver_frame(frame, stream)
        for frame in sampler.drain_frames():
            self._deliver_frame(frame, stream)
            self._closed.wait(_get_frame_seconds(container))

    def _deliver_frame(self, frame: av.VideoFrame, stream: av.VideoStream) -> None:
        if (request := self._request).done():
            return
        aspect_ratio = float(stream.sample_aspect_ratio or 1)
        with suppress(InvalidStateError):  # it was cancelled meanwhile
            request.set_result(partial(self._convert_frame, frame, aspect_ratio, datetime.now(UTC)))

    def _pace_packets(self, container: InputContainer) -> Iterator[TimedPacket]:
        """Yield a file's packets in real time."""
        start_time, seconds = time.monotonic(), None
        for packet, seconds in _read_packets(container):
            self._closed.wait(start_time + seconds - time.monotonic())
            yield packet, seconds
        if seconds is None:
            raise CameraError("invalid", "The video has no frames.")
        # Opening is expensive, so a very short file, such as one image, loops only as needed.
        min_loop_seconds = min(self._camera.interval_seconds, 1)
        loop_seconds = max(seconds + _get_frame_seconds(container), min_loop_seconds)
        self._closed.wait(start_time + loop_seconds - time.monotonic())

    def _limit_packets(self, container: InputContainer) -> Iterator[TimedPacket]:
        """Yield a live stream's packets, until they lag. Reconnecting discards the backlog."""
        lag_monitor, window_start = LagMonitor(), time.monotonic()
        for packet_count, (packet, seconds) in enumerate(_read_packets(container), 1):
            if lag_monitor.is_lag_growing(seconds, time.monotonic()):
                raise CameraError("unreachable", f"The stream lags by over {MAX_LAG_SECONDS:g} s.")
            yield packet, seconds
            if packet_count % MAX_PACKETS_PER_SECOND == 0:
                self._closed.wait(window_start + 1 - time.monotonic())
                window_start = time.monotonic()

    def _convert_frame(
        self, video_frame: av.VideoFrame, aspect_ratio: float, taken_at: datetime
    ) -> Frame:
        """Apply the sample aspect ratio, and the rotation that phones store as metadata."""
        step = -1 if (rotation := video_frame.rotation) % 180 == 90 else 1

        def render_image(size: Size) -> Image.Image:
            width, height = size[::step]
            image = video_frame.to_image(width=width, height=height, threads=1)
            return image.rotate(rotation, expand=True) if rotation else image

        stored_size = max(round(video_frame.width * aspect_ratio), 1), video_frame.height
        width, height = stored_size[::step]
        return Frame(taken_at, (width, height), render_image, self._camera.masks)


def _read_packets(container: InputContainer) -> Iterator[TimedPacket]:
    """Yield each video packet with its monotonic time since the first.

    A packet follows the previous one by a frame's duration if its timestamp is missing or repeated,
    or jumps, as in concatenated recordings.
    """
    frame_seconds = _get_frame_seconds(container)
    seconds, latest_time = -frame_seconds, math.nan
    for packet in container.demux(container.streams.video[0]):
        if not packet.size:  # the end of the stream
            continue
        timestamp = packet.pts if packet.dts is None else packet.dts
        packet_time = math.nan if timestamp is None else float(timestamp * packet.time_base)
        delta = packet_time - latest_time
        if not -MAX_REORDER_SECONDS < delta < 0:  # B-frames may have only presentation times
            seconds += delta if 0 < delta < MAX_KEY_FRAME_WAIT_SECONDS else frame_seconds
            latest_time = packet_time
        yield packet, seconds


def _get_frame_seconds(container: InputContainer) -> float:
    return max(1 / float(container.streams.video[0].guessed_rate or 25), 1 / MAX_PACKETS_PER_SECOND)


def _convert_error(error: av.FFmpegError, is_file: bool) -> CameraError:
    """`strerror` comes from a fixed table, whereas `str(error)` contains the URL."""
    if is_file:
        return CameraError("invalid", f"The video cannot be read: {error.strerror}.")
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return CameraError("unauthorized", "The credentials were rejected.")
    if isinstance(error, av.ExitError | av.InvalidDataError):  # a timeout causes either
        return CameraError("unreachable", "No valid RTSP data within `timeout_seconds`.")
    return CameraError("unreachable", f"{error.strerror}.")
