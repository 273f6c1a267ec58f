import gzip
import logging

import pytest
from PIL import Image

from sortline.cameras.frame import encode_image
from sortline.cameras.sampler import Sample
from tests.cameras.source_support import (
    create_camera,
    create_texture,
    create_tls_files,
    encode_jpeg,
    take_samples,
)
from tests.snapshot_server import PASSWORD, start_snapshot_server
from tests.support import get_free_port

JPEG = encode_jpeg(create_texture())
CHALLENGE_HEADER = "WWW-Authenticate", 'Digest realm="a", nonce="1"'


@pytest.fixture
def snapshots(monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    with start_snapshot_server() as server:
        yield server


def serve_camera(server, path, response=JPEG, password="${PASSWORD}", **fields):
    server.responses[path] = response
    return create_camera(f"http://viewer:{password}@{server.address}{path}?channel=1", **fields)


@pytest.mark.parametrize("path", ["/basic", "/hikvision", "/sha256", "/dahua"])
def test_snapshot_authenticates_with_one_challenge(snapshots, path):
    samples = take_samples(serve_camera(snapshots, path), 3)
    assert [sample.frame.size for sample in samples] == [(320, 180)] * 3
    assert snapshots.request_counts[path] == 4
    assert snapshots.authorizations[0] == ""
    assert path == "/basic" or not any("Basic" in value for value in snapshots.authorizations)


def test_snapshot_succeeds_when_nonce_is_stale(snapshots):
    def expire_nonce():
        snapshots.nonce += "1"

    samples = take_samples(serve_camera(snapshots, "/hikvision"), 3, expire_nonce)
    assert all(isinstance(sample, Sample) for sample in samples)


@pytest.mark.parametrize("path", ["/basic", "/hikvision"])
def test_snapshot_makes_one_login_attempt_when_password_is_wrong(snapshots, path):
    (error,) = take_samples(serve_camera(snapshots, path, password="wrong"))
    assert error.reason == "unauthorized"
    assert snapshots.request_counts[path] == 2


def test_snapshot_ignores_proxy_variables(snapshots, monkeypatch):
    for name in "http_proxy", "all_proxy":
        monkeypatch.setenv(name, f"http://127.0.0.1:{get_free_port()}")
    monkeypatch.setenv("no_proxy", "")
    assert isinstance(*take_samples(serve_camera(snapshots, "/open")), Sample)


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (b"<html>Login: secret</html>", "not an image"),
        (b'<?xml version="1.0"?><ResponseStatus>Device Busy</ResponseStatus>', "not an image"),
        (b"", "empty"),
        (JPEG[: len(JPEG) // 2], "truncated"),
        (JPEG[: len(JPEG) // 2] + JPEG[-2:], "truncated"),
        (encode_image(Image.new("1", (8000, 6000)), "PNG"), "too many pixels"),
        (lambda http: http.send_body(b"busy", 503), "HTTP 503"),
        (lambda http: http.send_headers(200, [("Content-Length", 99)]), "incomplete"),
        (lambda http: http.wfile.write(b"secret\r\n\r\n"), "invalid"),
        (lambda http: http.send_endless_body(bytes(2**20)), "exceeds"),
        (lambda http: http.send_endless_body(bytes(2**20), 0, 401, [CHALLENGE_HEADER]), "exceeds"),
        (
            lambda http: http.send_endless_body(
                b"1\r\na\r\n" * 1000, headers=[("Transfer-Encoding", "chunked")]
            ),
            "exceeds",
        ),
        (
            lambda http: http.send_body(
                gzip.compress(bytes(2**20)), 200, [("Content-Encoding", "gzip")]
            ),
            "not an image",
        ),
        (
            lambda http: http.send_headers(200, [("Content-Type", "multipart/x-mixed-replace")]),
            "MJPEG",
        ),
        (lambda http: http.send_body(b"", 302, [("Location", "/open")]), "redirect"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_snapshot_reports_invalid_response(snapshots, caplog, response, expected_message):
    caplog.set_level(logging.DEBUG, "sortline")
    (error,) = take_samples(serve_camera(snapshots, "/open", response, password="secret"))
    assert error.reason == "invalid" and expected_message in str(error)
    assert "secret" not in str(error) + caplog.text


def test_snapshot_reports_malformed_challenge(snapshots):
    (error,) = take_samples(serve_camera(snapshots, "/malformed"))
    assert error.reason == "invalid"


def test_snapshot_times_out_when_body_is_slow(snapshots):
    def send_slow_body(http):
        http.send_endless_body(b"a", delay_seconds=0.01)

    (error,) = take_samples(serve_camera(snapshots, "/open", send_slow_body, timeout_seconds=0.1))
    assert error.reason == "unreachable" and "within 0.1 s" in str(error)


def test_snapshot_follows_redirect_only_within_origin(snapshots):
    def create_redirect(location):
        return lambda http: http.send_body(b"", 302, [("Location", location)])

    snapshots.responses["/dahua"] = JPEG
    assert isinstance(
        *take_samples(serve_camera(snapshots, "/a", create_redirect("/dahua"))), Sample
    )
    with start_snapshot_server() as other_server:
        redirect = create_redirect(f"http://{other_server.address}/basic")
        (error,) = take_samples(serve_camera(snapshots, "/a", redirect))
        assert "redirect" in str(error) and not other_server.request_counts


def test_snapshot_verifies_certificate(tmp_path):
    tls_files = create_tls_files(tmp_path)
    with start_snapshot_server(tls_files) as server:
        server.responses["/open"], url = JPEG, f"https://{server.address}/open"
        assert "tls_ca" in str(*take_samples(create_camera(url)))
        assert isinstance(*take_samples(create_camera(url, tls_ca=tls_files[0])), Sample)
        assert isinstance(*take_samples(create_camera(url, tls_verify=False)), Sample)


def test_sampler_doubles_backoff_up_to_limit_and_resets_it(snapshots):
    camera = serve_camera(snapshots, "/open", b"", interval_seconds=7.5)
    request_counts = []

    def record_request_count():
        request_counts.append(snapshots.request_counts["/open"])
        snapshots.responses["/open"] = JPEG if len(request_counts) == 11 else b""

    take_samples(camera, 14, record_request_count)
    assert request_counts == [1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 5, 6, 7]
