"""HTTP framing, at the socket level."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sortline.core import limits
from tests.regressors import READING
from tests.support import get_metric, open_socket
from tests.transports.raw_http import HEALTH_REQUEST, RawClient, encode_head

PREDICT_PATH = "/v1/models/cotton-moisture/predict?version=demo"
ROW = json.dumps(READING).encode()
CHUNKED_HEAD = encode_head(PREDICT_PATH, "Transfer-Encoding: chunked")


def encode_request(*headers, body=ROW):
    return encode_head(PREDICT_PATH, *headers, content_length=len(body)) + body


@pytest.fixture
def client(server):
    with open_socket(server) as connection:
        yield RawClient(connection)


def test_pipelined_requests_get_responses_in_order(client):
    table = json.dumps([READING] * 5000).encode()
    bodies = [table if index % 100 == 0 else ROW for index in range(300)]
    requests = [
        encode_request(f"X-Request-ID: {index}", body=body) for index, body in enumerate(bodies)
    ]
    with ThreadPoolExecutor(1) as executor:
        executor.submit(client.send, b"".join(requests) + HEALTH_REQUEST)
        for index, body in enumerate(bodies):
            assert (client.read_response(), client.body["request_id"]) == (200, str(index))
            assert len(client.body["predictions"]) == (1 if body is ROW else 5000)
    assert (client.read_response(), client.body) == (200, {"live": True})


def test_request_is_parsed_when_sent_byte_by_byte(client):
    for byte in encode_request():
        client.send(bytes([byte]))
        time.sleep(0.001)
    assert client.read_response() == 200
    assert client.headers["date"].endswith("GMT")


def test_chunked_body_is_read_and_trailers_are_ignored(client):
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in (ROW[:9], ROW[9:]))
    client.send(CHUNKED_HEAD + chunks)
    client.send(b"0\r\nX-Request-ID: trailer\r\n\r\n" + HEALTH_REQUEST)
    for _ in range(2):
        assert client.read_response() == 200
        assert client.headers["x-request-id"] != "trailer"


def test_expect_header_gets_100_continue_or_final_error(client):
    expect_header = "Expect: 100-continue"
    client.send(encode_head(PREDICT_PATH, expect_header, content_length=len(ROW)))
    assert client.read_response() == 100
    client.send(ROW)
    assert client.read_response() == 200
    client.send(encode_head(PREDICT_PATH, expect_header, content_length=limits.MAX_BODY_BYTES + 1))
    assert client.read_response() == 413
    assert client.is_closed()


def test_connection_is_reused_after_rejected_body(client):
    client.send(encode_head("/v1/nothing", content_length=2**22) + bytes(2**22) + encode_request())
    assert [client.read_response(), client.read_response()] == [404, 200]


def test_body_is_read_when_request_offers_h2c_upgrade(client):
    client.send(2 * encode_request("Connection: Upgrade", "Upgrade: h2c"))
    assert [client.read_response(), client.read_response()] == [200, 200]


def test_head_response_has_no_body(client):
    client.send(encode_head("/", method="HEAD") + HEALTH_REQUEST)
    assert [client.read_response(has_body=False), client.read_response()] == [200, 200]


@pytest.mark.parametrize(
    "request_bytes",
    [encode_request("Connection: close") + b"\r\nextra", b"GET /healthz HTTP/1.0\r\n\r\n"],
)
def test_response_is_sent_before_close_without_keep_alive(client, request_bytes):
    client.send(request_bytes)
    assert client.read_response() == 200
    assert client.is_closed()


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"\x16\x03\x01 TLS ClientHello",
        b"CONNECT localhost:1 HTTP/1.1\r\n\r\n",
        b"GET /healthz HTTP/1.1\r\n\r\n",
        encode_head("/垃圾", method="GET"),
        encode_request("Host: second.example"),
        encode_request("Content-Length: 1"),
        encode_request("Transfer-Encoding: chunked"),
        encode_request(f"X-Long: {'a' * limits.MAX_HEADER_BYTES}"),
    ],
    ids=["tls", "connect", "no-host", "utf-8", "two-hosts", "two-lengths", "two-framings", "long"],
)
def test_malformed_request_returns_400_in_error_format(client, request_bytes):
    client.send(request_bytes)
    assert (client.read_response(), client.body["code"]) == (400, "invalid_http")
    assert client.is_closed()


def test_absolute_request_target_is_routed(client):
    client.send(encode_head("http://localhost/healthz", method="GET"))
    assert client.read_response() == 200


@pytest.mark.parametrize("prefix", [HEALTH_REQUEST[:-2], CHUNKED_HEAD + b"0\r\n"])
def test_connection_is_closed_when_header_or_trailer_is_unbounded(server, client, prefix):
    with pytest.raises(ConnectionError):
        client.send(prefix + b"X-Long: ")
        for _ in range(limits.MAX_BODY_BYTES // 2**16):
            client.send(b"a" * 2**16)
    assert server.get("/healthz").status_code == 200


def test_backpressure_stops_reading_when_client_reads_no_responses(server):
    initial_count = get_metric(server, "sortline_requests_total", route="other")
    with open_socket(server) as connection, pytest.raises(TimeoutError):
        connection.settimeout(1)
        connection.sendall(encode_head("/v1/items", method="GET") * 10**6)
    assert get_metric(server, "sortline_requests_total", route="other") - initial_count < 1000


def test_trailing_slash_redirects_to_relative_location(server):
    assert server.post("/v1/sort/?bin=other").headers["location"] == "/v1/sort?bin=other"


def test_keep_alive_exceeds_uvicorn_default_of_five_seconds(client):
    for idle_seconds in 6, 0:
        client.send(HEALTH_REQUEST)
        assert client.read_response() == 200
        time.sleep(idle_seconds)
