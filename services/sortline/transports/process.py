"""The assembly that a model server and a gateway share. Only their model providers differ."""

import signal
import socket
from collections.abc import Callable, Coroutine
from datetime import timedelta
from functools import partial
from ipaddress import ip_address
from typing import Any

from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.logging import enable_json_logging
from sortline.core.tracing import configure_tracing
from sortline.database.urls import DatabaseUrl
from sortline.dataplane.api_keys import ApiKey, load_api_keys
from sortline.dataplane.auth import Authenticator
from sortline.dataplane.cache import CachingModelProvider
from sortline.dataplane.cache_backends import MemoryCache, RedisCache
from sortline.dataplane.rate_limit import RateLimiter
from sortline.dataplane.redis_client import RedisClient
from sortline.dataplane.service import DataPlane
from sortline.dataplane.traffic_split import Canary, TrafficSplitter
from sortline.inference.predictor import ModelProvider
from sortline.inspections.locations import resolve_locations
from sortline.inspections.provider import InspectionProvider
from sortline.results.log import ResultLog
from sortline.settings import LogFormat, ProcessSettings, ServerSettings
from sortline.sorting.sorter import Sorter
from sortline.transports.background import BackgroundServices
from sortline.transports.event_loop import run_event_loop
from sortline.transports.grpc.base import Servicer
from sortline.transports.grpc.server import GrpcServer
from sortline.transports.http.app import create_app
from sortline.transports.http.browser_policy import BrowserPolicy
from sortline.transports.http.server import HttpServer
from sortline.transports.lifecycle import serve_until_signal
from sortline.transports.sockets import bind_socket, load_tls_credentials, raise_open_file_limit
from sortline.transports.workers.worker import Worker

type MainFunction = Callable[[ServerProcess], Coroutine[Any, Any, None]]


class ServerProcess:
    """The components of a process. The constructor rejects invalid settings before models load.

    Attributes:
        services: Starts and stops everything that runs in the background.
        worker: This process's position among the server's workers.
        is_primary: True in exactly one worker, for work that must not be duplicated.
    """

    def __init__(
        self,
        settings: ProcessSettings,
        listener: socket.socket,
        worker: Worker,
        api_keys: list[ApiKey],
    ) -> None:
        self.services = BackgroundServices()
        self.worker, self.is_primary = worker, worker.index == 0
        self._settings, self._listener = settings, listener
        self._tls = load_tls_credentials(settings.tls_cert, settings.tls_key)
        self._canaries = {name: Canary(*rule) for name, rule in settings.parse_canaries().items()}
        self._locations = resolve_locations(settings.database, settings.evidence, settings.feedback)
        redis_password = settings.redis_password.get_secret_value() or None
        self._redis = RedisClient(settings.redis, redis_password) if settings.redis else None

        is_loopback = ip_address(listener.getsockname()[0]).is_loopback
        if not (api_keys or settings.no_auth or is_loopback):
            raise SortlineError(
                ErrorCode.NO_KEYS,
                f"--host {settings.host} is reachable from the network, and no API key is set. "
                "Set SORTLINE_API_KEYS to NAME:KEY, or pass --no-auth.",
            )
        self._authenticator = Authenticator(api_keys)
        key_names = {api_key.principal.name for api_key in api_keys}
        self._rate_limiter = RateLimiter(
            settings.parse_rate_limits(), key_names, self._redis, worker.create_request_counter()
        )
        self._browser_policy = BrowserPolicy(
            has_keys=bool(api_keys),
            listen_host=settings.host,
            is_loopback=is_loopback,
            allowed_hosts=settings.allow_host,
            allowed_origins=settings.allow_origin,
        )

    async def create_data_plane(self, source: ModelProvider) -> DataPlane:
        """Return a data plane for the models of `source`, with its services started."""
        settings, redis = self._settings, self._redis
        splitter = TrafficSplitter(source, self._canaries, settings.parse_shadows())
        self.services.start_task(splitter.run())
        if redis:
            self.services.start_task(redis.run())
            await redis.connection_attempted.wait()

        models: ModelProvider = splitter
        if not settings.no_cache:
            ttl_seconds = settings.cache_seconds
            cache = RedisCache(redis, ttl_seconds) if redis else MemoryCache(ttl_seconds)
            models = CachingModelProvider(splitter, cache)
        sorter = Sorter(models, settings.cities, settings.city, default_models=source)
        await sorter.check_rules()

        result_log = ResultLog(settings.results) if settings.results else None
        if result_log:
            await result_log.check_writable()
            self.services.callback(result_log.check_all_written)
            self.services.start_task(result_log.run())

        retention = timedelta(settings.retention_days) if settings.retention_days else None
        inspections = InspectionProvider(self._locations, sorter.get_rule_set, retention)
        self.services.push_async_callback(inspections.close)
        await inspections.start(open_database=self._is_database_in_use())
        self.services.start_task(inspections.run_maintenance())
        return DataPlane(
            models,
            sorter,
            inspections,
            self._authenticator,
            self._rate_limiter,
            settings.timeout,
            result_log,
        )

    async def serve_requests(self, data_plane: DataPlane, *servicers: Servicer) -> None:
        """Serve HTTP and gRPC, including `servicers`, until a signal has stopped both."""
        settings, listener, tls, worker = self._settings, self._listener, self._tls, self.worker
        file_limit = raise_open_file_limit()  # a quarter of it is left for files and backends
        metrics_collector = worker.start_metrics_collector(self.services)
        app = create_app(data_plane, self._browser_policy, settings.feedback, metrics_collector)
        http_server = HttpServer(app, listener, tls, settings.timeout, file_limit // 2)
        grpc_address = listener.getsockname()[0], worker.grpc_port
        grpc_server = GrpcServer(
            data_plane, servicers, grpc_address, tls, file_limit // 4, reuse_port=worker.count > 1
        )
        await serve_until_signal(data_plane, http_server, grpc_server, settings.drain, worker)

    def _is_database_in_use(self) -> bool:
        """The default database is created on first use, and not opened for one model."""
        settings, locations = self._settings, self._locations
        if not locations or settings.database:
            return bool(locations)
        is_model_service = isinstance(settings, ServerSettings) and len(settings.model) == 1
        sqlite_path = DatabaseUrl(locations.database_url).sqlite_path
        return not is_model_service and sqlite_path is not None and sqlite_path.exists()


def run_process(
    service_name: str, settings: ProcessSettings, main: MainFunction, worker_count: int
) -> None:
    """Run `main` in this process or, if `worker_count` exceeds 1, in that many subprocesses.

    Args:
        service_name: The name in traces.
        main: Loads the models and serves requests. It must be picklable.
    """
    _apply_log_format(settings)
    # Read once: the file may be a pipe, and a replacement worker must accept the same keys.
    api_keys = load_api_keys(settings.api_keys.get_secret_value(), settings.api_keys_file)
    run_worker = partial(_run_worker, service_name, settings, api_keys, main)
    if worker_count == 1:
        run_worker(Worker(settings.host, settings.port, settings.get_grpc_port()))
        return
    from sortline.transports.workers.supervisor import supervise_workers  # Linux only

    supervise_workers(run_worker, settings, worker_count)


def _run_worker(
    service_name: str,
    settings: ProcessSettings,
    api_keys: list[ApiKey],
    main: MainFunction,
    worker: Worker,
) -> None:
    """Run `main` on a new event loop, then stop its services."""

    async def run_main(listener: socket.socket) -> None:
        # The event loop's handler acts at the next `await`, and loading the models has none.
        signal.signal(worker.interrupt_signal, signal.default_int_handler)
        process = ServerProcess(settings, listener, worker, api_keys)
        async with process.services:
            await process.services.run_supervised(main(process))

    _apply_log_format(settings)
    configure_tracing(service_name)
    with bind_socket(worker.host, worker.port, reuse_port=worker.count > 1) as listener:
        run_event_loop(run_main(listener))


def _apply_log_format(settings: ProcessSettings) -> None:
    if settings.log_format is LogFormat.JSON:
        enable_json_logging()
