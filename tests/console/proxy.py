"""A reverse proxy that adds a path prefix, and that can simulate network failures."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "/city/sortline"


class ProxyHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward_request(self):
        if not self.server.upstream:
            self.close_connection = True
            return
        if not self.path.startswith(PREFIX):
            self.send_error(404)
            return
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.removeprefix(PREFIX) or "/"
        response = self.server.upstream.request(
            self.command, path, headers=dict(self.headers), content=body
        )
        if (self.command, path) == self.server.dropped_response_route:
            self.close_connection = True
            return
        self.send_response_only(response.status_code)
        for name, value in response.headers.items():
            if name not in ("content-encoding", "content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("content-length", str(len(response.content)))
        self.end_headers()
        self.wfile.write(response.content)

    do_GET = do_POST = do_PATCH = do_DELETE = forward_request


class Proxy(ThreadingHTTPServer):
    """Forwards requests to `upstream`, an HTTP client. While it is None, every request fails.

    The request that matches `dropped_response_route`, a (method, path), is forwarded, but its
    response is not returned.
    """

    request_queue_size = 64
    upstream = None
    dropped_response_route = None

    def handle_error(self, request, client_address):
        """Ignore the connection errors of requests that the browser cancelled."""


@contextmanager
def start_proxy(upstream):
    with Proxy(("127.0.0.1", 0), ProxyHandler) as proxy:
        proxy.upstream = upstream
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        yield proxy
        proxy.shutdown()
