"""The ASGI `receive` and `send` that routes are given, which apply the limits on memory."""

import asyncio

from starlette.types import Message, Receive, Send

from sortline.dataplane.body_limiter import check_body_size
from sortline.dataplane.request_scope import RequestScope
from sortline.transports.http.content_encoding import decompress_body, is_compressed

# A larger response is written in chunks of this size, so that flow control applies to it.
RESPONSE_CHUNK_BYTES = 2**18


class HttpExchange:
    """One request and its response."""

    def __init__(
        self, request: RequestScope, receive: Receive, send: Send, cors_headers: dict[str, str]
    ) -> None:
        self.has_response_started = False
        self._request, self._receive, self._send = request, receive, send
        self._cors_headers = cors_headers
        self._is_body_read = False

    async def receive(self) -> Message:
        """Return the complete, decompressed body as one message, then wait for a disconnect."""
        if self._is_body_read:
            return await self._receive()
        self._is_body_read = True
        request = self._request
        check_body_size(int(request.headers.get("content-length", 0)))
        needs_decompression = is_compressed(request.headers.get("content-encoding", ""))
        chunks, has_more_body = list[bytes](), True
        with request.track_transfer():
            while has_more_body:
                if (message := await self._receive())["type"] == "http.disconnect":
                    return message
                request.reserve_memory(len(message["body"]))
                chunks.append(message["body"])
                has_more_body = message["more_body"]
        body = b"".join(chunks)
        chunks.clear()
        if needs_decompression:
            compressed_size = len(body)
            body = await asyncio.to_thread(decompress_body, body)
            request.reserve_memory(len(body) - compressed_size)
        return {"type": "http.request", "body": body, "more_body": False}

    async def send(self, message: Message) -> None:
        """Send a part of the response, adding the request ID, cache status and CORS headers."""
        request = self._request
        if message["type"] == "http.response.start":
            self.has_response_started = True
            request.start_response(message["status"])
            context = request.context
            headers = {"x-request-id": context.id, "x-cache": context.cache, **self._cors_headers}
            encoded = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
            message["headers"] = [*message.get("headers", ()), *encoded]
        elif len(body := message.get("body", b"")) > RESPONSE_CHUNK_BYTES:
            with request.track_transfer(response_size=len(body)):
                for offset in range(0, len(body), RESPONSE_CHUNK_BYTES):
                    chunk = body[offset : offset + RESPONSE_CHUNK_BYTES]
                    await self._send({**message, "body": chunk, "more_body": True})
            message = {**message, "body": b""}
        await self._send(message)
