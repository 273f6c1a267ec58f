"""Assembly of a watcher process, which uses a server's models and shares its storage."""

import asyncio
import logging
import signal
import socket

from sortline.cameras.file import CamerasFile
from sortline.cameras.frame_inference import FrameInference
from sortline.cameras.model_check import check_file_models, is_transient
from sortline.cameras.watcher import Watcher, create_no_database_error
from sortline.client import AsyncClient
from sortline.core.allocator import enable_buffer_reuse
from sortline.core.errors import SortlineError
from sortline.core.logging import enable_json_logging
from sortline.database.engine import Database
from sortline.events.backend import WatcherBackend
from sortline.inspections.evidence import EvidenceStore
from sortline.inspections.locations import resolve_locations
from sortline.settings import LogFormat
from sortline.transports.background import BackgroundServices
from sortline.transports.event_loop import run_event_loop
from sortline.transports.http.server import HttpServer
from sortline.transports.sockets import bind_socket, enlarge_resolver_pool, raise_open_file_limit
from sortline.watcher.peers import PeerGroup
from sortline.watcher.probes import create_probe_app
from sortline.watcher.remote_backend import RemoteBackend
from sortline.watcher.settings import WatcherSettings

log = logging.getLogger(__name__)

SERVER_TIMEOUT_SECONDS = 30
STORAGE_CHECK_INTERVAL_SECONDS = 5
PROBE_TIMEOUT_SECONDS = 5
MAX_PROBE_CONNECTIONS = 100


def run_watcher(settings: WatcherSettings) -> None:
    """Watch the cameras until SIGINT or SIGTERM. Raises `SortlineError` for invalid settings."""

    async def run_services(listener: socket.socket) -> None:
        async with BackgroundServices() as services:
            await services.run_supervised(_watch_cameras(settings, services, listener))

    if settings.log_format is LogFormat.JSON:
        enable_json_logging()
    raise_open_file_limit()
    enlarge_resolver_pool()
    enable_buffer_reuse()
    with bind_socket(settings.host, settings.port) as listener:
        run_event_loop(run_services(listener))


async def _watch_cameras(
    settings: WatcherSettings, services: BackgroundServices, listener: socket.socket
) -> None:
    cameras_file = CamerasFile(settings.cameras)
    # The next sample is the retry, and has a newer frame.
    client = AsyncClient(
        settings.server,
        settings.api_key,
        timeout=SERVER_TIMEOUT_SECONDS,
        retries=0,
        ca=settings.server_ca,
    )
    await services.enter_async_context(client)
    inference = FrameInference(RemoteBackend(client))
    backend = _create_backend(settings, services)
    await check_file_models(cameras_file, inference)
    if not await _check_storage(client, backend):
        services.start_task(_retry_storage_check(client, backend))
    owns_camera = settings.shard.contains
    if settings.peers:
        peer_group = PeerGroup(settings.peers)
        await peer_group.refresh_addresses()
        services.start_task(peer_group.run())
        owns_camera = peer_group.owns_camera
    services.start_task(Watcher(cameras_file, inference, backend, owns_camera).run())
    await _serve_probes(listener)


def _create_backend(settings: WatcherSettings, services: BackgroundServices) -> WatcherBackend:
    if not (locations := resolve_locations(settings.database, settings.evidence, None)):
        raise create_no_database_error()
    database = Database(locations.database_url)
    services.push_async_callback(database.close)
    evidence = EvidenceStore(locations.evidence_url, database)
    services.push_async_callback(evidence.close)
    return WatcherBackend(database, evidence, settings.cameras, settings.spool)


async def _check_storage(client: AsyncClient, backend: WatcherBackend) -> bool:
    """Return whether the check was possible. Raises if the server uses other storage."""
    try:
        await backend.check_storage_identity(await client.get_storage_identity())
    except SortlineError as error:
        if not is_transient(error):
            raise
        log.warning("Cannot yet verify that the server uses this storage: %s", error)
        return False
    return True


async def _retry_storage_check(client: AsyncClient, backend: WatcherBackend) -> None:
    while True:
        await asyncio.sleep(STORAGE_CHECK_INTERVAL_SECONDS)
        if await _check_storage(client, backend):
            return


async def _serve_probes(listener: socket.socket) -> None:
    """Serve until a signal arrives."""
    app = create_probe_app()
    server = HttpServer(app, listener, None, PROBE_TIMEOUT_SECONDS, MAX_PROBE_CONNECTIONS)
    await server.startup()
    for signal_number in signal.SIGINT, signal.SIGTERM:
        signal.signal(signal_number, server.handle_exit)
    log.info("Ready on %s", server.url)
    await server.main_loop()
    await server.stop_gracefully(drain_seconds=0)
