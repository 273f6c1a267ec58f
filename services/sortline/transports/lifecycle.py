"""Startup, signals and graceful shutdown of the HTTP and gRPC servers."""

import asyncio
import gc
import signal
from types import FrameType

from sortline.core.allocator import enable_buffer_reuse
from sortline.dataplane.service import DataPlane
from sortline.transports.grpc.server import GrpcServer
from sortline.transports.http.server import HttpServer
from sortline.transports.workers.worker import Worker

# With the default threshold, the objects of concurrent requests alone trigger collections.
GC_THRESHOLD = 5000


async def serve_until_signal(
    data_plane: DataPlane,
    http_server: HttpServer,
    grpc_server: GrpcServer,
    drain_seconds: float,
    worker: Worker,
) -> None:
    """Start both servers, and stop them on a signal without failing a request.

    After SIGTERM the process reports unready but serves for `drain_seconds`, while proxies and
    gateways remove it. SIGINT skips that period, and a second SIGINT stops at once.
    """

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        nonlocal drain_seconds
        if signal_number == worker.interrupt_signal:
            drain_seconds, signal_number = 0, signal.SIGINT
        http_server.handle_exit(signal_number, frame)

    await http_server.startup()
    await grpc_server.start()
    gc.freeze()  # excludes the imported modules from full collections, which block requests
    gc.set_threshold(GC_THRESHOLD)
    enable_buffer_reuse()
    for signal_number in worker.interrupt_signal, signal.SIGTERM:
        signal.signal(signal_number, handle_signal)
    worker.report_ready(grpc_server.address, http_server.url)
    await http_server.main_loop()

    data_plane.is_draining = True
    grpc_shutdown = asyncio.create_task(grpc_server.stop_gracefully(drain_seconds))
    await http_server.stop_gracefully(drain_seconds)
    if not http_server.force_exit:
        await grpc_shutdown
