"""Stores the images of a sort job as inspections, so that a repeated run adds no record."""

import hashlib
import os
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Protocol

from sortline.core.access import ANONYMOUS, split_site
from sortline.core.errors import ErrorCode, SortlineError
from sortline.jobs.backends import LocalSortBackend
from sortline.jobs.sources import Source
from sortline.schemas.inspections import Inspection, InspectionOptions
from sortline.schemas.periods import MAX_YEAR, MIN_YEAR


class InspectionRecorder(Protocol):
    """Sorts images and stores them in `destination`, a location without credentials."""

    destination: str

    async def record_image(
        self, image: bytes, options: InspectionOptions, idempotency_key: str
    ) -> Inspection:
        """Return the new inspection, or the one that has `idempotency_key` and equal `options`."""


def compute_idempotency_key(image: bytes, source: Source, site: str | None) -> str:
    """Return a digest of the site, file name and content, which moving a directory preserves."""
    prefix = "\0".join([*split_site(site), source.path.name, ""])
    return "sort-" + hashlib.sha256(os.fsencode(prefix) + image).hexdigest()


def convert_to_utc(timestamp: str | None) -> str | None:
    """Return `timestamp` in UTC, or None if its year is invalid. EXIF times are in local time."""
    if timestamp and MIN_YEAR < (time := datetime.fromisoformat(timestamp)).year < MAX_YEAR:
        return time.astimezone(UTC).isoformat()
    return None


@asynccontextmanager
async def open_local_recorder(
    backend: LocalSortBackend, database_url: str | None, evidence_url: str | None
) -> AsyncGenerator[InspectionRecorder]:
    """Yield a recorder for the storage that `sortline serve` uses with the same two options.

    Raises:
        SortlineError: The storage is off, invalid or unavailable.
    """
    # Deferred, because importing SQLAlchemy would delay every other command.
    from sortline.inspections.locations import resolve_locations
    from sortline.inspections.provider import MAX_RESERVATION_AGE
    from sortline.inspections.service import InspectionService

    if not (locations := resolve_locations(database_url, evidence_url, feedback=None)):
        message = "--record needs --server URL, or --database URL on durable storage."
        raise SortlineError(ErrorCode.INSPECTIONS_OFF, message, 409)
    service = InspectionService(locations, backend.sorter.get_rule_set)

    class LocalRecorder(InspectionRecorder):
        destination = str(service.database.url)

        async def record_image(
            self, image: bytes, options: InspectionOptions, idempotency_key: str
        ) -> Inspection:
            result = await service.record_inspection(
                image, options, ANONYMOUS, backend.sort_image, idempotency_key
            )
            return result.inspection

    try:
        await service.evidence.sweep_files(MAX_RESERVATION_AGE)  # the files of a killed run
        yield LocalRecorder()
    finally:
        await service.close()
