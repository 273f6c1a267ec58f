"""The deliveries of webhooks. No document contains a receiver's URL or secret.

GET  /v1/webhooks/deliveries              DeliveryQuery -> DeliveryPage
POST /v1/webhooks/deliveries/{id}/retry   RetriedDeliveries
POST /v1/webhooks/deliveries/retry        every failed one; takes `receiver` -> RetriedDeliveries
"""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from sortline.schemas.inspections import MAX_PAGE_SIZE, STORABLE

MessageType = Literal["event.opened", "event.closed", "inspection.failed"]
DeliveryState = Literal["pending", "delivered", "failed"]


class Delivery(BaseModel):
    """One message to one receiver."""

    id: str = Field(description="The `webhook-id` header of every attempt.")
    receiver: str = Field(description="The webhook's `name`, or its host and a hash of its URL.")
    type: MessageType | str
    subject_id: str = Field(description="The ID of the event or the inspection.")
    site: str | None
    state: DeliveryState = Field(description="`failed` after a day of unsuccessful attempts.")
    created_at: datetime
    attempt_count: int
    last_attempt_at: datetime | None
    next_attempt_at: datetime | None = Field(description="Null unless `pending`.")
    last_error: str | None = Field(description="Such as `HTTP 500` or `ConnectError`.")


class ReceiverQuery(BaseModel):
    """Selects the deliveries to one receiver, or to all."""

    model_config = ConfigDict(extra="forbid")

    receiver: Annotated[str, Field(max_length=300), STORABLE] | None = None


class DeliveryQuery(ReceiverQuery):
    """The filters and the position of a page of deliveries."""

    state: DeliveryState | None = None
    limit: int = Field(50, ge=1, le=MAX_PAGE_SIZE, description="The size of the page.")
    cursor: str | None = Field(None, description="The previous page's `next_cursor`.")


class DeliveryPage(BaseModel):
    """Deliveries in descending order of `created_at`."""

    deliveries: list[Delivery]
    next_cursor: str | None = Field(description="The next page's `cursor`; null on the last page.")


class RetriedDeliveries(BaseModel):
    """The result of a retry."""

    count: int = Field(
        description="The deliveries that are pending again. To preserve their order, these "
        "include the other failed and the later messages about the same event."
    )
