"""Storage for the result cache: Redis or process memory."""

from contextlib import suppress
from typing import Protocol, cast

from cachetools import TTLCache

from sortline.dataplane.redis_client import RedisClient

MAX_MEMORY_BYTES = 64 * 2**20
ENTRY_OVERHEAD_BYTES = 400  # the key and the cache's bookkeeping


class CacheBackend(Protocol):
    """A best-effort key-value store, whose methods never raise."""

    async def get(self, key: str) -> bytes | None:
        """Return the value of `key`, or None if it is absent, expired or unreachable."""

    def put(self, key: str, value: bytes) -> None:
        """Store `value` under `key` without blocking."""


class RedisCache:
    """A `CacheBackend` shared between processes, whose entries expire after `ttl_seconds`."""

    def __init__(self, redis: RedisClient, ttl_seconds: int) -> None:
        self._redis, self._ttl_seconds = redis, ttl_seconds

    async def get(self, key: str) -> bytes | None:
        """Return the value of `key`, or None if it is absent or Redis is unavailable."""
        return cast(bytes | None, await self._redis.execute_command("GET", key))

    def put(self, key: str, value: bytes) -> None:
        """Queue a write of `value`, which is dropped if Redis is unavailable."""
        self._redis.enqueue_command("SET", key, value, "EX", self._ttl_seconds)


class MemoryCache:
    """An LRU `CacheBackend` of at most `max_bytes`, whose entries expire after `ttl_seconds`."""

    def __init__(self, ttl_seconds: float, max_bytes: int = MAX_MEMORY_BYTES) -> None:
        self._entries: TTLCache[str, bytes] = TTLCache(
            max_bytes, ttl_seconds, getsizeof=lambda value: len(value) + ENTRY_OVERHEAD_BYTES
        )

    async def get(self, key: str) -> bytes | None:
        """Return the value of `key`, or None if it is absent or expired."""
        return self._entries.get(key)

    def put(self, key: str, value: bytes) -> None:
        """Store `value`, unless it alone exceeds `max_bytes`."""
        with suppress(ValueError):
            self._entries[key] = value
