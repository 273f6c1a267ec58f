"""The operations on events, with their authorization, independent of the transport."""

import re
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from sortline.core import metrics
from sortline.core.access import ANONYMOUS, Principal, Scope
from sortline.core.errors import ErrorCode, SortlineError
from sortline.database.cursors import ID_PATTERN, parse_cursor, split_page
from sortline.database.events import EventRepository, StoredEvent
from sortline.events.false_alarms import FalseAlarmStore
from sortline.inspections.service import InspectionService
from sortline.schemas.events import (
    DeletedEvent,
    Event,
    EventAction,
    EventPage,
    EventQuery,
    EventUpdate,
)

ACTION_FIELDS = {"acknowledged": "acknowledgement", "false_alarm": "dismissal"}


class EventService:
    """Reads, updates and deletes events, in the storage of `inspections`.

    Every failure is a SortlineError.
    """

    def __init__(self, inspections: InspectionService) -> None:
        self._repository, self._evidence = (
            EventRepository(inspections.database),
            inspections.evidence,
        )
        self._update_corrections = inspections.update_corrections
        feedback_url = inspections.locations.feedback_url
        self._false_alarms = FalseAlarmStore(feedback_url) if feedback_url else None

    async def list_events(self, query: EventQuery, principal: Principal) -> EventPage:
        """Return one page of the events that match `query`."""
        principal.require_scope(Scope.READ)
        after = parse_cursor(query.cursor) if query.cursor else None
        events = await self._repository.list_events(query, principal, after)
        page, next_cursor = split_page(events, query.limit, attrgetter("started_at", "id"))
        return EventPage(events=page, next_cursor=next_cursor)

    async def get_revision(self, principal: Principal) -> int:
        """Return a number that each change to an accessible event increases."""
        principal.require_scope(Scope.READ)
        return await self._repository.get_revision(principal)

    async def get_event(self, event_id: str, principal: Principal) -> Event:
        """Return one event, or raise 404."""
        principal.require_scope(Scope.READ)
        return (await self._get_record(event_id, principal)).event

    async def read_image(self, event_id: str, principal: Principal) -> tuple[bytes, str]:
        """Return the evidence of an event and its media type, or raise 404."""
        principal.require_scope(Scope.READ)

        async def get_image_path() -> str:
            record = await self._get_record(event_id, principal)
            if record.image_path:
                return record.image_path
            if not record.event.image:
                raise SortlineError(ErrorCode.NO_FRAME, "This event has no frame.", 404)
            message = "This event's image was deleted after the retention period."
            raise SortlineError(ErrorCode.IMAGE_EXPIRED, message, 404)

        return await self._evidence.read_record_image(get_image_path)

    async def update_event(self, event_id: str, update: EventUpdate, principal: Principal) -> Event:
        """Apply `update` and return the event. Repeating it completes a partly failed one."""
        principal.require_scope(Scope.REVIEW)
        previous_event = (await self._get_record(event_id, principal)).event
        record = await self._repository.update_event(
            event_id, principal, lambda event: apply_update(event, update, principal.name)
        )
        if not record:
            raise _create_not_found_error(event_id)
        for flag in ACTION_FIELDS:
            if getattr(update, flag) and not getattr(previous_event, flag):
                metrics.EVENT_REVIEWS.labels(flag).inc()
        if update.false_alarm is not None:
            await self._synchronize_training_frame(record)
        return record.event

    async def delete_event(self, event_id: str, principal: Principal) -> DeletedEvent:
        """Delete an event, its image, and the frame that a false alarm saved for training."""
        principal.require_scope(Scope.ADMIN)
        record = await self._get_record(event_id, principal)
        # First, so that a retry after a failure still finds the event.
        if self._false_alarms and record.context.model:
            await self._update_corrections(self._false_alarms.delete_frame, record)
        if not (deleted_record := await self._repository.delete_event(event_id, principal)):
            raise _create_not_found_error(event_id)
        image_path = deleted_record.image_path
        is_deleted = not image_path or await self._evidence.delete_image(image_path)
        return DeletedEvent(id=event_id, image_deleted=is_deleted)

    async def _get_record(self, event_id: str, principal: Principal) -> StoredEvent:
        is_valid = re.fullmatch(ID_PATTERN, event_id)
        if is_valid and (record := await self._repository.get_event(event_id, principal)):
            return record
        raise _create_not_found_error(event_id)

    async def _synchronize_training_frame(self, record: StoredEvent) -> None:
        """Save or delete the frame, and repeat that if another request has changed the event."""
        if not ((store := self._false_alarms) and record.context.model):
            return
        is_false_alarm, applied_state = record.event.false_alarm, None
        while is_false_alarm != applied_state:
            if is_false_alarm:
                await self._store_training_frame(store, record)
            else:
                await self._update_corrections(store.delete_frame, record)
            latest = await self._repository.get_event(record.event.id, ANONYMOUS)
            applied_state, is_false_alarm = (
                is_false_alarm,
                bool(latest and latest.event.false_alarm),
            )

    async def _store_training_frame(self, store: FalseAlarmStore, record: StoredEvent) -> None:
        if not (
            record.image_path and (image := await self._evidence.read_image(record.image_path))
        ):
            return
        # The detector also finds the objects of the camera's earlier false alarms.
        history = await self._repository.load_history(record.event.camera)
        events = [record.event, *(false_alarm.event for false_alarm in history.false_alarms)]
        false_boxes = [
            box for event in events if event.image == record.event.image for box in event.boxes
        ]
        await self._update_corrections(store.store_frame, record, image, false_boxes)


def apply_update(event: Event, update: EventUpdate, key_name: str | None) -> Event:
    """Return `event` with the flags of `update`. A flag that is already set keeps its author."""
    now = datetime.now(UTC)
    action = EventAction(created_at=now, created_by=key_name, note=update.note)
    changes: dict[str, Any] = {}
    for flag, action_field in ACTION_FIELDS.items():
        if (is_set := getattr(update, flag)) not in (None, getattr(event, flag)):
            changes |= {flag: is_set, action_field: action if is_set else None}
    event = event.model_copy(update=changes)
    # A camera that is still offline would open another event, since nothing can be suppressed.
    is_closing = event.false_alarm and event.state == "open" and event.type != "camera_offline"
    return event.close_at(now) if is_closing else event


def _create_not_found_error(event_id: str) -> SortlineError:
    return SortlineError(ErrorCode.UNKNOWN_EVENT, f"There is no event {event_id[:100]!r}.", 404)
