"""A server's `InspectionService`, which is loaded only if it is used, and its maintenance."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError, redact_passwords
from sortline.database.urls import DatabaseUrl
from sortline.inspections.locations import StorageLocations
from sortline.sorting.rule_set import RuleSet

if TYPE_CHECKING:
    from sortline.inspections.service import InspectionService

log = logging.getLogger(__name__)

STARTUP_TIMEOUT_SECONDS = 3
MAINTENANCE_INTERVAL_SECONDS = 15
# A request that takes longer still succeeds, but writes its image a second time.
MAX_RESERVATION_AGE = timedelta(seconds=60)


class InspectionProvider:
    """Creates the service on first use, because importing SQLAlchemy and Alembic is slow.

    Args:
        locations: None if inspections are off.
        get_rule_set: As for `InspectionService`.
        retention: The age at which images are deleted, or None to keep them.
    """

    def __init__(
        self,
        locations: StorageLocations | None,
        get_rule_set: Callable[[], Awaitable[RuleSet]],
        retention: timedelta | None = None,
    ) -> None:
        self.is_enabled = locations is not None
        self._locations, self._get_rule_set, self._retention = locations, get_rule_set, retention
        self._service: InspectionService | None = None
        # Each series starts at 0, because Prometheus' increase() ignores a series' first value.
        for verdict in "pass", "fail", "review", "none":
            metrics.INSPECTIONS.labels(verdict)
            metrics.REVIEWS.labels(verdict)
        for action in "acknowledged", "false_alarm":
            metrics.EVENT_REVIEWS.labels(action)
        for storage in "database", "evidence", "corrections":
            metrics.STORAGE_FAILURES.labels(storage)

    def get_service(self) -> InspectionService:
        """Return the service, or raise 409 if inspections are off."""
        if not self._locations:
            raise SortlineError(
                ErrorCode.INSPECTIONS_OFF,
                "This server has no durable storage for inspections. Start it with "
                "--database URL and --evidence DIRECTORY_OR_URL.",
                409,
            )
        if not self._service:
            from sortline.inspections.service import InspectionService

            self._service = InspectionService(self._locations, self._get_rule_set)
        return self._service

    async def start(self, open_database: bool) -> None:
        """Log the locations and, with `open_database`, migrate. A failure is only logged."""
        if not self._locations:
            log.info("Inspections: off without --database")
            return
        database_url, evidence_url, _ = self._locations
        locations = DatabaseUrl(database_url), redact_passwords(evidence_url)
        log.info("Inspections: stored in %s, with evidence in %s", *locations)
        if open_database:
            database = self.get_service().database
            with suppress(SortlineError, TimeoutError):
                await asyncio.wait_for(database.migrate_schema(), STARTUP_TIMEOUT_SECONDS)

    async def run_maintenance(self) -> None:
        """Apply the retention period, and delete orphaned images and old webhooks, forever."""
        # The first sweep deletes what a crash left at once, but no write that began since.
        start_time = datetime.now(UTC)
        while True:
            if service := self._service:
                with suppress(SortlineError):  # it is logged, and the next iteration retries
                    await service.prune_deliveries()
                    if self._retention:
                        await service.expire_images(self._retention)
                    uptime = datetime.now(UTC) - start_time
                    await service.evidence.sweep_files(min(uptime, MAX_RESERVATION_AGE))
            await asyncio.sleep(MAINTENANCE_INTERVAL_SECONDS)

    async def close(self) -> None:
        """Close the service, if it was created."""
        if self._service:
            await self._service.close()
