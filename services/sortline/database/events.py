"""Reads and writes events. Each transition and its webhooks are one transaction."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, Select, delete, exc, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from sortline.core import metrics
from sortline.core.access import Principal
from sortline.database.conditions import build_camera_condition
from sortline.database.cursors import PagePosition
from sortline.database.dialects import build_upsert
from sortline.database.engine import Database
from sortline.database.event_queries import build_event_page_query, build_false_alarm_query
from sortline.database.models import (
    EVENT_OUTCOMES,
    CameraRow,
    EventOutcome,
    EventRow,
    EventSourceRow,
)
from sortline.database.outbox import enqueue_message
from sortline.database.pending_evidence import claim_path, release_paths
from sortline.schemas.events import Event, EventQuery
from sortline.schemas.transitions import (
    CameraHistory,
    EventClosing,
    EventContext,
    EventOpening,
    RuleEvent,
)

MAX_FALSE_ALARMS_PER_CAMERA = 50
IS_OPEN = EventRow.ended_at.is_(None)


class StoredEvent(NamedTuple):
    """An event, and the columns that its response omits."""

    event: Event
    context: EventContext
    image_path: str | None


class EventRepository:
    """The queries on the `events` table. An inaccessible event is treated as absent."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def open_event(
        self, opening: EventOpening, image_path: str | None = None, ended_at: datetime | None = None
    ) -> bool:
        """Store an event and claim its image. Return False if it duplicates another.

        Args:
            ended_at: If given, the event is stored as closed, which a later open event of the
                same rule does not prevent.

        Raises:
            ReservationLostError: `image_path` is not reserved. Nothing is stored.
        """
        event = Event(
            **dict(opening.observation),
            id=opening.id,
            state="open",
            ended_at=None,
            image_url=_format_image_url(opening.id, image_path),
        )
        final_event = event.close_at(ended_at) if ended_at else event
        try:
            async with self._database.begin_write() as connection:
                source_id = await _lock_source(connection, event)
                if await _has_overlapping_event(connection, opening.rule_key, final_event):
                    return False
                columns = _get_mutable_columns(final_event) | {
                    "id": event.id,
                    "source_id": source_id,
                    "camera": event.camera,
                    "rule_key": opening.rule_key,
                    "site": event.site,
                    "created_at": datetime.now(UTC),
                    "started_at": event.started_at,
                    "image_path": image_path,
                    "context": opening.context.model_dump(mode="json"),
                }
                await connection.execute(insert(EventRow), columns)
                if image_path:
                    await claim_path(connection, image_path)
                await enqueue_message(connection, "event.opened", event, event.opened_at)
                if ended_at:
                    await enqueue_message(connection, "event.closed", final_event, ended_at)
        except exc.IntegrityError:  # the ID is in use, or the rule has an open event
            return False
        for transition in ["opened", "closed"] if ended_at else ["opened"]:
            metrics.EVENTS.labels(event.type, transition).inc()
        return True

    async def close_event(self, closing: EventClosing) -> bool:
        """Close the open event that `closing` describes. Return False if there is none."""
        return await self._close_events(
            closing.ended_at,
            EventRow.camera == closing.camera,
            EventRow.rule_key == closing.rule_key,
            EventRow.started_at <= closing.ended_at,
        )

    async def close_removed_rules(self, camera: str, rule_keys: Collection[str]) -> bool:
        """Close the open events of `camera` with none of `rule_keys`. Return whether any were."""
        conditions = EventRow.camera == camera, EventRow.rule_key.not_in(rule_keys)
        return await self._close_events(datetime.now(UTC), *conditions)

    async def close_removed_cameras(self) -> bool:
        """Close the open events of the cameras that no watcher has registered."""
        is_removed = EventRow.camera.not_in(select(CameraRow.id))
        return await self._close_events(datetime.now(UTC), is_removed)

    async def load_history(self, camera: str) -> CameraHistory:
        """Return the open events and the newest false alarms of `camera`."""
        async with self._database.begin_read() as connection:
            queries = {
                "open_events": select(EventRow).where(IS_OPEN, EventRow.camera == camera),
                "false_alarms": build_false_alarm_query(
                    camera, MAX_FALSE_ALARMS_PER_CAMERA, connection.dialect.name
                ),
            }
            history = {
                name: list(map(_parse_rule_event, await connection.execute(query)))
                for name, query in queries.items()
            }
        return CameraHistory(**history)

    async def get_camera_revisions(self) -> dict[str, int]:
        """Return, for each camera that has events, a number that each change increases."""
        query = select(EventSourceRow.camera, func.sum(EventSourceRow.revision))
        async with self._database.begin_read() as connection:
            rows = await connection.execute(query.group_by(EventSourceRow.camera))
        return {camera: int(revision) for camera, revision in rows}

    async def get_revision(self, principal: Principal) -> int:
        """Return a number that each change to an accessible event increases."""
        query = select(func.sum(EventSourceRow.revision))
        query = query.where(build_camera_condition(principal, EventSourceRow))
        async with self._database.begin_read() as connection:
            return int(await connection.scalar(query) or 0)

    async def list_events(
        self, query: EventQuery, principal: Principal, after: PagePosition | None = None
    ) -> list[Event]:
        """Return up to `query.limit + 1` events that follow `after`, newest first."""
        async with self._database.begin_read() as connection:
            statement = build_event_page_query(query, principal, after, connection.dialect.name)
            rows = await connection.execute(statement)
        return list(map(_parse_event, rows))

    async def get_event(self, event_id: str, principal: Principal) -> StoredEvent | None:
        """Return the event with `event_id`, or None."""
        async with self._database.begin_read() as connection:
            row = (await connection.execute(_select_event(event_id, principal))).first()
        return _parse_row(row) if row else None

    async def update_event(
        self, event_id: str, principal: Principal, transform: Callable[[Event], Event]
    ) -> StoredEvent | None:
        """Replace an event with `transform(event)` under a row lock, and return the result."""
        query = _select_event(event_id, principal).with_for_update()
        async with self._database.begin_write() as connection:
            if not (row := (await connection.execute(query)).first()):
                return None
            record = _parse_row(row)
            await _replace_event(connection, event := transform(record.event))
            if event.ended_at and not record.event.ended_at:
                await enqueue_message(connection, "event.closed", event, event.ended_at)
        return record._replace(event=event)

    async def delete_event(self, event_id: str, principal: Principal) -> StoredEvent | None:
        """Delete an event, schedule its image for deletion, and return it.

        If it is open, receivers are told that it closed.
        """
        statement = delete(EventRow).filter_by(id=event_id).returning(EventRow)
        statement = statement.where(build_camera_condition(principal, EventRow))
        async with self._database.begin_write() as connection:
            if not (row := (await connection.execute(statement)).first()):
                return None
            record, now = _parse_row(row), datetime.now(UTC)
            await _lock_source(connection, record.event)
            await release_paths(connection, [row.image_path] if row.image_path else [])
            if record.event.state == "open":
                closed_event = record.event.close_at(now).model_copy(update={"image_url": None})
                await enqueue_message(connection, "event.closed", closed_event, now)
        return record

    async def _close_events(self, ended_at: datetime, *conditions: ColumnElement[bool]) -> bool:
        query = select(EventRow).where(IS_OPEN, *conditions).with_for_update()
        async with self._database.begin_write() as connection:
            rows = await connection.execute(query.order_by(EventRow.camera, EventRow.rule_key))
            events = [_parse_event(row).close_at(ended_at) for row in rows]
            for event in events:
                await _replace_event(connection, event)
                await enqueue_message(connection, "event.closed", event, ended_at)
        for event in events:
            metrics.EVENTS.labels(event.type, "closed").inc()
        return bool(events)


async def _lock_source(connection: AsyncConnection, event: Event) -> int:
    """Increase the revision of the source of `event`, which locks it, and return its ID."""
    key = {"camera": event.camera, "site": event.site or "", "type": event.type}
    statement = build_upsert(connection, EventSourceRow).values(**key, revision=1)
    statement = statement.on_conflict_do_update(
        index_elements=list(key), set_={"revision": EventSourceRow.revision + 1}
    )
    return (await connection.execute(statement.returning(EventSourceRow.id))).scalar_one()


async def _has_overlapping_event(connection: AsyncConnection, rule_key: str, event: Event) -> bool:
    """Return whether another watcher, or a replay, has stored the incident of `event`."""
    last_time = event.ended_at or max(event.opened_at, datetime.now(UTC))
    query = select(EventRow.id).filter_by(camera=event.camera, rule_key=rule_key)
    query = query.where(EventRow.started_at <= last_time)
    # Two index ranges. With OR, SQLite would read every event of the rule.
    overlapping_ids = query.where(IS_OPEN).union_all(
        query.where(EventRow.ended_at > event.started_at)
    )
    return await connection.scalar(overlapping_ids) is not None


async def _replace_event(connection: AsyncConnection, event: Event) -> None:
    await _lock_source(connection, event)
    await connection.execute(update(EventRow).filter_by(id=event.id), _get_mutable_columns(event))


def _get_mutable_columns(event: Event) -> dict[str, Any]:
    outcome = EventOutcome(event.state, event.acknowledged, event.false_alarm)
    duration = event.ended_at - event.started_at if event.ended_at else None
    return {
        "outcome": EVENT_OUTCOMES.index(outcome),
        "ended_at": event.ended_at,
        "open_seconds": None if duration is None else round(duration.total_seconds()),
        "document": event.model_dump(mode="json", exclude={"image_url"}),
    }


def _select_event(event_id: str, principal: Principal) -> Select[Any]:
    query = select(EventRow).filter_by(id=event_id)
    return query.where(build_camera_condition(principal, EventRow))


def _format_image_url(event_id: str, image_path: str | None) -> str | None:
    return image_path and f"/v1/events/{event_id}/image"


def _parse_event(row: Row[*tuple[Any, ...]]) -> Event:
    image_url = _format_image_url(row.document["id"], row.image_path)
    return Event.model_validate(row.document | {"image_url": image_url})


def _parse_row(row: Row[Any]) -> StoredEvent:
    return StoredEvent(_parse_event(row), EventContext(**row.context), row.image_path)


def _parse_rule_event(row: Row[Any]) -> RuleEvent:
    return RuleEvent(rule_key=row.rule_key, event=_parse_event(row), context=row.context)
