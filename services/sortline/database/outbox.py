"""The outbox of webhooks: enqueues messages, and leases them to the watchers that send them.

A delivery is due only if no earlier one with the same receiver and subject is pending. A lease
postpones `next_attempt_at`, so the delivery of a watcher that died becomes due again by itself.
"""

import random
import uuid
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Row, Select, delete, exists, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from sortline.database.conditions import build_retirement_condition
from sortline.database.dialects import build_upsert, read_clock
from sortline.database.engine import Database
from sortline.database.models import DeliveryRow, ReceiverRow
from sortline.schemas.events import Event
from sortline.schemas.inspections import Inspection
from sortline.schemas.webhooks import DeliveryState, MessageType

RETRY_PERIOD = timedelta(days=1)
MIN_RETRY_DELAY, MAX_RETRY_DELAY = timedelta(seconds=1), timedelta(hours=1)
MIN_EXPEDITED_DELAY = timedelta(seconds=10)
REMOVED_RECEIVER_ERROR = "The receiver was removed from the cameras file."


class LeasedDelivery(NamedTuple):
    """A delivery that only the holder of `lease_id` may attempt."""

    id: str
    lease_id: str
    body: str
    created_at: datetime
    first_attempt_at: datetime


async def enqueue_message(
    connection: AsyncConnection,
    message_type: MessageType,
    subject: Event | Inspection,
    timestamp: datetime,
) -> None:
    """Add a delivery for each receiver, in the transaction that holds the lock on `subject`."""
    if not (receivers := list(await connection.scalars(select(ReceiverRow.id)))):
        return
    now, data = await read_clock(connection), subject.model_dump(mode="json")
    message = {"type": message_type, "timestamp": timestamp.astimezone(UTC), "data": data}
    columns = {
        "type": message_type,
        "subject_id": subject.id,
        "site": subject.site,
        "state": "pending",
        "created_at": now,
        "next_attempt_at": now,
        "attempt_count": 0,
        "body": orjson.dumps(message, option=orjson.OPT_UTC_Z).decode(),
    }
    rows = [columns | {"id": uuid.uuid7().hex, "receiver": receiver} for receiver in receivers]
    await connection.execute(insert(DeliveryRow), rows)


def schedule_retry(first_attempt_at: datetime, now: datetime) -> datetime | None:
    """Return the time of the next attempt, or None after `RETRY_PERIOD`. Delays about double."""
    if (elapsed := now - first_attempt_at) >= RETRY_PERIOD:
        return None
    return now + min(max(elapsed, MIN_RETRY_DELAY), MAX_RETRY_DELAY) * random.uniform(0.8, 1)


class Outbox:
    """The operations of a watcher on the outbox."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def register_receivers(
        self, receivers: Collection[str], origin: str, max_age: timedelta | None
    ) -> None:
        """Enqueue later messages for `receivers`, and fail the deliveries of retired ones.

        `origin` and `max_age` are those of `build_retirement_condition`.
        """
        async with self._database.begin_write() as connection:
            now = await read_clock(connection)
            columns = {"origin": origin, "reported_at": now}
            for receiver in sorted(receivers):
                statement = build_upsert(connection, ReceiverRow).values(id=receiver, **columns)
                await connection.execute(
                    statement.on_conflict_do_update(index_elements=["id"], set_=columns)
                )
            is_retired = build_retirement_condition(ReceiverRow, receivers, origin, now, max_age)
            await connection.execute(delete(ReceiverRow).where(is_retired))
            await connection.execute(
                update(DeliveryRow)
                .filter_by(state="pending")
                .where(DeliveryRow.receiver.not_in(select(ReceiverRow.id)))
                .values(state="failed", last_error=REMOVED_RECEIVER_ERROR)
                .values(next_attempt_at=None, lease_id=None)
            )

    async def lease_deliveries(
        self, receiver: str, max_count: int, duration: timedelta
    ) -> list[LeasedDelivery]:
        """Lease up to `max_count` of the due deliveries to `receiver`, for `duration`."""
        async with self._database.begin_read() as connection:  # an idle poll takes no write lock
            due_query = _select_due(receiver, await read_clock(connection))
            if await connection.scalar(due_query.limit(1)) is None:
                return []
        async with self._database.begin_write() as connection:
            now = await read_clock(connection)
            due_query = _select_due(receiver, now).limit(max_count)
            sequences = await connection.scalars(due_query.with_for_update(skip_locked=True))
            rows = await connection.execute(
                update(DeliveryRow)
                .where(DeliveryRow.sequence.in_(list(sequences)))
                .values(
                    lease_id=uuid.uuid4().hex,
                    attempt_count=DeliveryRow.attempt_count + 1,
                    first_attempt_at=func.coalesce(DeliveryRow.first_attempt_at, now),
                    last_attempt_at=now,
                    next_attempt_at=now + duration,
                )
                .returning(*(getattr(DeliveryRow, name) for name in LeasedDelivery._fields))
            )
            return [LeasedDelivery(*row) for row in rows]

    async def record_attempt(self, delivery: LeasedDelivery, error: str | None) -> DeliveryState:
        """Store the result of an attempt, unless its lease was lost, and return the new state."""
        async with self._database.begin_write() as connection:
            state: DeliveryState = "delivered"
            retry_at = None
            if error:
                retry_at = schedule_retry(delivery.first_attempt_at, await read_clock(connection))
                state = "pending" if retry_at else "failed"
            await connection.execute(
                update(DeliveryRow)
                .filter_by(id=delivery.id, lease_id=delivery.lease_id)
                .values(state=state, last_error=error, next_attempt_at=retry_at, lease_id=None)
            )
        return state

    async def expedite_deliveries(self, receiver: str) -> None:
        """Shorten the backoff of the pending deliveries to a receiver that has recovered."""
        async with self._database.begin_write() as connection:
            now = await read_clock(connection)
            await connection.execute(
                update(DeliveryRow)
                .filter_by(state="pending", receiver=receiver, lease_id=None)
                .where(DeliveryRow.next_attempt_at > now)
                .where(DeliveryRow.last_attempt_at < now - MIN_EXPEDITED_DELAY)
                .values(next_attempt_at=now)
            )

    async def count_undelivered(self) -> Sequence[Row[str, str, int, datetime]]:
        """Return each receiver, state, number of deliveries, and earliest `created_at`."""
        group = DeliveryRow.receiver, DeliveryRow.state
        query = select(*group, func.count(), func.min(DeliveryRow.created_at)).group_by(*group)
        query = query.where(DeliveryRow.state.in_(["pending", "failed"]))
        async with self._database.begin_read() as connection:
            return (await connection.execute(query)).all()


def _select_due(receiver: str, now: datetime) -> Select[Any]:
    earlier = DeliveryRow.__table__.alias("earlier").c
    is_blocked = exists().where(
        earlier.subject_id == DeliveryRow.subject_id,
        earlier.receiver == DeliveryRow.receiver,
        earlier.state == "pending",
        earlier.sequence < DeliveryRow.sequence,
    )
    return (
        select(DeliveryRow.sequence)
        .filter_by(state="pending", receiver=receiver)
        .where(DeliveryRow.next_attempt_at <= now, ~is_blocked)
        .order_by(DeliveryRow.next_attempt_at)
    )
