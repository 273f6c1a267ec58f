"""Writes annotated frames as an H.264 MP4 file, which browsers and phones can play."""

from fractions import Fraction
from pathlib import Path

import av
from PIL import Image

from sortline.results.drawing import Canvas, clamp_size
from sortline.results.recognition import MEDIA_COMMENT

MILLISECOND = Fraction(1, 1000)
MIN_SIDE, MAX_SIDE = 960, 1280  # the range of a recorded frame's longer side


class Recorder:
    """Encodes to `path`. With `is_fragmented`, the file is playable even if it is never closed."""

    def __init__(self, path: Path, fps: float, is_fragmented: bool = False) -> None:
        fragment_options = {"movflags": "frag_keyframe+empty_moov", "flush_packets": "1"}
        options = fragment_options if is_fragmented else {}
        self._container = av.open(path.absolute(), "w", "mp4", container_options=options)
        self._container.metadata["comment"] = MEDIA_COMMENT
        frame_rate = Fraction(fps).limit_denominator(1000)
        self._stream = self._container.add_stream("libx264", frame_rate, {"preset": "veryfast"})
        self._codec = self._stream.codec_context
        self._codec.pix_fmt, self._codec.time_base = "yuv420p", MILLISECOND
        self._codec.gop_size, self._codec.max_b_frames = max(1, round(2 * fps)), 0
        self._last_pts = -1

    def write_frame(self, image: Image.Image, seconds: float) -> None:
        """Append `image` at the offset `seconds`. The first image sets the video's size."""
        if self._last_pts < 0:  # yuv420p requires even dimensions
            self._codec.width, self._codec.height = (max(2, side - side % 2) for side in image.size)
        frame = av.VideoFrame.from_image(image)
        frame.pts = self._last_pts = max(round(seconds / MILLISECOND), self._last_pts + 1)
        frame.time_base = MILLISECOND
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        """Flush the encoder and close the file."""
        if self._last_pts >= 0:
            self._container.mux(self._stream.encode(None))
        self._container.close()


def create_frame_canvas(image: Image.Image) -> Canvas:
    """Return a canvas of `image` at the size that is recorded."""
    return Canvas(image.resize(clamp_size(image.size, MIN_SIDE, MAX_SIDE)), image.size)
