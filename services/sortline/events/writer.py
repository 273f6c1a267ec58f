"""Stores one transition, with its evidence. Repeating a write has no effect."""

from collections.abc import Awaitable, Callable
from datetime import datetime

from sortline.core import metrics
from sortline.database.engine import Database
from sortline.database.events import EventRepository
from sortline.database.inspections import InspectionRepository, StoredInspection
from sortline.inspections.evidence import EvidenceStore
from sortline.inspections.records import build_inspection
from sortline.schemas.transitions import EventClosing, EventOpening, LoadRecording, Transition


class TransitionWriter:
    """Writes to `database` and `evidence`. A failure of either raises SortlineError."""

    def __init__(self, database: Database, evidence: EvidenceStore) -> None:
        self._events, self._inspections = EventRepository(database), InspectionRepository(database)
        self._evidence = evidence

    async def write_transition(self, transition: Transition, ended_at: datetime | None) -> None:
        """Store `transition`. For an opening, `ended_at` is the event's end, if that is known."""
        match transition:
            case EventClosing():
                await self._events.close_event(transition)
            case EventOpening() as opening:
                await self._insert_with_evidence(
                    opening.evidence, lambda path: self._events.open_event(opening, path, ended_at)
                )
            case LoadRecording():
                await self._record_load(transition)

    async def _record_load(self, load: LoadRecording) -> None:
        inspection = build_inspection(
            load.result,
            inspection_id=load.id,
            request_id=load.id,
            site=load.site,
            taken_at=load.taken_at,
            created_by=None,
            metadata={"camera": load.camera},
            min_purity=load.min_purity,
        )
        if await self._insert_with_evidence(
            load.evidence,
            lambda path: self._inspections.insert_inspection(StoredInspection(inspection, path)),
        ):
            metrics.INSPECTIONS.labels(inspection.verdict or "none").inc()

    async def _insert_with_evidence(
        self, image: bytes | None, insert_record: Callable[[str | None], Awaitable[bool]]
    ) -> bool:
        if image is None:
            return await insert_record(None)
        async with self._evidence.stage_image(image) as staged_image:
            return await staged_image.commit(insert_record)
