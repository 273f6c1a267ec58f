"""Slow and idle clients receive complete responses, but cannot hold memory or sockets."""

import signal
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack

import pytest

from sortline.core import limits
from sortline.dataplane.body_limiter import SLOW_TRANSFER_SECONDS
from sortline.transports.http.server import MIN_IO_TIMEOUT_SECONDS
from tests.regressors import READING
from tests.support import open_socket, require_program
from tests.transports.extended_server import AUTHORIZATION, start_extended_server
from tests.transports.raw_http import HEALTH_REQUEST, RawClient, encode_head, read_until_closed

RESPONSE_BYTES = 13_000_000
OPEN_FILE_LIMIT = 256


def request_bytes(connection, size):
    """Request `size` bytes, and return once the response has started."""
    connection.sendall(encode_head(f"/bytes/{size}", AUTHORIZATION, method="GET"))
    connection.recv(1, socket.MSG_PEEK)


def create_tls_options(directory):
    """Return the server options for a new certificate, and a client context that trusts it."""
    cert_path, key_path = directory / "cert.pem", directory / "key.pem"
    command = [require_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    command += ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-out", cert_path, "-keyout", key_path], check=True)
    options = "--tls-cert", cert_path, "--tls-key", key_path
    return options, ssl.create_default_context(cafile=cert_path)


@pytest.fixture(scope="module")
def short_timeout_server():
    with start_extended_server("--timeout", 1) as client:
        yield client


@pytest.fixture(scope="module")
def file_limited_server():
    launcher = require_program("prlimit"), f"--nofile={OPEN_FILE_LIMIT}"
    with start_extended_server(launcher=launcher) as client:
        yield client


@pytest.mark.parametrize("prefix", [b"", HEALTH_REQUEST])
def test_connection_is_closed_when_headers_time_out(short_timeout_server, prefix):
    with open_socket(short_timeout_server) as connection:
        if prefix:
            client = RawClient(connection)
            client.send(prefix)
            assert client.read_response() == 200
        connection.sendall(HEALTH_REQUEST[:-9])
        assert read_until_closed(connection) == 0


def test_connection_is_closed_when_rejected_body_stalls(short_timeout_server):
    with open_socket(short_timeout_server) as connection:
        client = RawClient(connection)
        client.send(encode_head("/v1/sort", content_length=99) + b"partial")
        assert client.read_response() == 401
        assert read_until_closed(connection) == 0


def test_connection_is_closed_when_client_stops_reading(short_timeout_server):
    with open_socket(short_timeout_server) as connection:
        request_bytes(connection, RESPONSE_BYTES)
        time.sleep(MIN_IO_TIMEOUT_SECONDS + 2)
        assert read_until_closed(connection) < RESPONSE_BYTES


def test_unread_responses_are_aborted_when_buffer_limit_is_reached(file_limited_server):
    response_size = limits.MAX_BUFFERED_BYTES // 16
    with ExitStack() as stack:
        connections = [stack.enter_context(open_socket(file_limited_server)) for _ in range(16)]
        for connection in connections:
            request_bytes(connection, response_size)
        time.sleep(SLOW_TRANSFER_SECONDS)
        path = "/v1/models/cotton-moisture/predict?version=demo"
        assert file_limited_server.post(path, json=READING).status_code == 200
        assert read_until_closed(connections[0]) < response_size


@pytest.mark.parametrize(
    "prefix",
    [b"", HEALTH_REQUEST[:-9], encode_head("/v1/sort", AUTHORIZATION, content_length=99)],
    ids=["idle", "partial-headers", "partial-body"],
)
def test_probe_succeeds_when_connections_exceed_file_limit(file_limited_server, prefix):
    with ExitStack() as stack:
        for _ in range(OPEN_FILE_LIMIT + 50):
            stack.enter_context(open_socket(file_limited_server)).sendall(prefix)
        client = RawClient(stack.enter_context(open_socket(file_limited_server)))
        client.send(HEALTH_REQUEST)
        assert client.read_response() == 200


@pytest.mark.parametrize("is_tls", [False, True])
def test_sigterm_completes_slow_download_and_closes_other_connections(tmp_path, is_tls):
    tls_options, ssl_context = create_tls_options(tmp_path) if is_tls else ((), True)
    options = "--drain", 0, "--timeout", 3, *tls_options
    with (
        start_extended_server(*options, verify=ssl_context) as client,
        client.stream("GET", "/events"),
        client.stream("GET", f"/bytes/{RESPONSE_BYTES}") as response,
    ):
        assert client.get("/healthz").status_code == 200  # leaves an idle connection in the pool
        client.process.send_signal(signal.SIGTERM)
        byte_count = 0
        for chunk in response.iter_bytes(200_000):  # 2 MB/s, so it outlasts --timeout
            byte_count += len(chunk)
            time.sleep(0.1)
        assert byte_count == RESPONSE_BYTES
        assert client.process.wait(20) == 0
