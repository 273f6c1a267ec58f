"""An HTTP client that sends arbitrary bytes."""

import json
from http.client import parse_headers

HEALTH_REQUEST = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


def encode_head(path, *headers, method="POST", content_length=None):
    """Return a request line and headers, including Host."""
    length_headers = [] if content_length is None else [f"Content-Length: {content_length}"]
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost", *headers, *length_headers, "", ""]
    return "\r\n".join(lines).encode()


class RawClient:
    """Reads responses from a socket. `headers` and `body` are those of the last response."""

    def __init__(self, connection):
        self.send, self.file = connection.sendall, connection.makefile("rb")

    def read_response(self, *, has_body=True):
        """Read a response with a JSON body, and return its status."""
        status = int(self.file.readline().split()[1])
        self.headers = parse_headers(self.file)
        content_length = int(self.headers.get("content-length", 0)) if has_body else 0
        self.body = json.loads(self.file.read(content_length) or "{}")
        return status

    def is_closed(self):
        """Return whether the server announced a close and then closed the connection."""
        return self.headers["connection"] == "close" and self.file.read() == b""


def read_until_closed(connection):
    """Return the number of bytes received before the server closes or resets `connection`."""
    byte_count = 0
    try:
        while chunk := connection.recv(2**20):
            byte_count += len(chunk)
    except ConnectionResetError:
        pass
    return byte_count
