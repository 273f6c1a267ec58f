"""The uvicorn server, with limits on the time and the sockets that a client can hold."""

import asyncio
import logging
import math
import re
import socket
from collections import OrderedDict
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.zttp_impl import ZttpProtocol

from sortline.core.addresses import format_address
from sortline.core.errors import ErrorCode
from sortline.schemas.errors import ErrorBody
from sortline.transports.sockets import TlsCredentials

KEEP_ALIVE_SECONDS = 620  # exceeds that of common proxies and load balancers
MIN_IO_TIMEOUT_SECONDS = 5  # a full socket buffer takes seconds to drain on a slow link
TLS_HANDSHAKE_SECONDS = 5
TLS_CLOSE_SECONDS = 1
LINGER_SECONDS = 5
# At shutdown, the time allowed for sending responses, in addition to the request timeout.
DELIVERY_SECONDS = 60
TLS_HANDSHAKE_RECORD = b"\x16"
ABSOLUTE_TARGET_PREFIX = re.compile(r"^https?://[^/]*")  # RFC 9112, section 3.2.2


class HttpServer(uvicorn.Server):
    """Serves `app` on `listener`. The caller handles signals, and passes them to `handle_exit`.

    Args:
        timeout_seconds: The request timeout. It also limits partial headers and blocked writes.
        max_connections: Above this count, the connection that was inactive longest is closed.
    """

    def __init__(
        self,
        app: ASGIApp,
        listener: socket.socket,
        tls: TlsCredentials | None,
        timeout_seconds: float,
        max_connections: int,
    ) -> None:
        config = uvicorn.Config(
            app,
            http=HttpProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,  # it warns of each h2c offer and malformed request
            access_log=False,
            proxy_headers=False,
            server_header=False,
            reset_contextvars=True,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=math.ceil(timeout_seconds) + DELIVERY_SECONDS,
        )
        config.load()
        super().__init__(config)
        self.lifespan = config.lifespan_class(config)
        self.url = f"{'https' if tls else 'http'}://{format_address(*listener.getsockname()[:2])}"
        self.io_timeout_seconds = max(timeout_seconds, MIN_IO_TIMEOUT_SECONDS)
        self.max_connections = max_connections
        self.connections_by_activity = OrderedDict[HttpProtocol, None]()
        self.app, self._listener, self._tls = app, listener, tls

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Start listening. The base method has no setting for the TLS handshake timeout."""
        server = await asyncio.get_running_loop().create_server(
            lambda: HttpProtocol(self),
            sock=self._listener,
            backlog=self.config.backlog,
            ssl=self._tls.context if self._tls else None,
            ssl_handshake_timeout=TLS_HANDSHAKE_SECONDS if self._tls else None,
        )
        self.servers = [server]

    async def stop_gracefully(self, drain_seconds: float) -> None:
        """Serve without keep-alive for `drain_seconds`, then complete the requests in flight."""
        self.config.timeout_lame_duck = math.ceil(drain_seconds)
        await self.shutdown()


class HttpProtocol(ZttpProtocol):
    """One connection. It adds timeouts, cancellation on disconnect and a lingering close.

    The parser is zttp, because uvicorn's httptools protocol drops the body of a request that
    offers `Upgrade: h2c`, as Java's client does.
    """

    def __init__(self, server: HttpServer) -> None:
        super().__init__(server.config, server.server_state, {})
        self._server = server
        self._abort_timer: asyncio.TimerHandle | None = None
        self._request_task: asyncio.Task[Any] | None = None
        self._is_idle = True
        self._is_pipelined = self._is_event_stream = self._may_have_unsent_data = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app = self._handle_request
        self._set_abort_timer(KEEP_ALIVE_SECONDS)
        connections = self._server.connections_by_activity
        connections[self] = None
        if len(connections) > self._server.max_connections:
            evicted = next(other for other in connections if other._is_waiting_for_client())
            del connections[evicted]
            evicted.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.app = self.config.loaded_app  # breaks a reference cycle
        self._server.connections_by_activity.pop(self, None)
        self._set_abort_timer(None)
        if self._request_task:
            self._request_task.cancel()

    def data_received(self, data: bytes) -> None:
        with suppress(KeyError):  # evicted
            self._server.connections_by_activity.move_to_end(self)
        if self._is_idle:
            self._is_idle = False
            self._set_abort_timer(self._server.io_timeout_seconds)
        if not self.cycle and data.startswith(TLS_HANDSHAKE_RECORD):
            self.send_400_response("")  # the parser would wait for a line ending
            return
        self._pause_pipelining()
        cycle, was_discarding = self.cycle, self._is_discarding_body()
        super().data_received(data)
        if was_discarding and self.cycle is cycle and not cycle.more_body:
            self._start_idle_period()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._may_have_unsent_data = True
        self._set_abort_timer(self._server.io_timeout_seconds)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._set_abort_timer(None if self._request_task else KEEP_ALIVE_SECONDS)

    def on_response_complete(self) -> None:
        self._request_task = None
        if self.transport.is_closing() or self._is_discarding_body():
            self._set_abort_timer(self._server.io_timeout_seconds)
        else:
            self._start_idle_period()
        completed_cycle = self.cycle
        super().on_response_complete()
        self._is_pipelined = self.cycle is not completed_cycle
        self._pause_pipelining()

    def shutdown(self) -> None:
        super().shutdown()
        if self._request_task:
            if self._is_event_stream:  # it has no end, and the client reconnects
                self.transport.abort()
        elif self.scheme == "https" and not self._may_have_unsent_data:
            self._set_abort_timer(TLS_CLOSE_SECONDS)  # an idle client does not send close_notify

    def send_400_response(self, msg: str) -> None:
        message = "The request is not valid HTTP/1.1, has no Host header, or has oversized headers."
        body = ErrorBody(error=message, code=ErrorCode.INVALID_HTTP, request_id="")
        content = body.model_dump_json().encode()
        if not (self._is_discarding_body() or (self._request_task and self.cycle.response_started)):
            self.transport.write(
                b"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\n"
                b"connection: close\r\ncontent-length: %d\r\n\r\n%b" % (len(content), content)
            )
        self.transport.close()

    async def _handle_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        cycle = self.cycle

        async def receive_message() -> Message:
            message = await receive()
            if self._is_pipelined:
                self._pause_pipelining()
            return message

        async def send_message(message: Message) -> None:
            if message["type"] == "http.response.start":
                content_type = dict(message["headers"]).get(b"content-type", b"")
                self._is_event_stream = content_type.startswith(b"text/event-stream")
                if cycle.more_body and cycle.waiting_for_100_continue:
                    cycle.keep_alive = False  # the client may or may not send the body
            elif cycle.more_body and not message.get("more_body") and self._will_close():
                await send({**message, "more_body": True})
                await self._discard_request_body(receive)
                message = {"type": "http.response.body"}
            await send(message)

        if self.transport.is_closing():
            cycle.disconnected = True
            return
        self._request_task = asyncio.current_task()
        self._is_idle = self._is_event_stream = self._may_have_unsent_data = False
        if not self.flow.write_paused:
            self._set_abort_timer(None)
        scope["path"] = ABSOLUTE_TARGET_PREFIX.sub("", scope["path"])
        with suppress(asyncio.CancelledError):
            await self._server.app(scope, receive_message, send_message)
        if not cycle.response_complete:
            cycle.disconnected = True
            self.transport.abort()

    async def _discard_request_body(self, receive: Receive) -> None:
        """Closing a socket with unread data resets it, and the client would lose the response."""
        deadline = self.loop.time() + self._server.io_timeout_seconds
        try:
            while self.cycle.more_body and not self.cycle.disconnected:
                async with asyncio.timeout_at(min(deadline, self.loop.time() + LINGER_SECONDS)):
                    await receive()
        except TimeoutError:
            self.cycle.keep_alive = False

    def _pause_pipelining(self) -> None:
        """Stop reading while a complete request is in progress. The parser would buffer more."""
        if self.cycle and not (self.cycle.more_body or self.cycle.response_complete):
            self.flow.pause_reading()

    def _start_idle_period(self) -> None:
        self._is_idle = True
        if not self.flow.write_paused:
            self._set_abort_timer(KEEP_ALIVE_SECONDS)

    def _will_close(self) -> bool:
        """Return whether uvicorn closes the connection after the current response."""
        return not self.cycle.keep_alive or self.conn.should_close()

    def _is_discarding_body(self) -> bool:
        """Return whether uvicorn is discarding the rest of a request that has its response."""
        return bool(self.cycle) and self.cycle.response_complete and self.cycle.more_body

    def _is_waiting_for_client(self) -> bool:
        return not self._request_task or self.cycle.more_body or self.flow.write_paused

    def _set_abort_timer(self, seconds: float | None) -> None:
        if self._abort_timer:
            self._abort_timer.cancel()
        self._abort_timer = self.loop.call_later(seconds, self.transport.abort) if seconds else None
