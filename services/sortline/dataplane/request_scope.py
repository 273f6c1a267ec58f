"""The lifetime of one request on any transport: its ID, timeout, memory, span, metrics and log."""

import asyncio
import logging
import re
import time
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from random import getrandbits
from types import TracebackType
from typing import Self

from sortline.core import metrics, tracing
from sortline.core.errors import (
    CLIENT_CLOSED_REQUEST,
    ErrorCode,
    SortlineError,
    create_timeout_error,
)
from sortline.core.logging import access_log
from sortline.core.request_context import REQUEST_CONTEXT, RequestContext
from sortline.dataplane.body_limiter import BodyLimiter, MemoryReservation, check_body_size

log = logging.getLogger(__name__)

VALID_REQUEST_ID = re.compile(r"[A-Za-z0-9._:-]{1,128}")
OTHER_ROUTE = "other"
PROBE_ROUTE = "probe"  # not counted or logged
BACKEND_PROTOCOL = "relay"  # logged, but counted by the gateway


class RequestScope:
    """An async context manager that raises any failure or timeout as a `SortlineError`.

    Create it with `DataPlane.open_request`.
    """

    def __init__(
        self,
        protocol: str,
        route: str,
        headers: Mapping[str, str],
        timeout_seconds: float,
        body_limiter: BodyLimiter,
    ) -> None:
        request_id = headers.get("x-request-id", "")
        if not VALID_REQUEST_ID.fullmatch(request_id):
            request_id = f"{getrandbits(128):032x}"
        self._start_time = time.monotonic()
        self.context = RequestContext(request_id, self._start_time + timeout_seconds)
        self.headers = headers
        self._protocol, self._route, self._timeout_seconds = protocol, route, timeout_seconds
        self._body_limiter = body_limiter
        self._is_recorded = self._is_transferring = False

    async def __aenter__(self) -> Self:
        self._span = None
        if tracing.ENABLED:
            self._span = tracing.start_server_span(
                self._protocol, self._route, self.context.id, self.headers
            )
            self._span.__enter__()
        self._context_token = REQUEST_CONTEXT.set(self.context)
        self._timeout = timeout = await asyncio.timeout(self._timeout_seconds).__aenter__()
        self._reservation = MemoryReservation(lambda: _reschedule_timeout(timeout, 0))
        return self

    async def __aexit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._body_limiter.resize_reservation(self._reservation, 0)
        try:
            await self._timeout.__aexit__(error_type, error, traceback)
            reported_error = error and self._convert_error(error)
        except TimeoutError:
            reported_error = self._create_timeout_error()
        status = getattr(reported_error, "status", CLIENT_CLOSED_REQUEST) if error else 200
        self._record_request(status)
        REQUEST_CONTEXT.reset(self._context_token)
        if self._span:
            self._span.__exit__(
                type(reported_error) if reported_error else None, reported_error, None
            )
        if error:
            # The traceback references the body, often in a cycle that only the collector frees.
            error.__traceback__ = error.__context__ = None
        if reported_error and reported_error is not error:
            try:
                raise reported_error from None
            finally:
                del reported_error

    def reserve_memory(self, size: int) -> None:
        """Count `size` more bytes of the request body until the scope exits, or raise 413/503."""
        total_size = self._reservation.size + size
        check_body_size(total_size)
        self._body_limiter.check_capacity(size)
        self._body_limiter.resize_reservation(self._reservation, total_size)

    @contextmanager
    def track_transfer(self, response_size: int = 0) -> Generator[None]:
        """Mark a block that waits for the client, and may be aborted if memory is exhausted."""
        limiter, reservation = self._body_limiter, self._reservation
        limiter.resize_reservation(reservation, reservation.size + response_size)
        limiter.transfer_start_times[reservation] = time.monotonic()
        self._is_transferring = True
        try:
            yield
            self._is_transferring = False
        finally:
            limiter.transfer_start_times.pop(reservation, None)
            limiter.resize_reservation(reservation, max(0, reservation.size - response_size))

    def start_response(self, status: int) -> None:
        """Record the request and disable its timeout, so that a streaming response can continue."""
        if not self._is_recorded:
            _reschedule_timeout(self._timeout, None)
            self._record_request(status)

    def _convert_error(self, error: BaseException) -> BaseException:
        if isinstance(error, SortlineError) or not isinstance(error, Exception):
            return error
        log.error("Request %s failed", self.context.id, exc_info=error)
        message = "Internal error. The server's log has the cause under this request ID."
        return SortlineError(ErrorCode.INTERNAL_ERROR, message, 500)

    def _create_timeout_error(self) -> SortlineError:
        if self._is_transferring:
            message = "The request body was not received in time. Send it again."
            return SortlineError(ErrorCode.UPLOAD_TOO_SLOW, message, 408)
        return create_timeout_error(self._timeout_seconds)

    def _record_request(self, status: int) -> None:
        was_recorded, self._is_recorded = self._is_recorded, True
        protocol, route, context = self._protocol, self._route, self.context
        if was_recorded or route == PROBE_ROUTE:
            return
        seconds = time.monotonic() - self._start_time
        if protocol != BACKEND_PROTOCOL:
            metrics.REQUESTS.labels(protocol, route, status).inc()
            metrics.REQUEST_SECONDS.labels(protocol, route).observe(seconds)
        if access_log.isEnabledFor(logging.INFO):
            fields: dict[str, object] = {"protocol": protocol, "route": route, "status": status}
            fields |= {"key": context.principal.name, "cache": context.cache}
            access_log.info("request", extra={"fields": fields | {"seconds": round(seconds, 4)}})


def _reschedule_timeout(timeout: asyncio.Timeout, deadline: float | None) -> None:
    if not timeout.expired():
        timeout.reschedule(deadline)
