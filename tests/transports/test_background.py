"""Supervision and shutdown order of background services."""

import asyncio

import pytest

from sortline.transports.background import BackgroundServices


async def run_until_cancelled(name, stopped_names):
    try:
        await asyncio.Event().wait()
    finally:
        await asyncio.sleep(0.01)
        stopped_names.append(name)


def test_services_stop_in_reverse_order_after_main_returns():
    stopped_names = []

    async def run_services():
        async with BackgroundServices() as services:
            services.start_task(run_until_cancelled("database", stopped_names))
            services.start_task(run_until_cancelled("watcher", stopped_names))
            await services.run_supervised(asyncio.sleep(0.01))

    asyncio.run(run_services())
    assert stopped_names == ["watcher", "database"]


def test_service_failure_cancels_main_and_propagates():
    stopped_names = []

    async def raise_error():
        await asyncio.sleep(0.01)
        raise OSError("disk failure")

    async def run_services():
        async with BackgroundServices() as services:
            services.start_task(run_until_cancelled("database", stopped_names))
            services.start_task(raise_error())
            await services.run_supervised(run_until_cancelled("main", stopped_names))

    with pytest.raises(OSError, match="disk failure"):
        asyncio.run(run_services())
    assert stopped_names == ["main", "database"]
