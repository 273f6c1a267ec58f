import base64
import io
import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
from PIL import Image

from tests.cli.blobs import create_image, publish_blob_models
from tests.inspections.support import encode_image, list_files
from tests.support import get_metric, start_server, wait_until

FRUIT_AND_CAN = encode_image(create_image("fruit", "drink-can"))
RENAME_CAN = {"items": [{"id": 1, "item": "bread"}]}


@pytest.fixture(scope="module")
def start_blob_server(tmp_path_factory):
    """A function like `start_server`, for the blob models."""
    publish_blob_models(store := tmp_path_factory.mktemp("store"))
    options = "--store", store, "--model=waste-detector", "--model=waste-item", "--feedback=off"
    return lambda *arguments, **keywords: start_server(*options, *arguments, **keywords)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, start_blob_server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("inspections")
    database_url = f"sqlite:///{directory}/sortline.db"
    if request.param == "postgresql":
        database_url = request.getfixturevalue("postgres_server").create_database()
    with start_blob_server("--database", database_url, "--evidence", directory / "e") as server:
        yield server


def post_inspection(server, headers=None, **fields):
    data, files = {"bin": "kitchen"} | fields, {"image": FRUIT_AND_CAN}
    return server.post("/v1/inspections", data=data, files=files, headers=headers)


def get_error(response):
    return response.status_code, response.json()["code"]


def test_inspection_is_created_listed_reviewed_and_deleted(server):
    failure_count = get_metric(server, "sortline_inspections_total", verdict="fail")
    response = post_inspection(server, site="长宁区/站9", metadata='{"truck": "A12"}')
    assert response.status_code == 201
    inspection, url = response.json(), response.headers["location"]
    sort_result = server.post("/v1/sort?bin=kitchen", content=FRUIT_AND_CAN).json()
    assert sort_result.keys() <= inspection.keys()
    assert (inspection["audit"], inspection["verdict"]) == (sort_result["audit"], "fail")
    assert (inspection["metadata"], inspection["review"]) == ({"truck": "A12"}, None)
    assert get_metric(server, "sortline_inspections_total", verdict="fail") == failure_count + 1

    page = server.get("/v1/inspections?site=长宁区&verdict=fail&hazardous=false").json()
    assert page == {"inspections": [inspection], "next_cursor": None}
    assert "长宁区/站9" in server.get("/v1/sites").json()["sites"]
    image = server.get(inspection["image_url"])
    assert (image.headers["content-type"], image.content) == ("image/jpeg", FRUIT_AND_CAN)
    thumbnail = server.get(inspection["image_url"], params={"max_side": 80})
    assert Image.open(io.BytesIO(thumbnail.content)).size == (80, 48)

    reviewed = server.patch(url, content=json.dumps({"verdict": "pass", "note": "桶外"})).json()
    assert (reviewed["verdict"], reviewed["audit"]["verdict"]) == ("pass", "fail")
    assert server.get(url).json() == reviewed
    assert server.delete(url).json() == {"id": inspection["id"], "image_deleted": True}
    assert get_error(server.get(inspection["image_url"])) == (404, "unknown_inspection")


def test_retry_returns_first_record_in_any_body_encoding(server):
    headers = {"Idempotency-Key": "retry"}
    first = post_inspection(server, headers, metadata='{"a": "1", "b": "2"}')
    body = {"image": base64.b64encode(FRUIT_AND_CAN).decode(), "metadata": {"b": "2", "a": "1"}}
    retry = server.post("/v1/inspections?bin=kitchen", json=body, headers=headers)
    assert (first.status_code, retry.status_code, retry.json()) == (201, 200, first.json())
    assert get_error(post_inspection(server, headers)) == (409, "idempotency_conflict")


def test_audit_route_equals_review_stored_with_record(server):
    result = server.post("/v1/sort?bin=kitchen", content=FRUIT_AND_CAN).json()
    preview = server.post("/v1/audit", json={"result": result, **RENAME_CAN}).json()
    inspection = post_inspection(server, review=json.dumps(RENAME_CAN)).json()
    assert preview == {"items": inspection["items"], "audit": inspection["audit"]}
    assert (result["audit"]["wrong_items"], preview["audit"]["wrong_items"]) == ([1], [])


@pytest.mark.parametrize(
    "fields",
    [
        {"metadata": '{"a": {"b": "c"}}'},
        {"metadata": "[" * 5000},
        {"metadata": '{"a": "\\u0000"}'},
        {"metadata": '{"a": "\\ud800"}'},
        {"site": "a\0b"},
        {"taken_at": "0001-01-01T00:00+14:00"},
        {"timezone": "../../etc/passwd"},
        {"review": '{"verdict": "pass"}'},
        {"review": '{"items": [{"id": 0}]}'},
    ],
    ids=lambda fields: ascii(fields)[:40],
)
def test_invalid_field_returns_422(server, fields):
    assert get_error(post_inspection(server, **fields)) == (422, "invalid_parameter")


@pytest.mark.parametrize(
    "query",
    [
        "limit=0",
        "limit=201",
        "cursor=x",
        "since=yesterday",
        "since=2026-05-02&until=2026-05-01",
        "timezone=Asia",
        "verdict=pass&verdict=fail",
        "site=%00",
        "sites=a",
    ],
)
def test_invalid_list_query_returns_422(server, query):
    assert get_error(server.get(f"/v1/inspections?{query}")) == (422, "invalid_parameter")


def test_invalid_body_or_id_returns_4xx(server):
    url = post_inspection(server).headers["location"]
    assert get_error(server.post("/v1/inspections", content=b"text")) == (415, "not_an_image")
    assert get_error(server.patch(url, content="{")) == (400, "invalid_json")
    assert get_error(server.patch(url, json={})) == (422, "invalid_parameter")
    assert get_error(server.patch(url, json={"note": "x" * 2**20})) == (413, "body_too_large")
    assert get_error(server.get("/v1/inspections/%00")) == (404, "unknown_inspection")


def test_server_sorts_without_database_and_records_when_it_returns(
    start_blob_server, postgres_server, tmp_path
):
    options = "--database", postgres_server.create_database(), "--evidence", tmp_path
    with ExitStack() as stack:
        postgres_server.stop()
        try:
            server = stack.enter_context(start_blob_server(*options))
            assert server.post("/v1/sort", content=FRUIT_AND_CAN).status_code == 200
            assert get_error(post_inspection(server)) == (503, "database_unavailable")
        finally:
            postgres_server.start()
        assert post_inspection(server).status_code == 201
        assert get_metric(server, "sortline_storage_failures_total", storage="database") > 0
        assert postgres_server.password not in server.log()
    assert len(list_files(tmp_path)) == 1


def test_retention_option_deletes_image_after_restart(start_blob_server, tmp_path):
    env = {"SORTLINE_DATABASE": f"sqlite:///{tmp_path}/sortline.db"}
    with start_blob_server(env=env) as server:
        image_url = post_inspection(server).json()["image_url"]
    with start_blob_server("--retention-days", 1e-9, env=env) as server:
        wait_until(lambda: not list_files(tmp_path / "evidence"))
        assert get_error(server.get(image_url)) == (404, "image_expired")


def test_routes_return_409_in_container_without_database(start_blob_server):
    with start_blob_server(env={"KUBERNETES_SERVICE_HOST": "127.0.0.1"}) as server:
        assert get_error(post_inspection(server)) == (409, "inspections_off")
        assert get_error(server.get("/v1/inspections")) == (409, "inspections_off")


def test_server_and_cli_modules_do_not_import_sqlalchemy():
    modules = "sortline.cli.main, sortline.model_server.app, sortline.gateway.app"
    code = f"import sys, {modules}; assert 'sqlalchemy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
