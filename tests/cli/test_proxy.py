"""The commands that make HTTP requests, behind a SOCKS5 proxy."""

import hashlib
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from sortline.artifacts.store import ModelStore
from sortline.schemas.manifest import HubWeights
from tests.cli.blobs import create_image
from tests.support import parse_json_lines, run_cli

WEIGHTS = bytes(range(100))


class SocksHandler(socketserver.StreamRequestHandler):
    """Accepts a SOCKS5 CONNECT to an IPv4 address, and relays it to `server.upstream_port`."""

    def handle(self):
        _, method_count = self.rfile.read(2)
        self.rfile.read(method_count)
        self.wfile.write(b"\x05\x00")
        self.server.requested_ports.add(int.from_bytes(self.rfile.read(10)[-2:]))
        address = "127.0.0.1", self.server.upstream_port
        with suppress(OSError), socket.create_connection(address) as upstream:
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            peers = {self.connection: upstream, upstream: self.connection}
            while data := (sender := select.select(peers, [], [])[0][0]).recv(2**16):
                peers[sender].sendall(data)


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(206)
        self.send_header("Content-Range", f"bytes 0-{len(WEIGHTS) - 1}/{len(WEIGHTS)}")
        self.send_header("Content-Length", str(len(WEIGHTS)))
        self.end_headers()
        self.wfile.write(WEIGHTS)


@contextmanager
def serve_in_thread(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def serve_proxy(upstream_port, scheme):
    """Yield the environment that selects the proxy, and assert afterwards that it was used."""
    with serve_in_thread(socketserver.ThreadingTCPServer(("127.0.0.1", 0), SocksHandler)) as proxy:
        proxy.daemon_threads, proxy.upstream_port, proxy.requested_ports = (
            True,
            upstream_port,
            set(),
        )
        proxy_url = f"{scheme}://127.0.0.1:{proxy.server_address[1]}"
        yield {"all_proxy": proxy_url, "http_proxy": "", "https_proxy": "", "no_proxy": ""}
    assert proxy.requested_ports == {upstream_port}


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_sort_reaches_server_through_socks_proxy(server_options, tmp_path, scheme):
    create_image("fruit").save(image_path := tmp_path / "a.png")
    with serve_proxy(int(server_options[1].rstrip("/").rpartition(":")[2]), scheme) as proxy_env:
        (row,) = parse_json_lines(run_cli("sort", image_path, *server_options, env=proxy_env))
    assert row["items"][0]["item"] == "fruit"


def test_models_pull_downloads_weights_through_socks_proxy(store_env, tmp_path):
    digest = hashlib.sha256(WEIGHTS).hexdigest()
    hub_weights = HubWeights(repo="a/b", revision="c", file="d", start=0, end=100, sha256=digest)
    artifact = ModelStore(store_env["SORTLINE_STORE"]).open("waste-item", None)
    manifest = artifact.manifest.model_copy(update={"name": "hosted", "hub_weights": hub_weights})
    ModelStore(str(tmp_path / "store")).publish(
        manifest, {"model.onnx": artifact.read("model.onnx")}
    )
    options = "--store", tmp_path / "store", "--weights", tmp_path / "weights"
    with (
        serve_in_thread(HTTPServer(("127.0.0.1", 0), HubHandler)) as hub,
        serve_proxy(hub.server_port, "socks5") as proxy_env,
    ):
        hub_env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": "0"}
        result = run_cli("models", "pull", "hosted", *options, env=proxy_env | hub_env)
    assert Path(result.stdout.strip()).read_bytes() == WEIGHTS
