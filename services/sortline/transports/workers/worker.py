"""What differs between a server's only process and one of its several workers."""

import logging
import signal
from dataclasses import dataclass

from prometheus_client.registry import REGISTRY, Collector

from sortline.dataplane.rate_limit import LocalCounter, SharedCounter
from sortline.transports.background import BackgroundServices

log = logging.getLogger(__name__)


@dataclass
class Worker:
    """A process that serves requests. This base class is a server's only process.

    Attributes:
        interrupt_signal: Stops the process without the drain period; a second one, at once.
    """

    host: str
    port: int
    grpc_port: int
    index: int = 0
    count: int = 1
    interrupt_signal: signal.Signals = signal.SIGINT

    def create_request_counter(self) -> LocalCounter | SharedCounter:
        """Return the rate limiter's counter, which covers the whole server."""
        return LocalCounter()

    def start_metrics_collector(self, services: BackgroundServices) -> Collector:
        """Return the collector for `/metrics`, which covers the whole server."""
        return REGISTRY

    def report_ready(self, grpc_address: str, http_url: str) -> None:
        """Report that both ports accept requests."""
        log_addresses(grpc_address, http_url)


def log_addresses(grpc_address: str, http_url: str) -> None:
    """Log the lines that tell a user or a script that the server is ready."""
    log.info("gRPC on %s", grpc_address)
    log.info("Ready on %s", http_url)
