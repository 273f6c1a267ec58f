import asyncio
import random
import shutil
import threading
from datetime import timedelta

import pytest

from sortline.core.access import ANONYMOUS
from sortline.core.storage import ObjectStorage
from sortline.schemas.inspections import InspectionQuery
from tests.inspections.support import (
    assert_error,
    encode_image,
    list_files,
    open_service,
    record_items,
)


async def wait_for_file_count(directory, expected_count):
    async with asyncio.timeout(30):
        while len(list_files(directory)) != expected_count:
            await asyncio.sleep(0.01)


async def count_inspections(service):
    return len((await service.list_inspections(InspectionQuery(limit=200), ANONYMOUS)).inspections)


async def test_failed_request_leaves_no_image(service, tmp_path):
    with assert_error(422, "unknown_item"):
        await record_items(service, review={"items": [{"id": 3, "remove": True}]})
    assert list_files(tmp_path / "evidence") == []


async def test_cancellation_at_any_time_leaves_one_image_per_record(service, tmp_path):
    generator = random.Random(0)
    await record_items(service)
    for _ in range(60):
        task = asyncio.create_task(record_items(service, key=str(generator.random())))
        await asyncio.sleep(generator.uniform(0, 0.03))
        task.cancel()
        await asyncio.wait([task])
    await record_items(service)
    await asyncio.sleep(0.5)
    await wait_for_file_count(tmp_path / "evidence", await count_inspections(service))


async def test_sweep_deletes_only_unclaimed_files_of_its_database(service, tmp_path):
    inspection, _ = await record_items(service)
    orphan_path = tmp_path / "evidence" / await service.evidence.write_image(encode_image(), [])
    (unrelated_path := tmp_path / "evidence/unrelated.jpeg").touch()
    await service.evidence.sweep_files(timedelta(minutes=1))
    assert orphan_path.exists()
    await service.evidence.sweep_files(timedelta(0))
    assert not orphan_path.exists()
    assert unrelated_path.exists()
    assert (await service.read_image(inspection.id, ANONYMOUS))[0] == encode_image()


async def test_record_has_image_when_sweep_precedes_commit(service, database_url, tmp_path):
    gate = asyncio.Event()
    task = asyncio.create_task(record_items(service, gate=gate))
    await wait_for_file_count(tmp_path / "evidence", 1)
    async with open_service(database_url, tmp_path) as other_gateway:
        await other_gateway.evidence.sweep_files(timedelta(0))
    gate.set()
    inspection, _ = await task
    await service.evidence.sweep_files(timedelta(0))
    assert (await service.read_image(inspection.id, ANONYMOUS))[0] == encode_image()
    assert len(list_files(tmp_path / "evidence")) == 1


async def test_sweep_deletes_file_that_is_written_after_earlier_sweep(
    service, tmp_path, monkeypatch
):
    await record_items(service)
    create_file, has_started, may_write = ObjectStorage.create, threading.Event(), threading.Event()

    def create_file_late(*arguments):
        has_started.set()
        may_write.wait(30)
        return create_file(*arguments)

    monkeypatch.setattr(ObjectStorage, "create", create_file_late)
    write_task = asyncio.create_task(service.evidence.write_image(encode_image(), []))
    await asyncio.to_thread(has_started.wait, 30)
    await service.evidence.sweep_files(timedelta(0))
    may_write.set()
    orphan_path = tmp_path / "evidence" / await write_task
    await service.evidence.sweep_files(timedelta(minutes=1))
    assert not orphan_path.exists()


async def test_operations_resume_when_evidence_storage_returns(service, tmp_path):
    inspection, _ = await record_items(service)
    directory = tmp_path / "evidence"
    directory.rename(tmp_path / "unmounted")
    directory.touch()
    with assert_error(503, "evidence_unavailable"):
        await record_items(service, key="k")
    with assert_error(503, "evidence_unavailable"):
        await service.read_image(inspection.id, ANONYMOUS)
    assert not (await service.delete_inspection(inspection.id, ANONYMOUS)).image_deleted
    directory.unlink()
    (tmp_path / "unmounted").rename(directory)
    await service.evidence.sweep_files(timedelta(minutes=1))
    assert list_files(directory) == []
    assert (await record_items(service, key="k")).is_new


async def test_full_evidence_disk_returns_507_and_stores_nothing(service, tmp_path, monkeypatch):
    await record_items(service)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (10**12, 10**12, 1000))
    with assert_error(507, "storage_full"):
        await record_items(service)
    assert await count_inspections(service) == len(list_files(tmp_path / "evidence")) == 1


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_full_database_returns_507_and_stores_nothing(service, tmp_path):
    await record_items(service)
    async with service.database.begin_write() as connection:  # the pool's only connection
        await connection.exec_driver_sql("PRAGMA max_page_count = 1")
    with assert_error(507, "storage_full"):
        await record_items(service, metadata={str(index): "x" * 1000 for index in range(50)})
    assert await count_inspections(service) == len(list_files(tmp_path / "evidence")) == 1


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_database_loss_during_sort_returns_503(service, postgres_server, tmp_path, caplog):
    gate = asyncio.Event()
    task = asyncio.create_task(record_items(service, key="k", gate=gate))
    await wait_for_file_count(tmp_path / "evidence", 1)
    postgres_server.stop()
    try:
        gate.set()
        with assert_error(503, "database_unavailable"):
            await task
    finally:
        await asyncio.to_thread(postgres_server.start)
    assert (await record_items(service, key="k")).is_new
    await service.evidence.sweep_files(timedelta(0))
    assert len(list_files(tmp_path / "evidence")) == 1
    assert f"127.0.0.1:{postgres_server.port}" in caplog.text
    assert postgres_server.password not in caplog.text
