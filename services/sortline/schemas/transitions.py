"""What a watcher stores about an event, and what it reads back."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict

from sortline.core.box_types import PixelBox
from sortline.schemas.events import Event, Observation
from sortline.schemas.inference import Detection
from sortline.schemas.sorting import SortResult

# In the labelme file of a false alarm, the labels that the detector reported wrongly.
FALSE_LABELS_KEY = "falseAlarmLabels"


class BinaryModel(BaseModel):
    """A model whose bytes are base64 in JSON."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class EventContext(BinaryModel):
    """The part of a stored event that the API omits.

    Attributes:
        rule_state: What the rule needs to continue or to suppress the event.
        model: The detector that found `detections`. Without it, a false alarm is not saved.
        region: The part of the frame that `model` processed, or None for all of it.
        detections: Everything that `model` found there. They label a false alarm's frame.
    """

    rule_state: bytes = b""
    model: str | None = None
    region: PixelBox | None = None
    detections: list[Detection] = []


class EventOpening(BinaryModel):
    """Opens an event, unless the rule `rule_key` of its camera already has one for that time.

    Attributes:
        id: 32 hexadecimal digits, as from `uuid.uuid7().hex`.
        evidence: The masked frame, as a JPEG file.
    """

    id: str
    rule_key: str
    observation: Observation
    context: EventContext = EventContext()
    evidence: bytes | None = None

    @property
    def camera(self) -> str:
        return self.observation.camera


class EventClosing(BaseModel):
    """Closes the open event of a rule, if it started no later than `ended_at`."""

    camera: str
    rule_key: str
    ended_at: datetime


class LoadRecording(BinaryModel):
    """Records a load that a camera audited as an inspection. `id` is as for `EventOpening`."""

    id: str
    camera: str
    site: str | None
    taken_at: datetime
    result: SortResult
    min_purity: float
    evidence: bytes | None


type Transition = EventOpening | EventClosing | LoadRecording


class RuleEvent(BaseModel):
    """A stored event, with what its rule needs."""

    rule_key: str
    event: Event
    context: EventContext


class CameraHistory(BaseModel):
    """The stored events that affect how a camera's next frames are judged."""

    open_events: list[RuleEvent]
    false_alarms: list[RuleEvent]  # newest first; an open one is in both lists
