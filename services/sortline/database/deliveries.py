"""Lists, retries and prunes the deliveries in the outbox."""

from datetime import UTC, datetime, timedelta
from typing import get_args

from sqlalchemy import ColumnElement, delete, select, true, update
from sqlalchemy.ext.asyncio import AsyncConnection

from sortline.core.access import Principal
from sortline.database.conditions import build_camera_condition
from sortline.database.cursors import PagePosition
from sortline.database.dialects import read_clock
from sortline.database.engine import Database
from sortline.database.models import DeliveryRow, ReceiverRow
from sortline.database.partitions import select_keys
from sortline.schemas.periods import Period
from sortline.schemas.webhooks import Delivery, DeliveryQuery, DeliveryState

# A delivery stays pending for this long only if no watcher runs.
MAX_AGES = {"delivered": timedelta(7), "failed": timedelta(30), "pending": timedelta(30)}
PRUNING_BATCH_SIZE = 1000
RETRY_BATCH_SIZE = 100
DOCUMENT_COLUMNS = [getattr(DeliveryRow, name) for name in Delivery.model_fields]


class DeliveryRepository:
    """The API's queries on the outbox. An inaccessible delivery is treated as absent."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def list_deliveries(
        self, query: DeliveryQuery, principal: Principal, after: PagePosition | None
    ) -> list[Delivery]:
        """Return up to `query.limit + 1` deliveries that follow `after`, newest first."""
        statement = (
            select_keys(DeliveryRow.created_at, DeliveryRow.id, Period(), after)
            .with_only_columns(*DOCUMENT_COLUMNS)
            .where(*_build_conditions(principal, query.receiver))
            .limit(query.limit + 1)
        )
        deliveries: list[Delivery] = []
        async with self._database.begin_read() as connection:
            for state in [query.state] if query.state else get_args(DeliveryState):
                rows = await connection.execute(statement.where(DeliveryRow.state == state))
                deliveries += (Delivery(**row) for row in rows.mappings())
        # A delivery whose state changed between two queries occurs twice.
        deliveries = list({delivery.id: delivery for delivery in deliveries}.values())
        deliveries.sort(key=lambda delivery: (delivery.created_at, delivery.id), reverse=True)
        return deliveries[: query.limit + 1]

    async def get_delivery(self, delivery_id: str, principal: Principal) -> Delivery | None:
        """Return the delivery with `delivery_id`, or None."""
        query = select(*DOCUMENT_COLUMNS).filter_by(id=delivery_id)
        async with self._database.begin_read() as connection:
            rows = await connection.execute(query.where(*_build_conditions(principal)))
        return next((Delivery(**row) for row in rows.mappings()), None)

    async def retry_delivery(self, delivery: Delivery) -> int:
        """Return the result of `_requeue_subject`, or 0 if the receiver is not registered."""
        async with self._database.begin_write() as connection:
            if not await connection.scalar(select(ReceiverRow.id).filter_by(id=delivery.receiver)):
                return 0
            subject = delivery.receiver, delivery.subject_id
            return await _requeue_subject(connection, *subject, delivery.id)

    async def retry_failed(self, principal: Principal, receiver: str | None) -> int:
        """Requeue every failed delivery to a registered receiver, and return the number."""
        query = (
            select(DeliveryRow.receiver, DeliveryRow.subject_id)
            .filter_by(state="failed")
            .where(DeliveryRow.receiver.in_(select(ReceiverRow.id)))
            .where(*_build_conditions(principal, receiver))
            .limit(RETRY_BATCH_SIZE)
        )
        count = 0
        while True:
            async with self._database.begin_write() as connection:
                if not (subjects := sorted(set(await connection.execute(query)))):
                    return count
                for subject in subjects:
                    count += await _requeue_subject(connection, *subject)

    async def prune_deliveries(self) -> int:
        """Delete a batch of the deliveries that exceed `MAX_AGES`, and return their number."""
        sequences: list[int] = []
        async with self._database.begin_read() as connection:
            for state, max_age in MAX_AGES.items():
                query = select(DeliveryRow.sequence).filter_by(state=state)
                query = query.where(DeliveryRow.created_at < datetime.now(UTC) - max_age)
                sequences += await connection.scalars(query.limit(PRUNING_BATCH_SIZE))
        if sequences:
            async with self._database.begin_write() as connection:
                is_expired = DeliveryRow.sequence.in_(sequences)
                await connection.execute(delete(DeliveryRow).where(is_expired))
        return len(sequences)


async def _requeue_subject(
    connection: AsyncConnection, receiver: str, subject_id: str, delivery_id: str | None = None
) -> int:
    """Requeue a subject's deliveries from `delivery_id` or the first failed one; return the count.

    The later ones are repeated, so that the receiver's last message has the final state.
    """
    names = "id", "state", "lease_id", "next_attempt_at"
    query = select(*(getattr(DeliveryRow, name) for name in names))
    query = query.filter_by(receiver=receiver, subject_id=subject_id).order_by(DeliveryRow.sequence)
    rows = (await connection.execute(query.with_for_update())).all()
    indexes = (i for i, row in enumerate(rows) if row.state == "failed" or row.id == delivery_id)
    rows = rows[next(indexes, len(rows)) :]
    lease_ends = [row.next_attempt_at for row in rows if row.lease_id]
    start_time = max([await read_clock(connection), *lease_ends])
    await connection.execute(
        update(DeliveryRow)
        .where(DeliveryRow.id.in_(row.id for row in rows))
        .values(state="pending", next_attempt_at=start_time, lease_id=None)
        .values(first_attempt_at=None, last_attempt_at=None)
    )
    return len(rows)


def _build_conditions(
    principal: Principal, receiver: str | None = None
) -> tuple[ColumnElement[bool], ...]:
    is_selected = DeliveryRow.receiver == receiver if receiver else true()
    return build_camera_condition(principal, DeliveryRow), is_selected
