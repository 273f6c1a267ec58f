"""The journal of evidence files that no record references, which prevents orphans.

A writer reserves a path before it writes the file, and claims the path in its record's own
transaction. A sweep marks a path as abandoned before it deletes the file. Both modify the same
row, so a file is either claimed or deleted, whatever the timing and however many processes run.
"""

from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from sortline.database.engine import Database
from sortline.database.models import EventRow, InspectionRow, PendingEvidenceRow

# The `created_at` of a path that has no writer.
EPOCH = datetime.fromtimestamp(0, UTC)


class ReservationLostError(Exception):
    """A sweep abandoned the path, so the file must be written again under a new one."""


async def claim_path(connection: AsyncConnection, path: str) -> None:
    """Remove the reservation of `path` in a record's transaction. Raises ReservationLostError."""
    statement = delete(PendingEvidenceRow).filter_by(path=path, is_abandoned=False)
    if not (await connection.execute(statement)).rowcount:
        raise ReservationLostError(path)


async def release_paths(connection: AsyncConnection, paths: Collection[str]) -> None:
    """Schedule `paths` for deletion, in the transaction that removes their references."""
    if paths:
        rows = [{"path": path, "created_at": EPOCH, "is_abandoned": True} for path in paths]
        await connection.execute(insert(PendingEvidenceRow), rows)


class PendingEvidenceRepository:
    """The journal's operations that have a transaction of their own."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def reserve_path(self, path: str) -> None:
        """Record that a file is about to be written at `path`."""
        row = {"path": path, "created_at": datetime.now(UTC), "is_abandoned": False}
        async with self._database.begin_write() as connection:
            await connection.execute(insert(PendingEvidenceRow), row)

    async def abandon_path(self, path: str) -> bool:
        """Abandon a path whose writer has finished. Return False if it has no reservation."""
        statement = update(PendingEvidenceRow).filter_by(path=path).values(is_abandoned=True)
        async with self._database.begin_write() as connection:
            return bool((await connection.execute(statement)).rowcount)

    async def abandon_reservations(self, before: datetime) -> None:
        """Abandon every path that was reserved before `before`."""
        statement = update(PendingEvidenceRow).filter_by(is_abandoned=False)
        statement = statement.where(PendingEvidenceRow.created_at < before)
        async with self._database.begin_write() as connection:
            await connection.execute(statement.values(is_abandoned=True))

    async def expire_images(self, before: datetime, limit: int) -> int:
        """Schedule up to `limit` images of each table, stored before `before`, for deletion.

        Returns their number. The records remain.
        """
        paths: list[str] = []
        async with self._database.begin_write() as connection:
            for table in InspectionRow, EventRow:
                rows = await connection.execute(
                    select(table.id, table.image_path)
                    .where(table.image_path.is_not(None), table.created_at < before)
                    .order_by(table.created_at)
                    .limit(limit)
                    .with_for_update(skip_locked=True)
                )
                paths_by_id = {row.id: row.image_path for row in rows}
                statement = update(table).where(table.id.in_(paths_by_id))
                await connection.execute(statement.values(image_path=None))
                paths += paths_by_id.values()
            await release_paths(connection, paths)
        return len(paths)

    async def list_abandoned_paths(self, after_path: str, limit: int) -> list[str]:
        """Return up to `limit` abandoned paths that follow `after_path`, in order."""
        path = PendingEvidenceRow.path
        query = select(path).filter_by(is_abandoned=True).where(path > after_path)
        async with self._database.begin_read() as connection:
            return list(await connection.scalars(query.order_by(path).limit(limit)))

    async def remove_paths(self, paths: Collection[str], before: datetime | None = None) -> None:
        """Remove the rows of deleted files; with `before`, only those reserved before it."""
        statement = delete(PendingEvidenceRow).where(PendingEvidenceRow.path.in_(paths))
        if before:
            statement = statement.where(PendingEvidenceRow.created_at < before)
        async with self._database.begin_write() as connection:
            await connection.execute(statement)
