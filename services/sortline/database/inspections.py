"""Reads and writes inspections, within what a principal may access."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, Select, delete, exc, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from sortline.core.access import Principal
from sortline.database.conditions import build_access_condition
from sortline.database.cursors import PagePosition
from sortline.database.engine import Database
from sortline.database.models import DeliveryRow, InspectionRow
from sortline.database.outbox import enqueue_message
from sortline.database.page_query import build_page_query, build_sites_query
from sortline.database.pending_evidence import claim_path, release_paths
from sortline.schemas.inspections import Inspection, InspectionQuery


@dataclass(frozen=True)
class StoredInspection:
    """An inspection, and the columns that its response omits."""

    inspection: Inspection
    image_path: str | None
    idempotency_digest: str | None = None
    request_digest: str | None = None

    def to_columns(self) -> dict[str, Any]:
        """Return the value of each column of `InspectionRow`."""
        inspection, audit = self.inspection, self.inspection.audit
        has_hazard = any(item.category == "hazardous" for item in inspection.items)
        copied_names = "id", "site", "taken_at", "created_at", "created_by", "verdict"
        return {name: getattr(inspection, name) for name in copied_names} | {
            "hazardous": has_hazard and not (audit and audit.bin == "hazardous"),
            "bin": audit and audit.bin,
            "purity": audit and audit.purity,
            "min_purity": inspection.min_purity,
            "review_count": len(inspection.reviews),
            "image_path": self.image_path,
            "idempotency_digest": self.idempotency_digest,
            "request_digest": self.request_digest,
            "document": inspection.model_dump(mode="json", exclude={"image_url"}),
        }


def parse_inspection(document: dict[str, Any], image_path: str | None) -> Inspection:
    """Return the inspection in the columns `document` and `image_path` of a row."""
    image_url = image_path and f"/v1/inspections/{document['id']}/image"
    return Inspection.model_validate(document | {"image_url": image_url})


class InspectionRepository:
    """The queries on the `inspections` table. An inaccessible record is treated as absent."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def insert_inspection(self, record: StoredInspection) -> bool:
        """Store `record` and claim its image. Return False if its idempotency key is in use.

        Raises:
            ReservationLostError: The image's path is not reserved. Nothing is stored.
        """
        try:
            async with self._database.begin_write() as connection:
                await connection.execute(insert(InspectionRow), record.to_columns())
                if record.image_path:
                    await claim_path(connection, record.image_path)
                await _enqueue_failure(connection, record.inspection)
        except exc.IntegrityError:
            return False
        return True

    async def get_inspection(
        self, inspection_id: str, principal: Principal
    ) -> StoredInspection | None:
        """Return the record with `inspection_id`, or None."""
        return await self._fetch_record(_select_accessible(principal).filter_by(id=inspection_id))

    async def get_by_idempotency_digest(
        self, digest: str, principal: Principal
    ) -> StoredInspection | None:
        """Return the record that was created with the idempotency key of `digest`, or None."""
        query = _select_accessible(principal).filter_by(idempotency_digest=digest)
        return await self._fetch_record(query)

    async def list_inspections(
        self, query: InspectionQuery, principal: Principal, after: PagePosition | None = None
    ) -> list[Inspection]:
        """Return up to `query.limit + 1` inspections that follow `after`, newest first."""
        async with self._database.begin_read() as connection:
            statement = build_page_query(query, principal, after, connection.dialect.name)
            rows = await connection.execute(statement)
        return [parse_inspection(*row) for row in rows]

    async def list_sites(self, principal: Principal) -> list[str]:
        """Return the sorted, distinct sites of the accessible records."""
        async with self._database.begin_read() as connection:
            return sorted(await connection.scalars(build_sites_query(principal)))

    async def update_inspection(
        self,
        inspection_id: str,
        principal: Principal,
        transform: Callable[[StoredInspection], StoredInspection],
    ) -> StoredInspection | None:
        """Replace a record with `transform(record)` under a row lock, and return the result."""
        query = _select_accessible(principal).filter_by(id=inspection_id).with_for_update()
        async with self._database.begin_write() as connection:
            if not (row := (await connection.execute(query)).first()):
                return None
            record = transform(_parse_row(row))
            statement = update(InspectionRow).filter_by(id=inspection_id)
            await connection.execute(statement, record.to_columns())
            if row.verdict != "fail":
                await _enqueue_failure(connection, record.inspection)
        return record

    async def delete_inspection(
        self, inspection_id: str, principal: Principal
    ) -> StoredInspection | None:
        """Delete a record and its webhooks, schedule its image for deletion, and return it."""
        statement = delete(InspectionRow).filter_by(id=inspection_id)
        statement = statement.where(build_access_condition(principal, InspectionRow))
        async with self._database.begin_write() as connection:
            if not (row := (await connection.execute(statement.returning(InspectionRow))).first()):
                return None
            await release_paths(connection, [row.image_path] if row.image_path else [])
            await connection.execute(delete(DeliveryRow).filter_by(subject_id=inspection_id))
        return _parse_row(row)

    async def _fetch_record(self, query: Select[Any]) -> StoredInspection | None:
        async with self._database.begin_read() as connection:
            row = (await connection.execute(query)).first()
        return _parse_row(row) if row else None


async def _enqueue_failure(connection: AsyncConnection, inspection: Inspection) -> None:
    if inspection.verdict == "fail":
        timestamp = (inspection.review or inspection).created_at
        await enqueue_message(connection, "inspection.failed", inspection, timestamp)


def _select_accessible(principal: Principal) -> Select[Any]:
    return select(InspectionRow).where(build_access_condition(principal, InspectionRow))


def _parse_row(row: Row[Any]) -> StoredInspection:
    inspection = parse_inspection(row.document, row.image_path)
    return StoredInspection(inspection, row.image_path, row.idempotency_digest, row.request_digest)
