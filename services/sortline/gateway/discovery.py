"""Discovery of the replicas behind one HOST:PORT by periodic DNS resolution."""

import asyncio
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

from sortline.core.addresses import format_address
from sortline.core.errors import ErrorCode, SortlineError
from sortline.gateway.replica import BackendCredentials, Replica, StatusListener
from sortline.protocol.backend_codec import ReplicaStatus

log = logging.getLogger(__name__)

DNS_REFRESH_SECONDS = 2


class Endpoint:
    """A backend's HOST:PORT, with a `Replica` for each worker at each address of the host.

    Raises:
        SortlineError: If `target` is not HOST:PORT.
    """

    def __init__(
        self, target: str, credentials: BackendCredentials, on_status_change: StatusListener
    ) -> None:
        self.replicas: dict[tuple[str, int], Replica] = {}  # by address and connection index
        self._host, self._port = _parse_target(target)
        self._credentials, self._on_status_change = credentials, on_status_change
        self._task_group = asyncio.TaskGroup()
        self._resolution_attempted = asyncio.Event()
        # A blocked DNS lookup must not occupy a thread of the default executor.
        self._dns_executor = ThreadPoolExecutor(1, "dns")

    async def wait_for_initial_connections(self) -> None:
        """Wait for the first DNS lookup and for one connection attempt to each address."""
        await self._resolution_attempted.wait()
        for replica in list(self.replicas.values()):
            await replica.connection_attempted.wait()

    async def run(self) -> None:
        """Resolve the host periodically and connect to new addresses, until cancelled."""
        async with self._task_group:
            while True:
                addresses = await asyncio.wrap_future(self._dns_executor.submit(self._resolve_host))
                for replica in self.replicas.values():
                    replica.is_in_dns = replica.address in addresses
                for address in addresses:
                    self._add_replica(address, 0)
                self._resolution_attempted.set()
                await asyncio.sleep(DNS_REFRESH_SECONDS)

    def _add_replica(self, address: str, connection_index: int) -> None:
        """Connect to `address`, unless the connection with this index exists."""
        if (key := (address, connection_index)) not in self.replicas:
            self.replicas[key] = Replica(
                self._host, *key, self._credentials, self._claim_worker, self._on_status_change
            )
            self._task_group.create_task(self._run_replica(key))

    def _claim_worker(self, replica: Replica, status: ReplicaStatus) -> bool:
        """Connect to a server's other workers, and return whether the worker of `status` is new."""
        for connection_index in range(status.worker_count if replica.is_in_dns else 0):
            self._add_replica(replica.address, connection_index)
        return not any(
            other.address == replica.address
            and other.status.models
            and other.status.worker_index == status.worker_index
            for other in self.replicas.values()
        )

    async def _run_replica(self, key: tuple[str, int]) -> None:
        try:
            await self.replicas[key].run()
        except Exception:
            log.exception("The stream to replica %s failed", key[0])
        del self.replicas[key]

    def _resolve_host(self) -> set[str]:
        try:
            records = socket.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM)
        except OSError as error:
            if not self._resolution_attempted.is_set():
                log.warning("DNS lookup of backend %s failed: %s", self._host, error)
            return set()
        return {format_address(str(address[0]), self._port) for *_, address in records}


def _parse_target(target: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{target}")
        if parts.hostname and parts.port:
            return parts.hostname.encode("idna").decode(), parts.port
    message = f"--backend address must be HOST:GRPC_PORT, got {target!r}."
    raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
