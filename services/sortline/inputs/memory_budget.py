"""Admission of decoding work by its estimated peak memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sortline.core import limits
from sortline.core.allocator import trim_heap

# Each thread's heap keeps freed pages, which no reservation would account for.
MIN_TRIMMED_BYTES = 128 * 2**20


class MemoryBudget:
    """A weighted semaphore over `capacity_bytes`, shared by threads.

    Reservations of at most `exempt_bytes` are not counted, since the number of threads bounds
    them. Ordinary inputs therefore never wait behind a large one.
    """

    def __init__(self, capacity_bytes: int, exempt_bytes: int = 0) -> None:
        self._capacity_bytes = self._available_bytes = capacity_bytes
        self._exempt_bytes = exempt_bytes
        self._released = threading.Condition()
        # Only its holder waits for memory, so later reservations cannot starve a large one.
        self._queue_lock = threading.Lock()

    @contextmanager
    def reserve(self, byte_count: int) -> Iterator[None]:
        """Block until `byte_count` is available, and hold it. Reservations must not be nested.

        A reservation that exceeds the capacity takes all of it.
        """
        if byte_count <= self._exempt_bytes:
            yield
            return
        byte_count = min(byte_count, self._capacity_bytes)
        with self._queue_lock, self._released:
            self._released.wait_for(lambda: byte_count <= self._available_bytes)
            self._available_bytes -= byte_count
        try:
            yield
        finally:
            if byte_count >= MIN_TRIMMED_BYTES:
                trim_heap()
            with self._released:
                self._available_bytes += byte_count
                self._released.notify()


DECODING_BUDGET = MemoryBudget(limits.MAX_DECODING_BYTES, exempt_bytes=24 * 2**20)
