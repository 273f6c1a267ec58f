"""The division of the cameras among the watchers that one DNS name resolves to."""

import asyncio
import logging
import socket

from sortline.cameras.sharding import select_owner

log = logging.getLogger(__name__)

DNS_REFRESH_SECONDS = 2
DISCARD_PORT = 9


class PeerGroup:
    """This watcher and those at the addresses of `host`, such as a headless Service.

    A watcher always counts itself. While it is starting or terminating, and so absent from DNS,
    its cameras have two watchers instead of none. Until a lookup succeeds, it owns every camera.
    """

    def __init__(self, host: str) -> None:
        self._host = host
        self._own_address = ""
        self._addresses = {self._own_address}
        self._has_lookup_failed = False

    def owns_camera(self, camera_id: str) -> bool:
        """Return whether this watcher watches the camera."""
        return select_owner(camera_id, self._addresses) == self._own_address

    async def run(self) -> None:
        """Refresh the addresses periodically, until cancelled."""
        while True:
            await asyncio.sleep(DNS_REFRESH_SECONDS)
            await self.refresh_addresses()

    async def refresh_addresses(self) -> None:
        """Resolve the host. A failure keeps the last addresses, so that no camera moves."""
        try:
            own_address, peer_addresses = await asyncio.to_thread(_resolve_addresses, self._host)
        except (OSError, UnicodeError) as error:
            if not self._has_lookup_failed:
                log.warning("DNS lookup of --peers %s failed: %s", self._host, error)
            self._has_lookup_failed = True
            return
        self._has_lookup_failed = False
        if (addresses := {own_address, *peer_addresses}) != self._addresses:
            log.info("Dividing the cameras among %s", ", ".join(sorted(addresses)))
        self._own_address, self._addresses = own_address, addresses


def _resolve_addresses(host: str) -> tuple[str, set[str]]:
    """Return this machine's address on the network of `host`, and the addresses of `host`."""
    records = socket.getaddrinfo(host, DISCARD_PORT, type=socket.SOCK_DGRAM)
    # One family, because a dual-stack watcher must be one member.
    family = min(record[0] for record in records)
    socket_addresses = [record[4] for record in records if record[0] == family]
    with socket.socket(family, socket.SOCK_DGRAM) as route_socket:
        route_socket.connect(socket_addresses[0])  # selects a source address, and sends nothing
        return route_socket.getsockname()[0], {str(address[0]) for address in socket_addresses}
