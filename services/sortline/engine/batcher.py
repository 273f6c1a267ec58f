"""Dynamic batching with no delay timer, and round-robin scheduling between requests."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from sortline.core.errors import create_overloaded_error
from sortline.core.metrics import ModelMetrics
from sortline.core.request_context import get_request_context
from sortline.engine.session import Outputs, Session, Tensor

MAX_QUEUED_SAMPLES = 1024
# At lower concurrency, a long queue indicates a slow machine or large requests, not high load.
MIN_OVERLOAD_CONCURRENCY = 16


class _BatchItem(NamedTuple):
    samples: Tensor
    future: asyncio.Future[Outputs]
    enqueued_at: float


class Batcher:
    """The queue of one `session`.

    Rejects requests whose estimated queue time exceeds `max_queue_seconds`. While few requests are
    queued, one may wait until its deadline instead.
    """

    def __init__(self, session: Session, max_queue_seconds: float, metrics: ModelMetrics) -> None:
        self._session, self._max_queue_seconds, self._metrics = session, max_queue_seconds, metrics
        self._request_counts: Counter[int] = Counter()  # admitted requests, by their sample count
        self._request_queues: deque[deque[_BatchItem]] = deque()
        self._batch_count = self._unbatched_count = 0  # submitted to the executor, not finished
        self._seconds_per_sample = session.seconds_per_sample

    @contextmanager
    def admit(self, sample_count: int) -> Generator[None]:
        """Reserve queue capacity for `sample_count` samples, before they are decoded.

        Raises:
            SortlineError: `overloaded`, if the queue time or queue size would exceed its limit.
        """
        requests = self._request_counts.items()
        # With round-robin scheduling, a request waits for at most `sample_count` of each other's.
        preceding_count = sum(min(size, sample_count) * count for size, count in requests)
        queued_count = sum(size * count for size, count in requests)
        queue_seconds = preceding_count * self._seconds_per_sample
        is_too_slow = queue_seconds > self._max_queue_seconds and (
            self._request_counts.total() >= MIN_OVERLOAD_CONCURRENCY
            or queue_seconds > get_request_context().remaining_seconds
        )
        if is_too_slow or (queued_count and queued_count + sample_count > MAX_QUEUED_SAMPLES):
            raise create_overloaded_error()
        self._request_counts[sample_count] += 1
        self._metrics.queue_depth.inc(sample_count)
        try:
            yield
        finally:
            self._metrics.queue_depth.dec(sample_count)
            self._request_counts[sample_count] -= 1
            if not self._request_counts[sample_count]:
                del self._request_counts[sample_count]

    async def run(self, inputs: Sequence[Tensor]) -> list[Outputs]:
        """Return the outputs for each of `inputs`, a batch of at most `max_batch_size` samples."""
        loop = asyncio.get_running_loop()
        items = [_BatchItem(batch, loop.create_future(), time.perf_counter()) for batch in inputs]
        self._request_queues.append(deque(items))
        # Deferred, so that the requests of one event loop iteration share a batch.
        loop.call_soon(self._dispatch_batches)
        try:
            return await asyncio.gather(*(item.future for item in items))
        finally:
            for item in items:
                item.future.cancel()

    async def run_unbatched[T](self, function: Callable[[Callable[[Tensor], Outputs]], T]) -> T:
        """Call `function` on a session thread, passing a callable that runs the graph directly."""
        enqueued_at = time.perf_counter()

        def run_function() -> T:
            self._metrics.queue.observe(time.perf_counter() - enqueued_at)
            return function(self._run_session)

        self._unbatched_count += 1
        try:
            return await asyncio.wrap_future(self._session.executor.submit(run_function))
        finally:
            self._unbatched_count -= 1

    def run_inline[T](self, function: Callable[[Callable[[Tensor], Outputs]], T]) -> T:
        """Like `run_unbatched`, on this thread, for work that is shorter than a thread switch."""
        self._metrics.queue.observe(0)
        return function(self._run_session)

    def _dispatch_batches(self) -> None:
        max_batch_count = self._session.concurrency + self._session.prefetch_count
        while self._batch_count < max_batch_count and (batch := self._take_batch()):
            self._batch_count += 1
            future = asyncio.wrap_future(self._session.executor.submit(self._run_batch, batch))
            future.add_done_callback(partial(self._complete_batch, batch))

    def _take_batch(self) -> list[_BatchItem]:
        """Dequeue items in round-robin order, all with the sample shape of the first item."""
        batch: list[_BatchItem] = []
        skipped_queues = []
        capacity = self._session.max_batch_size
        while self._request_queues and capacity > 0:
            queue = self._request_queues.popleft()
            if not queue or queue[0].future.done():  # the request finished, failed or was cancelled
                continue
            samples = queue[0].samples
            if batch and (
                samples.shape[1:] != batch[0].samples.shape[1:] or len(samples) > capacity
            ):
                skipped_queues.append(queue)
                continue
            batch.append(queue.popleft())
            capacity -= len(samples)
            self._request_queues.append(queue)
        self._request_queues.extendleft(reversed(skipped_queues))
        return batch

    def _run_batch(self, batch: list[_BatchItem]) -> Outputs:
        for item in batch:
            self._metrics.queue.observe(time.perf_counter() - item.enqueued_at)
        return self._run_session(np.concatenate([item.samples for item in batch]))

    def _run_session(self, samples: Tensor) -> Outputs:
        started_at = time.perf_counter()
        outputs, seconds = self._session.run(samples), time.perf_counter() - started_at
        self._metrics.infer.observe(seconds)
        self._metrics.batch_size.observe(len(samples))
        # A moving average that falls quickly, since warm-up may have run on a loaded machine.
        run_count = min(self._batch_count + self._unbatched_count, self._session.concurrency) or 1
        difference = seconds / len(samples) / run_count - self._seconds_per_sample
        self._seconds_per_sample += difference * (0.1 if difference > 0 else 0.5)
        return outputs

    def _complete_batch(self, batch: list[_BatchItem], future: asyncio.Future[Outputs]) -> None:
        """Give each item that is still pending its rows of the outputs, or the exception."""
        self._batch_count -= 1
        error, start = future.exception(), 0
        for item in batch:
            rows = slice(start, start := start + len(item.samples))
            if item.future.done():
                continue
            if error:
                item.future.set_exception(error)
            else:
                item.future.set_result({name: out[rows] for name, out in future.result().items()})
        self._dispatch_batches()
