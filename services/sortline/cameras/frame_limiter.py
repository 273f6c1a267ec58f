"""Bounds the memory of decoded frames while the CPU or the server is overloaded."""

import asyncio
from collections.abc import Callable

MAX_DECODED_FRAMES = 16
MAX_HOLD_SECONDS = 2


class FrameLimiter:
    """Admits frames to decoding and inference in order. A waiting frame is still compressed."""

    def __init__(self) -> None:
        self._semaphore = asyncio.Semaphore(MAX_DECODED_FRAMES)

    async def acquire_permit(self) -> Callable[[], None]:
        """Wait for a permit, and return the idempotent function that releases it.

        It expires after `MAX_HOLD_SECONDS`, so that a stalled model does not block the others.
        """
        await self._semaphore.acquire()
        is_held = True

        def release_permit() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                timer.cancel()
                self._semaphore.release()

        timer = asyncio.get_running_loop().call_later(MAX_HOLD_SECONDS, release_permit)
        return release_permit
