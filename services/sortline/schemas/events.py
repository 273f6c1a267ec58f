"""Camera events, and the requests that list or change them.

GET    /v1/events              EventQuery -> EventPage
GET    /v1/events/revision     EventRevision
GET    /v1/events/{id}         Event
GET    /v1/events/{id}/image   the evidence; takes `max_side`
PATCH  /v1/events/{id}         EventUpdate -> Event
DELETE /v1/events/{id}         DeletedEvent
"""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from sortline.schemas.inference import Detection, ImageSize
from sortline.schemas.inspections import STORABLE, Note, PageQuery

EventType = Literal[
    "overflow", "dumping", "contamination", "water_litter", "detection", "camera_offline"
]
EventState = Literal["open", "closed"]


class EventAction(BaseModel):
    """An operator's acknowledgement or false alarm."""

    created_at: datetime
    created_by: str | None = Field(description="The name of the key that sent it.")
    note: str | None


class Observation(BaseModel):
    """What a rule observed in the frame that opened an event."""

    type: EventType | str  # `str` admits the types of a later release
    camera: str
    site: str | None
    zone: str | None = None
    started_at: datetime = Field(description="When the rule began to hold.")
    opened_at: datetime = Field(description="The time of the frame that opened the event.")
    image: ImageSize | None = Field(None, description="The frame to which `boxes` refer.")
    boxes: list[Detection] = Field([], description="The objects that caused the event, in pixels.")
    count: int | None = Field(None, description="`water_litter`: the number of objects.")
    share: float | None = Field(None, description="`water_litter`: the covered share of the zone.")
    purity: float | None = Field(None, description="`contamination`: as in the audit.")
    reasons: list[str] = Field([], description="`contamination`: as in the audit.")
    reason: str | None = Field(None, description="`camera_offline`: as a camera's `reason`.")


class Event(Observation):
    """One incident at one camera."""

    id: str
    state: EventState
    ended_at: datetime | None = Field(description="When the rule ceased to hold.")
    image_url: str | None = Field(description="Null without a frame, and after retention.")
    acknowledged: bool = False
    false_alarm: bool = False
    acknowledgement: EventAction | None = Field(None, description="Set if `acknowledged`.")
    dismissal: EventAction | None = Field(None, description="Set if `false_alarm`.")

    def close_at(self, time: datetime) -> Self:
        """Return a copy that ended at `time`, or at `started_at` if that is later."""
        return self.model_copy(update={"state": "closed", "ended_at": max(time, self.started_at)})


class EventQuery(PageQuery):
    """The filters and the position of a page of events. The period applies to `started_at`."""

    type: EventType | None = None
    state: EventState | None = None
    camera: Annotated[str, Field(max_length=200), STORABLE] | None = None
    acknowledged: bool | None = None
    false_alarm: bool | None = None


class EventPage(BaseModel):
    """Events in descending order of `started_at`."""

    events: list[Event]
    next_cursor: str | None = Field(description="The next page's `cursor`; null on the last page.")


class EventRevision(BaseModel):
    """A value to poll, which is cheaper than a page."""

    revision: int = Field(
        description="Increases when an event that the key can read opens, changes or is deleted."
    )


class EventUpdate(BaseModel):
    """An operator's decision. `false` undoes an earlier `true`."""

    model_config = ConfigDict(extra="forbid")

    acknowledged: bool | None = None
    false_alarm: bool | None = Field(
        None,
        description="Excludes the event from the ranking, saves its frame for training, and "
        "suppresses the same static object on this camera.",
    )
    note: Note | None = Field(None, description="Stored with each flag that is set to true.")

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if self.acknowledged is None and self.false_alarm is None:
            raise ValueError("expected acknowledged or false_alarm")
        return self


class DeletedEvent(BaseModel):
    """An event that was deleted."""

    id: str
    image_deleted: bool = Field(description="If false, the server retries until it succeeds.")
