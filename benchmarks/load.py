"""A closed-loop HTTP load generator: each connection has one request in flight.

The generator shares the CPU with the server, so it sends pre-encoded requests and parses no
response body during the measurement. Unlike wrk, it waits for every response, because a request
still queued at the end would consume server time without being counted.
"""

import asyncio
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import uvloop
import zttp

CPU_COUNT = len(os.sched_getaffinity(0))
# A connection stays with the worker that accepted it, so long-lived ones can leave a worker idle.
RECONNECT_SECONDS = 0.25
TIMEOUT_SECONDS = 120

Requests = Iterator[tuple[int, bytes]]  # (input index, encoded request)


class LoadError(Exception):
    """A server failed to start, or to respond as expected."""


@dataclass
class LoadResult:
    """The measurements of one `generate_load` call. Times are in seconds."""

    latencies: list[float] = field(default_factory=list)
    responses: dict[int, bytes] = field(default_factory=dict)  # The last body per input index.
    elapsed_seconds: float = 0
    server_cpu_seconds: float = 0
    # The server's CPU seconds per second until the first connection had no request left to send.
    server_utilization: float = 0

    @property
    def rate(self) -> float:
        """Requests per second of elapsed time."""
        return len(self.latencies) / self.elapsed_seconds

    @property
    def saturated_rate(self) -> float:
        """Requests per second of a CPU-bound server, had its utilization not dropped at the end.

        `rate` penalizes a server with one thread per request, whose last request uses one core.
        """
        if not self.server_utilization:
            return self.rate
        return max(
            len(self.latencies) * self.server_utilization / self.server_cpu_seconds, self.rate
        )


def encode_get(path: str) -> bytes:
    """Return an HTTP/1.1 GET request for `path`."""
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def encode_post(path: str, body: bytes, content_type: str, header: str = "") -> bytes:
    """Return an HTTP/1.1 POST request for `path`, with an optional extra `header` line."""
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Type: {content_type}", header]
    lines.append(f"Content-Length: {len(body)}\r\n\r\n")
    return "\r\n".join(filter(None, lines)).encode() + body


def generate_load(
    port: int,
    requests: Requests,
    connection_count: int,
    seconds: float,
    pass_length: int = 1,
    get_server_cpu_seconds: Callable[[], float] = float,
) -> LoadResult:
    """Send `requests` to loopback `port` for at least `seconds`, and at least once per connection.

    The number of requests is a multiple of `pass_length`, so that a cycle over that many inputs
    sends each equally often.

    Raises:
        LoadError: A connection failed, or a response had a status other than 2xx.
    """
    result, initial_cpu_seconds = LoadResult(), get_server_cpu_seconds()
    start_time = time.perf_counter()

    def limit_requests() -> Requests:
        for sent_count, request in enumerate(requests, 1):
            yield request
            can_stop = sent_count >= connection_count and sent_count % pass_length == 0
            if can_stop and time.perf_counter() - start_time >= seconds:
                break
        elapsed_seconds = time.perf_counter() - start_time
        cpu_seconds = get_server_cpu_seconds() - initial_cpu_seconds
        result.server_utilization = cpu_seconds / elapsed_seconds

    async def run_client(limited_requests: Requests) -> None:
        for first_request in limited_requests:
            create_protocol = partial(_ClientProtocol, first_request, limited_requests, result)
            loop = asyncio.get_running_loop()
            transport, protocol = await loop.create_connection(create_protocol, "127.0.0.1", port)
            try:
                await protocol.completion
            finally:
                transport.close()

    async def run_all_clients(limited_requests: Requests) -> None:
        async with asyncio.timeout(seconds + TIMEOUT_SECONDS):
            await asyncio.gather(*(run_client(limited_requests) for _ in range(connection_count)))

    try:
        uvloop.run(run_all_clients(limit_requests()))
    except OSError as error:
        raise LoadError(f"no response ({error!r})") from None
    result.elapsed_seconds = time.perf_counter() - start_time
    result.server_cpu_seconds = get_server_cpu_seconds() - initial_cpu_seconds
    return result


class _ClientProtocol(asyncio.Protocol):
    """Sends requests on one connection for `RECONNECT_SECONDS`, and records them in `result`."""

    def __init__(
        self, first_request: tuple[int, bytes], requests: Requests, result: LoadResult
    ) -> None:
        self._first_request, self._requests, self._result = first_request, requests, result
        self._deadline = time.perf_counter() + RECONNECT_SECONDS
        self._parser = zttp.Connection(zttp.CLIENT)
        self.completion = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._send_request(*self._first_request)

    def connection_lost(self, error: Exception | None) -> None:
        if not self.completion.done():
            self.completion.set_exception(LoadError("connection closed without a response"))

    def data_received(self, data: bytes) -> None:
        self._parser.receive_data(data)
        while (event := self._parser.next_event()) is not zttp.NEED_DATA:
            if isinstance(event, zttp.Response):
                self._status = event.status_code
            elif isinstance(event, zttp.Data):
                self._chunks.append(event.data)
            else:
                self._finish_response()
                break

    def _finish_response(self) -> None:
        now, body = time.perf_counter(), b"".join(self._chunks)
        if self._status >= 300:
            self.completion.set_exception(LoadError(f"HTTP status {self._status}: {body[:200]!r}"))
            return
        self._result.latencies.append(now - self._send_time)
        self._result.responses[self._input_index] = body
        if now < self._deadline and (request := next(self._requests, None)):
            self._parser.start_next_cycle()
            self._send_request(*request)
        else:
            self.completion.set_result(None)

    def _send_request(self, input_index: int, request: bytes) -> None:
        self._input_index, self._chunks, self._send_time = input_index, [], time.perf_counter()
        self._transport.write(request)
