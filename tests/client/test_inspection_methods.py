import asyncio
import io
from datetime import UTC, date, datetime

import httpx2
import openpyxl
import pytest

from sortline.client import AsyncClient, Client, SortlineError
from sortline.schemas.inspections import ItemEdit
from tests.cli.blobs import create_image, publish_blob_models
from tests.images import encode_image
from tests.support import start_server

IMAGE = encode_image(create_image("dry-cell", "fruit"))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    publish_blob_models(directory := tmp_path_factory.mktemp("server"))
    options = "--model=waste-detector", "--model=waste-item", "--feedback=off"
    database_option = f"--database=sqlite:///{directory}/sortline.db"
    with start_server(*options, "--store", directory, database_option) as server:
        yield str(server.base_url)


@pytest.fixture
def client(url):
    with Client(url) as client:
        yield client


def drop_first_response(client):
    """Make the client's next request fail after the server has processed it."""

    def raise_read_error(response):
        client._http.event_hooks["response"].clear()
        raise httpx2.ReadError("connection reset")

    client._http.event_hooks["response"].append(raise_read_error)


def test_inspection_is_created_read_reviewed_and_deleted(client):
    taken_at = datetime(2026, 5, 1, 12, tzinfo=UTC)
    inspection = client.create_inspection(
        IMAGE, bin="kitchen", site="东区/站 1", taken_at=taken_at, metadata={"车": "沪A&1"}
    )
    assert (inspection.site, inspection.taken_at) == ("东区/站 1", taken_at)
    assert (inspection.verdict, inspection.metadata) == ("fail", {"车": "沪A&1"})
    assert client.get_inspection(inspection.id) == inspection
    assert client.get_inspection_image(inspection.id).startswith(b"\xff\xd8")
    assert "东区/站 1" in client.list_sites()

    edit = ItemEdit(id=inspection.audit.wrong_items[0], item="fruit")
    assert client.review_inspection(inspection.id, items=[edit]).verdict == "pass"
    inspection = client.review_inspection(inspection.id, verdict="fail", note="Hidden battery.")
    assert [review.verdict for review in inspection.reviews] == ["pass", "fail"]

    assert client.delete_inspection(inspection.id).image_deleted
    for inspection_id in inspection.id, "", "..", "a?b":
        with pytest.raises(SortlineError) as error_info:
            client.get_inspection(inspection_id)
        assert error_info.value.code == "unknown_inspection"


def test_create_records_once_when_response_is_lost(client):
    drop_first_response(client)
    inspection = client.create_inspection(IMAGE, site="retry", items=[{"id": 0, "remove": True}])
    assert client.list_inspections(site="retry").inspections == [inspection]
    assert len(inspection.items) == len(inspection.original.items) - 1
    assert client.create_inspection(IMAGE, site="retry").id != inspection.id


def test_review_is_not_retried_when_response_is_lost(client):
    inspection = client.create_inspection(IMAGE)
    drop_first_response(client)
    with pytest.raises(SortlineError, match="No response"):
        client.review_inspection(inspection.id, items=[{"item": "foil", "box": (0, 0, 20, 20)}])
    assert len(client.get_inspection(inspection.id).reviews) == 1


def test_explicit_idempotency_key_replays_or_conflicts(client):
    inspection = client.create_inspection(IMAGE, idempotency_key="东门 1")
    assert client.create_inspection(IMAGE, idempotency_key="东门 1") == inspection
    with pytest.raises(SortlineError) as error_info:
        client.create_inspection(IMAGE, bin="other", idempotency_key="东门 1")
    assert error_info.value.code == "idempotency_conflict"


def test_both_clients_iterate_over_all_filtered_pages(client, url):
    inspections = [
        client.create_inspection(IMAGE, site="pages", taken_at=f"2026-03-0{day}T20:00Z")
        for day in range(1, 7)
    ]
    query = {"site": "pages", "since": date(2026, 3, 3), "timezone": "Asia/Shanghai", "limit": 2}

    async def list_inspections_async():
        async with AsyncClient(url) as async_client:
            assert (await async_client.get_permissions()).stores_inspections
            return [inspection async for inspection in async_client.iterate_inspections(**query)]

    assert list(client.iterate_inspections(**query)) == inspections[:0:-1]
    assert asyncio.run(list_inspections_async()) == inspections[:0:-1]
    assert list(client.iterate_inspections(site="pages", hazardous=False)) == []


def test_site_report_is_returned_in_three_formats(client):
    client.create_inspection(IMAGE, bin="kitchen", site="report/站9")
    report = client.get_site_report(site="report")
    assert [(row.site, row.failed) for row in report.sites] == [("report/站9", 1)]
    assert "站9" in client.export_site_report("html", site="report", language="zh").decode()
    workbook = openpyxl.load_workbook(io.BytesIO(client.export_site_report("xlsx", site="report")))
    assert "站9" in str([list(sheet.values) for sheet in workbook])
