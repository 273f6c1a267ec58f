"""A persistent gRPC stream to one worker of a model server."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import grpc

from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.request_context import get_request_context
from sortline.core.tracing import get_trace_headers
from sortline.protocol.backend_codec import Job, Jobs, ReplicaStatus, SendQueue
from sortline.protocol.stubs import create_stub

log = logging.getLogger(__name__)

RECONNECT_DELAY_SECONDS = 0.5
DUPLICATE_BACKOFF_SECONDS = 0.005  # for each successive connection to an already connected worker
MAX_JOB_TIMEOUT_SECONDS = 3600  # applies to background jobs, which have no request deadline
CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),  # row errors can exceed the input table's size
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.use_local_subchannel_pool", 1),  # otherwise a new channel inherits the last backoff
    ("grpc.min_reconnect_backoff_ms", 3000),  # despite its name, this is the connect timeout
    # Keepalive pings detect an unresponsive process or an unreachable node.
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 3000),
    ("grpc.http2.ping_timeout_ms", 3000),
    ("grpc.http2.max_pings_without_data", 0),
]

type StatusListener = Callable[[ReplicaStatus, ReplicaStatus], None]  # (previous, current)


@dataclass(frozen=True)
class BackendCredentials:
    """The gateway's API key for model servers, and the PEM certificates that enable TLS."""

    api_key: str | None = None
    root_certificates: bytes | None = None


class Replica:
    """A client of the model server at `address` that multiplexes jobs over one stream.

    The server's kernel assigns each connection to a random worker, so this reconnects until it
    reaches one that has no stream yet.

    Args:
        host: The DNS name that the server's TLS certificate must match.
        connection_index: Distinguishes the connections to `address`, of which each worker gets one.
        claim_worker: Receives a stream's first status, and returns whether to keep the stream.
    """

    def __init__(
        self,
        host: str,
        address: str,
        connection_index: int,
        credentials: BackendCredentials,
        claim_worker: Callable[[Replica, ReplicaStatus], bool],
        on_status_change: StatusListener,
    ) -> None:
        self.address, self.status = address, ReplicaStatus()
        self.is_in_dns = True
        self.connection_attempted = asyncio.Event()
        self.preload_attempts: set[tuple[str, str]] = set()  # (model, version), pending or failed
        self._host, self._credentials, self._on_status_change = host, credentials, on_status_change
        self._connection_index, self._claim_worker = connection_index, claim_worker
        self._is_surplus, self._duplicate_count = False, 0
        self._job_ids, self._send_queue = count(1), SendQueue()
        self._pending_jobs: dict[int, asyncio.Future[bytes]] = {}
        self._logged_error_code: grpc.StatusCode | None = None

    @property
    def pending_job_count(self) -> int:
        """The number of submitted jobs that have no result yet."""
        return len(self._pending_jobs)

    @property
    def is_draining(self) -> bool:
        """Whether the server is shutting down or its address was removed from DNS."""
        return self.status.draining or not self.is_in_dns

    async def submit_job(self, **job_fields: Any) -> bytes:
        """Send a `Job` and return its encoded result. Cancellation propagates to the server.

        Raises:
            SortlineError: The server's error, or status 503 if the connection is lost.
        """
        context, job_id = get_request_context(), next(self._job_ids)
        job = Job(
            id=job_id,
            request_id=context.id,
            timeout=min(context.remaining_seconds, MAX_JOB_TIMEOUT_SECONDS),
            trace=get_trace_headers(),
            **job_fields,
        )
        self._pending_jobs[job_id] = future = asyncio.Future[bytes]()
        payload_bytes = len(job_fields.get("image", b"")) + len(job_fields.get("table", b""))
        self._send_queue.put(job, payload_bytes)
        del job  # so that its copy of the payload is freed once it is sent
        try:
            return await future
        finally:
            del self._pending_jobs[job_id]
            if future.cancelled():
                self._send_queue.put(job_id)

    async def run(self) -> None:
        """Connect and reconnect, until the server has left DNS or has too few workers for this."""
        while self.is_in_dns and not self._is_surplus:
            delay_seconds = RECONNECT_DELAY_SECONDS
            try:
                async with self._open_channel() as channel:
                    await self._run_stream(channel)
                if self._duplicate_count:
                    backoff_seconds = self._duplicate_count * DUPLICATE_BACKOFF_SECONDS
                    delay_seconds = min(delay_seconds, backoff_seconds)
            except grpc.aio.AioRpcError as error:
                if self._logged_error_code != error.code() and self._connection_index == 0:
                    log.warning("Replica %s is unavailable: %s", self.address, error.details())
                self._logged_error_code = error.code()
            finally:
                self._handle_disconnect()
            await asyncio.sleep(delay_seconds)

    def _open_channel(self) -> grpc.aio.Channel:
        if self._credentials.root_certificates is None:
            return grpc.aio.insecure_channel(self.address, CHANNEL_OPTIONS)
        tls_credentials = grpc.ssl_channel_credentials(self._credentials.root_certificates)
        options = [*CHANNEL_OPTIONS, ("grpc.default_authority", self._host)]
        return grpc.aio.secure_channel(self.address, tls_credentials, options)

    async def _run_stream(self, channel: grpc.aio.Channel) -> None:
        api_key = self._credentials.api_key
        connect = create_stub(channel, "sortline.Relay.Connect")
        stream = connect(metadata=api_key and [("x-api-key", api_key)])
        writer_task = asyncio.create_task(self._write_jobs(stream))
        try:
            async for batch in stream:
                if batch.offer:
                    status = ReplicaStatus.model_validate_json(batch.offer)
                    if not (self.status.models or self._accept_worker(status)):
                        await _close_stream(stream)
                        return
                    self._update_status(status)
                for result in batch.results:
                    if (future := self._pending_jobs.get(result.id)) is None or future.done():
                        continue
                    if result.code:
                        error = SortlineError(result.code, result.message, result.status)
                        future.set_exception(error)
                    else:
                        future.set_result(result.answer)
        finally:
            writer_task.cancel()

    async def _write_jobs(self, stream: grpc.aio.StreamStreamCall[Any, Any]) -> None:
        # The read loop in `_run_stream` receives the same error and reports it.
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
            while entries := await self._send_queue.take_batch():
                cancelled_ids = [entry for entry in entries if isinstance(entry, int)]
                jobs = [
                    job for job in entries if isinstance(job, Job) and job.id in self._pending_jobs
                ]
                await stream.write(Jobs(jobs=jobs, cancelled=cancelled_ids))

    def _accept_worker(self, status: ReplicaStatus) -> bool:
        """Return whether to use the worker that sent `status`, the first of a stream."""
        self._is_surplus = self._connection_index >= status.worker_count
        is_accepted = not self._is_surplus and self._claim_worker(self, status)
        self._duplicate_count = 0 if is_accepted else self._duplicate_count + 1
        return is_accepted

    def _update_status(self, status: ReplicaStatus) -> None:
        if status.models and not self.status.models and self._connection_index == 0:
            log.info("Replica %s serves %s", self.address, ", ".join(status.models))
            self._logged_error_code = None
        previous_status, self.status = self.status, status
        self._on_status_change(previous_status, status)
        self.connection_attempted.set()

    def _handle_disconnect(self) -> None:
        self._update_status(ReplicaStatus())
        self._send_queue = SendQueue()
        self.preload_attempts.clear()
        message = "The connection to the model server was lost. Try again shortly."
        for future in self._pending_jobs.values():
            if not future.done():
                future.set_exception(SortlineError(ErrorCode.MODEL_UNAVAILABLE, message, 503))


async def _close_stream(stream: grpc.aio.StreamStreamCall[Any, Any]) -> None:
    """Read to the end, since an unfinished call keeps its connection until garbage collection."""
    await stream.done_writing()
    async for _ in stream:
        pass
