"""Sends the outbox's deliveries, signed as the Standard Webhooks specification requires."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx2
from standardwebhooks import Webhook

from sortline import __version__
from sortline.core import metrics
from sortline.core.errors import SortlineError
from sortline.database.outbox import LeasedDelivery, Outbox
from sortline.events.receivers import WebhookReceiver

log = logging.getLogger(__name__)
logging.getLogger("httpx2").setLevel(logging.WARNING)  # at INFO it logs each URL, with any token

POLL_INTERVAL_SECONDS = 0.5  # for retries, and for the messages of other processes
DATABASE_RETRY_SECONDS = 2
REQUEST_TIMEOUT_SECONDS = 15
# Exceeds the timeout, so that an attempt has ended before another watcher repeats it.
LEASE_DURATION = timedelta(seconds=25)
MAX_CONCURRENT_REQUESTS = 8
MAX_RESPONSE_BYTES = 2**16
RESPONSE_BODY_TIMEOUT_SECONDS = 1


class WebhookDispatcher:
    """Runs a `ReceiverWorker` for each receiver, so that none can delay another."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._workers: dict[str, ReceiverWorker] = {}

    async def set_receivers(self, receivers: Sequence[WebhookReceiver]) -> None:
        """Start, update or stop workers to match `receivers`."""
        for receiver in receivers:
            if receiver.id not in self._workers:
                self._workers[receiver.id] = ReceiverWorker(self._outbox, receiver)
            self._workers[receiver.id].receiver = receiver
        for receiver_id in self._workers.keys() - {receiver.id for receiver in receivers}:
            await self._workers.pop(receiver_id).close(timeout_seconds=0)

    def wake_workers(self) -> None:
        """Start sending the deliveries that this process has just committed."""
        for worker in self._workers.values():
            worker.wake_event.set()

    async def update_gauges(self) -> None:
        """Set the gauges of each receiver's backlog."""
        now, rows = datetime.now(UTC), await self._outbox.count_undelivered()
        backlogs = {(receiver, state): (count, oldest) for receiver, state, count, oldest in rows}
        for receiver in self._workers:
            for state in "pending", "failed":
                count, oldest = backlogs.get((receiver, state), (0, now))
                metrics.WEBHOOK_DELIVERIES.labels(receiver, state).set(count)
                if state == "pending":
                    metrics.WEBHOOK_BACKLOG_AGE.labels(receiver).set((now - oldest).total_seconds())

    async def close(self, timeout_seconds: float) -> None:
        """Stop every worker, after waiting up to `timeout_seconds` for its requests."""
        await asyncio.gather(*(worker.close(timeout_seconds) for worker in self._workers.values()))
        self._workers.clear()


class ReceiverWorker:
    """Leases and sends the deliveries to one receiver, with its own connections."""

    def __init__(self, outbox: Outbox, receiver: WebhookReceiver) -> None:
        self.receiver, self.wake_event = receiver, asyncio.Event()
        self._outbox, self._id = outbox, receiver.id
        self._client: httpx2.AsyncClient | None = None
        self._attempts: set[asyncio.Task[None]] = set()
        self._last_error: str | None = None
        self._is_closing = False
        self._task = asyncio.create_task(self._lease_deliveries())
        for result in "delivered", "retried", "failed":
            metrics.WEBHOOK_ATTEMPTS.labels(self._id, result)

    async def close(self, timeout_seconds: float) -> None:
        """Stop. A delivery whose request is interrupted is repeated when its lease ends."""
        self._is_closing = True
        self.wake_event.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                await self._task
                await asyncio.gather(*self._attempts)
        for task in self._attempts:
            task.cancel()
        await asyncio.gather(self._task, *self._attempts, return_exceptions=True)
        if self._client:
            await self._client.aclose()
        metrics.WEBHOOK_BACKLOG_AGE.labels(self._id).set(0)
        for state in "pending", "failed":
            metrics.WEBHOOK_DELIVERIES.labels(self._id, state).set(0)

    async def _lease_deliveries(self) -> None:
        while not self._is_closing:
            self.wake_event.clear()
            wait_seconds = POLL_INTERVAL_SECONDS
            try:
                await self._start_attempts()
            except SortlineError:  # it is logged
                wait_seconds = DATABASE_RETRY_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wake_event.wait(), wait_seconds)

    async def _start_attempts(self) -> None:
        if not (free_count := MAX_CONCURRENT_REQUESTS - len(self._attempts)):
            return
        # From before the lease, so that a slow commit cannot extend a request beyond it.
        deadline = time.monotonic() + REQUEST_TIMEOUT_SECONDS
        for delivery in await self._outbox.lease_deliveries(self._id, free_count, LEASE_DURATION):
            task = asyncio.create_task(self._attempt_delivery(delivery, deadline))
            self._attempts.add(task)
            task.add_done_callback(self._attempts.discard)
            task.add_done_callback(lambda _: self.wake_event.set())

    async def _attempt_delivery(self, delivery: LeasedDelivery, deadline: float) -> None:
        try:
            status = await self._post_message(delivery, deadline - time.monotonic())
            error = None if 200 <= status < 300 else f"HTTP {status}"
        except Exception as exception:  # its message may quote the URL or the response
            error = type(exception).__name__
        previous_error, self._last_error = self._last_error, error
        if error and error != previous_error:
            log.warning("Webhook receiver %s failed: %s. It will be retried.", self._id, error)
        if not error:
            latency = datetime.now(UTC) - delivery.created_at
            metrics.WEBHOOK_SECONDS.labels(self._id).observe(latency.total_seconds())
        with suppress(SortlineError):  # it is logged, and the attempt is repeated after the lease
            state = await self._outbox.record_attempt(delivery, error)
            result = "retried" if state == "pending" else state
            metrics.WEBHOOK_ATTEMPTS.labels(self._id, result).inc()
            if state == "failed":
                log.error("Webhook %s to %s failed for a day: %s.", delivery.id, self._id, error)
            if previous_error and not error:
                await self._outbox.expedite_deliveries(self._id)

    async def _post_message(self, delivery: LeasedDelivery, timeout_seconds: float) -> int:
        """Send one request and return its status. A redirect is not followed."""
        # Created here, because an invalid proxy variable must fail an attempt and not the watcher.
        self._client = self._client or httpx2.AsyncClient(timeout=None)
        now, signer = datetime.now(UTC), Webhook(self.receiver.secret.get_secret_value())
        headers = {
            "content-type": "application/json",
            "user-agent": f"Sortline/{__version__}",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(delivery.id, now, delivery.body),
        }
        url = self.receiver.url.get_secret_value()
        request = httpx2.Request("POST", url, headers=headers, content=delivery.body)
        async with asyncio.timeout(timeout_seconds):
            response = await self._client.send(request, stream=True)
        await _discard_body(response)
        return response.status_code


async def _discard_body(response: httpx2.Response) -> None:
    """Read a short body, which allows the connection to be reused, and close `response`."""
    try:
        with suppress(TimeoutError, httpx2.HTTPError):
            async with asyncio.timeout(RESPONSE_BODY_TIMEOUT_SECONDS):
                async for _ in response.aiter_raw():  # not decompressed
                    if response.num_bytes_downloaded > MAX_RESPONSE_BYTES:
                        break
    finally:
        await response.aclose()
