import asyncio
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from sortline.core.access import ANONYMOUS
from sortline.database.events import EventRepository
from sortline.database.models import Base
from sortline.database.outbox import Outbox
from sortline.events.cameras import CameraService
from sortline.events.service import EventService
from sortline.schemas.inspections import InspectionQuery, ReviewRequest
from tests.events.support import create_closing, get_time, list_events
from tests.inspections.support import assert_error, open_service, record_items
from tests.support import ROOT

# Each was written by the code whose latest migration it is named after. Never regenerate them.
SCHEMA_0001_DIRECTORY = Path(__file__).with_name("schema-0001")
SCHEMA_0002_DIRECTORY = Path(__file__).with_name("schema-0002")
RECORD_ON_SIGNAL = """
import asyncio, sys
from tests.inspections.support import open_service, record_items

async def main():
    async with open_service(*sys.argv[1:]) as service:
        print(flush=True)
        sys.stdin.read()
        await record_items(service)

asyncio.run(main())
"""


def run_with_service(database_url, directory, scenario):
    """Return the result of the coroutine function `scenario`, called with a new service."""

    async def run_scenario():
        async with open_service(database_url, directory) as service:
            return await scenario(service)

    return asyncio.run(run_scenario())


async def list_inspections(service):
    return (await service.list_inspections(InspectionQuery(), ANONYMOUS)).inspections


async def find_schema_differences(service):
    async with service.database.begin_read() as connection:
        return await connection.run_sync(
            lambda connection: compare_metadata(
                MigrationContext.configure(connection), Base.metadata
            )
        )


def test_migrations_produce_schema_of_models(database_url, tmp_path):
    assert run_with_service(database_url, tmp_path, find_schema_differences) == []


def test_processes_migrate_and_write_concurrently(database_url, tmp_path):
    command = [sys.executable, "-c", RECORD_ON_SIGNAL, database_url, tmp_path]
    processes = [
        subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for _ in range(3)
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    assert len(run_with_service(database_url, tmp_path, list_inspections)) == 3


def test_database_of_newer_release_is_refused(database_url, tmp_path):
    async def set_newer_revision(service):
        async with service.database.begin_write() as connection:
            await connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    run_with_service(database_url, tmp_path, set_newer_revision)
    with assert_error(503, "newer_format") as error:
        run_with_service(database_url, tmp_path, record_items)
    assert "9999" in str(error.value)


def test_sqlite_file_is_private_and_durable(tmp_path):
    async def read_settings(service):
        async with service.database.begin_read() as connection:
            statements = "PRAGMA journal_mode", "PRAGMA synchronous"
            return [(await connection.exec_driver_sql(text)).scalar() for text in statements]

    path = tmp_path / "新 目录?%/sortline.db"
    assert run_with_service(f"sqlite:///{path}", tmp_path, read_settings) == ["wal", 2]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_file_that_is_not_a_database_is_reported_and_unmodified(tmp_path):
    (path := tmp_path / "sortline.db").write_text("site,verdict\n" * 100)
    with assert_error(503, "database_unavailable"):
        run_with_service(f"sqlite:///{path}", tmp_path, record_items)
    assert path.read_text() == "site,verdict\n" * 100


def test_schema_0001_database_opens_with_all_data(tmp_path):
    directory = shutil.copytree(SCHEMA_0001_DIRECTORY, tmp_path / "data")

    async def check_database(service):
        unaudited, reviewed = await list_inspections(service)
        assert (unaudited.site, unaudited.verdict) == (None, None)
        assert (reviewed.site, reviewed.metadata) == ("长宁区/新华街道/站9", {"truck": "A12"})
        assert (reviewed.original.audit.verdict, reviewed.verdict) == ("fail", "pass")
        assert (await service.read_image(reviewed.id, ANONYMOUS))[0].startswith(b"\xff\xd8")
        with assert_error(409, "idempotency_conflict"):
            await record_items(service, key="first")
        request = ReviewRequest(items=[{"id": 0, "item": "pen"}])
        updated = await service.review_inspection(reviewed.id, request, ANONYMOUS)
        assert (updated.verdict, updated.reviews[0]) == ("fail", reviewed.review)
        assert await find_schema_differences(service) == []

    run_with_service(f"sqlite:///{directory}/sortline.db", directory, check_database)


def test_migration_leaves_tables_of_running_older_replica_unchanged(tmp_path):
    def read_definitions():
        with closing(sqlite3.connect(directory / "sortline.db")) as connection:
            return set(connection.execute("SELECT tbl_name, sql FROM sqlite_schema"))

    directory = shutil.copytree(SCHEMA_0001_DIRECTORY, tmp_path / "data")
    old_definitions = read_definitions()
    run_with_service(f"sqlite:///{directory}/sortline.db", directory, list_inspections)
    new_definitions, old_tables = read_definitions(), dict(old_definitions)
    assert {row for row in new_definitions if row[0] in old_tables} == old_definitions
    assert new_definitions > old_definitions


def test_schema_0002_database_opens_with_all_data(tmp_path):
    directory = shutil.copytree(SCHEMA_0002_DIRECTORY, tmp_path / "data")

    async def check_database(service):
        open_event, false_alarm = await list_events(service, site="长宁区")
        assert (false_alarm.ended_at, false_alarm.dismissal.note) == (get_time(60), "A scooter.")
        image, _ = await EventService(service).read_image(open_event.id, ANONYMOUS)
        assert image == await CameraService(service).read_frame("gate", ANONYMOUS)
        camera = await CameraService(service).get_camera("gate", ANONYMOUS)
        assert (list(camera.zones), camera.open_events) == (["kerb"], 1)
        repository = EventRepository(service.database)
        (suppression,) = (await repository.load_history("gate")).false_alarms
        assert suppression.context.rule_state == b"\xff\0"
        assert await repository.close_event(create_closing(100))
        assert len(await Outbox(service.database).lease_deliveries("city", 8, timedelta(1))) == 3
        assert [inspection.verdict for inspection in await list_inspections(service)] == ["fail"]
        assert await find_schema_differences(service) == []

    run_with_service(f"sqlite:///{directory}/sortline.db", directory, check_database)
