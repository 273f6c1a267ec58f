"""The limit on the memory of buffered request bodies."""

import time
from contextlib import ExitStack

from sortline.core import limits
from sortline.dataplane.body_limiter import SLOW_TRANSFER_SECONDS
from tests.images import encode_can_image
from tests.support import open_socket
from tests.transports.raw_http import encode_head


def test_slow_upload_returns_408_when_buffer_limit_is_reached(server):
    head = encode_head("/v1/sort", content_length=limits.MAX_BODY_BYTES)
    upload_count = limits.MAX_BUFFERED_BYTES // limits.MAX_BODY_BYTES
    with ExitStack() as stack:
        connections = [stack.enter_context(open_socket(server)) for _ in range(upload_count)]
        for connection in connections:
            connection.sendall(head + bytes(limits.MAX_BODY_BYTES - 1))
        time.sleep(SLOW_TRANSFER_SECONDS)
        response = server.post("/v1/models/waste-detector/predict", content=encode_can_image())
        assert response.status_code == 200
        assert connections[0].recv(100).startswith(b"HTTP/1.1 408")
