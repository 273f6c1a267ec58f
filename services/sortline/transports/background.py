"""The services that run beside the request handlers for the lifetime of a process."""

import asyncio
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any


class BackgroundServices(AsyncExitStack):
    """Stops its services in reverse order of registration, after the last request has completed.

    Register a loop with `start_task`, and a resource, such as a connection pool, with
    `enter_async_context`.
    """

    def __init__(self) -> None:
        super().__init__()
        self._finished_tasks: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()

    def start_task(self, service: Coroutine[Any, Any, None]) -> None:
        """Run `service` until it is cancelled at shutdown. If it raises, the process exits."""
        task = asyncio.create_task(service)
        task.add_done_callback(self._record_failure)
        self.push_async_callback(_cancel_task, task)

    async def run_supervised(self, main: Coroutine[Any, Any, None]) -> None:
        """Await `main`. If a service fails first, raise its exception instead."""
        main_task = asyncio.create_task(main)
        main_task.add_done_callback(self._finished_tasks.put_nowait)
        try:
            (await self._finished_tasks.get()).result()
        finally:
            await _cancel_task(main_task)

    def _record_failure(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception():
            self._finished_tasks.put_nowait(task)


async def _cancel_task(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
