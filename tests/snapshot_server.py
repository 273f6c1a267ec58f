"""An HTTP server that imitates cameras' snapshot URLs, with their authentication and faults."""

import base64
import hashlib
import ssl
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

USER, PASSWORD = "viewer", "p@ss:w/ö#r%41d? &+'"
REALM = "IP Camera(C1234)"
BASIC_CHALLENGE = f'Basic realm="{REALM}"'
# By the first segment of the path.
CHALLENGES = {
    "basic": [BASIC_CHALLENGE],
    "hikvision": [
        f'Digest qop="auth", realm="{REALM}", nonce="{{nonce}}", stale="FALSE"',
        BASIC_CHALLENGE,
    ],
    "sha256": [f'Digest qop="auth", realm="{REALM}", nonce="{{nonce}}", algorithm="SHA-256"'],
    "dahua": [f'Digest realm="{REALM}", qop="auth", nonce="{{nonce}}", opaque=""'],
    "malformed": ["Digest realm"],
}


class SnapshotHandler(BaseHTTPRequestHandler):
    """Serves `server.responses[path]`: a body, or a function that is given the handler."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.request_counts[path] += 1
        self.server.authorizations.append(self.headers.get("Authorization", ""))
        challenges = CHALLENGES.get(path.split("/")[1])
        with suppress(OSError):  # the client disconnected
            if challenges and not self._is_authorized(challenges[0]):
                values = [challenge.format(nonce=self.server.nonce) for challenge in challenges]
                self.send_body(b"<html>401</html>", 401, [("WWW-Authenticate", v) for v in values])
            elif callable(response := self.server.responses[path]):
                self.close_connection = True
                response(self)
            else:
                self.send_body(response)

    def send_body(self, body, status=200, headers=()):
        """Send a complete response."""
        self.send_headers(status, [*headers, ("Content-Length", len(body))])
        self.wfile.write(body)

    def send_headers(self, status=200, headers=()):
        """Send the status line and `headers`."""
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def send_endless_body(self, chunk, delay_seconds=0, status=200, headers=()):
        """Send `chunk` repeatedly, until the client disconnects."""
        self.send_headers(status, headers)
        while True:
            self.wfile.write(chunk)
            time.sleep(delay_seconds)

    def log_message(self, *arguments):
        pass

    def _is_authorized(self, challenge):
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        if not scheme or not challenge.startswith(scheme):
            return False
        if scheme == "Basic":
            return base64.b64decode(value).decode() == f"{USER}:{PASSWORD}"

        def hash_fields(*fields):
            algorithm = "sha256" if "SHA-256" in challenge else "md5"
            return hashlib.new(algorithm, ":".join(fields).encode()).hexdigest()

        fields = parse_keqv_list(parse_http_list(value))
        return fields["response"] == hash_fields(
            hash_fields(USER, REALM, PASSWORD),
            self.server.nonce,
            *(fields[name] for name in ("nc", "cnonce", "qop")),
            hash_fields("GET", self.path),
        )


@contextmanager
def start_snapshot_server(tls_files=None):
    """Yield a server with `address`, `responses`, `nonce`, `request_counts`, `authorizations`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), SnapshotHandler) as server:
        if tls_files:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls_files)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.address, server.nonce = f"127.0.0.1:{server.server_port}", "1"
        server.responses, server.request_counts, server.authorizations = {}, Counter(), []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
