import asyncio
from contextlib import suppress

import pytest
from prometheus_client import REGISTRY

from sortline.core.errors import SortlineError
from sortline.results.log import ResultLog
from sortline.results.reader import ResultReader


def create_record(request_id):
    return {"request_id": str(request_id), "items": []}


def get_lost_count():
    return REGISTRY.get_sample_value("sortline_results_lost_total")


async def cancel_tasks(*tasks):
    for task in tasks:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def poll_until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_replicas_share_location_and_flush_on_cancellation(tmp_path, scheme):
    async def write_records():
        logs = [ResultLog(f"{scheme}{tmp_path}", flush_seconds) for flush_seconds in (0.001, 60)]
        tasks = [asyncio.create_task(log.run()) for log in logs]
        for index in range(50):
            logs[index % 2].add(create_record(index))
            await asyncio.sleep(0.001)
        await cancel_tasks(*tasks)

    asyncio.run(write_records())
    records = list(ResultReader([f"{scheme}{tmp_path}"]))
    assert sorted(int(record.request_id) for record in records) == list(range(50))
    assert all(record.logged_at.tzinfo for record in records)


def test_records_are_buffered_while_storage_is_unavailable(tmp_path, caplog):
    directory = tmp_path / "log"

    async def write_during_outage():
        task = asyncio.create_task((log := ResultLog(str(directory), 0.01)).run())
        await poll_until((directory / ".writable").exists)
        directory.rename(tmp_path / "moved")
        directory.touch()
        log.add(create_record(1))
        await poll_until(lambda: "cannot be written" in caplog.text)
        log.add(create_record(2))
        directory.unlink()
        await cancel_tasks(task)

    asyncio.run(write_during_outage())
    assert sorted(record.request_id for record in ResultReader([str(directory)])) == ["1", "2"]


def test_run_raises_when_location_is_not_writable(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SortlineError, match="cannot be written"):
        asyncio.run(ResultLog(str(tmp_path / "file/log")).run())


def test_dropped_records_are_counted_when_buffer_is_full(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("sortline.results.log.MAX_BUFFER_BYTES", 1)
    log, initial_count = ResultLog(str(tmp_path), 0.01), get_lost_count()
    for index in range(4):
        log.add(create_record(index))

    async def flush_log():
        task = asyncio.create_task(log.run())
        await poll_until(lambda: "3 results were dropped" in caplog.text)
        await cancel_tasks(task)

    asyncio.run(flush_log())
    assert get_lost_count() - initial_count == 3
    assert [record.request_id for record in ResultReader([str(tmp_path)])] == ["0"]
    with pytest.raises(SortlineError, match="3 results were lost"):
        log.check_all_written()
