"""What all sources of frames share."""

from collections.abc import Callable
from typing import Literal, Protocol

from sortline.cameras.frame import Frame
from sortline.core.errors import ErrorCode, SortlineError

type FrameDecoder = Callable[[], Frame]
FailureReason = Literal["unreachable", "unauthorized", "invalid", "frozen", "dark"]

DECODING_MESSAGES: dict[str, str] = {
    ErrorCode.IMAGE_EMPTY: "The response is empty.",
    ErrorCode.NOT_AN_IMAGE: "The response is not an image. It may be an error or login page.",
    ErrorCode.IMAGE_TRUNCATED: "The image is truncated.",
    ErrorCode.IMAGE_TOO_LARGE: "The image has too many pixels.",
}


class CameraError(Exception):
    """A camera gave no usable frame.

    The message is logged and served, so it never quotes the URL or anything that the camera sent.
    """

    def __init__(self, reason: FailureReason, message: str) -> None:
        super().__init__(message)
        self.reason: FailureReason = reason


class FrameSource(Protocol):
    """One camera's frames, on demand. It connects, and reconnects, when a frame is requested."""

    async def fetch_frame(self) -> FrameDecoder:
        """Return a blocking function that decodes a current frame. Raises `CameraError`."""

    async def aclose(self) -> None:
        """Disconnect."""


def decode_frame(decoder: FrameDecoder) -> Frame:
    """Call `decoder`, which blocks. Raises `CameraError` if the image is invalid."""
    try:
        return decoder()
    except SortlineError as error:
        message = DECODING_MESSAGES.get(error.code, "The image is corrupt.")
        raise CameraError("invalid", message) from None
