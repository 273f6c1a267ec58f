"""Saves the frames of false alarms, as a data set for `sortline train`.

false-alarms/<model>/<event ID>.jpg     the part of the frame that the detector processed
false-alarms/<model>/<event ID>.json    its labelme file, written last
"""

import io
from collections.abc import Sequence
from urllib.parse import quote

import orjson
from PIL import Image

from sortline.core.boxes import compute_iou
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.storage import ObjectStorage
from sortline.database.events import StoredEvent
from sortline.schemas.inference import Detection
from sortline.schemas.transitions import FALSE_LABELS_KEY
from sortline.sorting.feedback import DISK_FULL_MESSAGE

DIRECTORY = "false-alarms"
MIN_SAME_OBJECT_IOU = 0.5
JPEG_QUALITY = 95
BIN_LABEL, OVERFLOW_LABEL = "bin", "overflowing-bin"


class FalseAlarmStore:
    """The false alarms under the directory or fsspec location `url`. The methods block."""

    def __init__(self, url: str) -> None:
        self._storage = ObjectStorage(url, "The corrections storage", private=True)

    def store_frame(
        self, record: StoredEvent, evidence: bytes, false_boxes: Sequence[Detection]
    ) -> None:
        """Save `evidence`, labelled with the event's detections except `false_boxes`."""
        if not self._storage.has_free_space(len(evidence)):
            raise SortlineError(ErrorCode.FEEDBACK_FULL, DISK_FULL_MESSAGE, 507)
        with Image.open(io.BytesIO(evidence)) as frame:
            left, top, right, bottom = region = record.context.region or (0, 0, *frame.size)
            if (right - left, bottom - top) != frame.size or frame.format != "JPEG":
                output = io.BytesIO()
                frame.crop(region).convert("RGB").save(output, "JPEG", quality=JPEG_QUALITY)
                evidence = output.getvalue()
        shapes = [
            {
                "label": detection.label,
                "shape_type": "rectangle",
                "points": [(x - left, y - top) for x, y in (detection.box[:2], detection.box[2:])],
            }
            for detection in correct_detections(record.context.detections, false_boxes)
        ]
        document = {
            "shapes": shapes,
            "imagePath": f"{record.event.id}.jpg",
            "imageData": None,
            "imageWidth": right - left,
            "imageHeight": bottom - top,
            FALSE_LABELS_KEY: sorted({detection.label for detection in record.event.boxes}),
        }
        stem = _get_path_stem(record)
        self._storage.write(f"{stem}.jpg", evidence)
        self._storage.write(f"{stem}.json", orjson.dumps(document, option=orjson.OPT_INDENT_2))

    def delete_frame(self, record: StoredEvent) -> None:
        """Delete the event's files, if they exist."""
        for extension in "json", "jpg":
            self._storage.delete(f"{_get_path_stem(record)}.{extension}")


def correct_detections(
    detections: Sequence[Detection], false_boxes: Sequence[Detection]
) -> list[Detection]:
    """Return `detections` without the objects of `false_boxes`. A false overflow is a `bin`."""

    def overlaps_any(detection: Detection, others: Sequence[Detection]) -> bool:
        return any(
            compute_iou(detection.box, other.box).item() >= MIN_SAME_OBJECT_IOU for other in others
        )

    corrected = [
        detection
        for detection in detections
        if not overlaps_any(detection, false_boxes)
        or (detection.label == BIN_LABEL and detection not in false_boxes)
    ]
    false_overflows = [box for box in false_boxes if box.label == OVERFLOW_LABEL]
    for detection in detections:
        is_false_overflow = detection.label == OVERFLOW_LABEL and overlaps_any(
            detection, false_overflows
        )
        if is_false_overflow and not overlaps_any(detection, corrected):
            corrected.append(detection.model_copy(update={"label": BIN_LABEL}))
    return corrected


def _get_path_stem(record: StoredEvent) -> str:
    return f"{DIRECTORY}/{quote(record.context.model or '', safe='')}/{record.event.id}"
