"""Storage on a mock that has Aliyun OSS's restrictions on the S3 protocol."""

import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sortline.core.errors import SortlineError
from sortline.core.storage import ObjectStorage

URL = "s3://bucket/models"


class OssHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, objects = self.path.partition("?")[0], self.server.objects
        if not self.headers["Host"].startswith("bucket."):
            return self.send_s3_error(403, "SecondLevelDomainForbidden")
        # Over TLS, botocore sends a checksum as the trailer of an aws-chunked body.
        if "If-None-Match" in self.headers or "x-amz-sdk-checksum-algorithm" in self.headers:
            return self.send_s3_error(400, "NotImplemented")
        if path == "/":
            return self.send_body(200, b"<ListBucketResult></ListBucketResult>")
        if self.command == "PUT":
            if path in objects and self.headers["x-oss-forbid-overwrite"] == "true":
                return self.send_s3_error(409, "FileAlreadyExists")
            objects[path] = body
            return self.send_body(200, b"")
        if path in objects and self.command == "HEAD" and self.server.stale_head_count:
            self.server.stale_head_count -= 1
        elif path in objects:
            return self.send_body(200, objects[path])
        return self.send_s3_error(404, "NoSuchKey")

    do_GET = do_HEAD = do_PUT = handle_request

    def send_s3_error(self, status, code):
        self.send_body(
            status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
        )

    def send_body(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def oss(monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    resolve_address = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda _, *rest, **options: resolve_address("127.0.0.1", *rest, **options),
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), OssHandler) as server:
        server.objects, server.stale_head_count, server.block_on_close = {}, 0, False
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://oss.localhost:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        s3fs.S3FileSystem.clear_instance_cache()  # an instance keeps its first endpoint
        yield server
        s3fs.S3FileSystem.clear_instance_cache()
        server.shutdown()


def test_oss_provider_writes_reads_and_creates_exclusively(oss, monkeypatch):
    monkeypatch.setenv("SORTLINE_S3_PROVIDER", "oss")
    storage = ObjectStorage(URL)
    storage.write("default.json", b"{}")
    assert storage.create("model.onnx", b"first")
    oss.stale_head_count = 1  # as if another publisher created it after the existence check
    assert not storage.create("model.onnx", b"second")
    assert oss.stale_head_count == 0
    assert (storage.read("default.json"), storage.read("model.onnx")) == (b"{}", b"first")


def test_default_provider_fails_on_oss(oss):
    with pytest.raises(SortlineError, match=r"SecondLevelDomainForbidden|Forbidden"):
        ObjectStorage(URL).write("default.json", b"{}")
    assert oss.objects == {}


def test_unknown_provider_is_rejected(monkeypatch):
    monkeypatch.setenv("SORTLINE_S3_PROVIDER", "aliyun")
    with pytest.raises(SortlineError, match="must be s3 or oss, not 'aliyun'"):
        ObjectStorage(URL)
