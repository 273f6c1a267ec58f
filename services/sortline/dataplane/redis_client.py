"""A best-effort Redis client: a failure never fails a request, and delays it by at most 40 ms."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import (
    AskError,
    ClusterDownError,
    MasterDownError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisError,
)

from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError

log = logging.getLogger(__name__)

COMMAND_TIMEOUT_SECONDS = 0.04
SOCKET_TIMEOUT_SECONDS = 2
HEALTH_CHECK_INTERVAL_SECONDS = 2
RECONNECT_DELAY_SECONDS = 0.5

# PING is no health check: it succeeds on a read-only replica, a Sentinel and a cluster node.
# These keys hash to the first and the last cluster slot, which belong to different shards.
PROBE_KEYS = "sortline:probe:19267", "sortline:probe:103839"

type Command = tuple[str | bytes | int, ...]


class RedisClient:
    """One connection to `url`, which sends all queued commands as one pipeline.

    Raises:
        SortlineError: If `url` is not a valid Redis URL.
    """

    def __init__(self, url: str, password: str | None = None) -> None:
        try:
            self._redis = Redis.from_url(
                url,
                password=password,
                socket_timeout=SOCKET_TIMEOUT_SECONDS,
                socket_connect_timeout=SOCKET_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
            # The URL's query options are validated only when a connection object is created.
            self._redis.connection_pool.make_connection()  # type: ignore[no-untyped-call]
        except ValueError, TypeError, RedisError:  # their messages can include the password
            message = "--redis must be redis://HOST:6379 or, for ssl_* options, rediss://HOST:6379."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message) from None
        self.connection_attempted = asyncio.Event()
        self._queue: list[tuple[Command, asyncio.Future[Any] | None]] = []
        self._has_commands = asyncio.Event()
        self._is_up = False
        self._logged_cause: str | None = None
        self._pipeline_started_at: float | None = None
        metrics.get_redis_up_gauge().set_function(lambda: self._is_up)

    def enqueue_command(
        self, *command: str | bytes | int, reply: asyncio.Future[Any] | None = None
    ) -> bool:
        """Queue `command` without waiting. Return False, and drop it, if Redis is down or slow."""
        started_at = self._pipeline_started_at
        is_slow = started_at and time.monotonic() - started_at > COMMAND_TIMEOUT_SECONDS
        if is_slow or not self._is_up:
            return False
        self._queue.append((command, reply))
        self._has_commands.set()
        return True

    async def execute_command(self, *command: str | bytes | int) -> Any:
        """Return the reply to `command`, or None if it fails or times out."""
        reply = asyncio.get_running_loop().create_future()
        if self.enqueue_command(*command, reply=reply):
            with suppress(TimeoutError):
                async with asyncio.timeout(COMMAND_TIMEOUT_SECONDS):
                    return await reply
        return None

    async def run(self) -> None:
        """Send queued commands, check health periodically and reconnect, until cancelled."""
        async with self._redis:
            while True:
                try:
                    await self._check_health()
                    self._update_status(failure_cause=None)
                    await self._send_commands(HEALTH_CHECK_INTERVAL_SECONDS)
                except (RedisError, OSError) as error:
                    self._update_status(_describe_failure(error))
                    self._queue.clear()
                    # After a failover, only a new connection reaches the new primary.
                    await self._redis.connection_pool.disconnect()
                    await asyncio.sleep(RECONNECT_DELAY_SECONDS)

    async def _check_health(self) -> None:
        # `SET ... XX` needs write access, but stores nothing because the key does not exist.
        writes = [("SET", key, "", "XX") for key in PROBE_KEYS]
        for reply in await self._execute_pipeline([*writes, ("GET", PROBE_KEYS[0])]):
            # A Redis that has reached `maxmemory` still serves cache hits.
            if isinstance(reply, RedisError) and not isinstance(reply, OutOfMemoryError):
                raise reply

    async def _send_commands(self, duration_seconds: float) -> None:
        deadline = time.monotonic() + duration_seconds
        while (remaining_seconds := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(remaining_seconds):
                    await self._has_commands.wait()
            self._has_commands.clear()
            batch, self._queue = self._queue, []
            replies = await self._execute_pipeline([command for command, _ in batch])
            for (_, future), reply in zip(batch, replies, strict=True):
                if future and not future.done():
                    future.set_result(None if isinstance(reply, RedisError) else reply)

    async def _execute_pipeline(self, commands: list[Command]) -> list[Any]:
        pipeline = self._redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        self._pipeline_started_at = time.monotonic()
        replies: list[Any] = await pipeline.execute(raise_on_error=False)
        self._pipeline_started_at = None
        return replies

    def _update_status(self, failure_cause: str | None) -> None:
        if failure_cause is None and not self._is_up:
            log.info("Redis is up.")
        elif failure_cause != self._logged_cause:
            log.warning(
                "Redis is down, so results are not cached and rate limits are per process: %s",
                failure_cause,
            )
        self._is_up, self._logged_cause = failure_cause is None, failure_cause
        self.connection_attempted.set()


def _describe_failure(error: Exception) -> str:
    if isinstance(error, ReadOnlyError | MasterDownError):
        server_kind = "a read-only replica"
    elif isinstance(error, AskError | ClusterDownError):  # MovedError is an AskError
        server_kind = "a Redis Cluster node"
    elif str(error).startswith("unknown command"):
        server_kind = "a Sentinel, or another server without GET and SET"
    else:
        return str(error)
    return f"--redis must name a standalone primary, but it is {server_kind} ({error})"
