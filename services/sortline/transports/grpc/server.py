"""The gRPC server, with the standard health and reflection services."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from sortline.core.addresses import format_address
from sortline.core.errors import ErrorCode, SortlineError
from sortline.dataplane.service import DataPlane
from sortline.protocol.backend_codec import MAX_MESSAGE_BYTES
from sortline.transports.grpc.base import Servicer
from sortline.transports.grpc.reflection import create_reflection_handlers
from sortline.transports.grpc.servicers import (
    INFERENCE_SERVICE,
    SORTING_SERVICE,
    InferenceServicer,
)
from sortline.transports.sockets import TlsCredentials

PUBLIC_SERVICES = (INFERENCE_SERVICE, SORTING_SERVICE)
STREAM_CLOSE_SECONDS = 0.5
OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),  # permits the gateways' keepalive
    ("grpc.server_handshake_timeout_ms", 10_000),
]


class GrpcServer:
    """Serves the public services and `extra_servicers` on a (host, port) `address`.

    With `reuse_port`, other workers may listen on the same port.

    Raises:
        SortlineError: The port cannot be bound.
    """

    def __init__(
        self,
        data_plane: DataPlane,
        extra_servicers: Iterable[Servicer],
        address: tuple[str, int],
        tls: TlsCredentials | None,
        max_connections: int,
        reuse_port: bool,
    ) -> None:
        self._data_plane = data_plane
        self._servicers = [InferenceServicer(data_plane), *extra_servicers]
        self._health = health.aio.HealthServicer()
        self._server = server = grpc.aio.server(
            handlers=create_reflection_handlers([*PUBLIC_SERVICES, health.SERVICE_NAME]),
            options=[
                *OPTIONS,
                ("grpc.max_allowed_incoming_connections", max_connections),
                ("grpc.so_reuseport", int(reuse_port)),
            ],
        )
        for servicer in self._servicers:
            server.add_generic_rpc_handlers(servicer.create_handlers())
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        target = format_address(*address)
        try:
            if tls:
                key_pair = tls.private_key, tls.certificate_chain
                port = server.add_secure_port(target, grpc.ssl_server_credentials([key_pair]))
            else:
                port = server.add_insecure_port(target)
        except RuntimeError:
            message = f"Cannot listen on {target} for gRPC. Choose another --grpc-port."
            raise SortlineError(ErrorCode.CANNOT_LISTEN, message) from None
        self.address = format_address(address[0], port)

    async def start(self) -> None:
        """Start serving, and report every service as healthy."""
        for service_name in PUBLIC_SERVICES:
            await self._health.set(service_name, health_pb2.HealthCheckResponse.SERVING)
        await self._server.start()

    async def stop_gracefully(self, drain_seconds: float) -> None:
        """Serve as unhealthy for `drain_seconds`, complete the requests, then close the streams."""
        await self._health.enter_graceful_shutdown()
        for servicer in self._servicers:
            servicer.notify_status_change()
        await asyncio.sleep(drain_seconds)

        self._data_plane.is_stopping = True
        timeout_seconds = self._data_plane.timeout_seconds
        stop_task = asyncio.create_task(self._server.stop(timeout_seconds))
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                while any(servicer.in_flight_count for servicer in self._servicers):
                    await asyncio.sleep(0.02)
        await self._server.stop(STREAM_CLOSE_SECONDS)
        await stop_task
