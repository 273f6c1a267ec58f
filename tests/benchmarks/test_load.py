import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import pytest

from benchmarks.load import LoadError, LoadResult, encode_post, generate_load


@pytest.fixture
def echo_server():
    """An HTTP server that echoes each body, with the status code given as the request path."""

    class EchoHandler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.server.received_bodies.append(body)
            time.sleep(0.02)
            self.send_response(int(self.path[1:]))
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), EchoHandler) as server:
        server.received_bodies = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_generate_load_records_a_response_for_every_request(echo_server):
    bodies = [b"one", b"two", bytes(2_000_000)]
    requests = cycle(enumerate(encode_post("/200", body, "text/plain") for body in bodies))
    result = generate_load(echo_server.server_port, requests, connection_count=3, seconds=0.4)
    assert len(result.latencies) == len(echo_server.received_bodies) >= 3
    assert result.responses == dict(enumerate(bodies))


def test_generate_load_sends_whole_passes_over_the_inputs(echo_server):
    bodies = [b"a", b"b", b"c"]
    requests = cycle(enumerate(encode_post("/200", body, "text/plain") for body in bodies))
    generate_load(echo_server.server_port, requests, connection_count=4, seconds=0, pass_length=3)
    assert sorted(echo_server.received_bodies) == sorted(2 * bodies)


def test_saturated_rate_excludes_idle_cores_during_the_last_request():
    # Three requests of one CPU second on two cores: the last leaves one core idle.
    result = LoadResult([1, 1, 1], elapsed_seconds=2, server_cpu_seconds=3, server_utilization=2)
    assert (result.rate, result.saturated_rate) == (1.5, 2)


def test_generate_load_raises_when_status_is_not_200(echo_server):
    requests = cycle([(0, encode_post("/503", b"busy", "text/plain"))])
    with pytest.raises(LoadError, match="503"):
        generate_load(echo_server.server_port, requests, connection_count=1, seconds=0)
