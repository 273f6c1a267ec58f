"""Reads the frames of a video or stream for a job. It needs PyAV, so jobs import it on demand."""

import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing

from sortline.core.errors import ErrorCode, SortlineError
from sortline.inputs.video import Frame, LiveStream, read_video_frames
from sortline.jobs.plan import JobPlan
from sortline.jobs.runner import ProgressReporter
from sortline.jobs.sources import Source, format_local_time, get_file_time
from sortline.results.tables import Row
from sortline.streams.recorder import Recorder

DECODE_ERROR_CODES = (ErrorCode.VIDEO_DAMAGED, ErrorCode.VIDEO_TRUNCATED)


@asynccontextmanager
async def open_video(
    source: Source, plan: JobPlan, reporter: ProgressReporter
) -> AsyncGenerator[tuple[AsyncIterator[Frame], Recorder | None]]:
    """Yield the sampled frames of `source`, and a recorder if `plan` has a drawing for it.

    A decoding error after the first frame ends the frames normally and is raised on exit, so that
    the results and the drawing of the preceding frames are kept.
    """
    sampling = plan.config.fps, plan.config.duration_seconds or math.inf
    is_live, decode_error = source.kind == "stream", None

    async def read_frames() -> AsyncGenerator[Frame]:
        nonlocal decode_error
        frame: Frame | None = None
        with (
            closing(LiveStream(source.location, source.name)) as stream,
            reporter.track_video() as report_position,
        ):
            frames = (
                stream.read_frames(*sampling)
                if is_live
                else read_video_frames(source.path, *sampling)
            )
            try:
                while frame := await asyncio.to_thread(next, frames, None):
                    report_position(frame.seconds)
                    yield frame
            except SortlineError as error:
                if frame is None or error.code not in DECODE_ERROR_CODES:
                    raise
                decode_error = error

    async with AsyncExitStack() as stack:
        recorder = None
        if path := plan.drawings.get_path(source):
            # A stream's recording is written in place, so that it survives a killed process.
            path = path if is_live else stack.enter_context(plan.guard.replace_file(path))
            recorder = stack.enter_context(closing(Recorder(path, plan.config.fps, is_live)))
        yield await stack.enter_async_context(aclosing(read_frames())), recorder
    if decode_error:
        raise decode_error


def get_frame_fields(source: Source, frame: Frame) -> Row:
    """Return the result fields that identify `frame`: the file, the time and the offset."""
    time_field = (
        {"taken_at": format_local_time(frame.taken_at)}
        if frame.taken_at
        else get_file_time(source.path)
    )
    return {"file": source.name, **time_field, "seconds": round(frame.seconds, 2)}
