"""The server's log of sort results, which `sortline report` reads. It stores no images.

Object stores cannot append, and replicas share the location, so each flush writes a new file:
<date>/<time>-<random>.jsonl
"""

import asyncio
import logging
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

import orjson

from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.storage import ObjectStorage

log = logging.getLogger(__name__)

FLUSH_SECONDS = 10.0
WRITE_TIMEOUT_SECONDS = 30
MAX_BUFFER_BYTES = 64 * 2**20


class ResultLog:
    """Buffers records and writes them to the directory or fsspec `url` every `flush_seconds`."""

    def __init__(self, url: str, flush_seconds: float = FLUSH_SECONDS) -> None:
        self._storage, self._flush_seconds = ObjectStorage(url, "The results log"), flush_seconds
        # A dedicated thread, so that a blocked write cannot exhaust the request thread pool.
        self._executor = ThreadPoolExecutor(1, "results")
        self._buffer = bytearray()
        self._pending_batch: tuple[str, bytes] | None = None  # file name and content
        self._unwritten_count = self._dropped_count = self._logged_drop_count = 0
        self._is_failing = False
        metrics.RESULTS_UNWRITTEN.set_function(
            lambda: self._unwritten_count if self._is_failing else 0
        )

    def add(self, record: dict[str, Any]) -> None:
        """Buffer `record` with a timestamp. If the buffer is full, drop it and count the loss."""
        if len(self._buffer) >= MAX_BUFFER_BYTES:
            self._dropped_count += 1
            metrics.RESULTS_LOST.inc()
            return
        logged_at = datetime.now(UTC).isoformat(timespec="seconds")
        self._buffer += orjson.dumps({"logged_at": logged_at, **record}) + b"\n"
        self._unwritten_count += 1

    async def check_writable(self) -> None:
        """Raise `SortlineError` if a file cannot be written to the log's location."""
        await self._write_file(".writable", b"")

    def check_all_written(self) -> None:
        """Raise `SortlineError` if a record was dropped or is unwritten after `run` has ended."""
        if lost_count := self._dropped_count + self._unwritten_count:
            url = self._storage.url
            message = f"{lost_count} results were lost: they were not written to {url}."
            raise SortlineError(ErrorCode.RESULTS_UNAVAILABLE, message, 503)

    async def run(self) -> None:
        """Flush the buffer periodically, and a final time on cancellation."""
        await self.check_writable()
        flush_task = None
        try:
            while True:
                await asyncio.sleep(self._flush_seconds)
                await asyncio.shield(flush_task := asyncio.create_task(self._flush_buffer()))
        finally:
            if flush_task:
                await flush_task
            await self._flush_buffer()

    async def _flush_buffer(self) -> None:
        try:
            # A failed write may still have been stored, so the retry uses the same file name.
            await self._write_pending_batch()
            if self._buffer:
                name = f"{datetime.now(UTC):%Y-%m-%d/%H%M%S}-{uuid.uuid4().hex[:12]}.jsonl"
                self._pending_batch = name, bytes(self._buffer)
                self._buffer.clear()
                await self._write_pending_batch()
            self._is_failing = False
        except SortlineError as error:
            self._is_failing = True
            log.error("%d results are not yet written. %s", self._unwritten_count, error)
        if drop_count := self._dropped_count - self._logged_drop_count:
            log.error("%d results were dropped, because the buffer is full.", drop_count)
            self._logged_drop_count = self._dropped_count

    async def _write_pending_batch(self) -> None:
        if self._pending_batch:
            name, lines = self._pending_batch
            await self._write_file(name, lines)
            self._unwritten_count -= lines.count(b"\n")
            self._pending_batch = None

    async def _write_file(self, name: str, data: bytes) -> None:
        try:
            async with asyncio.timeout(WRITE_TIMEOUT_SECONDS):
                await asyncio.wrap_future(self._executor.submit(self._storage.write, name, data))
        except (SortlineError, TimeoutError) as error:
            is_timeout = isinstance(error, TimeoutError)
            reason = f"no response in {WRITE_TIMEOUT_SECONDS} s" if is_timeout else error.__cause__
            message = f"Results cannot be written to {self._storage.url}: {reason}"
            raise SortlineError(ErrorCode.RESULTS_UNAVAILABLE, message, 503) from error
