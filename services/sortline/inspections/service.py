"""The operations on inspections, with their authorization, independent of the transport."""

import asyncio
import logging
import re
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sortline.core import metrics
from sortline.core.access import Principal, Scope
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.request_context import get_request_context
from sortline.database.cameras import CameraRepository
from sortline.database.cursors import ID_PATTERN, parse_cursor, split_page
from sortline.database.deliveries import DeliveryRepository
from sortline.database.engine import Database
from sortline.database.inspections import InspectionRepository, StoredInspection
from sortline.inspections.corrections import ReviewCorrectionStore
from sortline.inspections.evidence import EvidenceStore
from sortline.inspections.idempotency import hash_idempotency_key, hash_request
from sortline.inspections.locations import StorageLocations
from sortline.inspections.records import build_inspection
from sortline.inspections.review import apply_review
from sortline.schemas.inspections import (
    DeletedInspection,
    Inspection,
    InspectionOptions,
    InspectionPage,
    InspectionQuery,
    ReviewRequest,
)
from sortline.schemas.periods import parse_time
from sortline.schemas.sorting import SortResult
from sortline.sorting.review import get_min_purity
from sortline.sorting.rule_set import RuleSet

log = logging.getLogger(__name__)


class RecordingResult(NamedTuple):
    inspection: Inspection
    is_new: bool  # false if an earlier request with the same idempotency key created it


class InspectionService:
    """Records, reads, reviews and deletes inspections. Every failure is a SortlineError.

    Args:
        locations: Where records, evidence and training corrections are stored.
        get_rule_set: Returns the catalogue and city rules that reviews use.
    """

    def __init__(
        self, locations: StorageLocations, get_rule_set: Callable[[], Awaitable[RuleSet]]
    ) -> None:
        self.locations = locations
        self.database = Database(locations.database_url)
        self.repository = InspectionRepository(self.database)
        self._cameras = CameraRepository(self.database)
        self.evidence = EvidenceStore(locations.evidence_url, self.database)
        self._get_rule_set = get_rule_set
        feedback_url = locations.feedback_url
        self._corrections = ReviewCorrectionStore(feedback_url) if feedback_url else None
        self._correction_executor = ThreadPoolExecutor(1, "corrections")

    async def record_inspection(
        self,
        image: bytes,
        options: InspectionOptions,
        principal: Principal,
        sort_image: Callable[[bytes, InspectionOptions], Awaitable[SortResult]],
        idempotency_key: str | None = None,
    ) -> RecordingResult:
        """Sort `image` with `sort_image`, and return once the record and its image are durable."""
        principal.require_scope(Scope.RECORD)
        if options.review and options.review.verdict:
            principal.require_scope(Scope.REVIEW)
        principal.require_site(options.site)
        key_digest = request_digest = None
        if idempotency_key is not None:
            key_digest = hash_idempotency_key(idempotency_key, principal)
            request_digest = await asyncio.to_thread(hash_request, image, options)
            if earlier := await self.repository.get_by_idempotency_digest(key_digest, principal):
                return _replay_request(earlier, request_digest)

        async with self.evidence.stage_image(image) as staged_image:
            result = await sort_image(image, options)
            record = _create_record(result, options, principal, await self._get_rule_set())
            record = replace(record, idempotency_digest=key_digest, request_digest=request_digest)

            async def insert_record(image_path: str) -> bool:
                nonlocal record
                record = replace(record, image_path=image_path)
                return await self.repository.insert_inspection(record)

            is_new = await staged_image.commit(insert_record)
        if not is_new:  # a concurrent request with the same key committed first
            earlier = await self.repository.get_by_idempotency_digest(key_digest or "", principal)
            return _replay_request(earlier, request_digest)
        metrics.INSPECTIONS.labels(record.inspection.verdict or "none").inc()
        await self._publish_review(record)
        return RecordingResult(record.inspection, is_new=True)

    async def list_inspections(
        self, query: InspectionQuery, principal: Principal
    ) -> InspectionPage:
        """Return one page of the inspections that match `query`."""
        principal.require_scope(Scope.READ)
        after = parse_cursor(query.cursor) if query.cursor else None
        inspections = await self.repository.list_inspections(query, principal, after)
        page, next_cursor = split_page(inspections, query.limit, attrgetter("taken_at", "id"))
        return InspectionPage(inspections=page, next_cursor=next_cursor)

    async def list_sites(self, principal: Principal) -> list[str]:
        """Return the site paths of the inspections, events and cameras that `principal` reads."""
        principal.require_scope(Scope.READ)
        camera_sites = await self._cameras.list_sites(principal)
        return sorted({*await self.repository.list_sites(principal), *camera_sites})

    async def get_inspection(self, inspection_id: str, principal: Principal) -> Inspection:
        """Return one inspection, or raise 404."""
        return (await self._get_record(inspection_id, principal)).inspection

    async def read_image(self, inspection_id: str, principal: Principal) -> tuple[bytes, str]:
        """Return the evidence of an inspection and its media type, or raise 404."""

        async def get_image_path() -> str:
            if path := (await self._get_record(inspection_id, principal)).image_path:
                return path
            message = "This inspection's image was deleted after the retention period."
            raise SortlineError(ErrorCode.IMAGE_EXPIRED, message, 404)

        return await self.evidence.read_record_image(get_image_path)

    async def review_inspection(
        self, inspection_id: str, request: ReviewRequest, principal: Principal
    ) -> Inspection:
        """Apply a review after any concurrent ones, and return the inspection."""
        principal.require_scope(Scope.REVIEW)
        rule_set = await self._get_rule_set()

        def add_review(record: StoredInspection) -> StoredInspection:
            inspection = apply_review(record.inspection, request, principal.name, rule_set)
            return replace(record, inspection=inspection)

        inspection_id = _validate_id(inspection_id)
        record = await self.repository.update_inspection(inspection_id, principal, add_review)
        if not record:
            raise _create_not_found_error(inspection_id)
        await self._publish_review(record)
        return record.inspection

    async def delete_inspection(
        self, inspection_id: str, principal: Principal
    ) -> DeletedInspection:
        """Delete an inspection, its image, and the training corrections from its reviews."""
        principal.require_scope(Scope.ADMIN)
        inspection_id = _validate_id(inspection_id)
        record = await self.repository.get_inspection(inspection_id, principal)
        # First, so that a retry after a failure still finds the record.
        if record and self._corrections and record.inspection.reviews:
            await self.update_corrections(self._corrections.delete_reviews, record.inspection)
        if not (record := await self.repository.delete_inspection(inspection_id, principal)):
            raise _create_not_found_error(inspection_id)
        is_deleted = not record.image_path or await self.evidence.delete_image(record.image_path)
        return DeletedInspection(id=inspection_id, image_deleted=is_deleted)

    async def expire_images(self, retention: timedelta) -> None:
        """Schedule the evidence and frames that are older than `retention` for deletion."""
        cutoff = datetime.now(UTC) - retention
        await self.evidence.expire_images(cutoff)
        await self._cameras.expire_frames(cutoff)

    async def prune_deliveries(self) -> None:
        """Delete the old deliveries of webhooks."""
        while await DeliveryRepository(self.database).prune_deliveries():
            await asyncio.sleep(0.1)  # lets other processes acquire SQLite's write lock

    async def update_corrections[*Arguments](
        self, operation: Callable[[*Arguments], None], *arguments: *Arguments
    ) -> None:
        """Run `operation` on the thread for the corrections storage. Raises 503 if it fails."""
        loop = asyncio.get_running_loop()
        try:
            await asyncio.shield(
                loop.run_in_executor(self._correction_executor, operation, *arguments)
            )
        except SortlineError as error:
            metrics.STORAGE_FAILURES.labels("corrections").inc()
            log.error("The training corrections were not updated: %s", error)
            message = "The storage for corrections is unavailable. The server's log has the cause."
            raise SortlineError(ErrorCode.FEEDBACK_UNAVAILABLE, message, 503) from None

    async def close(self) -> None:
        """Release the threads and connections."""
        self._correction_executor.shutdown(wait=False)
        await self.evidence.close()
        await self.database.close()

    async def _get_record(self, inspection_id: str, principal: Principal) -> StoredInspection:
        principal.require_scope(Scope.READ)
        if record := await self.repository.get_inspection(_validate_id(inspection_id), principal):
            return record
        raise _create_not_found_error(inspection_id)

    async def _publish_review(self, record: StoredInspection) -> None:
        """Count the latest review, which is committed, and copy its edits to the corrections."""
        if not (review := record.inspection.review):
            return
        metrics.REVIEWS.labels(review.verdict or "none").inc()
        if not (self._corrections and review.items and record.image_path):
            return
        with suppress(SortlineError):  # it is logged, and the edits remain in the record
            if evidence := await self.evidence.read_image(record.image_path):
                store_review = self._corrections.store_review
                await self.update_corrections(store_review, record.inspection, review, evidence)


def _create_record(
    result: SortResult, options: InspectionOptions, principal: Principal, rule_set: RuleSet
) -> StoredInspection:
    zone = ZoneInfo(options.timezone)
    inspection = build_inspection(
        result,
        inspection_id=uuid.uuid7().hex,
        request_id=get_request_context().id,
        site=options.site,
        taken_at=parse_time(options.taken_at, zone) if options.taken_at else None,
        created_by=principal.name,
        metadata=options.metadata,
        min_purity=get_min_purity(options.min_purity, result, rule_set),
    )
    if options.review:
        inspection = apply_review(
            inspection, options.review, principal.name, rule_set, match_boxes=True
        )
    return StoredInspection(inspection, image_path=None)


def _replay_request(record: StoredInspection | None, request_digest: str | None) -> RecordingResult:
    if not record or record.request_digest != request_digest:
        message = "This Idempotency-Key was used with another image or other parameters."
        raise SortlineError(ErrorCode.IDEMPOTENCY_CONFLICT, message, 409)
    return RecordingResult(record.inspection, is_new=False)


def _validate_id(inspection_id: str) -> str:
    if not re.fullmatch(ID_PATTERN, inspection_id):
        raise _create_not_found_error(inspection_id)
    return inspection_id


def _create_not_found_error(inspection_id: str) -> SortlineError:
    message = f"There is no inspection {inspection_id[:100]!r}."
    return SortlineError(ErrorCode.UNKNOWN_INSPECTION, message, 404)
