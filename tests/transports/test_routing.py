"""Routes that are added to the application get the data plane's policies without opting in."""

import gzip
import json
from itertools import islice
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from sortline.core import limits
from tests.support import get_metric, open_socket, wait_until
from tests.transports.extended_server import API_KEY, AUTHORIZATION, start_extended_server
from tests.transports.raw_http import RawClient, encode_head

TIMEOUT_SECONDS = 2
NO_KEY = {"x-api-key": ""}
NOTE_HEADERS = {"x-truck": "7", "content-type": "application/json"}


@pytest.fixture(scope="module")
def client():
    with start_extended_server("--timeout", TIMEOUT_SECONDS) as client:
        yield client


def test_route_receives_pydantic_body_header_and_principal(client):
    body = gzip.compress(json.dumps({"text": "湿"}).encode())
    response = client.post(
        "/notes", content=body, headers=NOTE_HEADERS | {"content-encoding": "gzip"}
    )
    assert response.json() == {"text": "湿", "key": "inspector", "truck": "7"}


@pytest.mark.parametrize(
    ("body_size", "body", "status", "code"),
    [
        (0, b'{"text": ', 400, "invalid_json"),
        (0, b'{"text": 1}', 422, "invalid_parameter"),
        (limits.MAX_BODY_BYTES + 1, b"", 413, "body_too_large"),
    ],
)
def test_invalid_pydantic_body_returns_error_format(client, body_size, body, status, code):
    response = client.post("/notes", content=body.ljust(body_size), headers=NOTE_HEADERS)
    assert (response.status_code, response.json()["code"]) == (status, code)
    assert response.json()["request_id"] == response.headers["x-request-id"]


def test_route_requires_key_unless_router_is_public(client):
    assert client.get("/handlers", headers=NO_KEY).status_code == 200
    for method, path in ("GET", "/lines"), ("GET", "/unknown"), ("POST", "/handlers"):
        assert client.request(method, path, headers=NO_KEY).status_code == 401


def test_route_without_declared_scope_requires_admin(client):
    response = client.get("/undeclared")
    assert (response.status_code, response.json()["code"]) == (403, "missing_scope")
    assert "`admin`" in response.json()["error"]


def test_authentication_precedes_reading_of_pydantic_body(client):
    with open_socket(client) as connection:
        raw_client = RawClient(connection)
        raw_client.send(encode_head("/notes", content_length=100))
        assert raw_client.read_response() == 401


@pytest.mark.parametrize(
    ("key", "megabytes", "status"), [("wrong", 8, 401), (API_KEY, 33, 413), ("wrong", 33, 401)]
)
def test_urllib_receives_error_when_large_body_is_rejected(client, key, megabytes, status):
    url = str(client.base_url.join("/v1/sort"))
    request = Request(url, bytes(megabytes * 2**20), {"x-api-key": key})
    with pytest.raises(HTTPError) as error_info:
        build_opener(ProxyHandler({})).open(request)
    with error_info.value as response:
        assert response.status == status
        assert json.load(response).keys() == {"error", "code", "request_id"}


def test_streaming_response_is_complete(client):
    assert client.get("/lines").text == "0\n1\n2\n"


def test_event_stream_continues_past_request_timeout(client):
    event_count = TIMEOUT_SECONDS * 10 + 5
    with client.stream("GET", "/events") as response:
        events = list(islice(filter(None, response.iter_lines()), event_count))
    assert events == [f"data: {index}" for index in range(event_count)]
    assert response.headers["x-request-id"]


def test_handler_is_cancelled_when_client_disconnects(client):
    initial_count = get_metric(client, "sortline_requests_total", status="499")
    with open_socket(client) as connection:
        connection.sendall(encode_head("/blocked/disconnect", AUTHORIZATION, method="GET"))
        wait_until(lambda: client.get("/handlers").json().get("disconnect"))
    wait_until(lambda: client.get("/handlers").json()["disconnect"] == "cancelled")
    assert get_metric(client, "sortline_requests_total", status="499") == initial_count + 1


def test_handler_is_cancelled_with_504_after_timeout(client):
    response = client.get("/blocked/timeout")
    assert (response.status_code, response.json()["code"]) == (504, "deadline_exceeded")
    assert client.get("/handlers").json()["timeout"] == "cancelled"


def test_metric_label_comes_from_matched_route(client):
    initial_count = get_metric(client, "sortline_requests_total", route="sort")
    assert client.get("/nothing/sort").status_code == 404
    assert client.post("/v1/sort", headers=NO_KEY).status_code == 401
    assert get_metric(client, "sortline_requests_total", route="sort") == initial_count + 1
