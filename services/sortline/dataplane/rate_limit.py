"""Fixed-window rate limits by key name."""

import hashlib
import os
import struct
import sys
import time
from collections import Counter
from collections.abc import Mapping, Set
from pathlib import Path

from sortline.core.errors import ErrorCode, SortlineError
from sortline.dataplane.redis_client import RedisClient

DEFAULT_KEY_NAME = ""
WINDOW_RECORD = struct.Struct("qq")  # Unix time in seconds, and the request count in that second


class LocalCounter:
    """Counts each key's requests in the current second, in this process."""

    def __init__(self) -> None:
        self._window, self._request_counts = 0, Counter[str]()

    def increment_count(self, key_name: str) -> tuple[int, int]:
        """Count one request, and return the window and its request count."""
        if (window := int(time.time())) != self._window:
            self._window, self._request_counts = window, Counter()
        self._request_counts[key_name] += 1
        return window, self._request_counts[key_name]


class SharedCounter:
    """Counts as `LocalCounter` does, in files that all workers share in `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def increment_count(self, key_name: str) -> tuple[int, int]:
        """Count one request, and return the window and its request count."""
        assert sys.platform == "linux"
        file_name = f"{hashlib.sha256(key_name.encode()).hexdigest()}.rate"
        descriptor = os.open(self._directory / file_name, os.O_RDWR | os.O_CREAT)
        try:
            os.lockf(descriptor, os.F_LOCK, 0)  # released on close, even if the worker is killed
            window, record = int(time.time()), os.pread(descriptor, WINDOW_RECORD.size, 0)
            last_window, request_count = WINDOW_RECORD.unpack(record) if record else (0, 0)
            request_count = request_count + 1 if window == last_window else 1
            os.pwrite(descriptor, WINDOW_RECORD.pack(window, request_count), 0)
        finally:
            os.close(descriptor)
        return window, request_count


class RateLimiter:
    """Counts requests in Redis, or in this server alone while Redis is unavailable.

    Args:
        rates: Requests per second by key name. `DEFAULT_KEY_NAME` applies to all other keys.
        key_names: The names that `rates` may use.
        counter: Counts the requests of this server.
    """

    def __init__(
        self,
        rates: Mapping[str, int],
        key_names: Set[str | None],
        redis: RedisClient | None,
        counter: LocalCounter | SharedCounter,
    ) -> None:
        if unknown_names := rates.keys() - {DEFAULT_KEY_NAME, *key_names}:
            message = f"--rate-limit names {min(unknown_names)}, which is not the name of a key."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        self._rates, self._redis, self._counter = rates, redis, counter

    async def check_rate_limit(self, key_name: str | None) -> None:
        """Count one request, and raise 429 if the key has exceeded its limit in this second."""
        key_name = key_name or DEFAULT_KEY_NAME
        if not (rate := self._rates.get(key_name) or self._rates.get(DEFAULT_KEY_NAME)):
            return
        window, request_count = self._counter.increment_count(key_name)
        if self._redis and request_count <= rate:
            redis_key = f"sortline:rate:{key_name}:{window}"
            self._redis.enqueue_command("SET", redis_key, 0, "EX", 5, "NX")
            request_count = await self._redis.execute_command("INCR", redis_key) or request_count
        if request_count > rate:
            message = f"This key is limited to {rate} requests per second. Retry shortly."
            raise SortlineError(ErrorCode.RATE_LIMITED, message, 429)
