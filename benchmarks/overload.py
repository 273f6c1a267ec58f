"""A model server, with or without a gateway, under ten times its peak request rate."""

import asyncio
import re
import resource
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from typing import NamedTuple

import uvloop

from benchmarks import servers
from benchmarks.comparison import RoundConfig, compute_percentiles
from benchmarks.load import LoadError, Requests, generate_load
from benchmarks.peers.pipelines import Json
from benchmarks.servers import Server
from benchmarks.workloads import DETECTOR_1080P, SORT_3_ITEMS, Workload

OVERLOAD_FACTOR = 10
# Each step's workload, and whether it goes through a gateway.
SCENARIOS = {
    "detector-gateway": (DETECTOR_1080P, True),
    "detector-direct": (DETECTOR_1080P, False),
    "sort-gateway": (SORT_3_ITEMS, True),
}


class ResponseRecord(NamedTuple):
    """The status and timing of one response."""

    status: int
    has_retry_after: bool
    latency_seconds: float
    end_time: float  # Seconds since the overload started.


def measure_overload(workload: Workload, has_gateway: bool, config: RoundConfig) -> Json:
    """Measure goodput, rejection latency and memory on `workload`.

    The first third of the overload, during which the queues fill, is excluded.

    Raises:
        LoadError: A response was neither 200 nor 503 with Retry-After, or none was 503.
    """
    seconds = 15 * config.round_seconds
    _, max_open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_open_files, max_open_files))
    with ExitStack() as stack:
        server = stack.enter_context(servers.start_model_server(workload.models))
        if has_gateway:
            server = stack.enter_context(
                servers.start_gateway(workload.models, server, "--no-cache")
            )
        requests = cycle(enumerate(map(workload.encode_request, workload.bodies)))
        server.wait_until_ready(next(requests)[1])
        send_load = partial(generate_load, server.port, requests, workload.connection_count)
        send_load(config.round_seconds / 2)
        peak_rate = send_load(4 * config.round_seconds, workload.input_count).rate
        initial_megabytes = server.get_resident_megabytes()
        responses, megabytes = uvloop.run(
            _generate_open_loop_load(server, requests, OVERLOAD_FACTOR * peak_rate, seconds)
        )
    responses = [response for response in responses if response.end_time > seconds / 3]
    status_counts = Counter(response.status for response in responses)
    rejections = [response for response in responses if response.status == 503]
    all_have_retry_after = all(response.has_retry_after for response in rejections)
    if status_counts.keys() - {200, 503} or not rejections or not all_have_retry_after:
        raise LoadError(f"expected 200, and 503 with Retry-After; got {dict(status_counts)}")
    return {
        "title": workload.title + (", through a gateway" if has_gateway else ""),
        "peak": peak_rate,
        "offered": len(responses) / (seconds * 2 / 3),
        "goodput": status_counts[200] / (seconds * 2 / 3),
        "rejection": compute_percentiles([response.latency_seconds for response in rejections]),
        "megabytes": [initial_megabytes, megabytes[len(megabytes) // 2], megabytes[-1]],
    }


async def _generate_open_loop_load(
    server: Server, requests: Requests, rate: float, seconds: float
) -> tuple[list[ResponseRecord], list[float]]:
    """Send `rate` requests per second, regardless of the number in flight.

    Returns:
        The responses, and the server's resident megabytes sampled once per second.
    """
    responses, megabytes, idle_connections, tasks = [], [], [], set()
    start_time = time.perf_counter()

    async def get_connection() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while idle_connections:
            reader, writer = idle_connections.pop()
            if not reader.at_eof():  # The server closes connections at its keep-alive timeout.
                return reader, writer
            writer.close()
        return await asyncio.open_connection("127.0.0.1", server.port)

    async def send_request() -> None:
        reader, writer = await get_connection()
        send_time = time.perf_counter()
        writer.write(next(requests)[1])
        headers = (await reader.readuntil(b"\r\n\r\n")).lower()
        await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
        now, status = time.perf_counter(), int(headers[9:12])
        responses.append(
            ResponseRecord(status, b"retry-after" in headers, now - send_time, now - start_time)
        )
        if b"connection: close" in headers:
            writer.close()
        else:
            idle_connections.append((reader, writer))

    for request_index in range(int(rate * seconds)):
        await asyncio.sleep(start_time + request_index / rate - time.perf_counter())
        tasks.add(task := asyncio.create_task(send_request()))
        task.add_done_callback(
            lambda task: task.cancelled() or task.exception() or tasks.remove(task)
        )
        if (elapsed_seconds := time.perf_counter() - start_time) > len(megabytes):
            megabytes.append(server.get_resident_megabytes())
        if elapsed_seconds > seconds:
            break
    if errors := [task.exception() for task in tasks if task.done() and task.exception()]:
        raise LoadError(f"{len(errors)} requests received no response ({errors[0]!r})")
    return responses, megabytes
