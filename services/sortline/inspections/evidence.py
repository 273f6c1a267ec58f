"""The images of records. `database.pending_evidence` keeps them consistent with the database."""

import asyncio
import logging
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError, redact_passwords
from sortline.core.storage import ObjectStorage
from sortline.database.engine import Database
from sortline.database.pending_evidence import PendingEvidenceRepository, ReservationLostError
from sortline.inspections.evidence_image import get_media_type, prepare_evidence

log = logging.getLogger(__name__)

THREAD_COUNT = 8
SWEEP_BATCH_SIZE = 200
RETENTION_BATCH_SIZE = 500
IDENTITY_FILE_NAME = ".sortline-id"
MAX_COMMIT_ATTEMPTS = 3
# A write may complete after the sweep's deletion, so the sweep repeats it for this long.
MAX_WRITE_DURATION = timedelta(hours=1)


class EvidenceStore:
    """Private image files in the directory or fsspec location `url`.

    Methods raise SortlineError with status 503, or 507 for a full disk, if the storage fails.
    """

    def __init__(self, url: str, database: Database) -> None:
        self.url = redact_passwords(url)
        self._storage = ObjectStorage(url, "The evidence storage", private=True)
        self._journal = PendingEvidenceRepository(database)
        # A separate pool, so that blocked storage does not exhaust the threads of inference.
        self._executor = ThreadPoolExecutor(THREAD_COUNT, "evidence")
        self._cleanup_tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def stage_image(self, image: bytes) -> AsyncGenerator[StagedImage]:
        """Write `image` in the background. It is deleted after the block, unless committed."""
        staged_image = StagedImage(self, image)
        try:
            yield staged_image
        finally:
            # A task, so that the request's cancellation neither skips nor waits for the deletion.
            task = asyncio.create_task(staged_image.discard_unclaimed())
            self._cleanup_tasks.add(task)
            task.add_done_callback(self._cleanup_tasks.discard)
            if not ((current_task := asyncio.current_task()) and current_task.cancelling()):
                await asyncio.shield(task)

    async def read_image(self, path: str) -> bytes | None:
        """Return the file at `path`, or None if it does not exist."""
        return await self._run_operation(self._storage.read, path)

    async def read_record_image(self, get_path: Callable[[], Awaitable[str]]) -> tuple[bytes, str]:
        """Return the image of a record and its media type. `get_path` reads the record."""
        for _ in range(2):  # the record is read again if its file was deleted in between
            if evidence := await self.read_image(path := await get_path()):
                return evidence, get_media_type(evidence)
        message = f"The evidence storage lacks {path}, which a record references."
        raise report_evidence_failure(SortlineError(ErrorCode.STORE_UNAVAILABLE, message))

    async def read_identity(self, create: bool) -> str | None:
        """Return the random ID of the storage. Unless `create` is set, it may have none."""
        if create:
            new_identity = uuid.uuid4().hex.encode()
            await self._run_operation(self._storage.create, IDENTITY_FILE_NAME, new_identity)
        identity = await self._run_operation(self._storage.read, IDENTITY_FILE_NAME)
        if identity == b"":  # another process is creating it, or crashed while doing so
            message = f"{self.url}/{IDENTITY_FILE_NAME} is empty. If that persists, delete it."
            raise report_evidence_failure(SortlineError(ErrorCode.STORE_UNAVAILABLE, message))
        return None if identity is None else identity.decode(errors="replace")

    async def write_image(self, image: bytes, paths: list[str]) -> str:
        """Reserve a new path, append it to `paths`, and return it when the evidence is durable."""
        evidence = await self._run_operation(prepare_evidence, image)
        extension = get_media_type(evidence).removeprefix("image/")
        path = f"{datetime.now(UTC):%Y-%m-%d}/{uuid.uuid4().hex}.{extension}"
        await self._journal.reserve_path(path)
        paths.append(path)
        await self._run_operation(self._create_file, path, evidence)
        return path

    async def delete_image(self, path: str) -> bool:
        """Delete a file unless a record references it, and return whether that succeeded.

        After a failure, the sweep deletes it.
        """
        with suppress(SortlineError):
            if await self._journal.abandon_path(path):
                await self._run_operation(self._delete_files, [path])
                await self._journal.remove_paths([path])
            return True
        return False

    async def expire_images(self, before: datetime) -> None:
        """Schedule the images that were stored before `before` for the next sweep."""
        while await self._journal.expire_images(before, RETENTION_BATCH_SIZE):
            await asyncio.sleep(0.1)  # lets other processes acquire SQLite's write lock

    async def sweep_files(self, max_reservation_age: timedelta) -> None:
        """Delete the abandoned files, and those that are unclaimed after `max_reservation_age`."""
        now, paths = datetime.now(UTC), [""]
        await self._journal.abandon_reservations(now - max_reservation_age)
        while paths := await self._journal.list_abandoned_paths(paths[-1], SWEEP_BATCH_SIZE):
            await self._run_operation(self._delete_files, paths)
            await self._journal.remove_paths(paths, before=now - MAX_WRITE_DURATION)

    async def close(self) -> None:
        """Wait briefly for pending deletions. The next sweep completes any others."""
        if self._cleanup_tasks:
            await asyncio.wait(self._cleanup_tasks, timeout=2)
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _create_file(self, path: str, data: bytes) -> None:
        if not self._storage.has_free_space(len(data)):
            message = "The disk for evidence is full. Free some space, or set --retention-days."
            raise SortlineError(ErrorCode.STORAGE_FULL, message, 507)
        # Unlike `write`, `create` uses no temporary file, which a crash would leave behind.
        self._storage.create(path, data)

    def _delete_files(self, paths: list[str]) -> None:
        if not self._storage.exists():  # on an unmounted volume, every deletion would succeed
            message = f"The evidence storage {self._storage.url} does not exist."
            raise SortlineError(ErrorCode.STORE_UNAVAILABLE, message, 503)
        for path in paths:
            self._storage.delete(path)

    async def _run_operation[*Arguments, Result](
        self, operation: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._executor, operation, *arguments)
        except SortlineError as error:
            if error.code not in (ErrorCode.STORE_UNAVAILABLE, ErrorCode.STORAGE_FULL):
                raise
            raise report_evidence_failure(error) from None


class StagedImage:
    """An image that is being written, and that no record references yet."""

    def __init__(self, store: EvidenceStore, image: bytes) -> None:
        self._store, self._image = store, image
        self._unclaimed_paths: list[str] = []
        self._write_task = self._start_write()

    async def commit(self, insert_record: Callable[[str], Awaitable[bool]]) -> bool:
        """Wait until the file is durable, and return the result of `insert_record(path)`.

        Args:
            insert_record: Calls `claim_path` in its transaction, and returns whether it committed.
        """
        for attempt in range(MAX_COMMIT_ATTEMPTS):
            if attempt:
                self._write_task = self._start_write()
            path = await asyncio.shield(self._write_task)
            with suppress(ReservationLostError):
                if is_inserted := await insert_record(path):
                    self._unclaimed_paths.remove(path)
                return is_inserted
        message = "The image's reservation expired before its record was stored. Try again."
        raise SortlineError(ErrorCode.EVIDENCE_UNAVAILABLE, message, 503)

    async def discard_unclaimed(self) -> None:
        """Delete each file that was not committed. The journal decides, if that is unknown."""
        await asyncio.gather(self._write_task, return_exceptions=True)
        for path in self._unclaimed_paths:
            await self._store.delete_image(path)

    def _start_write(self) -> asyncio.Task[str]:
        return asyncio.create_task(self._store.write_image(self._image, self._unclaimed_paths))


def report_evidence_failure(cause: SortlineError) -> SortlineError:
    """Log and count `cause`, and return an error that does not reveal the storage's location."""
    metrics.STORAGE_FAILURES.labels("evidence").inc()
    log.error("%s", cause)
    if cause.code == ErrorCode.STORAGE_FULL:
        return cause
    message = "The storage for evidence is unavailable. The server's log has the cause."
    return SortlineError(ErrorCode.EVIDENCE_UNAVAILABLE, message, 503)
