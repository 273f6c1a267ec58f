"""Frames from a camera's HTTP snapshot URL."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

import httpx2

from sortline.cameras.config import CameraConfig
from sortline.cameras.frame import Frame
from sortline.cameras.sources.base import CameraError, FrameDecoder

MAX_SNAPSHOT_BYTES = 16 * 2**20
MAX_CHUNK_COUNT = 20_000  # each takes time on the event loop, whatever its size
MAX_REQUEST_COUNT = 4  # for redirects, and a change of authentication scheme
REQUEST_HEADERS = {"Accept-Encoding": "identity", "Cache-Control": "no-cache"}


class SnapshotSource:
    """A `FrameSource` that answers Digest and Basic challenges, and prefers Digest."""

    def __init__(self, camera: CameraConfig) -> None:
        self._camera = camera
        url = urlsplit(camera.url.get_secret_value())
        self._url = httpx2.URL(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl())
        credentials = unquote_to_bytes(url.username or ""), unquote_to_bytes(url.password or "")
        self._auth_by_scheme: dict[str, httpx2.Auth] = (
            {"digest": httpx2.DigestAuth(*credentials), "basic": httpx2.BasicAuth(*credentials)}
            if any(credentials)
            else {}
        )
        self._auth = self._auth_by_scheme.get("digest")  # it sends nothing before a challenge

    async def fetch_frame(self) -> FrameDecoder:
        """Download a snapshot within the camera's `timeout_seconds`."""
        try:
            async with (
                asyncio.timeout(self._camera.timeout_seconds),
                self._create_client() as client,
            ):
                response = await self._send_requests(client)
        except TimeoutError:
            message = f"No complete response within {self._camera.timeout_seconds:g} s."
            raise CameraError("unreachable", message) from None
        except httpx2.NetworkError as error:
            raise CameraError("unreachable", _describe_network_error(error)) from None
        except httpx2.HTTPError, httpx2.InvalidURL, ValueError, NotImplementedError:
            # `DigestAuth` raises the last two for a malformed or unsupported challenge.
            raise CameraError("invalid", "The HTTP response is incomplete or invalid.") from None
        if (status := response.status_code) in (401, 403):
            raise CameraError("unauthorized", f"The credentials were rejected (HTTP {status}).")
        if status != 200:
            hint = " Put the redirect's target in `url`." if response.next_request else ""
            raise CameraError("invalid", f"The camera returned HTTP {status}.{hint}")
        return partial(Frame.from_bytes, response.content, datetime.now(UTC), self._camera.masks)

    async def aclose(self) -> None:
        """Do nothing, since no connection outlives its request."""

    def _create_client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=REQUEST_HEADERS,
            verify=_create_ssl_context(self._camera.tls_ca, self._camera.tls_verify),
            timeout=None,
            # Cameras close connections without notice, which would fail the next request.
            limits=httpx2.Limits(max_keepalive_connections=0),
            trust_env=False,  # a proxy would receive the credentials, and may not reach the camera
            event_hooks={"response": [_limit_response]},
        )

    async def _send_requests(self, client: httpx2.AsyncClient) -> httpx2.Response:
        """Return the final response. Redirects are followed only within the URL's origin."""
        url = self._url
        for _ in range(MAX_REQUEST_COUNT):
            response = await client.get(url, auth=self._auth or httpx2.Auth())
            if (redirect := response.next_request) and redirect.url.origin == url.origin:
                url = redirect.url
            elif not (response.status_code == 401 and self._switch_auth_scheme(response)):
                break
        return response

    def _switch_auth_scheme(self, response: httpx2.Response) -> bool:
        """Select the best scheme that `response` offers, and return whether that is a change."""
        challenges = response.headers.get_list("www-authenticate")
        offered_schemes = {challenge.partition(" ")[0].lower() for challenge in challenges}
        for scheme, auth in self._auth_by_scheme.items():
            if scheme in offered_schemes:
                previous_auth, self._auth = self._auth, auth
                return auth is not previous_auth
        return False


class _LimitedStream(httpx2.AsyncByteStream):
    """A response body that raises `CameraError` once it exceeds the limits of a snapshot."""

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        byte_count = chunk_count = 0
        async for chunk in self._stream:
            byte_count, chunk_count = byte_count + len(chunk), chunk_count + 1
            if byte_count > MAX_SNAPSHOT_BYTES or chunk_count > MAX_CHUNK_COUNT:
                limits = f"{MAX_SNAPSHOT_BYTES // 2**20} MB or {MAX_CHUNK_COUNT} chunks"
                raise CameraError("invalid", f"The response exceeds {limits}.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _limit_response(response: httpx2.Response) -> None:
    """Limit every body, including that of a challenge, which the client reads by itself."""
    if response.headers.get("content-type", "").lower().startswith("multipart/"):
        raise CameraError("invalid", "This is an MJPEG stream. Use the snapshot or RTSP URL.")
    response.headers.pop("content-encoding", None)  # decompression would evade the limit
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _LimitedStream(response.stream)


def _create_ssl_context(ca_path: Path | None, verify: bool) -> ssl.SSLContext:
    if verify and not ca_path:
        return _load_system_ssl_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if verify:
        context.load_verify_locations(ca_path)
        context.verify_flags |= (
            ssl.VERIFY_X509_PARTIAL_CHAIN
        )  # accepts the camera's own certificate
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


@cache
def _load_system_ssl_context() -> ssl.SSLContext:
    """All cameras share it, because the system's certificates take about 1 MB in each context."""
    return ssl.create_default_context()


def _describe_network_error(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "The TLS certificate is not trusted, or is for another host. Set `tls_ca`."
        cause = cause.__cause__ or cause.__context__
    return "Cannot connect." if isinstance(error, httpx2.ConnectError) else "The connection broke."
