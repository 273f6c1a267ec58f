"""Limits on the size of one body, and on the memory of all buffered bodies."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from sortline.core import limits
from sortline.core.errors import ErrorCode, SortlineError, create_overloaded_error

# When the buffer limit is reached, transfers older than this are aborted to admit new requests.
SLOW_TRANSFER_SECONDS = 2


@dataclass(eq=False, slots=True)
class MemoryReservation:
    """The bytes that one request holds, and a callback that aborts it."""

    abort: Callable[[], None]
    size: int = 0


class BodyLimiter:
    """Accounts for the request and response bodies that are in memory.

    Attributes:
        transfer_start_times: The reservations whose body is being received or sent.
    """

    def __init__(self) -> None:
        self.transfer_start_times: dict[MemoryReservation, float] = {}
        self._buffered_bytes = 0

    def check_capacity(self, size: int) -> None:
        """Raise 503 unless `size` more bytes fit, if necessary by aborting slow transfers."""
        excess_bytes = self._buffered_bytes + size - limits.MAX_BUFFERED_BYTES
        for reservation, start_time in self.transfer_start_times.items():
            if excess_bytes <= 0 or time.monotonic() - start_time < SLOW_TRANSFER_SECONDS:
                break
            reservation.abort()
            excess_bytes -= reservation.size
        if excess_bytes > 0:
            raise create_overloaded_error()

    def resize_reservation(self, reservation: MemoryReservation, size: int) -> None:
        """Set the size of `reservation`, without checking the capacity."""
        self._buffered_bytes += size - reservation.size
        reservation.size = size


def check_body_size(size: int) -> None:
    """Raise 413 if a request body of `size` bytes exceeds the limit."""
    if size > limits.MAX_BODY_BYTES:
        message = f"The body exceeds {limits.MAX_BODY_BYTES // 2**20} MB. Send a smaller file."
        raise SortlineError(ErrorCode.BODY_TOO_LARGE, message, 413)
