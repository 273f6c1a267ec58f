"""The Host, origin and CORS policy for requests from browsers.

A server without keys accepts any client that can reach it, including a page in the user's browser.
The Host check prevents DNS rebinding, and the origin check prevents cross-site writes. A server
with keys needs neither, because a browser does not attach a key automatically.
"""

import re
import socket
from collections.abc import Iterable, Mapping
from functools import lru_cache
from ipaddress import ip_address

from sortline.core.errors import ErrorCode, SortlineError

WILDCARD = "*"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
HOST_NAME = r"[a-z0-9._-]+|\[[0-9a-f:.]+\]"
HOST = re.compile(rf"(?P<name>{HOST_NAME})(?::[0-9]*)?")
ORIGIN = re.compile(rf"(?P<scheme>[a-z][a-z0-9+.-]*)://(?:{HOST_NAME})(?::[0-9]+)?")
DEFAULT_PORTS = {"http": ":80", "https": ":443"}
EXPOSED_HEADERS = "x-request-id, x-cache, retry-after"
PREFLIGHT_MAX_AGE_SECONDS = 600


class BrowserPolicy:
    """Checks request headers, and computes CORS response headers.

    Raises:
        SortlineError: An entry of `allowed_hosts` or `allowed_origins` is malformed.
    """

    def __init__(
        self,
        *,
        has_keys: bool,
        listen_host: str,
        is_loopback: bool,
        allowed_hosts: Iterable[str] = (),
        allowed_origins: Iterable[str] = (),
    ) -> None:
        self._has_keys, self._is_loopback = has_keys, is_loopback
        self._origins = set(map(_parse_allowed_origin, allowed_origins))
        self._hosts = {
            *map(_parse_allowed_host, allowed_hosts),
            *(_get_host_name(host) for host in ("localhost", listen_host, socket.gethostname())),
        } - {None}
        self._is_own_host = lru_cache(256)(self._match_host)

    def check_request(self, method: str, headers: Mapping[str, str]) -> None:
        """Raise a 403 error unless the request is allowed. Header names are lower case."""
        if is_preflight(method, headers):
            self._check_origin(headers["origin"])
        if self._has_keys:
            return
        # Browsers always send Host. HTTP/1.0 health checks may omit it.
        if (host := headers.get("host")) is not None and not self._is_own_host(host):
            message = (
                f"This server has no API keys and does not accept Host {host[:200]!r}. "
                "Start it with --allow-host NAME, or set SORTLINE_API_KEYS."
            )
            raise SortlineError(ErrorCode.FORBIDDEN_HOST, message, 403)
        if method not in SAFE_METHODS and _is_cross_origin(headers):
            self._check_origin(headers.get("origin", "null"))

    def get_response_headers(self, method: str, headers: Mapping[str, str]) -> dict[str, str]:
        """Return the CORS headers for any response to this request, an error included."""
        if not self._origins:
            return {}
        response_headers = {"vary": "origin"}
        if (origin := headers.get("origin")) is None or not self._is_allowed_origin(origin):
            return response_headers
        response_headers["access-control-allow-origin"] = origin
        if not is_preflight(method, headers):
            return response_headers | {"access-control-expose-headers": EXPOSED_HEADERS}
        return response_headers | {
            "access-control-allow-methods": headers["access-control-request-method"],
            "access-control-allow-headers": headers.get("access-control-request-headers", ""),
            "access-control-max-age": str(PREFLIGHT_MAX_AGE_SECONDS),
        }

    def _is_allowed_origin(self, origin: str) -> bool:
        return origin in self._origins or WILDCARD in self._origins

    def _check_origin(self, origin: str) -> None:
        if not self._is_allowed_origin(origin):
            message = (
                f"A page on origin {origin[:200]!r} may not call this server. "
                "Start it with --allow-origin ORIGIN."
            )
            raise SortlineError(ErrorCode.FORBIDDEN_ORIGIN, message, 403)

    def _match_host(self, host: str) -> bool:
        """The port is ignored, since a container or a tunnel may publish any."""
        if (name := _get_host_name(host)) is None:
            return False
        if name in self._hosts or WILDCARD in self._hosts or name.endswith(".localhost"):
            return True
        try:
            address = ip_address(name.strip("[]"))
        except ValueError:
            return False
        # Only a name can be rebound. Behind NAT, a server cannot list its own addresses.
        return address.is_loopback or not self._is_loopback


def is_preflight(method: str, headers: Mapping[str, str]) -> bool:
    """Return whether the request is a CORS preflight."""
    return method == "OPTIONS" and {"origin", "access-control-request-method"} <= headers.keys()


def _is_cross_origin(headers: Mapping[str, str]) -> bool:
    # Sec-Fetch-Site survives a proxy that rewrites Host, but is sent only to HTTPS and localhost.
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host", "?").lower()


def _get_host_name(host: str) -> str | None:
    match = HOST.fullmatch(host.lower())
    return match["name"].removesuffix(".") if match else None


def _parse_allowed_host(value: str) -> str:
    if name := value if value == WILDCARD else _get_host_name(value):
        return name
    message = f"--allow-host takes a host name, such as sortline.example.org, or *; got {value!r}."
    raise SortlineError(ErrorCode.INVALID_PARAMETER, message)


def _parse_allowed_origin(value: str) -> str:
    """Return the origin as a browser serialises it."""
    if value == WILDCARD:
        return value
    if match := ORIGIN.fullmatch(value.lower().removesuffix("/")):
        return match[0].removesuffix(DEFAULT_PORTS.get(match["scheme"], ""))
    message = f"--allow-origin takes SCHEME://HOST[:PORT] with no path, or *; got {value!r}."
    raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
