"""Stores each camera's transitions in order, and retries them while the storage is down."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

from sortline.core import metrics
from sortline.core.errors import SortlineError
from sortline.events.spool import Spool
from sortline.schemas.transitions import EventClosing, EventOpening, Transition

log = logging.getLogger(__name__)

MAX_CONCURRENT_WRITES = 6  # fewer than the connection pool, which the dispatcher shares
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.25, 4
MAX_UNSPOOLED_BYTES = 128 * 2**20


@dataclass
class QueueEntry:
    """A pending transition. If the spool has it, `transition` lacks the evidence."""

    transition: Transition
    spool_name: str | None

    @property
    def evidence_size(self) -> int:
        transition = self.transition
        return 0 if isinstance(transition, EventClosing) else len(transition.evidence or b"")


class TransitionQueue:
    """A queue for each camera, so that one camera's backlog delays no other.

    Args:
        write_transition: As in `TransitionWriter`. It is retried until it succeeds.
    """

    def __init__(
        self,
        spool: Spool,
        write_transition: Callable[[Transition, datetime | None], Awaitable[None]],
    ) -> None:
        self._spool, self._write_transition = spool, write_transition
        self._queues: dict[str, deque[QueueEntry]] = {}
        self._spooling_counts = Counter[str]()
        self._tasks: set[asyncio.Task[None]] = set()
        self._write_slots = asyncio.Semaphore(MAX_CONCURRENT_WRITES)
        self._unspooled_bytes = 0
        self._replay: asyncio.Task[None] | None = None

    async def replay_spool(self) -> None:
        """Enqueue, once, the transitions that an earlier process left in the spool."""
        self._replay = self._replay or asyncio.create_task(self._enqueue_spooled())
        await asyncio.shield(self._replay)

    async def submit_transition(self, transition: Transition) -> None:
        """Enqueue `transition`, and return when it is in the spool. Cancelling does not drop it."""

        async def spool_transition() -> None:
            await self.replay_spool()
            name = await asyncio.to_thread(self._spool.write_transition, transition)
            self._enqueue_entry(QueueEntry(transition, name))
            self._spooling_counts[transition.camera] -= 1

        self._spooling_counts[transition.camera] += 1
        await asyncio.shield(self._start_task(spool_transition()))

    def has_pending(self, camera: str) -> bool:
        """Return whether `camera` has a transition that is not yet in the database."""
        return camera in self._queues or self._spooling_counts[camera] > 0

    async def wait_until_empty(self) -> None:
        """Wait until every submitted transition is in the database."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def close(self) -> None:
        """Stop writing. The pending transitions remain in the spool."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if pending_count := sum(map(len, self._queues.values())):
            log.warning("%d transitions are not in the database yet.", pending_count)
            metrics.PENDING_TRANSITIONS.dec(pending_count)
        self._queues.clear()

    async def _enqueue_spooled(self) -> None:
        def read_entries() -> list[QueueEntry]:
            return [
                QueueEntry(_drop_evidence(transition), name)
                for name in self._spool.list_names()
                if (transition := self._spool.read_transition(name))
            ]

        for entry in await asyncio.to_thread(read_entries):
            self._enqueue_entry(entry)

    def _enqueue_entry(self, entry: QueueEntry) -> None:
        camera = entry.transition.camera
        if entry.spool_name:
            entry.transition = _drop_evidence(entry.transition)
        elif self._unspooled_bytes + entry.evidence_size > MAX_UNSPOOLED_BYTES:
            log.error("Camera %s: dropped a frame, as the spool and the storage failed.", camera)
            entry.transition = _drop_evidence(entry.transition)
        self._unspooled_bytes += entry.evidence_size
        metrics.PENDING_TRANSITIONS.inc()
        if camera not in self._queues:
            self._queues[camera] = deque()
            self._start_task(self._drain_queue(camera))
        self._queues[camera].append(entry)

    def _start_task(self, coroutine: Awaitable[None]) -> asyncio.Task[None]:
        task = asyncio.ensure_future(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _drain_queue(self, camera: str) -> None:
        queue, retry_seconds = self._queues[camera], MIN_RETRY_SECONDS
        while queue:
            try:
                async with self._write_slots:
                    await self._write_first_entry(queue)
            except Exception as error:
                if not isinstance(error, SortlineError):  # a storage failure is already logged
                    log.exception("Camera %s: storing a transition failed.", camera)
                await asyncio.sleep(retry_seconds)
                retry_seconds = min(2 * retry_seconds, MAX_RETRY_SECONDS)
            else:
                self._unspooled_bytes -= queue.popleft().evidence_size
                metrics.PENDING_TRANSITIONS.dec()
                retry_seconds = MIN_RETRY_SECONDS
        del self._queues[camera]

    async def _write_first_entry(self, queue: deque[QueueEntry]) -> None:
        transition, name = queue[0].transition, queue[0].spool_name
        if name:  # the file is absent if another process that shares the spool has stored it
            transition = await asyncio.to_thread(self._spool.read_transition, name) or transition
        ended_at = _find_end(transition, queue)
        try:
            await self._write_transition(transition, ended_at)
        except SortlineError as error:
            if error.status >= 500:
                raise
            log.error("Camera %s: the evidence is invalid: %s", transition.camera, error)
            await self._write_transition(_drop_evidence(transition), ended_at)
        if name:
            await asyncio.to_thread(self._spool.delete_transition, name)


def _find_end(opening: Transition, queue: deque[QueueEntry]) -> datetime | None:
    """Return when the event of `opening` ended, if its closing is in `queue`."""
    if not isinstance(opening, EventOpening):
        return None
    closings = (entry.transition for entry in queue if isinstance(entry.transition, EventClosing))
    return next((item.ended_at for item in closings if item.rule_key == opening.rule_key), None)


def _drop_evidence(transition: Transition) -> Transition:
    """Return a copy that is small enough to queue in memory."""
    if isinstance(transition, EventClosing):
        return transition
    return transition.model_copy(update={"evidence": None})
