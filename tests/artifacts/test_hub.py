import hashlib
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sortline.artifacts import hub
from sortline.core.errors import SortlineError
from sortline.schemas.manifest import HubWeights
from tests.support import run_cli

FILE = random.Random(0).randbytes(25_600)
EXPECTED = FILE[1000:9000]
WEIGHTS = HubWeights(
    repo="some/model",
    revision="abc",
    file="model.safetensors",
    start=1000,
    end=9000,
    sha256=hashlib.sha256(EXPECTED).hexdigest(),
)


class MirrorHandler(BaseHTTPRequestHandler):
    """Serves `server.file`. Each request first consumes one of `server.failures`, if any remain."""

    def do_GET(self):
        server = self.server
        start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        server.requests.append((self.path, start))
        failure = server.failures.pop(0) if server.failures else None
        if isinstance(failure, int):
            self.send_error(failure)
            return
        body = server.file if server.ignores_range else server.file[start : last + 1]
        self.send_response(200 if server.ignores_range else 206)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: {"disconnect": 3000, "stall": 3000, "no body": 0}.get(failure)])
        if failure == "stall":
            self.rfile.read(1)  # blocks until the client disconnects

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        server.requests, server.failures, server.file, server.ignores_range = [], [], FILE, False
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        template = (
            f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        )
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(hub, "RETRY_DELAY_SECONDS", 0)
        monkeypatch.setenv("SORTLINE_WEIGHTS", str(tmp_path))
        yield server
        server.shutdown()


def get_requested_offsets(mirror):
    return [offset for _, offset in mirror.requests]


def test_concurrent_calls_download_once(mirror):
    with ThreadPoolExecutor() as pool:
        (path,) = set(pool.map(hub.ensure_weights, [WEIGHTS] * 4))
    assert path.read_bytes() == EXPECTED
    assert mirror.requests == [("/some/model/resolve/abc/model.safetensors", 1000)]


@pytest.mark.parametrize("suffix", [".bin", ".partial"])
def test_corrupt_file_is_downloaded_again(mirror, tmp_path, suffix):
    (tmp_path / WEIGHTS.local_name).with_suffix(suffix).write_bytes(bytes(500))
    assert hub.ensure_weights(WEIGHTS).read_bytes() == EXPECTED


def test_download_is_deleted_when_digest_differs(mirror, tmp_path):
    mirror.file = FILE[:5000]
    with pytest.raises(SortlineError, match="SHA-256"):
        hub.ensure_weights(WEIGHTS)
    assert {path.suffix for path in tmp_path.iterdir()} <= {".lock"}


def test_download_resumes_after_disconnect_and_timeout(mirror, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT", 1)
    mirror.failures = ["disconnect", "stall"]
    assert hub.ensure_weights(WEIGHTS).read_bytes() == EXPECTED
    assert get_requested_offsets(mirror) == [1000, 4000, 7000]


def test_next_call_resumes_when_retries_are_exhausted(mirror):
    mirror.failures = ["disconnect", *["no body"] * (hub.MAX_ATTEMPTS - 1)]
    with pytest.raises(SortlineError, match="could not be downloaded"):
        hub.ensure_weights(WEIGHTS)
    assert hub.ensure_weights(WEIGHTS).read_bytes() == EXPECTED
    assert get_requested_offsets(mirror) == [1000, *[4000] * hub.MAX_ATTEMPTS]


@pytest.mark.parametrize("status", [408, 429])
def test_transient_status_is_retried(mirror, status):
    mirror.failures = [status]
    assert hub.ensure_weights(WEIGHTS).read_bytes() == EXPECTED


def test_404_is_not_retried(mirror):
    mirror.failures = [404]
    with pytest.raises(SortlineError, match="404"):
        hub.ensure_weights(WEIGHTS)
    assert len(mirror.requests) == 1


@pytest.mark.parametrize("failures", [[], ["disconnect"]])
def test_range_is_extracted_when_mirror_ignores_range_header(mirror, failures):
    mirror.ignores_range, mirror.failures = True, failures.copy()
    assert hub.ensure_weights(WEIGHTS).read_bytes() == EXPECTED


def test_serve_exits_with_remedies_when_hub_is_unreachable(tmp_path):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed_socket.getsockname()[1]}",
            "SORTLINE_WEIGHTS": str(tmp_path),
        }
        result = run_cli("serve", "--port", "0", exit_code=1, env=environment)
    for remedy in "sortline models pull", "HF_ENDPOINT", "SORTLINE_WEIGHTS":
        assert remedy in result.stderr
