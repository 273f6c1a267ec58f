"""The `rule_state` that is stored with an event, so that another process can continue it."""

import io
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import msgspec
from PIL import Image

from sortline.cameras.frame import encode_image
from sortline.cameras.rules.appearance import Appearance, View
from sortline.core.box_types import Box
from sortline.core.boxes import compute_iou

JPEG_QUALITY = 80
MIN_FALSE_ALARM_IOU = 0.2


class DetectedObject(NamedTuple):
    """A detection whose `box` is in fractions of the frame."""

    box: Box
    label: str
    score: float


class RuleState(msgspec.Struct, frozen=True):
    """The objects that opened an event, with the view at that time and the one before them."""

    objects: list[DetectedObject] = []
    view_jpeg: bytes = b""
    background_jpeg: bytes = b""

    @classmethod
    def from_views(
        cls, objects: Iterable[DetectedObject], view: View, background: View | None
    ) -> Self:
        """Return the state of `objects`, which are in `view` and not in `background`."""
        return cls(list(objects), _encode_view(view), _encode_view(background))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Decode the result of `to_bytes`. Empty `data` gives a state with no objects."""
        return msgspec.msgpack.decode(data, type=cls) if data else cls()

    def to_bytes(self) -> bytes:
        """Return the state as MessagePack."""
        return msgspec.msgpack.encode(self)

    def decode_view(self) -> View:
        """Return the view in which the event opened. The state must have objects."""
        return Image.open(io.BytesIO(self.view_jpeg))

    def decode_background(self) -> View | None:
        """Return the view from before the objects appeared, if there was one."""
        return Image.open(io.BytesIO(self.background_jpeg)) if self.background_jpeg else None


def is_false_alarm(box: Box, view: View, false_alarms: Sequence[RuleState]) -> bool:
    """Return whether `box` overlaps an object of `false_alarms` and has the same contents."""
    return any(
        Appearance(state.decode_view(), box).matches_view(view)
        for state in false_alarms
        if (compute_iou(box, [item.box for item in state.objects]) > MIN_FALSE_ALARM_IOU).any()
    )


def _encode_view(view: View | None) -> bytes:
    return encode_image(view, "JPEG", quality=JPEG_QUALITY) if view else b""
